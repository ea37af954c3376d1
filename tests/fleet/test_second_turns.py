"""The ways in which a device could get a turn that nobody meant it to have."""

import pytest
from django.utils.timezone import now

from apps.actions import deadlines
from apps.actions.models import Action
from apps.console import retention
from apps.console.models import Retention
from apps.fleet import progress
from apps.fleet.models import FleetRun
from lcxl_site.backup import aftermath
from tests.support.browser import words_of
from tests.support.fleet import act, approve, devices, ending, propose, sent, serve, share, started, table, wait


def restore(world):
    aftermath.settle(now())
    world.woken.clear()
    world.owner.client.force_login(world.owner.user)


def leave_unnoticed(world, box):
    """Its action ends unsent, and the run has yet to hear of that."""
    box.link.close()
    world.travel(progress.SEND_WITHIN.seconds + 1)
    action = Action.objects.get(device=box.id)
    deadlines.settle(action.id)
    world.woken.clear()
    return {"id": action.id}


@pytest.mark.parametrize("in_the_backup", ["waiting to be sent", "given up"])
def test_after_a_restore_an_action_that_never_ran_does_not_speak_for_its_device(world, in_the_backup):
    """The device may have come back after the backup was made, and had its turn as another action."""
    (box,) = devices(world.owner, 1)
    run = started(world.owner, [box])
    if in_the_backup == "given up":
        leave_unnoticed(world, box)
    restore(world)
    wait(world, 5)
    link = box.connect()
    if in_the_backup == "waiting to be sent":
        link.tombstone({"id": Action.objects.get().id})
    wait(world, 5)
    assert (table(world.owner, run), ending(world.owner, run)) == (["unknown:restored"], ("unknown", "restored"))
    act(world.owner, "retry", run, status=409, code="nothing_to_retry")


def test_retention_keeps_a_run_that_a_restore_left_unknown(world):
    boxes = devices(world.owner, 1)
    act(world.owner, "deny", propose(world.owner, boxes))
    doubtful = propose(world.owner, boxes)
    restore(world)
    Retention.objects.create(org_id=world.org, runs_days=1)
    world.travel(2 * 86_400)
    retention.apply(world.org)
    assert list(FleetRun.objects.values_list("pk", flat=True)) == [doubtful["id"]]


def test_a_stop_holds_for_a_device_that_has_just_given_up_its_place(world):
    box, other = boxes = devices(world.owner, 2)
    other.link.close()
    share(world.owner, box, world.operator, "control")
    run = started(world.owner, boxes)
    leave_unnoticed(world, box)
    act(world.operator, "stop", run)
    wait(world, 5, [box])
    assert (sent([box]), table(world.owner, run)) == ([0], ["skipped:stopped", "waiting"])


def test_an_action_of_a_fleet_run_is_not_proposed_again_beside_it(world):
    (box,) = devices(world.owner, 1)
    started(world.owner, [box])
    action = leave_unnoticed(world, box)
    world.owner.do("propose-again", action, status=409, code="of_fleet_run")
    assert "Propose again" not in words_of(world.owner.client.get(f"/actions/{action['id']}/"))


def test_an_unknown_device_is_not_retried_by_default_through_a_retry_that_never_ran(world):
    lost, failed = boxes = devices(world.owner, 2)
    run = started(world.owner, boxes, max_failures=2)
    serve(lost, outcome="unknown")
    serve(failed, outcome="failed")
    both = act(world.owner, "retry", run, {"devices": [lost.id, failed.id]})
    act(world.owner, "deny", both)
    approve(world.owner, act(world.owner, "retry", both))
    assert sent(boxes) == [0, 1]
