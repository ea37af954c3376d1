"""When runs start, wait, fold and are missed."""

from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
from django.utils.timezone import now

from apps.accounts.models import User
from apps.actions.models import Action
from apps.assistant.models import Turn
from apps.runs import starting, tasks
from apps.runs.models import Notice, Run
from tests.support.crashes import crash_at
from tests.support.granting import pass_time, requested
from tests.support.model_server import say
from tests.support.scheduling import (
    HOUR,
    automation,
    carry_out,
    do,
    edit,
    fresh,
    new_task,
    next_run,
    notices,
    published,
    runs_of,
    state,
    until_due,
)
from tests.support.world import race

WAITING = ("waiting", "awaiting_approval")


def after(world, seconds):
    """With the device as it is: offline unless it connects again."""
    world.travel(seconds)
    world.scan()


def queued_offline(world, **given):
    task = published(world, **given)
    after(world, until_due(world, task))
    (run,) = runs_of(world, task)
    assert (run["state"], run["reason"]) == ("queued", "device_offline")
    return task, run


def test_the_hour_that_new_york_repeats_has_one_daily_run_and_two_hourly_ones(world):
    pass_time(world, (datetime(2099, 11, 1, 4, 45, tzinfo=UTC) - now()).total_seconds())  # The clocks go back at 06:00.
    world.owner.client.force_login(world.owner.user)
    daily, hourly = [published(world, cron=cron, timezone="America/New_York") for cron in ("30 1 * * *", "0 * * * *")]
    for _ in range(4):
        pass_time(world, HOUR / 2)
        world.scan()
        for action in world.owner.get("actions/?state=proposed")["results"]:
            world.owner.do("deny", action)
        world.work()
    assert [run["due_at"][11:16] for run in runs_of(world, daily)] == ["05:30"]
    assert [run["due_at"][11:16] for run in runs_of(world, hourly)] == ["05:00", "06:00"]


def test_a_task_paused_after_it_fell_due_and_before_it_is_claimed_has_no_run(world):
    task = published(world)
    pass_time(world, HOUR)
    do(world.owner, "pause", task)
    starting.fall_due(task["id"])  # By a scanner that had already picked it.
    assert runs_of(world, task) == []
    do(world.owner, "resume", task)
    world.scan()
    assert runs_of(world, task) == []
    assert next_run(world, task)["missed"] == 0


def test_pausing_calls_off_a_run_that_waits_for_its_device(world):
    task, run = queued_offline(world)
    do(world.owner, "pause", task)
    world.woken.clear()
    world.device.connect()
    after(world, 6)
    assert state(world, run) == ("cancelled", "task_changed")
    assert not Action.objects.exists()


def test_publishing_again_keeps_a_single_time_that_waits_for_its_device(world):
    task, run = queued_offline(world, at=(now() + timedelta(minutes=5)).isoformat())
    do(world.owner, "publish", task)
    world.device.connect()
    after(world, 6)
    assert state(world, run) == WAITING


@pytest.mark.parametrize("seconds", [0, HOUR])
def test_a_deactivated_owners_task_is_paused_and_admins_are_told(world, seconds):
    task, admin = published(world), world.admin
    User.objects.filter(pk=world.owner.id).update(is_active=False)
    pass_time(world, seconds)
    world.scan()
    world.scan()
    shown = admin.get(f"tasks/{task['id']}/")
    assert (shown["state"], shown["reason"], Run.objects.count()) == ("paused", "owner_deactivated", 0)
    assert list(Notice.objects.values_list("kind", "reason", "for_admins")) == [("paused", "owner_deactivated", True)]


def test_runs_do_not_overlap_and_the_times_between_fold_into_one(world):
    task = published(world)
    first = next_run(world, task)
    pass_time(world, 3 * HOUR)
    world.scan()
    do(world.owner, "run", task, status=409, code="run_open")
    assert len(runs_of(world, task)) == 1
    carry_out(world, first)
    world.scan()
    _, second = runs_of(world, task)
    gap = datetime.fromisoformat(second["due_at"]) - datetime.fromisoformat(first["due_at"])
    assert (second["missed"], gap) == (2, timedelta(hours=3))


