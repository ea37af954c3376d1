"""standing-grants: a task on a group runs unattended only on devices that were each approved in advance."""

from apps.grants.models import Grant
from tests.support.fleet import approve, devices, group_of, group_task, next_occurrence, sent, serve, table
from tests.support.scheduling import do, new_task, path_of, state

STANDING = {"expires_in_s": 86_400, "uses_per_run": 1}


def test_standing_grants_cover_a_groups_run_only_while_they_cover_each_device(world):
    world.owner.set_policy(mode="standing")
    first, revoked, lowered, late = boxes = devices(world.owner, 4, ceiling="standing")
    group = group_of(world, boxes[:3])
    task = group_task(world, group, STANDING)
    run, fleet_run = next_occurrence(world, task, boxes)
    assert (fleet_run["state"], fleet_run["standing"]) == ("running", True)
    world.owner.post(f"grants/{Grant.objects.get(holder_id=task['id'], device=revoked.id).id}/revoke/")
    lowered.link.beat(ceiling="confirm")
    assert world.owner.reload(serve(first))["standing"]
    assert table(world.owner, fleet_run) == ["succeeded", "skipped:grant_ended", "skipped:standing_off"]
    assert state(world, run)[0] == "succeeded"

    for other in (lowered, late):  # The first has a grant, and the second the mode.
        group.devices.set([first.id, other.id])
        _, fleet_run = next_occurrence(world, task, boxes)
        assert (fleet_run["state"], sent(boxes)) == ("proposed", [0, 0, 0, 0])
        approve(world.owner, fleet_run)
        assert [world.owner.reload(serve(box))["standing"] for box in (first, other)] == [False, False]


def test_standing_grants_on_a_group_are_for_the_reviewed_devices_and_nothing_destructive(world):
    world.owner.set_policy(mode="standing")
    first, second = devices(world.owner, 2, ceiling="standing")
    group = group_of(world, [first])
    task = new_task(world, device=None, group=group.id)
    reviewed = world.owner.get(f"{path_of(task)}review/")
    group.devices.add(second.id)
    do(world.owner, "publish", task, {"standing": STANDING, "digest": reviewed["digest"]}, status=409)
    world.owner.add_template("wipe", ["true"], **{"class": "destructive"})
    destructive = new_task(world, device=None, group=group.id, template="wipe")
    do(world.owner, "publish", destructive, {"standing": STANDING}, status=409, code="standing_not_allowed")
    second.link.beat(ceiling="confirm")
    do(world.owner, "publish", task, {"standing": STANDING}, status=409, code="standing_not_allowed")
    assert not Grant.objects.exists()
