"""device-concurrency: one command too many is refused for good, and trying again is a new action."""

from edge_agent.admission import MAX_READS
from edge_agent.protocol import frames
from tests.support.scripted_manager import device_fixture, link_fixture, manager_fixture, wait_for  # noqa: F401


def test_device_concurrency_refuses_the_fifth_for_good(device, link):
    running = [link.start(wait_for("go")) for _ in range(4)]
    extra = link.seal(link.plan(command="echo x >> f"))
    link.send(extra)
    refusal = link.report(extra.action).ending
    assert (refusal.outcome, refusal.reason) == ("not_started", "busy")
    assert link.ending(link.dispatch(link.plan("system_info"))).outcome == "succeeded"

    (device.home / "go").touch()
    assert {link.ending(action).outcome for action in running} == {"succeeded"}
    link.send(extra)
    assert link.ending(extra.action) == refusal
    assert link.run("echo x >> f").outcome == "succeeded"
    assert (device.home / "f").read_text() == "x\n"


def test_device_concurrency_commits_the_tombstone_before_the_refusal_is_sent(device):
    device.configure(ceiling="confirm", max_concurrent=1)
    link = device.start("kill before edge_agent.link:Link.report")
    link.report(link.start(wait_for("go")))
    extra = link.start("true")
    device.process.wait(30)
    assert device.start().ending(extra).reason == "busy"


def test_device_concurrency_counts_commands_from_before_a_restart(device):
    device.configure(ceiling="confirm", max_concurrent=1)
    link = device.start()
    link.report(link.start(wait_for("go")))
    device.kill()
    assert device.start().run("true").reason == "busy"


def test_device_concurrency_bounds_reads_apart_from_commands(device):
    link = device.start("hang edge_agent.evidence:collect")
    reads = [link.dispatch(link.plan("system_info")) for _ in range(MAX_READS + 1)]
    assert link.ending(reads[-1]).reason == "busy"
    assert all(link.report(read).ending is None for read in reads[:-1])
    link.send(frames.Watch(seconds=1))
    link.expect(frames.Heartbeat)
    assert link.run("true").outcome == "succeeded"
