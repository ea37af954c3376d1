"""A real shell, through a real Manager and agent."""

import hashlib
import re
import sys
import time

import psutil
import pytest

from edge_agent.terminal.scrollback import KEEP_BYTES
from edge_agent.terminal.serving import CHUNK_BYTES, WINDOW_BYTES
from tests.support.scripted_manager import ROOT, eventually, is_gone, pids_in, wait_for
from tests.support.viewer import ConnectionEnded
from tests.terminal.rig import AGENT_SECRET, EARLIER_LINE, PROMPT, terminal

CTRL_C = b"\x03"


def test_it_is_a_login_shell_on_a_terminal_with_none_of_the_agents_environment(shell, device):
    assert shell.run("shopt -q login_shell && tty && pwd").split()[1:] == [str(device.home)]
    given = shell.run("tr '\\0' '\\n' < /proc/$$/environ")
    assert "TERM=xterm-256color\n" in given
    assert not [word for word in (AGENT_SECRET, "LCXL_AGENT_DIR", "PYTHONPATH", "SSL_CERT_FILE") if word in given]
    assert shell.run("ls /proc/self/fd").split() == ["0", "1", "2", "3"]  # The last is its own listing.
    assert shell.start["history"] == [EARLIER_LINE]


def test_settings_cannot_be_changed_from_it_even_by_a_detached_child_with_no_environment(shell, device, tmp_path):
    agent = f"env -i PYTHONPATH={ROOT} LCXL_AGENT_DIR={device.folder.path} {sys.executable} -m edge_agent"
    before, said = device.folder.config.read_text(), tmp_path / "said"
    shell.run(
        f"(setsid {agent} config set ceiling standing >> {said} 2>&1 &); (setsid {agent} unlock >> {said} 2>&1 &)"
    )
    eventually(lambda: said.exists() and said.read_text().count("can't be run through the agent") == 2)
    assert device.folder.config.read_text() == before


def test_it_follows_the_size_and_passes_over_a_message_that_it_cannot_use(shell):
    shell.viewer.send({"type": "resize", "columns": 120, "rows": 40})
    for message in ({"type": "resize", "columns": 0, "rows": 1 << 20}, {"type": "later"}):
        shell.viewer.send(message)
    assert shell.run("stty size") == "40 120\n"


def test_backspace_takes_a_whole_wide_character(shell):
    shell.begin("head -1 | wc -c")
    shell.type("中文\x7f\r")
    assert shell.expect(r"\n(\d+)\r")[1] == b"4"
    shell.prompt()


def untaken(viewer):
    """What comes until the device has filled its window, with none of it confirmed."""
    held = []
    while sum(map(len, held)) < WINDOW_BYTES - 1024:
        if isinstance(message := viewer.next(), bytes):
            held.append(message)
    return held


def test_a_thousand_numbered_chunks_reach_a_slow_reader_in_order_and_then_stop_arrives(shell):
    shell.begin("for n in $(seq 1000); do printf '<%d %0500d>' $n 0; done; cat")
    start = len(shell.output)
    while b"<1000 " not in shell.output[-CHUNK_BYTES:]:
        behind = len(shell.output)
        shell.step()
        time.sleep((len(shell.output) - behind) / 1_000_000)
    shell.type(CTRL_C)
    shell.prompt()
    numbers = re.findall(rb"<(\d+) 0{500}", shell.output[shell.output.rindex(b"BEGUN", 0, start) :])
    assert list(map(int, numbers)) in (list(range(1, 1001)), list(range(1, 1000)))  # Ctrl-C may cut the last short.
    assert shell.run("echo $?") == "0\n"


def test_ctrl_c_ends_a_flood_that_nobody_takes_and_little_comes_after_it(shell, tmp_path):
    shell.begin(f"sh -c 'echo $$ > {tmp_path}/pid; exec yes'")
    [pid] = pids_in(tmp_path / "pid")
    start, held = len(shell.output), untaken(shell.viewer)
    assert psutil.Process(pid).io_counters().write_chars < 4 * WINDOW_BYTES
    shell.type(CTRL_C)
    eventually(lambda: is_gone(pid))
    shell.viewer.take(b"".join(held))
    shell.prompt()
    assert len(shell.output) - start < WINDOW_BYTES


