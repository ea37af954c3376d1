"""device-decides: the ceiling, the log policy and the lock hold whatever the Manager sends."""

import shlex
import sys

import pytest

from edge_agent.protocol import frames
from edge_agent.protocol.templates import Template
from tests.support.scripted_manager import (  # noqa: F401
    ROOT,
    device_fixture,
    eventually,
    is_gone,
    link_fixture,
    manager_fixture,
    pids_in,
    wait_for,
)


def read(link, op="system_info", **given):
    return link.ending(link.dispatch(link.plan(op, **given)))


def test_device_decides_its_ceiling_which_starts_at_suggest(device):
    device.folder.config.unlink()
    link = device.start()
    assert link.readiness.ceiling == "suggest"
    assert link.run("touch marker").reason == "device_ceiling"
    harmless = Template.model_validate({"name": "look", "argv": ["touch", "marker"], "class": "read"})
    assert link.ending(link.dispatch(link.plan(using=harmless, template="look"))).reason == "device_ceiling"
    assert read(link).outcome == "succeeded"
    assert not (device.home / "marker").exists()

    assert device.cli("config", "set", "ceiling", "Confirm").returncode == 0
    link.expect(frames.Heartbeat, lambda beat: beat.readiness.ceiling == "confirm", timeout=frames.HEARTBEAT_S / 2)
    assert link.run("true").outcome == "succeeded"
    device.configure(ceiling="suggest")
    assert link.run("true").reason == "device_ceiling"


def test_device_decides_which_logs_are_read(device, link):
    log = device.home / "app.log"
    log.write_text("started\n")
    assert read(link, "recent_logs", path=str(log)).reason == "device_policy"
    device.configure(read_roots=[str(device.home.parent)])
    assert read(link, "recent_logs", path=str(log)).result["lines"] == ["started"]
    assert read(link, "recent_logs", path=str(device.folder.identity)).reason == "device_policy"
    device.configure(read_roots=[str(device.home)], allow_logs=False)
    assert read(link, "recent_logs", path=str(log)).reason == "device_policy"


def test_device_decides_by_its_lock(device, link):
    action = link.start("echo $$ > pid; sleep 60")
    (pid,) = pids_in(device.home / "pid")
    assert device.cli("lock").returncode == 0
    ending = link.ending(action)
    assert (ending.outcome, ending.detail, is_gone(pid)) == ("stopped", "The device was locked.", True)
    link.expect(frames.Heartbeat, lambda beat: beat.readiness.locked)
    assert (link.run("true").reason, read(link).reason) == ("locked", "locked")

    device.kill()
    link = device.start()
    assert link.run("true").reason == "locked"
    assert device.cli("unlock").returncode == 0
    assert link.run("true").outcome == "succeeded"


def test_device_decides_by_its_lock_while_the_agent_is_down(device, link):
    link.start("echo $$ > pid; sleep 60")
    (pid,) = pids_in(device.home / "pid")
    device.kill()
    assert "Stopping 1 running command." in device.cli("lock").stdout
    eventually(lambda: is_gone(pid))


def test_device_decides_nothing_is_allowed_while_its_settings_are_unreadable(device, link):
    device.configure(ceiling="confirm", allow_log=False)
    for ending in (link.run("true"), read(link)):
        assert ending.reason == "device_policy"
        assert "allow_log" in ending.detail
    link.expect(
        frames.Heartbeat, lambda beat: (beat.readiness.ceiling, beat.readiness.allow_logs) == ("suggest", False)
    )
    assert "allow_log" in device.status()["last_error"]
    assert "allow_log" in device.output.read_text()
    device.configure(ceiling="confirm")
    assert link.run("true").outcome == "succeeded"


@pytest.mark.parametrize(
    "form", ["env {} 2> said", "env -i {} 2> said", "(setsid env -i {} 2> said.part; mv said.part said) & "]
)
def test_device_decides_and_a_command_cannot_decide_for_it(device, link, form):
    before = device.folder.config.read_text()
    agent = [f"LCXL_AGENT_DIR={device.folder.path}", f"PYTHONPATH={ROOT}", sys.executable, "-m", "edge_agent"]
    enrolling = ["enroll", "--server", device.manager.url, "--token", "t", "--allow-commands"]
    for words in (["config", "set", "ceiling", "standing"], ["unlock"], enrolling):
        # In a script, where the blocklist can't see it, so that the program's own refusal is what is tested.
        (device.home / "script").write_text(form.format(shlex.join(agent + words)))
        link.run(f"rm -f said; sh script; {wait_for('said')}")
        assert "can't be run through the agent" in (device.home / "said").read_text()
    assert device.folder.config.read_text() == before


def test_device_decides_what_may_be_approved_in_advance(device, link):
    def in_advance(op_class):
        template = Template.model_validate({"name": "t", "argv": ["true"], "class": op_class})
        return link.ending(link.dispatch(link.plan(using=template, template="t"), standing=True))

    assert in_advance("write").reason == "device_ceiling"
    device.configure(ceiling="standing", write_roots=[str(device.home)])
    assert in_advance("write").outcome == "succeeded"
    assert in_advance("destructive").reason == "bad_seal"
    for plan in (link.plan(command="true"), link.plan("create_file", path=str(device.home / "f"), content="")):
        assert link.ending(link.dispatch(plan, standing=True)).reason == "bad_seal"
