import os
import signal
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from edge_agent.errors import AgentError
from edge_agent.folder import Folder
from edge_agent.protocol import PRIVATE_MARKER
from tests.support.scripted_manager import TOKEN, Device, eventually, is_gone


def test_from_nothing_to_a_background_agent_with_the_installer_run_twice(manager, tmp_path):
    device = Device(manager, tmp_path)
    assert "not enrolled" in device.cli("status").stdout
    assert "lcxl-agent enroll" in device.cli("run").stderr

    def install(_):
        enrolled = device.cli("enroll", "--server", f" {manager.url.upper()}/ ", "--token", TOKEN, "--name", "web 1")
        assert "Enrolled as web 1" in enrolled.stdout
        return device.cli("run", "--detach")

    try:
        with ThreadPoolExecutor(2) as pool:
            results = list(pool.map(install, range(2)))
        assert [result.returncode for result in results] == [0, 0]
        assert sorted("already running" in result.stdout for result in results) == [False, True]
        status = device.status()
        assert [status[key] for key in ("running", "connected", "ceiling", "locked")] == [True, True, "suggest", False]
        assert ([status["device"]], status["server"]) == (list(manager.devices.values()), manager.url)
        second = device.cli("run")
        assert (second.returncode, "already running" in second.stderr) == (1, True)
        assert "Connected to" in device.folder.log.read_text()
        assert (device.folder.path / PRIVATE_MARKER).exists()
        assert stat.S_IMODE(device.folder.path.stat().st_mode) == 0o700
        assert {stat.S_IMODE(file.stat().st_mode) for file in device.folder.path.iterdir()} == {0o600}
    finally:
        if pid := device.status()["pid"]:
            os.kill(pid, signal.SIGKILL)
            eventually(lambda: is_gone(pid))
    assert [device.status()[key] for key in ("running", "connected")] == [False, False]


def test_detach_says_why_it_did_not_connect(manager, device):
    manager.revoked.update(manager.devices.values())
    result = device.cli("run", "--detach")
    assert (result.returncode, "revoked this device" in result.stderr) == (1, True)


def test_a_malformed_setting_stops_the_start_and_can_be_mended(device):
    device.configure(max_runtime_s=5)
    for arguments in (["run"], ["run", "--detach"], ["config", "get"]):
        result = device.cli(*arguments)
        assert (result.returncode, "max_runtime_s must be" in result.stderr) == (1, True)
    assert device.cli("config", "set", "Max-Runtime-S", "30").stdout == "max_runtime_s = 30\n"
    assert device.cli("config", "get", "ceiling").stdout == "suggest\n"
    assert "allow_logs = true\nread_roots = []\n" in device.cli("config", "get").stdout


def test_a_shared_folder_is_not_made_private(tmp_path):
    (tmp_path / "someone else's").touch()
    tmp_path.chmod(0o755)
    with pytest.raises(AgentError, match="holds other files"):
        Folder(tmp_path).prepare()
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o755
