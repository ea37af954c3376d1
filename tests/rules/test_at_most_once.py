"""at-most-once, the Manager's part: the intent commits before the frame leaves, and nothing sends it again."""

from functools import partial

import pytest

from apps.actions import dispatch
from apps.actions.models import Action, Outbox
from edge_agent.protocol import frames
from tests.support.model_server import call
from tests.support.world import race


def test_at_most_once_the_intent_is_committed_when_the_frame_is_handed_over(world):
    action = world.owner.approve(world.owner.propose(world.device, command="true"))
    assert len(world.device.link.dispatches()) == 1
    seen_elsewhere = race(lambda: Outbox.objects.values_list("action", "state", "action__state").get())
    assert seen_elsewhere == [(action["id"], "sending", "dispatched")]


def test_at_most_once_no_frame_leaves_if_the_intent_does_not_commit(world, monkeypatch):
    action = world.owner.approve(world.owner.propose(world.device, command="true"))
    with monkeypatch.context() as patch:
        patch.setattr(dispatch, "sign", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            world.device.link.attend()
    assert world.owner.standing(action) == ("approved", None)
    assert len(world.device.link.dispatches()) == 1


def test_at_most_once_whatever_happens_next_it_is_only_asked_about(world):
    device = world.device
    action = world.owner.start(device)
    ask = [frames.Ask(actions=[action["id"]])]
    assert device.link.attend() == []

    world.owner.approve(action)
    world.travel(16)
    world.scan()
    assert device.link.attend() == ask
    assert device.reconnect().attend() == ask
    world.restart()
    assert device.connect().attend() == ask

    world.travel(1000)
    world.scan()
    assert world.owner.standing(action) == ("unknown", "no_answer")
    assert device.connect().attend() == ask
    world.owner.do("ask", action)
    assert device.link.attend() == ask

    device.link.tombstone(action)
    assert world.owner.standing(action) == ("not_started", "never_received")
    world.owner.approve(action)
    world.scan()
    assert device.reconnect().attend() == []
    assert world.kinds(action).count("dispatched") == 1


def test_at_most_once_when_clicks_and_drains_race(world):
    body, path = {"op": "exec", "input": {"command": "true"}}, f"devices/{world.device.id}/actions/"
    run = partial(world.owner.post, path, body, status=201, **{"Idempotency-Key": "one click"})
    first, *others = race(run, run, run)
    assert others == [first, first]
    race(*[partial(world.owner.approve, first, status=200)] * 3)
    drained = race(*[world.device.link.dispatches] * 3)
    assert sorted(map(len, drained)) == [0, 0, 1]
    assert (Action.objects.count(), world.kinds(first)) == (1, ["proposed", "approved", "dispatched"])


def test_at_most_once_nothing_is_sent_while_it_is_unclear_which_link_is_the_device(world):
    old, new = world.device.link, world.device.connect()
    action = world.owner.approve(world.owner.propose(world.device, command="true"))
    assert old.dispatches() == new.dispatches() == []
    old.close()
    assert [seal.action for seal in new.dispatches()] == [action["id"]]


def test_at_most_once_a_tool_call_is_proposed_once_however_often_its_turn_is_woken(world, model):
    model.script(call("exec", command="true"))
    world.owner.connect_model(model)
    world.owner.say("Go.", world.owner.post(f"devices/{world.device.id}/conversations/"))
    world.woken.extend(list(world.woken) * 2)
    race(world.work, world.scan)
    world.scan()
    assert (len(model.requests), Action.objects.count()) == (1, 1)
