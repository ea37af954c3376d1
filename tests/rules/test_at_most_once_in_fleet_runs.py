"""at-most-once: a fleet approval sends each target one dispatch, and only a new approval sends another."""

from tests.support.fleet import act, approve, devices, ending, propose, sent, serve, started, table, take, wait
from tests.support.world import race


def test_at_most_once_for_each_target_however_often_it_is_approved(world):
    boxes = devices(world.owner, 2)
    run = propose(world.owner, boxes, max_failures=2)
    race(*[lambda: world.owner.post(f"fleet-runs/{run['id']}/approve/", {"digest": run["digest"]})] * 2)
    lost = take(boxes[0])
    serve(boxes[1])
    boxes[0].reconnect().tombstone(lost)
    approve(world.owner, run)
    wait(world, 10)
    assert table(world.owner, run) == ["not_started:never_received", "succeeded"]
    assert sent(boxes) == [0, 0]


def test_at_most_once_a_retry_needs_approval_and_takes_an_unknown_only_by_name(world):
    good, failed, unknown, away = boxes = devices(world.owner, 4)
    away.link.close()
    run = started(world.owner, boxes, max_failures=5)
    for box, outcome in ((good, "succeeded"), (failed, "failed"), (unknown, "unknown")):
        serve(box, outcome=outcome)
    act(world.owner, "retry", run, {"devices": [away.id]}, status=409, code="target_open")
    act(world.owner, "retry", run, {"devices": [world.device.id]}, status=400)
    act(world.owner, "stop", run)

    again = act(world.owner, "retry", run, status=201)
    assert [target["device"] for target in again["targets"]] == [failed.id, away.id]
    assert (ending(world.owner, again)[0], again["max_failures"], sent(boxes[:3])) == ("proposed", 5, [0, 0, 0])
    approve(world.owner, again)
    serve(failed, outcome="unknown")
    act(world.owner, "stop", again)
    # The first run still lists it as failed, but it has been tried since.
    assert [target["device"] for target in act(world.owner, "retry", run)["targets"]] == [away.id]
    named = act(world.owner, "retry", run, {"devices": [unknown.id]})
    assert [target["device"] for target in named["targets"]] == [unknown.id]
    assert b"a second time" in world.owner.send("GET", f"/fleet-runs/{named['id']}/").content
