"""stop-is-a-request: a stop or a time limit reclaims the whole tree, and only then is the ending reported."""

from edge_agent.protocol import frames
from tests.support.scripted_manager import (  # noqa: F401
    device_fixture,
    eventually,
    is_gone,
    link_fixture,
    manager_fixture,
    pids_in,
    wait_for,
)

# One child in its own session, one that is orphaned as well, and one that ignores signals.
STUBBORN = """
echo early
setsid sleep 300 & echo $! >> pids
(setsid env -i sleep 300 & echo $! >> pids)
setsid sh -c 'trap "" TERM HUP INT; echo $$ >> pids; sleep 300' &
echo $$ >> pids
sleep 300
"""


def test_stop_is_a_request_that_reclaims_the_whole_tree(device, link):
    action = link.start(STUBBORN)
    pids = pids_in(device.home / "pids", 4)
    link.report(action)
    link.send(frames.Stop(action=action))
    assert link.report(action).ending is None
    link.send(frames.Stop(action=action))
    ending = link.ending(action)
    assert all(map(is_gone, pids))
    assert (ending.outcome, ending.result["stdout"]) == ("stopped", "early\n")
    link.send(frames.Stop(action=action))
    assert link.ending(action) == ending


def test_stop_is_a_request_and_so_is_the_time_limit_even_with_no_agent(device, link):
    action = link.start(STUBBORN, timeout_s=2)
    pids = pids_in(device.home / "pids", 4)
    device.kill()
    eventually(lambda: all(map(is_gone, pids)))
    ending = device.start().ending(action)
    assert (ending.outcome, ending.result["stdout"]) == ("timed_out", "early\n")


def test_stop_is_a_request_that_lets_a_command_tidy_up(device, link):
    action = link.start("trap 'echo tidied; exit 0' TERM; echo $$ > pid; while :; do sleep 0.05; done", timeout_s=60)
    pids_in(device.home / "pid")
    link.send(frames.Stop(action=action))
    ending = link.ending(action)
    assert (ending.outcome, ending.result["stdout"]) == ("stopped", "tidied\n")


def test_stop_is_a_request_that_reaches_a_command_from_before_a_restart(device, link):
    action = link.start(f"echo $$ > pid; {wait_for('go')}; echo later; sleep 300")
    (pid,) = pids_in(device.home / "pid")
    device.kill()
    link = device.start()
    (device.home / "go").touch()
    assert link.expect(frames.Output).text == "later\n"
    link.send(frames.Stop(action=action))
    assert link.ending(action).outcome == "stopped"
    assert is_gone(pid)


def test_stop_is_a_request_that_changes_no_ending(link):
    action = link.start("true")
    ending = link.ending(action)
    link.send(frames.Stop(action=action))
    assert link.ending(action) == ending
    assert ending.outcome == "succeeded"


def test_stop_is_a_request_never_answered_as_if_nothing_ran(link):
    action = link.start("sleep 300")
    link.send(frames.Stop(action=action))
    assert link.ending(action).outcome == "stopped"


def test_stop_is_a_request_that_ends_a_read(device):
    link = device.start("hang edge_agent.evidence:collect")
    action = link.dispatch(link.plan("system_info"))
    link.send(frames.Stop(action=action))
    assert link.ending(action).outcome == "stopped"
