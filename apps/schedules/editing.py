"""Making, changing and deleting tasks."""

from datetime import timedelta

from django.utils.timezone import now

from apps.actions import checks
from apps.assistant.access import access_conversation
from apps.audit import trail
from apps.audit.actors import Actor
from apps.audit.kinds import Kind
from apps.blocklist.rules import blocked_by
from apps.core.errors import Conflict, Invalid, Missing
from apps.devices.access import Right, access_device, require
from apps.schedules import lifecycle, timing
from apps.schedules.inputs import NewTask, TaskChange
from apps.schedules.models import Task
from edge_agent.protocol.commands import ExecInput
from edge_agent.protocol.plans import Plan

MAX_TASKS_PER_DEVICE = 200
# A time this recently past is taken to mean "now".
_JUST_NOW = timedelta(minutes=5)


def create_task(given: NewTask, *, actor: Actor) -> Task:
    device = access_device(actor, given.device)
    require(actor, device, Right.SCHEDULE)
    task = Task(org_id=device.org_id, device=device, owner_id=actor.id, kind=Task.Kind.AUTOMATION)
    if given.conversation:
        task.kind, task.conversation = Task.Kind.CONTINUATION, access_conversation(actor, given.conversation)
    elif given.template:
        task.kind = Task.Kind.TEMPLATE
    return save_draft(task, given, actor=actor)


def save_draft(task: Task, given: TaskChange, *, actor: Actor) -> Task:
    with trail.changing(task.org_id):
        _apply(task, given)
        task.save(force_insert=True)
        lifecycle.record(Kind.TASK_CREATED, task, actor=actor, task_kind=task.kind)
    return task


def edit_task(task: Task, given: TaskChange, *, actor: Actor) -> Task:
    with trail.changing(task.org_id):
        task = lifecycle.locked(task)
        require(actor, task.device, Right.SCHEDULE)
        work, schedule, rest = _parts(task)
        if given.device and given.device != task.device_id:
            task.device = access_device(actor, given.device)
            if task.device.org_id != task.org_id:
                raise Missing
            require(actor, task.device, Right.SCHEDULE)
        _apply(task, given)
        if _parts(task) == (work, schedule, rest):
            return task
        if _parts(task)[0] != work:
            task.revision += 1
            lifecycle.unpublish(task, actor=actor)
        elif _parts(task)[1] != schedule and task.state in (Task.State.ACTIVE, Task.State.COMPLETED):
            lifecycle.activate(task)
        task.save()
        lifecycle.record(Kind.TASK_EDITED, task, actor=actor, revision=task.revision)
    return task


def delete_task(task: Task, *, actor: Actor) -> None:
    """Its runs stay in the history, and one that is open is cancelled."""
    with trail.changing(task.org_id):
        task = lifecycle.locked(task)
        require(actor, task.device, Right.MANAGE)
        lifecycle.unpublish(task, actor=actor)
        task.state = Task.State.DELETED
        task.save()
        lifecycle.record(Kind.TASK_DELETED, task, actor=actor)


def _parts(task: Task) -> tuple[tuple[object, ...], ...]:
    """What was reviewed; when it runs; the rest."""
    return (
        (task.device_id, task.prompt, task.template, task.params),
        (task.cron, task.at, task.timezone),
        (task.name, task.window_s, task.token_budget),
    )


def _apply(task: Task, given: TaskChange) -> None:
    by_template = task.kind == Task.Kind.TEMPLATE
    for field in ("prompt",) if by_template else ("template", "params"):
        if getattr(given, field):
            raise Invalid.of({field: [f"is not part of this kind of task ({task.get_kind_display().lower()})"]})
    if given.template and given.template != task.template:
        task.params = {}
    for field in ("name", "prompt", "template", "params", "timezone", "window_s", "token_budget"):
        if (value := getattr(given, field)) is not None:
            setattr(task, field, value)
    if given.cron:
        task.cron, task.at = given.cron, None
    elif given.at and (at := timing.in_utc(given.at, task.timezone)) != task.at:
        if at < now() - _JUST_NOW or (task.last_due_at and at <= task.last_due_at):
            raise Invalid.of({"at": ["is in the past"]})
        task.cron, task.at = "", at
    _check_target(task)
    if by_template and (given.template or given.params is not None or given.device):
        task.params = planned_command(task).input["params"]


def _check_target(task: Task) -> None:
    if task.device.revoked_at:
        raise Conflict("This device was revoked.", code="revoked")
    if task.conversation and task.conversation.device_id != task.device_id:
        raise Invalid.of({"device": ["must be the conversation's device"]})
    others = task.device.tasks.exclude(pk=task.pk).exclude(state__in=[Task.State.DELETED, Task.State.COMPLETED])
    if others.count() >= MAX_TASKS_PER_DEVICE:
        raise Conflict(f"A device can have {MAX_TASKS_PER_DEVICE} tasks. Delete one first.", code="too_many")


def planned_command(task: Task) -> Plan:
    """The preview of a template task: exactly what each run would propose."""
    try:
        plan = checks.classify(task.device, "exec", ExecInput(template=task.template, params=task.params))
    except Invalid as refusal:
        raise Invalid.of({name.removeprefix("input."): problems for name, problems in refusal.fields.items()}) from None
    if match := blocked_by(task.org_id, plan):
        raise Invalid.of({"template": [f"is on the blocklist. {match.explanation}"]})
    return plan
