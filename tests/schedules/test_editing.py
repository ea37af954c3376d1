"""Making and changing tasks, and who may."""

from datetime import timedelta

from django.utils.timezone import now

from apps.grants.models import Grant
from apps.schedules.models import Task
from tests.support.granting import go_on, pass_time, told
from tests.support.model_server import call, reply, say
from tests.support.scheduling import (
    HOUR,
    automation,
    carry_out,
    conversation_of,
    do,
    edit,
    fresh,
    new_task,
    next_run,
    path_of,
    published,
    runs_of,
    state,
)
from tests.support.world import stored


def test_a_prompt_is_at_most_16_kib_of_utf8_on_create_and_on_edit(world):
    fits = "é" * 8192
    assert "16,385 bytes" in new_task(world, prompt=fits + "a", status=400)["fields"]["prompt"][0]
    task = new_task(world, prompt=f" {fits}\r\n")
    assert "16,385 bytes" in edit(world.owner, task, prompt=fits + "a", status=400)["fields"]["prompt"][0]
    assert fresh(world, task)["prompt"] == fits


def test_a_task_that_makes_no_sense_is_refused_with_its_cause(world):
    elsewhere = world.owner.post(f"devices/{world.owner.add_device('other').id}/conversations/")
    for given, cause in [
        ({"cron": None}, "give cron"),
        ({"cron": "@daily", "at": "2100-01-01T00:00:00Z"}, "not both"),
        ({"at": "2020-01-01T00:00:00Z"}, "in the past"),
        ({"prompt": "Look.", "template": "uptime"}, "either prompt or template"),
        ({"prompt": " \r\n"}, "prompt"),
        ({"template": "nothing"}, "no template named"),
        ({"template": "restart_service"}, "params.unit"),
        ({"template": "restart_service", "params": {"unit": "--all"}}, "params.unit"),
        ({"prompt": "Look.", "conversation": elsewhere["id"]}, "conversation's device"),
        ({"state": "active"}, "not a known field"),
    ]:
        assert cause in new_task(world, status=400, **given)["detail"]
    assert not Task.objects.exists()


def test_a_time_with_no_offset_is_read_in_the_tasks_zone(world):
    task = new_task(world, at="2100-01-15 09:00", timezone="europe/berlin")
    assert (task["at"], task["schedule"]) == ("2100-01-15T08:00:00Z", "Once, on 15 Jan 2100 at 09:00 (Europe/Berlin)")


def test_editing_the_work_needs_a_new_publish_and_editing_the_time_does_not(world):
    task = published(world, template="restart_service", params={"unit": "web"})
    kept = edit(world.owner, task, name="Nightly", cron="0 0 29 2 *", params={"unit": "web"}, window_s=60)
    assert (kept["state"], kept["revision"], kept["next_due_at"][4:10]) == ("active", 1, "-02-29")
    for change in ({"params": {"unit": "db"}}, {"template": "uptime"}, {"device": world.owner.add_device("other").id}):
        reviewed = world.owner.get(f"{path_of(task)}review/")["digest"]
        edited = edit(world.owner, task, **change)
        assert (edited["state"], edited["next_due_at"], edited["published_at"]) == ("draft", None, None)
        for verb in ("run", "resume"):
            do(world.owner, verb, task, status=409, code="not_published")
        do(world.owner, "publish", task, {"digest": reviewed}, status=409, code="digest_mismatch")
        do(world.owner, "publish", task, {"digest": ""}, status=400)
        do(world.owner, "publish", task)


def test_a_new_prompt_loses_the_ceiling_and_needs_a_new_guided_run(world, model):
    task = automation(world, model)
    assert edit(world.owner, task, prompt="Something else.")["state"] == "draft"
    assert not Grant.objects.filter(revoked_at=None).exists()
    do(world.owner, "publish", task, status=409, code="guided_run_required")


def test_a_changed_template_pauses_its_task(world):
    template = world.owner.add_template("greet", ["echo", "hello"])
    task = published(world, template="greet")
    world.owner.request("DELETE", f"orgs/{world.org}/templates/{template['id']}/")
    world.owner.add_template("greet", ["echo", "goodbye"])
    pass_time(world, HOUR)
    world.scan()
    assert (state(world, task), runs_of(world, task)) == (("paused", "template_changed"), [])


def test_a_single_time_runs_once_and_can_only_be_moved_forward(world):
    first, second = [(now() + timedelta(minutes=minutes)).isoformat() for minutes in (1, 2)]
    task = published(world, at=first)
    carry_out(world, next_run(world, task))
    assert do(world.owner, "publish", task)["state"] == "completed"
    assert edit(world.owner, task, at=second)["state"] == "active"
    carry_out(world, next_run(world, task))
    assert edit(world.owner, task, at=first, status=400)["fields"] == {"at": ["is in the past"]}
    world.scan()
    assert (state(world, task), len(runs_of(world, task))) == (("completed", None), 2)


def test_a_proposed_follow_up_waits_for_the_owner_is_marked_and_proposes_no_more(world, model):
    world.owner.connect_model(model)
    odd = call("propose_follow_up", prompt="\x1c", in_minutes=1)
    proposal = call("propose_follow_up", prompt="Check again.", in_minutes=60)
    conversation = go_on(world, model, None, reply(calls=[odd, proposal]), say("Please confirm."))
    task = {"id": conversation["messages"][1]["tool_calls"][1]["task"]}
    pass_time(world, 2 * HOUR)
    world.scan()
    assert (state(world, task), runs_of(world, task), len(model.requests)) == (("draft", None), [], 2)
    do(world.owner, "publish", task)
    model.script(proposal, say("Done."))
    world.scan()
    conversation = conversation_of(world, runs_of(world, task)[0])
    assert told(conversation)[-1]["status"] == "not_executed"
    assert Task.objects.count() == 2
    (prompt,) = [message for message in conversation["messages"] if message["kind"] == "task_prompt"]
    assert (prompt["ai_generated"], prompt["model"]) == (True, model.model)


def test_who_may_do_what_with_a_task_and_its_runs(world):
    task = published(world)
    run = do(world.owner, "run", task)
    reads = [path_of(task), f"{path_of(task)}review/", f"{path_of(task)}runs/", path_of(run)]
    owners = [("POST", f"{path_of(task)}{verb}/") for verb in ("publish", "resume", "run", "guided-runs")]
    owners += [("PATCH", path_of(task)), ("POST", f"{path_of(run)}start/")]
    admins = [("POST", f"{path_of(task)}pause/"), ("POST", f"{path_of(run)}cancel/"), ("DELETE", path_of(task))]
    callers = [(world.token, owners + admins), (world.admin, owners), (world.operator, None), (world.outsider, None)]
    before = stored(but=["ApiToken"])
    for caller, forbidden in callers:
        sees, refused = (200, 403) if forbidden else (404, 404)
        assert [caller.send("GET", path).status_code for path in reads] == [sees] * 4
        assert len(caller.get("tasks/?state=Active")["results"]) == (sees == 200)
        assert {caller.send(method, path).status_code for method, path in forbidden or owners + admins} == {refused}
        caller.post("tasks/", {"device": world.device.id, "name": "A", "cron": "@daily", "prompt": "B"}, status=refused)
    assert stored(but=["ApiToken"]) == before
    assert [world.admin.send(method, path).status_code for method, path in admins] == [200, 200, 204]
