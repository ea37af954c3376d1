"""human-approves: a signed-in person approves a fleet run, and only for the devices on which they may approve."""

from apps.actions.models import Action
from tests.support.fleet import act, approve, devices, ending, propose, sent, serve, share, table, wait


def test_human_approves_a_fleet_run_that_a_token_only_proposes(world):
    boxes = devices(world.owner, 2)
    run = propose(world.token, boxes)
    wait(world, 5)
    for caller in (world.token, world.admin):
        approve(caller, run, status=403)
        act(caller, "deny", run, status=403)
    approve(world.token, propose(world.token, boxes, op="system_info"), status=403)
    assert not Action.objects.exists()
    approve(world.owner, run)
    assert [seal.approver for box in boxes for seal in box.link.dispatches()] == [world.owner.id] * 2


def test_human_approves_only_their_part_of_a_fleet_run_and_each_right_is_checked_at_its_turn(world):
    boxes = devices(world.owner, 4)
    shares = [share(world.owner, box, world.operator, "approve") for box in boxes[:3]]
    run = propose(world.admin, boxes, concurrency=1)
    approve(world.operator, run)
    assert table(world.owner, run) == ["running", "queued", "queued", "skipped:approver_lacks_right"]
    shares[1].delete()
    serve(boxes[0])
    shares[2].delete()  # Its action has been made, and is not yet sent.
    assert sent(boxes) == [0, 0, 0, 0]
    assert table(world.owner, run)[1:3] == ["skipped:approver_lacks_right", "skipped:access_lost"]


def test_human_approves_a_fleet_run_in_time_or_not_at_all(world):
    boxes = devices(world.owner, 1)
    late, denied = propose(world.owner, boxes), propose(world.owner, boxes)
    act(world.owner, "deny", denied)
    world.travel(121)
    for run in (late, denied):
        approve(world.owner, run, status=409, code="not_proposed")
    assert [ending(world.owner, run) for run in (late, denied)] == [("expired", "no_decision"), ("denied", "denied")]
    assert not Action.objects.exists()
