"""How a fleet run goes from one device to the next."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.actions.models import Action
from apps.audit.kinds import Kind
from apps.core import jobs
from apps.fleet import interruptions, progress
from tests.support.crashes import crash_at
from tests.support.fleet import (
    act,
    approve,
    devices,
    ending,
    group_of,
    propose,
    seen,
    sent,
    serve,
    started,
    table,
    take,
    wait,
)
from tests.support.world import output, race

HOUR = 3600


@pytest.mark.parametrize("then", ["returns", "returns locked", "stays away"])
def test_three_targets_one_offline_and_an_hour_to_expire(world, then):
    owner = world.owner
    away, first, second = boxes = devices(owner, 3)
    away.link.close()
    run = started(owner, group_of(world, boxes), canary=1, expires_in_s=HOUR)
    serve(first)
    serve(second)
    wait(world, HOUR - 60)
    assert table(owner, run) == ["waiting", "succeeded", "succeeded"]
    assert ending(owner, run) == ("running", None)

    if then == "stays away":
        world.travel(61)
    away.readiness["locked"] = then == "returns locked"
    away.connect()
    world.scan()
    if then == "returns":
        serve(away)
    wait(world, 5, [away])
    assert sent([away]) == [0]
    assert (table(owner, run)[0], *ending(owner, run)) == {
        "returns": ("succeeded", "succeeded", None),
        "returns locked": ("skipped:locked", "incomplete", None),
        "stays away": ("expired:expired", "incomplete", "expired"),
    }[then]


def test_the_canary_goes_alone_and_then_no_more_than_the_concurrency(world):
    boxes = devices(world.owner, 4)
    run = started(world.owner, boxes, canary=1, concurrency=2)
    assert table(world.owner, run) == ["running", "queued", "queued", "queued"]
    serve(boxes[0])
    assert table(world.owner, run) == ["succeeded", "running", "running", "queued"]
    for box in boxes[1:]:
        serve(box)
    assert ending(world.owner, run) == ("succeeded", None)
    assert [target["canary"] for target in seen(world.owner, run)["targets"]] == [True, False, False, False]
    assert world.kinds(run) == ["proposed", "approved", "ended"]


def test_a_canary_that_fails_ends_the_run_whatever_the_limit(world):
    boxes = devices(world.owner, 2)
    run = started(world.owner, boxes, canary=1, max_failures=5)
    serve(boxes[0], outcome="failed")
    assert table(world.owner, run) == ["failed", "skipped:canary_failed"]
    assert ending(world.owner, run) == ("failed", "canary_failed")


def test_an_unknown_counts_as_a_failure_and_its_late_receipt_restarts_nothing(world):
    boxes = devices(world.owner, 4)
    run = started(world.owner, boxes, concurrency=2, max_failures=1)
    serve(boxes[0], outcome="failed")
    lost = serve(boxes[1], outcome="unknown")
    assert table(world.owner, run) == ["failed", "unknown", "skipped:failure_limit", "skipped:failure_limit"]
    assert ending(world.owner, run) == ("unknown", "failure_limit")
    boxes[1].link.end(lost, result=output())
    world.woken.clear()
    world.scan()
    assert table(world.owner, run)[1] == "succeeded"
    assert ending(world.owner, run) == ("failed", "failure_limit")
    assert sent(boxes) == [0, 0, 0, 0]


def test_a_failure_whose_wake_up_was_lost_still_holds_back_the_next(world):
    boxes = devices(world.owner, 3)
    run = started(world.owner, boxes, concurrency=2)
    boxes[0].link.serve(output(exit_code=1), "failed")
    world.woken.clear()
    serve(boxes[1])
    assert table(world.owner, run) == ["failed", "succeeded", "skipped:failure_limit"]


def test_a_device_that_leaves_before_its_command_is_sent_gives_up_its_place(world):
    leaver, other = boxes = devices(world.owner, 2)
    run = started(world.owner, boxes, canary=1)
    leaver.link.close()
    wait(world, progress.SEND_WITHIN.seconds + 1, [other])
    assert table(world.owner, run) == ["waiting", "running"]
    serve(other)
    wait(world, 1, [leaver])
    serve(leaver)
    assert ending(world.owner, run) == ("succeeded", None)
    assert Action.objects.filter(device=leaver.id).exclude(dispatched_at=None).count() == 1


def test_nothing_is_sent_after_the_expiry_even_before_a_scan_notices(world):
    boxes = devices(world.owner, 2)
    run = started(world.owner, boxes, concurrency=1, expires_in_s=30)
    wait(world, 25, boxes)
    serve(boxes[0])
    world.travel(6)
    assert sent(boxes) == [0, 0]
    assert table(world.owner, run) == ["succeeded", "expired:expired"]


def test_stop_holds_back_the_rest_and_waits_for_what_was_sent(world):
    boxes = devices(world.owner, 3)
    run = started(world.owner, boxes, concurrency=2)
    running = take(boxes[0])
    act(world.token, "stop", run, status=403)
    act(world.owner, "stop", run)
    act(world.owner, "stop", run)
    assert table(world.owner, run) == ["running", "skipped:stopped", "skipped:stopped"]
    assert ending(world.owner, run) == ("running", "stopped")
    assert [[frame.type for frame in box.link.attend()] for box in boxes] == [["stop"], [], []]
    boxes[0].link.end(running, "stopped", output())
    assert ending(world.owner, run) == ("stopped", "stopped")
    assert world.kinds(run) == ["proposed", "approved", "stop_requested", "ended"]


def test_kills_and_repeated_wake_ups_give_each_target_one_dispatch(world):
    boxes = devices(world.owner, 3)
    run = propose(world.owner, boxes, canary=1)
    with crash_at(world, Kind.ACTION_APPROVED):
        approve(world.owner, run)
    assert ending(world.owner, run) == ("proposed", None)
    wait(world, 1, boxes)
    approve(world.owner, run)
    with crash_at(world, Kind.ACTION_APPROVED):
        serve(boxes[0])
    world.travel(3)
    for box in boxes:
        box.connect()
    race(jobs.SCANS["apps.fleet.tasks.attend_fleet_runs"].run, *[lambda: progress.attend(run["id"])] * 3)
    assert sent(boxes) == [0, 1, 1]
    assert Action.objects.count() == 3


def test_after_a_restore_what_was_still_to_come_is_unknown_and_is_not_retried(world):
    boxes = devices(world.owner, 2)
    running, waiting = started(world.owner, boxes, canary=1), propose(world.owner, boxes)
    action = take(boxes[0])
    interruptions.void_after_restore(world.org)
    approve(world.owner, waiting, status=409, code="not_proposed")
    boxes[0].link.end(action, result=output())
    assert table(world.owner, running) == ["succeeded", "unknown:restored"]
    assert ending(world.owner, running) == ending(world.owner, waiting) == ("unknown", "restored")
    act(world.owner, "retry", running, status=409, code="nothing_to_retry")
    assert sent(boxes) == [0, 0]


def test_an_ending_takes_the_same_queries_however_large_the_run(world):
    boxes = devices(world.owner, 12)

    def queries(members):
        with CaptureQueriesContext(connection) as proposing:
            run = propose(world.owner, members, concurrency=1)
        approve(world.owner, run)
        with CaptureQueriesContext(connection) as ended:
            serve(members[0])
        counts = len(proposing), len(ended)
        act(world.owner, "stop", run)
        return counts

    assert queries(boxes[:3]) == queries(boxes)
