"""What a person does with runs."""

from django.utils.timezone import now

from apps.actions import gate, reconciliation, stops
from apps.actions.models import Action
from apps.actions.reconciliation import FindingInput
from apps.actions.states import IN_FLIGHT, UNSENT, State
from apps.assistant import turns
from apps.assistant.conversations import require_assistant
from apps.assistant.models import Turn
from apps.audit import trail
from apps.audit.actors import Actor
from apps.audit.kinds import Kind
from apps.core.errors import Conflict
from apps.core.ids import text_digest
from apps.devices.access import Right
from apps.fleet import decisions
from apps.runs import on_groups, publishing, settlement, starting, transitions
from apps.runs.models import Run, RunFinding
from apps.schedules import editing, lifecycle
from apps.schedules.access import require_on_task
from apps.schedules.models import Task


def _ready_for_a_run(task: Task, actor: Actor) -> Task:
    task = publishing.for_its_owner(task, actor)
    if task.runs.filter(ended_at=None).exists():
        raise Conflict("This task has a run that is still open, and runs don't overlap.", code="run_open")
    publishing.require_no_open_question(task)
    transitions.end_rehearsals(task)
    return task


def run_now(task: Task, *, actor: Actor) -> Run:
    """Under the same ceiling as a scheduled run. It doesn't move the schedule."""
    with trail.changing(task.org_id):
        task = _ready_for_a_run(task, actor)
        if task.published_at is None:
            raise Conflict("This task is a draft. Publish it first.", code="not_published")
        if reason := lifecycle.unfit(task):
            raise Conflict(str(reason.label), code=reason.value)
        run = transitions.queue(Run(task=task, trigger=Run.Trigger.MANUAL, due_at=now()), actor=actor)
        starting.try_to_start(run)
    return run


def prepare_guided_run(task: Task, *, actor: Actor) -> Run:
    """Runs nothing, and needs neither the device nor a model."""
    with trail.changing(task.org_id):
        task = _ready_for_a_run(task, actor)
        if task.kind != Task.Kind.AUTOMATION:
            raise Conflict(
                "Only an automation has guided runs. Publish this task from its preview.", code="not_automation"
            )
        if task.state == Task.State.ACTIVE:
            raise Conflict("Pause the task first, so that no scheduled run meets the guided one.", code="task_active")
        lifecycle.require_target(task)
        if task.state == Task.State.COMPLETED:  # Or an edit of its time would put it back on its schedule meanwhile.
            lifecycle.pause(task, Task.Reason.BY_PERSON, actor=actor)
        return transitions.queue(Run(task=task, trigger=Run.Trigger.GUIDED, due_at=now()), actor=actor)


def start_guided_run(run: Run, *, actor: Actor) -> Run:
    """Starting it again changes nothing."""
    with trail.changing(run.org_id):
        run = transitions.load(run.id)
        require_on_task(actor, run.task, Right.SCHEDULE)
        if not run.is_guided:
            raise Conflict("Only a guided run is started by hand.", code="not_guided")
        if run.state == Run.State.QUEUED:
            starting.try_to_start(run)  # Closes it if it is out of date.
        if run.state == Run.State.QUEUED:
            require_assistant(run.task.sole_device)
            if held := starting.hindrance(run):
                raise Conflict(f"It can't start now. {held.label}", code=held.value)
            starting.start(run, actor=actor)
    if run.started_at is None:
        raise Conflict(f"This guided run is closed. {run.explanation}", code="not_queued")
    return run


def cancel(run: Run, *, actor: Actor) -> Run:
    with trail.changing(run.org_id):
        run = transitions.load(run.id)
        require_on_task(actor, run.task, Right.STOP)
        call_off(run, actor=actor)
    return run


def call_off(run: Run, *, actor: Actor) -> None:
    """A request: what was already sent is asked to stop, and the run stays open until the device reports."""
    if run.started_at:
        settlement.settle(run)
    if not run.is_open or run.cancel_requested_at:
        return
    run.cancel_requested_at = now()
    transitions.record(Kind.RUN_CANCEL_REQUESTED, run, actor=actor)
    if run.started_at is None:
        transitions.finish(run, Run.State.CANCELLED, Run.Reason.CANCELLED, actor=actor)
        return
    for turn in Turn.objects.filter(run_id=run.id, ended_at=None):
        turns.end(turn, Turn.Reason.CANCELLED, actor=actor)
    for action in Action.objects.filter(run_id=run.id, state__in=(*UNSENT, *IN_FLIGHT)):
        if action.state in UNSENT:
            gate.withdraw(action, actor=actor)
        else:
            stops.request_stop(action, actor=actor)
    if run.task.on_group and (fleet_run := on_groups.fleet_run_of(run)):
        decisions.call_off(fleet_run, actor=actor)
    settlement.settle(run)


def delete_task(task: Task, *, actor: Actor) -> None:
    with trail.changing(task.org_id):
        editing.delete_task(task, actor=actor)
        publishing.catch_up_rehearsals(task)
        for run_id in task.runs.filter(ended_at=None).values_list("pk", flat=True):
            call_off(transitions.load(run_id), actor=actor)
        transitions.end_rehearsals(task)


def _unknown_actions(run: Run) -> list[Action]:
    return [action for action in Action.objects.filter(run_id=run.id, state=State.UNKNOWN) if not action.is_read]


def ask_again(run: Run, *, actor: Actor) -> None:
    require_on_task(actor, run.task, Right.APPROVE)
    with trail.changing(run.org_id):
        unknown = _unknown_actions(run)
        if run.task.on_group:
            its_own = Action.objects.filter(fleet_target__run__run_id=run.id, device__owner=actor.user_id)
            unknown = list(its_own.filter(state=State.UNKNOWN))
        if not unknown:
            raise Conflict("No action of this run has an unknown outcome.", code="not_unknown")
        for action in unknown:
            reconciliation.ask_again(action, actor=actor)


def reconcile(run: Run, given: FindingInput, *, actor: Actor) -> Run:
    """Record a person's finding. The run keeps its state, and a published task stays paused until it is resumed.

    On a group it is about the run as a whole, so each device's unknown action still gets a finding of its own.
    """
    with trail.changing(run.org_id):
        run = transitions.load(run.id)
        require_on_task(actor, run.task, Right.APPROVE)
        if earlier := RunFinding.objects.filter(run=run).first():
            if (earlier.happened, earlier.note) != (given.happened, given.note):
                raise Conflict("A different finding has been recorded already.", code="already_reconciled")
            return run
        if not run.needs_finding:
            raise Conflict("This run needs no finding.", code="not_unknown")
        RunFinding.objects.create(run=run, user_id=actor.id, happened=given.happened, note=given.note)
        for action in _unknown_actions(run):
            if not hasattr(action, "finding"):
                reconciliation.reconcile(action, given, actor=actor)
        run.needs_finding = False
        run.save()
        note_digest = text_digest(given.note) if given.note else None
        transitions.record(Kind.RUN_RECONCILED, run, actor=actor, happened=given.happened, note_digest=note_digest)
        if run.task.state == Task.State.PAUSED and run.task.published_at is None:
            publishing.resume(run.task, actor=actor)  # Back to a draft.
    return run
