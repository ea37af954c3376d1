"""One damaged or waiting row holds up no other: not in a scan, not on a link and not in a list."""

import pytest

from apps.actions.models import Action
from apps.grants.models import CommandTemplate, PermissionRequest
from apps.runs import settlement
from apps.schedules.models import Task
from tests.support.granting import CONTAINERS, decide, go_on, granted, pass_time, read_log, uses_left, wants
from tests.support.model_server import say
from tests.support.scheduling import HOUR, automation, do, edit, fresh, published, runs_of, state
from tests.support.world import output


@pytest.mark.parametrize("plan", [{}, [], {"op": "gone", "risk": 7}])
def test_a_damaged_plan_breaks_neither_the_link_nor_a_list(world, plan):
    tasks = [published(world) for _ in range(4)]
    sent, unsent, waiting, whole = [fresh(world, do(world.owner, "run", task))["actions"][0] for task in tasks]
    world.owner.approve(sent)
    assert len(world.device.link.dispatches()) == 1
    world.owner.approve(unsent)
    world.owner.approve(whole)
    Action.objects.filter(pk__in=[sent["id"], unsent["id"]]).update(frozen_plan=plan)
    assert [frame.type for frame in world.device.link.end(sent, result=output())] == ["ack"]
    assert world.device.link.serve(output()).action == whole["id"]
    assert [runs_of(world, task)[0]["state"] for task in tasks] == ["unknown", "unknown", "waiting", "succeeded"]
    assert len(world.owner.get("actions/")["results"]) == 4
    assert world.owner.standing(waiting) == ("proposed", None)


def test_a_damaged_template_does_not_break_the_link(world):
    world.owner.add_template("greet", ["echo", "hello"])
    damaged, whole = [world.owner.approve(world.owner.propose(world.device, template=n)) for n in ("greet", "uptime")]
    CommandTemplate.objects.update(definition={})
    assert world.device.link.serve(output()).action == whole["id"]
    assert world.owner.standing(damaged) == ("not_started", "plan_changed")


def test_a_damaged_proposal_gets_no_use_back(world, model):
    conversation, grant = granted(world, model)
    go_on(world, model, conversation, read_log(), say("Never said."))
    Action.objects.update(digest="0" * 64)
    assert world.device.link.dispatches() == []
    assert (world.owner.follow(conversation)["messages"][-1]["kind"], uses_left(grant)) == ("records_damaged", 2)


def test_a_damaged_request_is_listed_and_cannot_be_decided(world, model):
    task = automation(world, model)
    model.script(wants(CONTAINERS))
    run = fresh(world, do(world.owner, "run", task))
    PermissionRequest.objects.filter(state="pending").update(asked=[{"id": 1}])
    assert [len(each["items"]) for each in world.owner.get("permission-requests/")["results"]] == [0, 1]
    decide(world.owner, run["permission_requests"][0], status=409, code="records_damaged")
    pass_time(world, 6)
    world.scan()
    assert state(world, run) == ("unknown", "records_damaged")


@pytest.mark.parametrize("damage", [{"cron": "61 * * * *"}, {"timezone": "Mars/Olympus"}])
def test_a_damaged_schedule_pauses_its_task_until_it_is_edited(world, damage):
    damaged, whole = published(world), published(world)
    Task.objects.filter(pk=damaged["id"]).update(**damage)
    pass_time(world, HOUR)
    world.scan()
    assert [task["state"] for task in world.owner.get("tasks/")["results"]] == ["active", "paused"]
    assert (len(runs_of(world, damaged)), len(runs_of(world, whole))) == (0, 1)
    for verb in ("resume", "publish"):
        do(world.owner, verb, damaged, status=409, code="records_damaged")
    edit(world.owner, damaged, cron="0 3 * * *", timezone="UTC")
    assert do(world.owner, "resume", damaged)["state"] == "active"


def test_a_run_whose_settlement_raises_does_not_hold_up_the_next(world, monkeypatch, caplog):
    first, second = [do(world.owner, "run", published(world)) for _ in range(2)]
    for run in (first, second):
        world.owner.do("deny", run["actions"][0])
    world.woken.clear()
    verdict_of = settlement.verdict_of
    monkeypatch.setattr(settlement, "verdict_of", lambda of: 1 / 0 if of.run.id == first["id"] else verdict_of(of))
    pass_time(world, 6)
    world.scan()
    assert (state(world, first)[0], state(world, second)) == ("waiting", ("cancelled", "denied"))
    assert [record.getMessage() for record in caplog.records if record.exc_info] == [f"Could not handle {first['id']}"]
    caplog.clear()
