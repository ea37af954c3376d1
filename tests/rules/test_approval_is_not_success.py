"""approval-is-not-success: a decision records authority, and nothing shows it as sent or done."""

from apps.actions.models import Action
from tests.support.granting import decide, granted, requested, standings, told, uses_left
from tests.support.model_server import call, say
from tests.support.scheduling import fresh, next_run, published, state


def test_approval_is_not_success_a_decision_sends_and_uses_nothing(world, model):
    conversation, request = requested(world, model)
    receipt = decide(world.owner, request)
    assert set(receipt) == {"request", "revision", "decided_by", "decided_at", "granted", "denied"}
    model.script(say("I could read it now."))
    conversation = world.owner.follow(conversation)
    (result,) = told(conversation)
    assert result["status"] == "decided"
    assert "Nothing has run yet" in result["manager_note"]
    assert not Action.objects.exists()
    assert world.device.link.attend() == []
    assert uses_left(conversation["grants"][0]) == 3


def test_approval_is_not_success_a_grant_for_a_command_does_not_approve_it(world, model):
    conversation, grant = granted(world, model, {"operations": ["exec"], "resources": ["df -h"]})
    model.script(call("exec", command="df -h"))
    conversation = world.owner.ask(world.device, "Run it.", conversation)
    assert (conversation["state"], standings(conversation)) == ("waiting", [("proposed", None)])
    assert conversation["actions"][0]["grant"] == grant["id"]
    assert world.device.link.dispatches() == []


def test_approval_is_not_success_a_run_goes_on_until_the_device_reports(world):
    run = next_run(world, published(world))
    action = world.owner.approve(run["actions"][0])
    assert (action["state"], action["dispatched_at"], state(world, run)) == ("approved", None, ("running", None))
    assert len(world.device.link.dispatches()) == 1
    world.device.link.accept(action)
    assert (state(world, run), fresh(world, run)["ended_at"]) == (("running", None), None)
