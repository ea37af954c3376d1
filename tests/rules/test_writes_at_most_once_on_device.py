"""at-most-once and silence-means-nothing, for file writes."""

import psutil
import pytest

from edge_agent.admission import MAX_WRITES
from edge_agent.files.access import version_of
from edge_agent.protocol import frames
from tests.support.scripted_manager import (  # noqa: F401
    device_fixture,
    eventually,
    is_gone,
    link_fixture,
    manager_fixture,
)

COMMIT, REPLACE = "edge_agent.files.writing:Write.commit", "edge_agent.files.drafts:Draft.replace"


@pytest.fixture
def path(device, tmp_path):
    (tmp_path / "root").mkdir()
    (path := tmp_path / "root/f").write_text("old")
    device.configure(ceiling="confirm", write_roots=[str(path.parent)])
    return path


def editing(link, path):
    return link.plan("edit_file", path=str(path), version=version_of(path.stat()), old_text="old", new_text="new")


def contents(path):
    return [file.read_text() for file in path.parent.iterdir()]


def test_at_most_once_for_a_write_delivered_again(device, path, link):
    plan = link.plan("create_file", path=str(path.with_name("new")), content="x")
    ending = link.ending(action := link.dispatch(plan))
    path.with_name("new").unlink()
    assert link.ending(link.dispatch(plan, action=action)) == ending
    device.kill()
    link = device.start()
    link.dispatch(plan, action=action)
    link.round_trip()
    assert (ending.outcome, link.ending(action), contents(path)) == ("succeeded", ending, ["old"])


@pytest.mark.parametrize(
    ("fault", "outcome", "left"),
    [
        (f"kill before {COMMIT}", "unknown", "old"),
        (f"kill after {REPLACE}", "unknown", "new"),
        ("raise edge_agent.files.writing:Write.written", "unknown", "new"),
        ("raise edge_agent.files.drafts:Draft.fill", "failed", "old"),
    ],
)
def test_at_most_once_a_write_that_breaks_off_leaves_a_whole_file(device, path, fault, outcome, left):
    link = device.start(fault)
    ending = link.ending(link.dispatch(editing(link, path)))
    assert (ending.outcome, contents(path)) == (outcome, [left])
    assert ending.reason == ("lost_track" if outcome == "unknown" else "write_error")


def test_at_most_once_a_part_file_from_a_crash_goes_with_the_next_write(device, path):
    link = device.start("kill before os:rename")
    assert link.ending(link.dispatch(editing(link, path))).outcome == "unknown"
    assert sorted(contents(path)) == ["new", "old"]
    device.kill()
    link = device.start()
    assert (link.ending(link.dispatch(editing(link, path))).outcome, contents(path)) == ("succeeded", ["new"])


def test_silence_means_nothing_when_the_agent_dies_during_a_write(device, path):
    link = device.start(f"pause {REPLACE}")
    action = link.dispatch(editing(link, path))
    eventually((device.home / "paused").exists)
    (writer,) = psutil.Process(device.process.pid).children()
    device.kill()
    ending = device.start().ending(action)
    (device.home / "resume").touch()
    eventually(lambda: is_gone(writer.pid))
    assert (ending.outcome, ending.reason, contents(path)) == ("unknown", "lost_track", ["new"])


def test_stop_is_a_request_that_a_write_under_way_outlives(device, path):
    link = device.start(f"pause {REPLACE}")
    actions = [link.dispatch(editing(link, path)) for _ in range(MAX_WRITES + 1)]
    assert link.ending(actions.pop()).reason == "busy"
    eventually((device.home / "paused").exists)
    for action in actions:
        link.send(frames.Stop(action=action))
    assert device.cli("lock").returncode == 0
    link.expect(frames.Heartbeat, lambda beat: beat.readiness.locked)
    (device.home / "resume").touch()
    outcomes = sorted(link.ending(action).outcome for action in actions)
    assert (outcomes, contents(path)) == (["failed"] * (MAX_WRITES - 1) + ["succeeded"], ["new"])


def test_device_decides_by_its_lock_up_to_the_moment_of_a_write(device, path):
    link = device.start(f"pause {COMMIT}")
    action = link.dispatch(editing(link, path))
    eventually((device.home / "paused").exists)
    assert device.cli("lock").returncode == 0
    (device.home / "resume").touch()
    assert (link.ending(action).reason, contents(path)) == ("device_policy", ["old"])
