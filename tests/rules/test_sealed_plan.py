"""sealed-plan, the Manager's part: what is sent is what was approved, classified again and signed."""

import pytest

from apps.actions.models import Action
from edge_agent.protocol.frames import SEAL_LIFETIME_MS
from edge_agent.protocol.plans import Plan


def test_sealed_plan_binds_the_plan_to_action_link_ledger_approver_and_lifetime(world):
    action = world.owner.approve(world.owner.propose(world.device, command="true", cwd="/srv"))
    world.device.link.beat(clock_ms=500_000)
    (seal,) = world.device.link.dispatches()
    assert (seal.action, seal.link, seal.ledger) == (action["id"], world.device.link.id, world.device.ledger)
    assert (seal.plan.as_json(), seal.approver) == (action["plan"], world.owner.id)
    assert seal.digest == seal.plan.digest == action["digest"]
    assert seal.not_after_ms - SEAL_LIFETIME_MS in range(500_000, 520_000)


def test_sealed_plan_digest_covers_all_that_decides_what_runs(world):
    world.owner.add_template("same", ["true"])
    inputs = [{}, {"command": "false"}, {"shell": "sh"}, {"cwd": "/srv"}, {"timeout_s": 10}]
    actions = [world.owner.propose(world.device, **{"command": "true"} | given) for given in inputs]
    actions.append(world.owner.propose(world.device, template="same"))
    actions.append(world.owner.propose(world.owner.add_device(), command="true"))
    assert len({action["digest"] for action in actions}) == len(actions)


def remove(world, template):
    world.owner.request("DELETE", f"orgs/{world.org}/templates/{template['id']}/", status=204)


def redefine(world, template):
    remove(world, template)
    world.owner.add_template("greet", ["echo", "something else"])


CHANGES = {
    "template removed": ({"template": "greet"}, remove),
    "template redefined": ({"template": "greet"}, redefine),
    "built-in shadowed": ({"template": "uptime"}, lambda world, _: world.owner.add_template("uptime", ["id"])),
    "shell moved": ({"command": "true"}, lambda world, _: world.device.link.beat(shells={"bash": "/tmp/bash"})),
    "shell gone": ({"command": "true"}, lambda world, _: world.device.link.beat(shells={"sh": "/bin/sh"})),
    "limit raised": ({"command": "true"}, lambda world, _: world.device.link.beat(max_runtime_s=7200)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_sealed_plan_is_void_once_it_would_be_classified_differently(world, change):
    given, make = CHANGES[change]
    template = world.owner.add_template("greet", ["echo", "hello"])
    waiting = world.owner.propose(world.device, **given)
    approved = world.owner.approve(world.owner.propose(world.device, **given))
    make(world, template)
    world.owner.approve(waiting, status=409, code="not_proposed")
    assert world.device.link.attend() == []
    assert world.owner.standing(waiting) == ("expired", "plan_changed")
    assert world.owner.standing(approved) == ("not_started", "plan_changed")


def test_sealed_plan_is_not_sent_if_its_record_was_altered(world):
    other_text = world.owner.propose(world.device, command="false")["plan"]
    for altered in ({"argv": ["/bin/false"]}, {"cwd": "/"}, {"risk": "low"}, {"output_limit_bytes": 1}, other_text):
        action = world.owner.approve(world.owner.propose(world.device, command="true"))
        plan = Plan.model_validate(action["plan"] | altered)
        digest = action["digest"] if altered is other_text else plan.digest
        Action.objects.filter(pk=action["id"]).update(frozen_plan=plan.as_json(), digest=digest)
        assert world.device.link.attend() == []
        assert world.owner.standing(action) == ("not_started", "plan_changed")


def test_sealed_plan_of_a_template_with_defaults_survives_being_stored(world):
    action = world.owner.approve(world.owner.propose(world.device, template="signal_process", params={"pid": " 42"}))
    assert [(seal.digest, seal.plan.argv) for seal in world.device.link.dispatches()] == [
        (action["digest"], ["kill", "-s", "TERM", "42"])
    ]
