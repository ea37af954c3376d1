"""one-gate: every surface meets the same checks and the same panic switch."""

import re

import pytest

from apps.actions.models import Action, Outbox
from apps.core.ids import new_id
from tests.support.granting import with_logs_granted
from tests.support.model_server import call, say
from tests.support.stack import ROOT
from tests.support.world import logs


def by_session(world, model, op, given):
    return world.owner.propose(world.device, op, **given)


def by_token(world, model, op, given):
    return world.token.propose(world.device, op, **given)


def by_assistant(world, model, op, given):
    model.script(call(op, **given), say("Done."))
    world.owner.connect_model(model)
    return world.owner.ask(world.device, "Go.", with_logs_granted(world))["actions"][0]


SURFACES = [by_session, by_token, by_assistant]
OBSTACLES = {
    "panic": lambda world: world.admin.post(f"devices/{world.device.id}/panic/"),
    "locked": lambda world: world.device.link.beat(locked=True),
    "unsupported": lambda world: world.device.link.beat(operations=[]),
}


@pytest.mark.parametrize("surface", SURFACES)
def test_one_gate_each_surface_meets_the_same_obstacles(world, model, surface):
    # From the last one checked to the first, so that each in turn is the reason.
    for reason in ("unsupported", "locked", "panic"):
        OBSTACLES[reason](world)
        for op, given in (("system_info", {}), ("exec", {"template": "uptime"})):
            action = surface(world, model, op, given)
            assert (action["state"], action["reason"]) == ("blocked", reason)
            world.owner.approve(action, status=409, code="not_proposed")
    assert world.device.link.attend() == []
    assert not Outbox.objects.exists()


def test_one_gate_each_surface_gets_the_same_plan(world, model):
    actions = [surface(world, model, "exec", {"template": "uptime"}) for surface in SURFACES]
    assert {(action["state"], action["digest"]) for action in actions} == {("proposed", actions[0]["digest"])}


def test_one_gate_a_blocklisted_command_is_blocked_for_the_assistant_too(world, model):
    for surface in (by_session, by_assistant):
        action = surface(world, model, "exec", {"command": "rm -rf /"})
        assert (action["state"], action["reason"]) == ("blocked", "blocklist")


def test_one_gate_panic_stops_what_every_surface_began_until_it_is_resumed(world, model):
    owner, device = world.owner, world.device
    running = owner.start(device)
    waiting = [surface(world, model, "exec", {"template": "uptime"}) for surface in SURFACES]
    approved = owner.approve(owner.propose(device, command="true"))

    world.token.post(f"devices/{device.id}/panic/", status=403)
    assert owner.post(f"devices/{device.id}/panic/")["panic"]
    assert [owner.standing(action) for action in waiting] == [("denied", "panic")] * 3
    assert owner.standing(approved) == ("not_started", "panic")
    assert owner.standing(running) == ("dispatched", None)
    assert [(frame.type, frame.action) for frame in device.link.attend()] == [("stop", running["id"])]

    world.token.post(f"devices/{device.id}/resume/", status=403)
    assert not owner.post(f"devices/{device.id}/resume/")["panic"]
    assert device.link.dispatches() == []
    assert owner.start(device)["state"] == "dispatched"


def test_one_gate_a_read_that_ends_after_a_panic_does_not_reach_the_model(world, model):
    action = by_assistant(world, model, "recent_logs", {})
    world.device.link.dispatches()
    world.owner.post(f"devices/{world.device.id}/panic/")
    world.device.link.end(action, result=logs("a private line"))
    world.work()
    assert '"withheld"' in model.requests[1].tool_results[0]
    assert "a private line" not in str(model.requests[1].raw)
    assert Action.objects.get().result["lines"] == ["a private line"]


def test_one_gate_no_other_module_queues_or_signs_a_dispatch():
    def using(pattern):
        sources = [path for package in ("apps", "lcxl_site") for path in (ROOT / package).rglob("*.py")]
        return {str(path.relative_to(ROOT)) for path in sources if re.search(pattern, path.read_text())}

    assert using(r"Outbox\.objects\.\w*create|(?<!class )\bOutbox\(") == {"apps/actions/gate.py"}
    assert using(r"Purpose\.DISPATCH") == {"apps/actions/dispatch.py"}


@pytest.mark.parametrize("reason", ["no_answer", "ledger_replaced"])
def test_one_gate_panic_reaches_an_unknown_command_that_may_still_be_running(world, reason):
    action = world.owner.start(world.device)
    world.device.link.accept(action)
    if reason == "no_answer":
        world.travel(1000)
        world.scan()
        world.device.connect().attend()
    else:
        world.device.reconnect(ledger=new_id("led")).tombstone(action)
    assert world.owner.standing(action) == ("unknown", reason)
    world.owner.post(f"devices/{world.device.id}/panic/")
    assert [(frame.type, frame.action) for frame in world.device.link.attend()] == [("stop", action["id"])]
