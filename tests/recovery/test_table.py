"""One test for each row of the recovery table. Each state is reached by crashing the real code."""

import contextlib
import json

import pytest

from apps.actions.dispatch import READ_DEADLINE, RECEIPT_GRACE
from apps.actions.models import Action
from apps.assistant import loop, providers
from apps.assistant.models import Turn
from apps.grants.models import Grant, PermissionRequest, Reservation
from apps.runs import tasks
from apps.runs.models import Run
from apps.schedules.models import Task
from tests.support.crashes import crash_at, crash_in, restart
from tests.support.granting import (
    CONTAINERS,
    decide,
    dispatched,
    go_on,
    pass_time,
    read_log,
    revoke,
    standings,
    statuses,
    told,
    wants,
)
from tests.support.model_server import call, error, say
from tests.support.scheduling import (
    automation,
    carry_out,
    conversation_of,
    do,
    fresh,
    new_task,
    notices,
    published,
    state,
)
from tests.support.world import logs, output

UPTIME = call("exec", template="uptime")
UNKNOWN = ("unknown", "unknown_outcome")


def used():
    return sum(Grant.objects.values_list("used", flat=True))


@contextlib.contextmanager
def nothing_follows(world, model, *, refunds=0):
    """No model call, dispatch or returned use: not in the block, and not in the scans that come after it."""
    before = len(model.requests), dispatched(), used() - refunds
    yield
    world.scan()
    pass_time(world, 6)
    world.scan()
    assert world.device.link.dispatches() == []
    assert (len(model.requests), dispatched(), used()) == before


def begun(world, model, *steps):
    """A published automation, and a run of it whose turn is queued."""
    task = automation(world, model)
    model.script(*steps)
    return task, do(world.owner, "run", task)


def sent(world, run):
    """Approve the run's proposal if it is one, and let its dispatch leave."""
    action = fresh(world, run)["actions"][-1]
    if action["state"] == "proposed":
        world.owner.approve(action)
    assert [seal.action for seal in world.device.link.dispatches()] == [action["id"]]
    return action


@pytest.mark.parametrize(
    ("last", "ending"), [(say("Fine."), ("succeeded", None)), (error(400), ("failed", "model_error"))]
)
def test_the_turn_saved_its_ending_so_the_run_takes_it(world, model, last, ending):
    _, run = begun(world, model, read_log(), last)
    world.device.link.end(sent(world, run), result=logs("line"))
    with crash_at(world, "run.ended"):
        world.work()
    assert Run.objects.get(pk=run["id"]).state == "running"
    with nothing_follows(world, model):
        pass
    assert (state(world, run), world.kinds(run)) == (ending, ["queued", "started", "ended"])


@pytest.mark.parametrize("cancelled", [False, True])
def test_interrupted_with_no_tool_call_fails_or_is_cancelled_and_is_not_run_again(world, model, cancelled):
    task, run = begun(world, model, say("An answer that is lost."))
    with crash_at(world, "model.called"):
        world.work()
    with nothing_follows(world, model):
        if cancelled:
            do(world.owner, "cancel", run)
    assert state(world, run) == (("cancelled", "cancelled") if cancelled else ("failed", "interrupted"))
    assert (Task.objects.get().failures, notices()) == ((0, []) if cancelled else (1, ["failed"]))
    assert (state(world, task), Run.objects.filter(trigger="manual").count()) == (("active", None), 1)


def test_a_turn_is_left_alone_until_its_lease_has_expired(world, model, monkeypatch):
    _, run = begun(world, model)
    monkeypatch.setattr(world, "restart", world.woken.clear)  # One worker of many died, so nothing is reset.
    with crash_in(world, providers, "complete"):
        world.work()
    with nothing_follows(world, model):
        pass
    assert state(world, run) == ("running", None)
    with nothing_follows(world, model):
        pass_time(world, loop.LEASE.total_seconds())
    assert state(world, run) == ("failed", "interrupted")


def test_an_older_turns_answer_is_no_evidence(world, model):
    world.owner.connect_model(model)
    conversation = go_on(world, model, None, say("All done, and it went well."))
    task = do(world.owner, "publish", new_task(world, conversation=conversation["id"], prompt="Again."))
    run = do(world.owner, "run", task)
    with crash_in(world, providers, "complete"):
        world.work()
    tasks.attend_run(run["id"])
    assert state(world, run) == ("running", None)
    with nothing_follows(world, model):
        pass
    assert state(world, run) == ("failed", "interrupted")


