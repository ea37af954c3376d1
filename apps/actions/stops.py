"""Stopping one action, or everything on a device."""

from typing import Annotated

from django.utils.timezone import now
from pydantic import Field, StringConstraints

from apps.actions.gate import locked
from apps.actions.models import Action, Outbox, StopRequest
from apps.actions.states import IN_FLIGHT, OPEN, UNSENT, Reason, State
from apps.actions.transitions import close_unsent, record
from apps.audit import trail
from apps.audit.actors import Actor
from apps.audit.kinds import Kind
from apps.core import live
from apps.core.ids import text_digest
from apps.devices.access import Right, locked_device, require
from apps.devices.models import Device, link_topic
from edge_agent.protocol.base import Strict


class StopInput(Strict):
    reason: Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)] = Field(
        "", description="Kept only as a digest, and not sent to the device."
    )


def stop(action: Action, given: StopInput, *, actor: Actor) -> Action:
    """A request: an action that was sent stays live until the device reports its ending."""
    with trail.changing(action.org_id):
        action = locked(action)
        require(actor, action.device, Right.STOP)
        _stop(action, Reason.CANCELLED, actor, text_digest(given.reason) if given.reason else "")
    return action


def request_stop(action: Action, *, actor: Actor) -> None:
    """For a caller that holds the lock, and whose own rules say that this person may end what the action is part of."""
    _stop(locked(action), Reason.CANCELLED, actor)


def _stop(action: Action, reason: Reason, actor: Actor, reason_digest: str = "") -> None:
    _, new = StopRequest.objects.get_or_create(
        action=action, user_id=actor.id, defaults={"reason_digest": reason_digest}
    )
    if not new:
        return
    record(Kind.ACTION_STOP_REQUESTED, action, actor=actor, state=action.state, reason_digest=reason_digest)
    if action.state in UNSENT:
        close_unsent(action, reason, actor=actor)
    elif action.state in (*IN_FLIGHT, State.UNKNOWN):  # An unknown one may still be running.
        action.stop_requested_at = action.stop_requested_at or now()
        action.save(update_fields=["stop_requested_at"])
        Outbox.objects.filter(action=action).update(attend_at=now())
        live.changed(link_topic(action.device_id))


def panic(device: Device, *, actor: Actor) -> None:
    """Stop everything on the device, and refuse more until someone resumes it."""
    with trail.changing(device.org_id):
        require(actor, locked_device(device), Right.STOP)
        if Device.objects.filter(pk=device.pk, panic_at=None).update(panic_at=now()):
            trail.record(Kind.DEVICE_PANIC, actor=actor, target=device, device_id=device.id)
            live.changed(f"{device.id}.readiness", *device.topics)
        silent = device.actions.filter(
            org=device.org_id,
            state=State.UNKNOWN,
            reason__in=(Reason.NO_ANSWER, Reason.LEDGER_REPLACED, Reason.RESTORED),
        )
        for action in device.actions.filter(state__in=OPEN) | silent:
            _stop(action, Reason.PANIC, actor)


def resume(device: Device, *, actor: Actor) -> None:
    with trail.changing(device.org_id):
        require(actor, locked_device(device), Right.MANAGE)
        if Device.objects.filter(pk=device.pk).exclude(panic_at=None).update(panic_at=None):
            trail.record(Kind.DEVICE_RESUMED, actor=actor, target=device, device_id=device.id)
            live.changed(f"{device.id}.readiness", *device.topics)
