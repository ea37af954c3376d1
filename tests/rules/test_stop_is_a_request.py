"""stop-is-a-request, the Manager's part: a stop is recorded and repeated, and only the device ends the action."""

import pytest

from apps.core.ids import text_digest
from edge_agent.protocol import frames
from tests.support.world import output, race, stored


@pytest.mark.parametrize("ending", ["stopped", "succeeded"])
def test_stop_is_a_request_the_action_is_live_until_the_device_ends_it(world, ending):
    action, device = world.owner.start(world.device), world.device
    device.link.accept(action)
    stopping = world.owner.do("stop", action)
    assert (stopping["state"], stopping["ended_at"]) == ("accepted", None)
    assert stopping["stop_requested_at"]

    stop = [frames.Stop(action=action["id"])]
    assert [device.link.attend(), device.link.attend()] == [stop, []]
    world.travel(4)
    assert device.link.attend() == stop
    assert device.reconnect().attend() == stop
    assert world.owner.standing(action) == ("accepted", None)

    device.link.end(action, ending, output("so far"))
    assert world.owner.standing(action) == (ending, None)
    world.owner.do("propose-again", action, status=409, code="may_have_run")
    world.travel(4)
    assert device.link.attend() == []


def test_stop_is_a_request_that_is_not_answered_leaves_the_outcome_unknown(world):
    action = world.owner.start(world.device)
    world.owner.do("stop", action)
    world.travel(1000)
    world.scan()
    assert world.owner.standing(action) == ("unknown", "no_answer")
    assert world.device.connect().attend() == [frames.Stop(action=action["id"])]


def test_stop_is_a_request_recorded_once_for_each_person_landed_or_not(world):
    action = world.owner.start(world.device)
    world.token.do("stop", action, status=403)
    first, second = race(*[lambda: world.owner.do("stop", action)] * 2)
    assert first == second
    world.device.link.end(action, result=output())
    assert world.admin.do("stop", action)["state"] == "succeeded"
    stops = world.events(action, kind="action.stop_requested")
    assert [(event.actor_id, event.details["state"]) for event in stops] == [
        (world.owner.id, "dispatched"),
        (world.admin.id, "succeeded"),
    ]


def test_stop_is_a_request_whose_reason_is_kept_only_as_a_digest(world):
    action = world.owner.start(world.device)
    world.owner.do("stop", action, {"reason": "wrong customer"})
    assert world.events(action)[-1].details["reason_digest"] == text_digest("wrong customer")
    assert "wrong customer" not in f"{stored()} {world.device.link.attend()}"


def test_stop_is_a_request_that_either_beats_the_dispatch_or_follows_it(world):
    for _ in range(4):
        action = world.owner.approve(world.owner.propose(world.device, command="true"))
        _, sent = race(lambda: world.owner.do("stop", action), world.device.link.attend)  # noqa: B023
        types = [frame.type for frame in sent + world.device.link.attend() if frame.action == action["id"]]
        found = (world.owner.standing(action), types)
        assert found in [(("not_started", "cancelled"), []), (("dispatched", None), ["dispatch", "stop"])]