def test_paused_on_a_request_goes_back_to_that_request_and_then_has_present_authority(world, model):
    _, run = begun(world, model, wants(CONTAINERS))
    with crash_in(world, tasks.settlement, "settle"):
        loop.advance(Turn.objects.get(run_id=run["id"]).id)
        world.work()
    with nothing_follows(world, model):
        pass
    (request,) = fresh(world, run)["permission_requests"]
    assert (state(world, run), notices()) == (("waiting", "awaiting_permission"), ["approval_waiting"])
    receipt = decide(world.owner, request)
    with crash_in(world, loop, "advance"):
        world.work()
    revoke(world.owner, {"id": receipt["granted"][0]["grant"]})
    model.script(say("I may not."))
    world.scan()
    assert json.loads(model.requests[-1].tool_results[0])["grants_you_hold"] == [
        {"operations": ["recent_logs"], "resources": ["/var/log"], "uses_left": 3}  # The ceiling, and no more.
    ]
    assert (standings(fresh(world, run)), state(world, run)) == ([], ("succeeded", None))
    assert PermissionRequest.objects.filter(run_id=run["id"]).count() == 1


def test_a_command_that_waits_for_approval_keeps_waiting(world, model):
    _, run = begun(world, model, UPTIME)
    with crash_in(world, tasks.settlement, "settle"):
        loop.advance(Turn.objects.get(run_id=run["id"]).id)
        world.work()
    with nothing_follows(world, model):
        pass_time(world, 20 * 3600)
    assert (standings(fresh(world, run)), state(world, run)) == ([("proposed", None)], ("waiting", "awaiting_approval"))
    model.script(say("Done."))
    assert (carry_out(world, run)["state"], notices()) == ("succeeded", ["approval_waiting"])


def test_a_proposal_with_no_dispatch_intent_is_closed_and_its_use_released_with_it(world, model):
    _, run = begun(world, model, read_log())
    (action,) = fresh(world, run)["actions"]
    with crash_at(world, "action.dispatched"):
        world.device.link.attend()
    pass_time(world, 21)
    with crash_at(world, "action.not_started"):
        world.scan()
    assert (world.owner.standing(action)[0], Reservation.objects.get(pk=action["id"]).state) == ("approved", "reserved")
    before = len(model.requests), dispatched(), used() - 1
    for scan in tasks.jobs.SCANS.values():
        scan.run()
    assert (len(model.requests), dispatched(), used()) == before
    assert (world.owner.standing(action), world.device.link.dispatches()) == (("not_started", "offline"), [])
    assert Reservation.objects.get(pk=action["id"]).state == "released"
    model.script(say("The read did not run."))  # The turn was only waiting, so it goes on, and is told the truth.
    assert statuses(conversation_of(world, run)) == ["not_executed"]


def test_a_dispatch_with_a_receipt_has_its_original_result_attached_once(world, model):
    _, run = begun(world, model, read_log())
    action = sent(world, run)
    world.device.link.end(action, result=logs("the original"))
    with crash_in(world, loop.calls, "check_before_release"):
        world.work()
    model.script(say("Done."))
    before = len(model.requests), dispatched(), used()
    world.scan()
    assert (len(model.requests) - 1, dispatched(), used()) == before  # The turn's next step, which is no repeat.
    with nothing_follows(world, model):
        world.device.link.end(action, result=logs("the original"))
    assert [result["device_result"]["lines"] for result in told(conversation_of(world, run))] == [["the original"]]
    assert state(world, run) == ("succeeded", None)


def test_an_accepted_action_before_its_deadline_keeps_running(world, model):
    run = do(world.owner, "run", published(world))
    action = sent(world, run)
    world.device.link.accept(action)
    with crash_at(world, "action.succeeded"):
        world.device.link.end(action, result=output())
    with nothing_follows(world, model):
        pass_time(world, action["plan"]["timeout_s"] + RECEIPT_GRACE.total_seconds() - 60)
    assert (standings(fresh(world, run)), state(world, run)) == ([("accepted", None)], ("running", None))
    world.device.link.end(action, result=output())
    assert state(world, run) == ("succeeded", None)


