"""A template task on a group, and tasks whose device changes hands."""

import pytest

from apps.accounts.access import person
from apps.audit import trail
from apps.audit.actors import Surface
from apps.devices.models import Device
from apps.notifications.messages import of_notice
from apps.runs.models import Notice
from apps.runs.transfers import device_transferred
from tests.browser.test_tasks_pages import post, shown
from tests.support.fleet import (
    approve,
    devices,
    ending,
    group_of,
    group_task,
    next_occurrence,
    propose,
    seen,
    sent,
    serve,
    started,
    table,
    take,
    wait,
)
from tests.support.scheduling import do, edit, fresh, new_task, notices, published, runs_of, state, until_due
from tests.support.world import output


def test_each_time_freezes_the_present_members_for_one_approval(world):
    first, second, late = boxes = devices(world.owner, 3)
    theirs = world.operator.add_device("other")
    group = group_of(world, [first, second, theirs])
    task = group_task(world, group, concurrency=1)
    assert (task["device"], task["group"], task["rollout"]["concurrency"]) == (None, group.id, 1)
    run, fleet_run = next_occurrence(world, task, boxes)
    assert (run["state"], run["reason"], fleet_run["run"]) == ("waiting", "awaiting_approval", run["id"])
    assert of_notice(Notice.objects.get()).title == "Approval waiting: Check on Servers"

    group.devices.add(late.id)
    wait(world, 600, boxes)  # Longer than an interactive proposal waits.
    approve(world.owner, fleet_run)
    serve(first)
    serve(second)
    assert table(world.owner, fleet_run) == ["succeeded", "succeeded", "skipped:requester_lacks_right"]
    assert state(world, run) == ("succeeded", "not_all_devices")
    for path in (f"/tasks/{task['id']}/", f"/tasks/{task['id']}/runs/{run['id']}/", f"/orgs/{world.org}/tasks/runs/"):
        assert "Servers" in shown(world.owner, path)
    assert len(next_occurrence(world, task, boxes)[1]["targets"]) == 4


def test_the_form_offers_groups_and_their_limits(world):
    group, address = group_of(world, [world.device]), f"/orgs/{world.org}/tasks/new/"
    form = world.owner.send("GET", f"{address}?group={group.id}").content.decode()
    assert f'<option value="{group.id}" selected>' in form
    assert f'data-when="device: {group.id}"' in form
    post(world.owner, address, name="Check", device=group.id, template="uptime", repeat="daily", time="03:00", canary=2)
    (task,) = world.owner.get("tasks/")["results"]
    assert (task["group"], task["rollout"]["canary"]) == (group.id, 2)
    assert "Canary 2" in shown(world.owner, f"/tasks/{task['id']}/review/")


def test_a_device_that_stays_away_does_not_hold_up_the_next_time(world):
    here, _ = boxes = devices(world.owner, 2)
    task = group_task(world, group_of(world, boxes))
    run, fleet_run = next_occurrence(world, task, [here])
    approve(world.owner, fleet_run)
    serve(here)
    assert state(world, run) == ("running", None)
    wait(world, until_due(world, task), [here])
    world.scan()
    assert table(world.owner, fleet_run) == ["succeeded", "expired:next_time_due"]
    assert [each["state"] for each in runs_of(world, task)] == ["succeeded", "waiting"]


def test_an_unknown_outcome_holds_the_task_until_each_has_a_finding(world):
    boxes = devices(world.owner, 2)
    task = group_task(world, group_of(world, boxes), canary=0, max_failures=5)
    run, fleet_run = next_occurrence(world, task, boxes)
    approve(world.owner, fleet_run)
    lost = [serve(box, outcome="unknown") for box in boxes]
    assert state(world, task) == ("paused", "unknown_outcome")
    assert notices() == ["approval_waiting", "unknown"]
    for action in lost:
        do(world.owner, "resume", task, status=409, code="unreconciled")
        world.owner.do("reconcile", action, {"happened": True})
        world.woken.clear()
        world.scan()
    assert not fresh(world, run)["needs_finding"]
    assert do(world.owner, "resume", task)["state"] == "active"


