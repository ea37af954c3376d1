"""Each kind of task, from its making to a run that succeeds."""

from datetime import datetime, timedelta

from django.utils.timezone import now

from tests.support.granting import granted, heard, read_log, standings, statuses
from tests.support.model_server import call, say
from tests.support.scheduling import (
    automation,
    carry_out,
    conversation_of,
    do,
    fresh,
    new_task,
    next_run,
    notices,
    state,
)
from tests.support.world import logs


def test_a_template_task_needs_no_model(world):
    task = new_task(world)
    assert (task["kind"], task["state"], task["next_due_at"]) == ("template", "draft", None)
    review = world.owner.get(f"tasks/{task['id']}/review/")
    assert (review["ceiling"], [plan["argv"] for plan in review["commands"]]) == ([], [["uptime"]])
    task = do(world.owner, "publish", task, {"digest": review["digest"]})
    run = next_run(world, task)
    assert (run["state"], run["reason"], run["due_at"]) == ("waiting", "awaiting_approval", task["next_due_at"])
    assert world.device.link.dispatches() == []
    run = carry_out(world, run)
    assert (run["state"], run["reason"], run["tokens"], run["conversation"]) == ("succeeded", None, 0, None)
    assert world.kinds(run) == ["queued", "started", "ended"]


def test_an_automation_reads_inside_its_ceiling_unattended(world, model):
    task = automation(world, model)
    model.script(read_log("/var/log/auth.log"), say("All is well."))
    run = next_run(world, task)
    assert world.device.link.serve(logs("in the night")).plan.within == "/var/log"
    run = fresh(world, run)
    assert (run["state"], standings(run), run["permission_requests"]) == ("succeeded", [("succeeded", None)], [])
    assert heard(model, "in the night")
    assert run["tokens"] > 0
    assert {message["run"] for message in conversation_of(world, run)["messages"]} == {run["id"]}
    assert notices() == []


def test_a_follow_up_is_proposed_by_the_assistant_and_confirmed_by_the_owner(world, model):
    conversation, _ = granted(world, model)
    model.script(call("propose_follow_up", prompt="Check the log again.", in_minutes=5), say("Please confirm."))
    conversation = world.owner.ask(world.device, "Check again soon.", conversation)
    assert statuses(conversation)[-1] == "proposed"
    task = fresh(world, {"id": conversation["messages"][-2]["tool_calls"][0]["task"]})
    assert (task["kind"], task["state"], task["proposed_by_model"]) == ("continuation", "draft", model.model)
    assert timedelta(minutes=4) < datetime.fromisoformat(task["at"]) - now() <= timedelta(minutes=5)
    do(world.owner, "publish", task)
    model.script(read_log(), say("Still fine."))
    run = next_run(world, task)
    world.device.link.serve(logs("later"))
    assert (state(world, run), state(world, task)) == (("succeeded", None), ("completed", None))
    marks = [message["run"] for message in conversation_of(world, run)["messages"]]
    assert marks == [None] * len(conversation["messages"]) + [run["id"]] * 3