@pytest.mark.parametrize("cancelled", [False, True])
def test_a_dispatch_past_its_deadline_is_unknown_even_if_cancel_was_asked(world, model, cancelled):
    task, run = begun(world, model, UPTIME)
    action = sent(world, run)
    with crash_at(world, "action.accepted"):
        world.device.link.accept(action)
    with nothing_follows(world, model):
        if cancelled:
            assert do(world.owner, "cancel", run)["state"] == "running"
        pass_time(world, action["plan"]["timeout_s"] + RECEIPT_GRACE.total_seconds() + 1)
    assert (standings(fresh(world, run)), state(world, run)) == ([("unknown", "no_answer")], UNKNOWN)
    assert (state(world, task), notices()[-1]) == (("paused", "unknown_outcome"), "unknown")
    assert Task.objects.get().failures == 0


def test_a_dispatch_that_is_uncertain_is_unknown(world, model):
    task = published(world)
    run = do(world.owner, "run", task)
    action = sent(world, run)
    world.device.ledger = "led_" + "n" * 22
    with crash_at(world, "action.accepted"):
        world.device.link.accept(action)
    with nothing_follows(world, model):
        world.device.link.tombstone(action)
    assert (standings(fresh(world, run)), state(world, run)) == ([("unknown", "ledger_replaced")], UNKNOWN)
    assert state(world, task) == ("paused", "unknown_outcome")


def test_a_read_with_no_saved_result_is_unavailable_and_needs_nobody(world, model):
    task, run = begun(world, model, read_log())
    action = sent(world, run)
    with crash_at(world, "action.succeeded"):
        world.device.link.end(action, result=logs("lost"))
    with nothing_follows(world, model):
        pass_time(world, READ_DEADLINE.total_seconds() + 1)
    run = fresh(world, run)
    assert (standings(run), run["needs_finding"]) == ([("unknown", "result_unavailable")], False)
    assert (state(world, run), state(world, task)) == (("failed", "result_unavailable"), ("active", None))


DAMAGE = {
    "plan": lambda action: action.update(frozen_plan={"op": "gone"}),
    "operation": lambda action: action.update(op="system_info"),
    "call": lambda action: action.get().call.delete(),
    "reservation": lambda action: Reservation.objects.filter(pk=action.get().pk).delete(),
    "receipt": lambda action: action.update(state="succeeded", due_at=None),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_records_that_dont_verify_are_unknown_and_left_for_a_person(world, model, damage):
    task, run = begun(world, model, read_log())
    sent(world, run)
    restart(world)
    DAMAGE[damage](Action.objects.filter(run_id=run["id"]))
    with nothing_follows(world, model):
        pass
    assert (state(world, run), fresh(world, run)["needs_finding"]) == (("unknown", "records_damaged"), True)
    assert (state(world, task), notices()) == (("paused", "unknown_outcome"), ["unknown"])
    do(world.owner, "resume", task, status=409, code="unreconciled")


def guided(world, model, *steps):
    world.owner.connect_model(model)
    model.script(*steps)
    task = new_task(world, prompt="Look around.")
    return task, do(world.owner, "start", do(world.owner, "guided-runs", task))


def test_a_guided_run_interrupted_before_any_tool_call_is_kept_and_its_task_is_a_draft(world, model):
    task, run = guided(world, model, call("system_info"))
    with crash_at(world, "model.called"):
        world.work()
    with nothing_follows(world, model):
        pass
    assert (state(world, run), state(world, task)) == (("failed", "interrupted"), ("draft", None))
    do(world.owner, "guided-runs", task, status=201)


def test_a_guided_run_interrupted_with_tool_history_waits_for_reconciliation(world, model):
    task, run = guided(world, model, UPTIME, say("Lost."))
    world.device.link.end(sent(world, run), result=output())
    with crash_at(world, "model.called"):
        world.work()
    with nothing_follows(world, model):
        pass
    assert (state(world, run), state(world, task)) == (("failed", "interrupted"), ("paused", "guided_run_interrupted"))
    for verb in ("guided-runs", "publish", "resume"):
        do(world.owner, verb, task, status=409, code="unreconciled")
    do(world.owner, "reconcile", run, {"happened": True})
    assert (state(world, run), state(world, task)) == (("failed", "interrupted"), ("draft", None))
