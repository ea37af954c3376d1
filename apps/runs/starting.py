"""From a due time to a started run. Any number of scanners may call these: each step is taken once, under the lock."""

from collections.abc import Callable
from datetime import datetime
from functools import partial

from django.utils.timezone import now

from apps.actions import gate
from apps.assistant import conversations, prompt, turns
from apps.assistant.models import Message, Turn
from apps.audit import trail
from apps.audit.actors import SYSTEM, Actor, Surface
from apps.audit.kinds import Kind
from apps.core import live
from apps.core.errors import Refusal
from apps.devices.presence import live_links
from apps.grants import granting
from apps.grants.policy import assistant_is_on, policy_of
from apps.runs import on_groups, settlement, transitions
from apps.runs.models import Run
from apps.schedules import lifecycle, timing
from apps.schedules.models import Task


def fall_due(task_id: str) -> None:
    """One run for all the times that have passed. While another run is open, they go on piling up."""
    org_id, due_at = Task.objects.values_list("org", "next_due_at").get(pk=task_id)
    if due_at is None or due_at > now():  # Another scanner has been here.
        return
    with trail.changing(org_id):
        task = Task.objects.select_related("device", "owner").filter(pk=task_id, next_due_at__lte=now()).first()
        if task is None or task.runs.filter(ended_at=None).exists():
            return
        if reason := lifecycle.unfit(task):
            transitions.pause_and_tell(task, reason)
            return
        due_at, missed = _take_due_times(task)
        run = Run(task=task, trigger=Run.Trigger.SCHEDULE, due_at=due_at, missed=missed)
        _start_or_wait(transitions.queue(run, actor=SYSTEM))


def _take_due_times(task: Task) -> tuple[datetime, int]:
    assert task.next_due_at
    latest, earlier = (
        timing.fold(task.cron, task.timezone, task.next_due_at, now()) if task.cron else (task.next_due_at, 0)
    )
    task.last_due_at = latest
    task.next_due_at = next(iter(task.times_after(latest, 1)), None)
    task.save(update_fields=["last_due_at", "next_due_at"])
    return latest, earlier


def try_to_start(run: Run) -> None:
    """Start a queued run, leave it waiting, or close it. The caller holds the lock."""
    task = run.task
    if run.is_guided:  # Only its owner starts one.
        if task.revision != run.task_revision or task.state == Task.State.DELETED:
            transitions.finish(run, Run.State.CANCELLED, Run.Reason.TASK_CHANGED)
        elif run.start_by <= now():
            transitions.finish(run, Run.State.CANCELLED, Run.Reason.NEVER_STARTED)
        return
    if task.published_at and (reason := lifecycle.unfit(task)):
        transitions.pause_and_tell(task, reason)
    if _called_off(run):
        transitions.finish(run, Run.State.CANCELLED, Run.Reason.TASK_CHANGED)
    else:
        _start_or_wait(run)


def _start_or_wait(run: Run) -> None:
    held = hindrance(run)
    if not held and run.trigger == Run.Trigger.SCHEDULE:
        _fold_in_later_times(run)
    if run.start_by <= now():
        transitions.finish(run, Run.State.MISSED, run.reason or held or Run.Reason.TOO_LATE)
    elif held:
        transitions.carry_on(run, Run.State.QUEUED, held)
    else:
        start(run, actor=run.task.actor)


def _called_off(run: Run) -> bool:
    task = run.task
    if task.published_at is None or task.revision != run.task_revision:
        return True
    if run.trigger == Run.Trigger.SCHEDULE:
        return task.state == Task.State.PAUSED or not task.falls_due_at(run.due_at)
    return lifecycle.unfit(task) is not None  # A paused task can still be run by hand.


def _fold_in_later_times(run: Run) -> None:
    """So that a device that comes back gets one run, not this one and then another at once.

    A run that is missed takes no later time with it, since that time has a window of its own.
    """
    task = run.task
    if task.next_due_at and task.next_due_at <= now():
        run.due_at, earlier = _take_due_times(task)
        run.missed = min(run.missed + earlier + 1, timing.MAX_COUNTED)
        run.start_by = run.due_at + task.window


def hindrance(run: Run) -> Run.Reason | None:
    device, conversation = run.task.device, run.task.conversation
    if device is None:  # A fleet run waits for each of its devices by itself.
        return None
    if not device.assistant_enabled or (run.task.kind != Task.Kind.TEMPLATE and not assistant_is_on(run.org_id)):
        return Run.Reason.ASSISTANT_OFF
    # Readiness comes with each heartbeat, so it is fresh for as long as the link's lease holds.
    links = live_links(device.id).count()
    if not links or device.readiness is None:
        return Run.Reason.DEVICE_OFFLINE
    if links > 1 or device.cloned_at or device.panic_at or device.readiness.locked:
        return Run.Reason.DEVICE_HELD
    if conversation and conversation.open_turn:
        return Run.Reason.CONVERSATION_BUSY
    return None


def start(run: Run, *, actor: Actor) -> None:
    """The run, and its turn or its command, commit together: there is no started run with nothing behind it."""
    task = run.task
    run.started_at = now()
    transitions.record(Kind.RUN_STARTED, run, actor=actor, missed=run.missed)
    if run.is_guided:
        _begin_turn(run, Turn(surface=Surface.GUIDED_RUN), prompt.GUIDED_RUN, actor)
    elif task.on_group:
        _propose(run, partial(on_groups.begin, run, now() + task.window))
        return
    else:
        decide_by = now() + task.window
        grants = granting.copy_for_run(task.id, run.id, policy_of(task.org_id), until=decide_by + task.window)
        live.changed(f"{task.org_id}.grants")
        if task.kind != Task.Kind.TEMPLATE:
            _begin_turn(run, Turn(surface=Surface.SCHEDULE, decide_by=decide_by), prompt.scheduled_run(grants), actor)
        else:
            origin = gate.Origin(run_id=run.id, decide_by=decide_by)
            _propose(
                run, partial(gate.propose, task.sole_device, "exec", task.command, actor=task.actor, origin=origin)
            )
            return
    transitions.carry_on(run, Run.State.RUNNING)


def _propose(run: Run, propose: Callable[[], object]) -> None:
    try:
        propose()
    except Refusal:
        transitions.finish(run, Run.State.FAILED, Run.Reason.NOT_STARTED)
    else:
        settlement.settle(run)


def _begin_turn(run: Run, turn: Turn, briefing: str, actor: Actor) -> None:
    task = run.task
    run.conversation = task.conversation or conversations.open_conversation(
        task.sole_device, actor=actor, title=task.name, for_run=True, guided_run_id=run.id if run.is_guided else ""
    )
    turn.run_id, turn.token_budget = run.id, task.token_budget
    turns.begin(run.conversation, turn, actor=actor, run=run.id)
    turns.add_message(turn, Message.Role.BRIEFING, briefing, kind="run")
    turns.add_message(turn, Message.Role.USER, task.prompt, kind="task_prompt", model=task.proposed_by_model)
