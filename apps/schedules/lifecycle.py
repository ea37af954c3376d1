"""A task's changes of state. Callers hold the organization's lock."""

from typing import Any

from django.utils.timezone import now

from apps.accounts.access import person
from apps.assistant.connections import saved_destination
from apps.audit import trail
from apps.audit.actors import Actor, Surface
from apps.audit.kinds import Kind
from apps.core import jobs, live
from apps.core.errors import Conflict, Missing
from apps.devices.access import Right, rights
from apps.fleet.proposing import members
from apps.grants import granting
from apps.grants.models import Grant
from apps.grants.policy import policy_of
from apps.grants.templates import stamp
from apps.schedules.models import Task

TASK_CHANGED = "task changed"


def locked(task: Task) -> Task:
    """The task as it stands, for a caller that has just taken the lock."""
    task = Task.objects.select_related("device", "group", "owner").get(pk=task.pk)
    if task.state == Task.State.DELETED:
        raise Missing
    return task


def record(kind: Kind, task: Task, *, actor: Actor, **details: trail.Detail) -> None:
    trail.record(kind, actor=actor, target=task, device_id=task.device_id or "", group=task.group_id, **details)
    live.changed(*task.topics)
    jobs.wake(TASK_CHANGED, task.id)


def circumstances(task: Task) -> dict[str, Any]:
    """What a review takes for granted. If any of it changes, the task needs a new publish."""
    under: dict[str, Any] = {Task.Reason.POLICY_CHANGED.value: policy_of(task.org_id).version}
    if task.kind == Task.Kind.TEMPLATE:
        return under | {Task.Reason.TEMPLATE_CHANGED.value: stamp(task.org_id, task.template)}
    return under | {Task.Reason.MODEL_CHANGED.value: saved_destination(task.org_id)}


def _target_gone(task: Task) -> Task.Reason | None:
    device = task.device
    if device is None:
        return None if task.group_id else Task.Reason.GROUP_DELETED
    if device.revoked_at:
        return Task.Reason.DEVICE_REVOKED
    if (device.org_id, device.owner_id) != (task.org_id, task.owner_id):
        return Task.Reason.TRANSFERRED
    # A conversation doesn't come back with its device.
    if task.conversation and device.transferred_at and task.conversation.created_at < device.transferred_at:
        return Task.Reason.TRANSFERRED
    return None


def require_target(task: Task) -> None:
    reason = _target_gone(task)
    if reason is Task.Reason.DEVICE_REVOKED:
        raise Conflict("This device was revoked.", code="revoked")
    if reason:
        raise Conflict(str(reason.label), code=reason.value)


def unfit(task: Task) -> Task.Reason | None:
    """Why this published task may not run any more."""
    if not task.owner.is_active:
        return Task.Reason.OWNER_INACTIVE
    if reason := _target_gone(task):
        return reason
    device = task.device
    if task.group:
        device = members(task.group).filter(owner=task.owner_id).first()
        if device is None and not members(task.group).exists():
            return Task.Reason.GROUP_EMPTY
    if device is None or Right.SCHEDULE not in rights(person(task.owner, Surface.SYSTEM), device):
        return Task.Reason.ACCESS_LOST
    if not task.schedule_is_readable:
        return Task.Reason.DAMAGED
    reviewed = task.published_under or {}
    return next((Task.Reason(name) for name, value in circumstances(task).items() if reviewed.get(name) != value), None)


def activate(task: Task) -> None:
    """From now on: times that passed while it was not active are not made up for. The caller saves it."""
    if not task.schedule_is_readable:
        raise Conflict(str(Task.Reason.DAMAGED.label), code=Task.Reason.DAMAGED.value)
    upcoming = task.times_after(now(), 1)
    task.next_due_at = upcoming[0] if upcoming else None
    task.state, task.reason, task.failures = Task.State.ACTIVE if upcoming else Task.State.COMPLETED, "", 0


def unpublish(task: Task, *, actor: Actor) -> None:
    """The caller saves it."""
    granting.revoke_all(Grant.objects.filter(holder_id=task.id), actor=actor)
    task.state, task.reason = Task.State.DRAFT, ""
    task.published_at = task.published_under = task.next_due_at = None


def pause(task: Task, reason: Task.Reason, *, actor: Actor) -> bool:
    """False if there was nothing to do."""
    if task.state == Task.State.DELETED or (task.state, task.reason) == (Task.State.PAUSED, reason):
        return False
    task.state, task.reason, task.next_due_at = Task.State.PAUSED, reason, None
    task.save()
    record(Kind.TASK_PAUSED, task, actor=actor, reason=reason)
    return True
