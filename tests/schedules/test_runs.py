"""How runs end, and what follows for their task."""

import json

import pytest

from tests.support.granting import CONTAINERS, decide, pass_time, read_log, standings, wants
from tests.support.model_server import call, error, reply, say
from tests.support.scheduling import (
    HOUR,
    automation,
    carry_out,
    do,
    fresh,
    next_run,
    notices,
    path_of,
    published,
    runs_of,
    state,
)
from tests.support.world import logs, output, stored


def test_run_now_leaves_the_schedule_alone_and_works_while_paused(world):
    task = published(world)
    key = {"Idempotency-Key": "once"}
    run = do(world.owner, "run", task, status=201, **key)
    assert (run["trigger"], run["state"]) == ("manual", "waiting")
    assert do(world.owner, "run", task, status=201, **key)["id"] == run["id"]
    carry_out(world, run)
    assert fresh(world, task) == task
    do(world.owner, "pause", task)
    assert carry_out(world, do(world.owner, "run", task))["state"] == "succeeded"
    assert state(world, task) == ("paused", "by_person")
    page = world.owner.get(f"{path_of(task)}runs/?limit=1&state=Succeeded")
    assert len(page["results"]) == 1
    assert page["results"][0]["id"] != run["id"]
    assert page["next"]


def test_viewing_changes_nothing(world):
    task = published(world)
    run = next_run(world, task)
    pass_time(world, HOUR)
    before = stored()
    for path in ("tasks/", path_of(task), f"{path_of(task)}review/", f"{path_of(task)}runs/", f"{path_of(run)}?wait=9"):
        world.owner.get(path)
    assert stored() == before
    assert not world.woken


def test_three_failures_in_a_row_pause_the_task_and_each_is_told_once(world):
    task = published(world)
    for outcome in ("failed", "succeeded", "timed_out", "failed"):
        carry_out(world, next_run(world, task), outcome)
    do(world.owner, "cancel", next_run(world, task))
    assert state(world, task) == ("active", None)
    carry_out(world, next_run(world, task), "failed")
    pass_time(world, HOUR)
    world.scan()
    assert state(world, task) == ("paused", "repeated_failures")
    reasons = [run["reason"] for run in runs_of(world, task)]
    assert reasons == ["command_failed", None, "timed_out", "command_failed", "cancelled", "command_failed"]
    assert notices().count("approval_waiting") == 6
    assert [kind for kind in notices() if kind != "approval_waiting"] == [
        "failed",
        "recovered",
        *["failed"] * 3,
        "paused",
    ]
    do(world.owner, "resume", task)
    carry_out(world, next_run(world, task), "failed")
    assert state(world, task) == ("active", None)


def test_a_command_waits_for_its_tasks_window_and_no_longer(world):
    run = next_run(world, published(world, window_s=600))
    for seconds, standing in [(500, ("waiting", "awaiting_approval")), (101, ("missed", "no_decision"))]:
        pass_time(world, seconds)
        world.scan()
        assert state(world, run) == standing
    world.owner.approve(run["actions"][0], status=409)
    assert notices() == ["approval_waiting", "missed"]


@pytest.mark.parametrize("step", [wants(CONTAINERS), read_log("/opt/a.log"), call("exec", template="uptime")])
def test_an_automation_that_nobody_answers_ends_with_no_further_model_call(world, model, step):
    task = automation(world, model, window_s=600)
    model.script(step)
    run = next_run(world, task)
    pass_time(world, 601)
    world.scan()
    assert (state(world, run), len(model.requests)) == (("failed", "no_decision"), 4)


def test_cancel_is_a_request_to_a_command_that_was_sent(world):
    run = next_run(world, published(world))
    action = world.owner.approve(run["actions"][0])
    assert len(world.device.link.dispatches()) == 1
    asked = do(world.owner, "cancel", run)
    assert (asked["state"], bool(asked["cancel_requested_at"])) == ("running", True)
    assert do(world.owner, "cancel", run) == asked
    assert [frame.type for frame in world.device.link.attend()] == ["stop"]
    world.device.link.end(action, "stopped", output())
    assert state(world, run) == ("cancelled", "stopped")


def test_deleting_a_task_cancels_its_run_and_keeps_its_history(world):
    task = published(world)
    run = next_run(world, task)
    world.owner.request("DELETE", path_of(task), status=204)
    world.owner.get(path_of(task), status=404)
    world.owner.approve(run["actions"][0], status=409)
    pass_time(world, 2 * HOUR)
    world.scan()
    assert (state(world, run), len(stored()["Run"])) == (("cancelled", "cancelled"), 1)


@pytest.mark.parametrize("usage", [{"prompt_tokens": 90_000, "completion_tokens": 10_000}, False])
def test_the_token_budget_ends_a_run_even_where_the_provider_counts_nothing(world, model, usage):
    task = automation(world, model)
    world.owner.request("PATCH", path_of(task), {"token_budget": 100_000 if usage else 100})
    model.script(reply(calls=[read_log()], usage=usage))
    run = next_run(world, task)
    world.device.link.serve(logs("line"))
    assert (state(world, run), len(model.requests)) == (("failed", "token_budget"), 4)


def test_a_reason_is_never_a_raw_error(world, model):
    task = automation(world, model)
    model.script(error(400, "A raw error from the provider."))
    run = next_run(world, task)
    assert (run["state"], run["reason"], run["detail"]) == ("failed", "model_error", "The model could not answer.")
    assert "raw error" not in json.dumps([run, stored()["Notice"], stored()["Event"]], default=str)


def test_a_run_says_so_when_a_change_that_it_proposed_was_not_made(world, model):
    task = automation(world, model)
    model.script(call("exec", template="uptime"), say("All done!"))
    run = next_run(world, task)
    world.owner.do("deny", run["actions"][0])
    assert state(world, run) == ("succeeded", "not_all_done")


def test_a_read_beyond_the_ceiling_is_made_once_it_is_allowed(world, model):
    task = automation(world, model)
    model.script(read_log("/opt/a.log"), say("Done."))
    run = next_run(world, task)
    assert (run["state"], world.device.link.dispatches()) == ("waiting", [])
    decide(world.owner, run["permission_requests"][0])
    world.work()
    assert world.device.link.serve(logs("line")).plan.within == "/opt/a.log"
    assert state(world, run) == ("succeeded", None)
    assert "line" in model.requests[-1].tool_results[0]


def test_switching_the_assistant_off_ends_a_run_before_its_next_step(world, model):
    task = automation(world, model)
    model.script(read_log())
    run = next_run(world, task)
    world.owner.request("PATCH", f"devices/{world.device.id}/", {"assistant_enabled": False})
    assert world.device.link.dispatches() == []
    assert standings(fresh(world, run)) == [("not_started", "assistant_off")]
    assert (state(world, run), len(model.requests)) == (("failed", "assistant_off"), 4)