def test_a_big_paste_loses_nothing(shell, tmp_path):
    paste = b"".join(b"line %d \xe4\xb8\xad\n" % number for number in range(40_000))
    shell.begin(f"stty -echo; echo GO; {wait_for(tmp_path / 'go')}; sha256sum; stty echo")
    shell.expect("GO")
    for at in range(0, len(paste), 8192):  # More than the device holds, to a program that isn't reading yet.
        shell.type(paste[at : at + 8192])
    (tmp_path / "go").touch()
    shell.type(b"\x04")
    shell.expect(hashlib.sha256(paste).hexdigest())
    shell.prompt()


def test_ctrl_c_passes_a_paste_that_is_stuck_and_none_of_the_rest_runs(shell, tmp_path):
    shell.begin(f"sh -c 'echo $$ > {tmp_path}/pid; exec sleep 100'")
    pids_in(tmp_path / "pid")
    shell.type(f"touch {tmp_path}/ran\n" * 2000)
    shell.type(CTRL_C)
    assert shell.told("dropped")["count"] > 0
    shell.prompt()
    assert shell.run(f"ls {tmp_path}") == "pid\n"


def test_coming_back_and_the_exit(device, tmp_path):
    with terminal(device) as shell:
        with shell.attach():
            shell.prompt()
            shell.viewer.send({"type": "remember", "line": "make test"})
            shell.begin(f"{wait_for(tmp_path / 'away')}; touch {tmp_path}/begun; seq 150000; echo LA''ST")
            typed = shell.viewer.sent
        (tmp_path / "away").touch()
        eventually((tmp_path / "begun").exists)

        # The same page goes on where it was, and gets all that was written meanwhile, though that is more than is kept.
        with shell.attach(reloaded=False):
            assert not shell.start["replay"]
            assert 0 < shell.start["received"] == shell.start["done"] < typed
            while b"LAST" not in shell.output[-100:]:
                shell.step()
            assert shell.output.split(b"LAST")[0].split() == [b"%d" % number for number in range(1, 150_001)]
            shell.prompt()

        with shell.attach(columns=100):
            assert (shell.start["replay"], shell.start["shortened"]) == (True, True)
            assert shell.start["history"] == [EARLIER_LINE, "make test"]
            assert shell.told("size") == {"type": "size", "columns": 80, "rows": 24}
            assert KEEP_BYTES - 4096 < len(shell.caught_up) < 2 * KEEP_BYTES
            assert shell.caught_up.endswith(PROMPT.encode())
            shell.begin(f"stty size; {wait_for(tmp_path / 'gone')}; echo last words; echo $$ > {tmp_path}/pid; exit 7")
            shell.expect("24 (100|99)")
        (tmp_path / "gone").touch()
        eventually(lambda: is_gone(pids_in(tmp_path / "pid")[0]))

        with shell.attach(reloaded=False):
            shell.expect("last words")
            with pytest.raises(ConnectionEnded, match=r"The shell exited with code 7\."):
                shell.prompt()


def lock(device, shell):
    assert device.cli("lock").returncode == 0
    shell.viewer.until("ended")
    assert device.cli("unlock").returncode == 0
    eventually(lambda: not device.shown()["locked"])


def panic(device, shell):
    device.owner.post(f"devices/{device.id}/panic/")
    shell.viewer.until("ended")
    device.owner.post(f"devices/{device.id}/resume/")


def kill_its_process(device, shell):
    process = psutil.Process(int(shell.run("echo $PPID"))).parent()
    assert process.ppid() == device.process.pid
    process.kill()


def test_the_whole_tree_ends_with_the_connection(device, tmp_path):
    left = []
    for ending in (lock, panic, kill_its_process):
        file = tmp_path / ending.__name__
        stubborn = f"sh -c 'trap \"\" HUP TERM; echo $$ >> {file}; exec sleep 100'"
        with terminal(device) as shell, shell.attach():
            shell.prompt()
            shell.run(f"echo $$ >> {file}; (env -i setsid {stubborn} &); (nohup {stubborn} > /dev/null 2>&1 &)")
            pids = pids_in(file, 3)
            assert not any(map(is_gone, pids))
            ending(device, shell)
            left += pids
    eventually(lambda: all(map(is_gone, left)))