def test_nobody_deciding_misses_the_run_and_cancelling_stops_its_fleet_run(world):
    boxes = devices(world.owner, 1)
    task = group_task(world, group_of(world, boxes), window_s=60)
    run, _ = next_occurrence(world, task, boxes)
    wait(world, 61, boxes)
    assert state(world, run) == ("missed", "no_decision")
    run = do(world.owner, "run", task)
    fleet_run = approve(world.owner, seen(world.owner, {"id": run["fleet_run"]}))
    do(world.admin, "cancel", run)
    assert (state(world, run), ending(world.owner, fleet_run)[0]) == (("cancelled", "cancelled"), "stopped")
    assert sent(boxes) == [0]


@pytest.mark.parametrize("reason", ["group_deleted", "group_empty", "access_lost"])
def test_a_task_that_has_lost_its_devices_pauses_and_says_why(world, reason):
    group = group_of(world, [world.device])
    task = group_task(world, group)
    if reason == "group_deleted":
        group.delete()
    else:
        group.devices.set([world.operator.add_device().id] if reason == "access_lost" else [])
    wait(world, until_due(world, task))
    assert state(world, task) == ("paused", reason)
    assert runs_of(world, task) == []
    do(world.owner, "resume", task, status=409, code=reason)
    assert world.owner.send("GET", f"/tasks/{task['id']}/").status_code == 200


def test_who_may_make_see_and_change_a_task_on_a_group(world):
    group = group_of(world, [world.device])
    body = {"name": "Check", "group": group.id, "template": "uptime", "cron": "0 3 * * *"}
    for caller, status in ((world.admin, 403), (world.token, 403), (world.outsider, 404)):
        caller.post("tasks/", body, status=status)
    for wrong in ({"device": world.device.id}, {"template": None, "prompt": "Look."}, {"group": None}):
        world.owner.post("tasks/", body | wrong, status=400)
    new_task(world, canary=2, status=400)
    task = group_task(world, group)
    assert world.operator.get("tasks/")["results"] == []
    do(world.admin, "pause", task)
    for verb in ("resume", "run", "publish"):
        do(world.admin, verb, task, status=403)
        do(world.token, verb, task, status=403)
    edit(world.admin, task, name="Mine", status=403)
    edit(world.owner, task, device=world.device.id, status=400)
    assert edit(world.owner, task, max_failures=3)["state"] == "draft"


def test_a_transfer_pauses_the_devices_tasks_and_takes_it_out_of_fleet_runs(world):
    device, other = world.device, world.owner.add_device("other")
    task = published(world)
    run = do(world.owner, "run", task)
    world.owner.approve(run["actions"][0])
    action = take(device)
    waiting, running = propose(world.owner, [device]), started(world.owner, [device, other], concurrency=1)

    with trail.changing(world.org):
        Device.objects.filter(pk=device.id).update(owner=world.operator.user)
        device_transferred(Device.objects.get(pk=device.id), world.org, actor=person(world.owner.user, Surface.API))
    assert [frame.type for frame in device.link.attend()] == ["stop"]
    device.link.end(action, "stopped", output())
    assert (state(world, task), state(world, run)[0]) == (("paused", "device_transferred"), "cancelled")
    assert ending(world.owner, waiting) == ("expired", "device_transferred")
    assert table(world.owner, running) == ["skipped:cancelled", "running"]
    for caller in (world.owner, world.operator):
        for verb in ("resume", "run", "publish"):
            do(caller, verb, task, status=403)
        edit(caller, task, template="uptime", status=403)
    world.operator.request("DELETE", f"tasks/{task['id']}/")


def test_a_task_does_not_follow_its_device_to_its_owners_other_organization(world):
    task = published(world)
    second = world.add_org("Second", world.owner.user.email)
    Device.objects.filter(pk=world.device.id).update(org=second.org)
    for verb in ("run", "publish"):
        do(world.owner, verb, task, status=409, code="device_transferred")
