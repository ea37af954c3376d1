"""Making, changing and deleting tasks."""

from datetime import timedelta

from django.utils.timezone import now

from apps.accounts.access import require_person
from apps.actions import checks
from apps.assistant.access import access_conversation
from apps.audit import trail
from apps.audit.actors import Actor
from apps.audit.kinds import Kind
from apps.blocklist.rules import blocked_by
from apps.core.errors import Conflict, Forbidden, Invalid, Missing, find
from apps.devices.access import Right, access_device, access_group, require, rights_on, visible_groups
from apps.devices.models import Group
from apps.fleet.inputs import DEFAULT_ROLLOUT, Rollout
from apps.fleet.proposing import members, preview
from apps.schedules import lifecycle, timing
from apps.schedules.access import require_on_task
from apps.schedules.inputs import NewTask, TaskChange
from apps.schedules.models import Task
from edge_agent.protocol.commands import ExecInput
from edge_agent.protocol.plans import Plan

MAX_TASKS_PER_DEVICE = 200
# A time this recently past is taken to mean "now".
_JUST_NOW = timedelta(minutes=5)


def create_task(given: NewTask, *, actor: Actor) -> Task:
    if given.group:
        group = _schedulable(access_group(actor, given.group), actor)
        task = Task(org_id=group.org_id, group=group, owner_id=actor.id, kind=Task.Kind.TEMPLATE)
        return save_draft(task, given, actor=actor)
    if not given.device:
        raise Invalid.of({"device": ["is required, unless a template is given a group"]})
    device = access_device(actor, given.device)
    require(actor, device, Right.SCHEDULE)
    task = Task(org_id=device.org_id, device=device, owner_id=actor.id, kind=Task.Kind.AUTOMATION)
    if given.conversation:
        task.kind, task.conversation = Task.Kind.CONTINUATION, access_conversation(actor, given.conversation)
    elif given.template:
        task.kind = Task.Kind.TEMPLATE
    return save_draft(task, given, actor=actor)


def _schedulable(group: Group, actor: Actor) -> Group:
    require_person(actor, "schedule work")
    if not any(Right.SCHEDULE in held for held in rights_on(actor, members(group).only("org", "owner")).values()):
        raise Forbidden("A task runs only on its owner's devices, and you own none in this group.")
    return group


def save_draft(task: Task, given: TaskChange, *, actor: Actor) -> Task:
    with trail.changing(task.org_id):
        _apply(task, given)
        task.save(force_insert=True)
        lifecycle.record(Kind.TASK_CREATED, task, actor=actor, task_kind=task.kind)
    return task


def edit_task(task: Task, given: TaskChange, *, actor: Actor) -> Task:
    with trail.changing(task.org_id):
        task = lifecycle.locked(task)
        require_on_task(actor, task, Right.SCHEDULE)
        work, schedule, rest = _parts(task)
        if given.device if task.on_group else given.group:
            raise Invalid("A task can't move between a device and a group. Make a new one.")
        if given.group and given.group != task.group_id:
            task.group = _schedulable(find(visible_groups(actor).filter(org=task.org_id), given.group), actor)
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
        require_on_task(actor, task, Right.MANAGE)
        lifecycle.unpublish(task, actor=actor)
        task.state = Task.State.DELETED
        task.save()
        lifecycle.record(Kind.TASK_DELETED, task, actor=actor)


def _parts(task: Task) -> tuple[tuple[object, ...], ...]:
    """What was reviewed; when it runs; the rest."""
    return (
        (task.device_id, task.group_id, task.prompt, task.template, task.params, task.rollout),
        (task.cron, task.at, task.timezone),
        (task.name, task.window_s, task.token_budget),
    )


def _apply(task: Task, given: TaskChange) -> None:
    by_template = task.kind == Task.Kind.TEMPLATE
    for field in ("prompt",) if by_template else ("template", "params"):
        if getattr(given, field):
            raise Invalid.of({field: [f"is not part of this kind of task ({task.get_kind_display().lower()})"]})
    rollout = given.model_dump(include=set(Rollout.model_fields), exclude_none=True)
    if rollout and not task.on_group:
        raise Invalid.of({field: ["is only for a task on a group"] for field in rollout})
    if task.on_group:
        task.rollout = DEFAULT_ROLLOUT | task.rollout | rollout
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
    if by_template and (given.template or given.params is not None or given.device or given.group):
        task.params = planned_command(task).input["params"]


def _check_target(task: Task) -> None:
    lifecycle.require_target(task)
    if task.conversation and task.conversation.device_id != task.device_id:
        raise Invalid.of({"device": ["must be the conversation's device"]})
    others = Task.objects.filter(device=task.device_id, group=task.group_id).exclude(pk=task.pk)
    if others.exclude(state__in=[Task.State.DELETED, Task.State.COMPLETED]).count() >= MAX_TASKS_PER_DEVICE:
        if task.on_group:
            raise Conflict(f"A group can have {MAX_TASKS_PER_DEVICE} tasks. Delete one first.", code="too_many")
        raise Conflict(f"A device can have {MAX_TASKS_PER_DEVICE} tasks. Delete one first.", code="too_many")


def planned_command(task: Task) -> Plan:
    """The preview of a template task: exactly what each run would propose."""
    given = ExecInput(template=task.template, params=task.params)
    try:
        plan = checks.classify(task.device, "exec", given) if task.device else preview(task.org_id, "exec", given)
    except Invalid as refusal:
        raise Invalid.of({name.removeprefix("input."): problems for name, problems in refusal.fields.items()}) from None
    if match := blocked_by(task.org_id, plan):
        raise Invalid.of({"template": [f"is on the blocklist. {match.explanation}"]})
    return plan
