"""sealed-plan: what runs on a target is the plan that was frozen for it, and the approval is of the whole list."""

import pytest

from apps.fleet.models import FleetRun, Target
from tests.support.fleet import act, approve, devices, ending, group_of, propose, sent, started, table, take


def test_sealed_plan_a_fleet_run_keeps_its_list_and_each_targets_plan(world):
    first, changed, late = boxes = devices(world.owner, 3)
    group = group_of(world, [first, changed])
    run = propose(world.owner, group)
    group.devices.add(late.id)
    changed.link.beat(max_runtime_s=60)
    act(world.owner, "approve", run, {"digest": run["targets"][0]["digest"]}, status=409, code="digest_mismatch")
    approve(world.owner, run)
    assert take(first)["digest"] == run["targets"][0]["digest"]
    assert table(world.owner, run) == ["running", "skipped:plan_changed"]
    assert sent(boxes) == [0, 0, 0]


@pytest.mark.parametrize("what", ["target", "limit"])
def test_sealed_plan_a_fleet_run_whose_rows_were_changed_is_not_approved(world, what):
    boxes = devices(world.owner, 2)
    run = propose(world.owner, boxes[:1])
    if what == "target":
        Target.objects.update(device=boxes[1].id)
    else:
        FleetRun.objects.update(max_failures=9)
    approve(world.owner, run, status=409)
    assert ending(world.owner, run) == ("expired", "records_damaged")


def test_sealed_plan_a_fleet_run_ends_when_its_template_is_replaced(world):
    boxes = devices(world.owner, 2)
    run = started(world.owner, boxes, canary=1)
    action = take(boxes[0])
    world.owner.add_template("uptime", ["echo", "other"])
    boxes[0].link.end(action)
    assert table(world.owner, run) == ["succeeded", "skipped:template_changed"]