def test_a_device_that_returns_within_the_window_gets_one_run(world):
    task, run = queued_offline(world)
    after(world, 5 * HOUR)
    world.device.connect()
    after(world, 6)
    assert (state(world, run), fresh(world, run)["missed"]) == (WAITING, 5)
    carry_out(world, run)
    world.scan()
    assert (len(runs_of(world, task)), Action.objects.count()) == (1, 1)


def test_a_missed_run_leaves_the_next_time_its_own_window(world):
    task, run = queued_offline(world, window_s=HOUR)
    after(world, HOUR)
    assert (state(world, run), fresh(world, run)["missed"], notices()) == (("missed", "device_offline"), 0, ["missed"])
    after(world, HOUR / 2)
    world.device.connect()
    after(world, 6)
    assert carry_out(world, runs_of(world, task)[1])["state"] == "succeeded"
    assert notices() == ["missed", "approval_waiting", "recovered"]


def test_a_time_whose_window_passed_while_the_manager_was_down_is_missed(world):
    task = published(world, window_s=60)
    pass_time(world, 3 * HOUR)
    world.scan()
    assert [(run["state"], run["reason"], run["missed"]) for run in runs_of(world, task)] == [("missed", "too_late", 2)]


def switch(world, on):
    world.owner.request("PATCH", f"devices/{world.device.id}/", {"assistant_enabled": on})


def test_a_run_starts_only_on_a_device_that_is_switched_on_unlocked_and_on_one_link(world):
    task = published(world)
    switch(world, False)
    run = next_run(world, task)
    assert state(world, run) == ("queued", "assistant_off")
    switch(world, True)
    first = world.device.link
    first.beat(locked=True)
    after(world, 6)
    assert state(world, run) == ("queued", "device_held")
    first.beat(locked=False)
    world.device.connect()
    after(world, 6)
    assert state(world, run) == ("queued", "device_held")
    assert not Action.objects.exists()
    first.close()
    after(world, 6)
    assert state(world, run) == WAITING


def test_a_follow_up_waits_until_its_conversation_is_free(world, model):
    conversation, _ = requested(world, model)
    task = do(world.owner, "publish", new_task(world, conversation=conversation["id"], prompt="Again."))
    run = next_run(world, task)
    assert (state(world, run), len(model.requests)) == (("queued", "conversation_busy"), 1)
    world.owner.post(f"conversations/{conversation['id']}/cancel/")
    model.script(say("Done."))
    after(world, 6)
    assert state(world, run) == ("succeeded", None)


def test_a_run_and_its_turn_are_claimed_together_and_by_one_of_many_scanners(world, model):
    agentic, plain = automation(world, model), [published(world) for _ in range(3)]
    pass_time(world, HOUR)
    with crash_at(world, "turn.started"):
        starting.fall_due(agentic["id"])
    assert (Run.objects.count(), Turn.objects.count()) == (1, 1)  # The rehearsal's.
    race(*[tasks.start_due_tasks] * 8)
    model.script(say("Done."))
    race(*[partial(tasks.jobs.JOBS[name], row) for name, row in world.woken] * 2)
    assert [len(runs_of(world, task)) for task in (agentic, *plain)] == [2, 1, 1, 1]
    assert (Turn.objects.count(), Action.objects.filter(op="exec").count(), len(model.requests)) == (2, 3, 4)
    assert notices() == ["approval_waiting"] * 3


@pytest.mark.parametrize("field", ["at", "cron"])
def test_moving_a_task_calls_off_the_run_that_waits_from_its_old_time(world, field):
    def schedule(minutes):
        moment = now() + timedelta(minutes=minutes)
        return {field: moment.isoformat() if field == "at" else f"{moment.minute} {moment.hour} * * *"}

    task, run = queued_offline(world, **schedule(30))
    edit(world.owner, task, name="Renamed")
    assert state(world, run) == ("queued", "device_offline")
    edit(world.owner, task, **schedule(300))
    world.device.connect()
    after(world, 10)
    assert (state(world, run), state(world, task)) == (("cancelled", "task_changed"), ("active", None))
    assert not Action.objects.exists()
