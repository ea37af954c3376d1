"""first-ending-stands: a receipt may refine `unknown`, and nothing changes a real ending."""

from functools import partial

import pytest

from apps.actions import receipts
from apps.actions.models import Action
from edge_agent.protocol import frames
from tests.support.model_server import call, say
from tests.support.world import output, race, stored


def test_first_ending_stands_a_repeat_changes_nothing(world):
    action = world.owner.start(world.device)
    ack = [frames.Ack(action=action["id"])]
    assert world.device.link.end(action, result=output("one")) == ack
    world.travel(5)
    link = world.device.reconnect()
    before = stored(but=["Device"])
    assert link.end(action, result=output("one")) == ack
    assert link.accept(action) == link.take(frames.Output(action=action["id"], offset=0, text="late")) == []
    assert stored(but=["Device"]) == before


@pytest.mark.parametrize("outcome", ["succeeded", "failed", "unknown", "not_started"])
def test_first_ending_stands_a_conflict_is_audited_once_and_overwrites_nothing(world, outcome):
    action = world.owner.start(world.device)
    world.device.link.end(action, result=output("one"))
    first = world.owner.reload(action)
    for _ in range(2):
        world.device.link.end(action, outcome, output("two"))
    assert world.owner.reload(action) == first
    assert world.kinds(action)[-2:] == ["succeeded", "conflicting_receipt"]
    assert world.events(action)[-1].details["claimed"] == outcome


def test_first_ending_stands_when_two_race(world):
    action, link = world.owner.start(world.device), world.device.link
    race(partial(link.end, action, "succeeded", output()), partial(link.end, action, "failed", output(exit_code=1)))
    ended = world.owner.reload(action)
    assert (ended["state"], ended["result"]["exit_code"]) in [("succeeded", 0), ("failed", 1)]
    assert world.kinds(action)[3:] == [ended["state"], "conflicting_receipt"]


def test_first_ending_stands_a_real_receipt_refines_unknown(world):
    action = world.owner.start(world.device)
    world.travel(1000)
    world.scan()
    world.device.connect().end(action, "failed", output("late", 3))
    ended = world.owner.reload(action)
    assert (ended["state"], ended["reason"], ended["result"]["stdout"]) == ("failed", None, "late")
    assert world.kinds(action)[-2:] == ["unknown", "failed"]


@pytest.mark.parametrize("strays", [1, receipts.MAX_RECEIPTS + 2])
def test_first_ending_stands_a_receipt_for_another_plan_neither_ends_it_nor_hides_the_real_one(world, strays):
    action = world.owner.start(world.device)
    for number in range(strays):
        world.device.link.end(action | {"digest": "0" * 64}, result=output(str(number)))
    assert world.owner.standing(action) == ("dispatched", None)
    assert world.kinds(action).count("conflicting_receipt") == min(strays, receipts.MAX_RECEIPTS)
    world.device.link.end(action, result=output("0"))
    assert world.owner.standing(action) == ("succeeded", None)


def test_first_ending_stands_nothing_is_acknowledged_unsaved(world, monkeypatch):
    action = world.owner.start(world.device)
    with monkeypatch.context() as patch:
        patch.setattr(receipts, "move", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            world.device.link.end(action, result=output())
    assert world.device.link.end(action, result=output()) == [frames.Ack(action=action["id"])]
    assert race(lambda: Action.objects.get().state) == ["succeeded"]


def test_first_ending_stands_a_late_receipt_recreates_nothing(world):
    action = world.owner.start(world.device)
    Action.objects.all().delete()
    before = stored(but=["Device"])
    assert world.device.link.end(action, result=output()) == [frames.Ack(action=action["id"])]
    assert stored(but=["Device"]) == before


@pytest.mark.parametrize("late", [False, True])
def test_first_ending_stands_and_reaches_a_conversation_once(world, model, late):
    owner, device = world.owner, world.device
    model.script(call("exec", command="true"), say("One."), say("Two."), say("Three."))
    owner.connect_model(model)
    conversation = owner.ask(device, "Go.")
    action = owner.approve(conversation["actions"][0])
    device.link.dispatches()
    if late:
        world.travel(1000)
        world.scan()
        device.connect()
    for text in ("And?", "And now?"):
        device.link.end(action, result=output("the-receipt"))
        world.scan()
        owner.ask(device, text, conversation)
    assert [str(request.raw).count("the-receipt") for request in model.requests] == [0, int(not late), 1, 1]
