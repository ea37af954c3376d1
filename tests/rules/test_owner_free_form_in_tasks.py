"""owner-free-form: no task runs free-form text, whatever it has been granted."""

from apps.actions.models import Action
from tests.support.granting import decide, go_on, granted, standings, told, wants
from tests.support.model_server import call, say
from tests.support.scheduling import automation, conversation_of, do, new_task, next_run, started_guided_run

FREE_FORM = call("exec", command="id")
GRANT = {"operations": ["exec"], "resources": ["id"]}


def assert_refused(conversation):
    result = told(conversation)[-1]
    assert result["status"] == "not_executed"
    assert "may not run free-form" in result["manager_note"]
    assert not Action.objects.filter(op="exec").exists()


def test_owner_free_form_a_task_has_no_field_for_it(world):
    assert new_task(world, command="id", status=400)["fields"] == {"command": ["is not a known field"]}


def test_owner_free_form_not_in_a_guided_run_nor_after_a_clarifying_message(world, model):
    _, run = started_guided_run(world, model, FREE_FORM, say("Refused."))
    assert_refused(conversation_of(world, run))
    assert_refused(go_on(world, model, {"id": run["conversation"]}, FREE_FORM, say("Refused.")))


def test_owner_free_form_not_in_a_scheduled_run_even_with_a_grant(world, model):
    task = automation(world, model)
    model.script(wants(GRANT), FREE_FORM, say("Refused."))
    run = next_run(world, task)
    decide(world.owner, run["permission_requests"][0])
    assert_refused(conversation_of(world, run))


def test_owner_free_form_not_in_a_follow_up_though_its_conversation_may(world, model):
    conversation, _ = granted(world, model, GRANT)
    task = do(world.owner, "publish", new_task(world, conversation=conversation["id"], prompt="Again."))
    model.script(FREE_FORM, say("Refused."))
    assert_refused(conversation_of(world, next_run(world, task)))
    assert standings(go_on(world, model, conversation, FREE_FORM)) == [("proposed", None)]
