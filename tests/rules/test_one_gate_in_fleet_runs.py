"""one-gate: each target of a fleet run is an ordinary action, and meets what any other would."""

from tests.support.fleet import approve, devices, ending, propose, seen, sent, serve, share, table


def test_one_gate_a_fleet_run_shows_obstacles_before_approval_and_meets_later_ones(world):
    first, panicked, lowered, revoked, unshared = boxes = devices(world.owner, 5)
    cautious = world.owner.add_device("cautious", ceiling="suggest")
    unseen = world.owner.add_device("unseen", connect=False)
    watched = world.owner.add_device("watched")
    shares = [share(world.owner, box, world.operator, "control") for box in (*boxes, cautious, unseen)]
    share(world.owner, watched, world.operator, "view")
    run = propose(world.operator, [*boxes, cautious, unseen, watched], canary=1)
    assert table(world.owner, run)[5:] == [
        "skipped:device_ceiling",
        "skipped:never_connected",
        "skipped:requester_lacks_right",
    ]
    approve(world.owner, run)
    world.owner.post(f"devices/{panicked.id}/panic/")
    lowered.link.beat(ceiling="suggest")
    world.owner.post(f"devices/{revoked.id}/revoke/")
    shares[4].delete()
    action = world.owner.reload(serve(first))
    assert (action["fleet_run"], action["requested_by"]["surface"]) == (run["id"], "fleet")
    assert world.kinds(action) == ["proposed", "approved", "dispatched", "succeeded"]
    assert table(world.owner, run)[1:5] == [
        "skipped:panic",
        "skipped:device_ceiling",
        "skipped:revoked",
        "skipped:requester_lacks_right",
    ]
    assert sent([panicked, lowered, unshared, cautious, watched]) == [0] * 5
    assert seen(world.owner, run)["counts"]["skipped"] == 7


def test_one_gate_a_fleet_run_that_no_device_may_run_is_blocked(world):
    world.owner.set_policy(mode="suggest")
    run = propose(world.owner, [world.device])
    assert (ending(world.owner, run), table(world.owner, run)) == (("blocked", "nothing_to_run"), ["skipped:org_mode"])
    approve(world.owner, run, status=409)
