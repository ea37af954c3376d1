"""Audit events in plain words."""

from collections.abc import Mapping
from dataclasses import dataclass

from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString

from apps.actions.states import Reason, State
from apps.assistant.models import Turn
from apps.audit.actors import ActorKind
from apps.audit.kinds import Kind
from apps.audit.models import Event
from apps.audit.trail import Detail
from apps.connections.endings import explanation
from apps.portal.markup import exact
from apps.portal.templatetags.formats import class_words, duration, mode_words, size, words
from apps.runs.models import Run
from apps.schedules.models import Task

# A kind that has no sentence here is shown by its label.
_SENTENCES: dict[str, str] = {
    Kind.ORG_CREATED: "{actor} created the organization {target}",
    Kind.SIGNED_IN: "{actor} signed in",
    Kind.SIGNED_OUT: "{actor} signed out",
    Kind.PASSWORD_CHANGED: "{actor} changed a password",
    Kind.API_TOKEN_CREATED: "{actor} made the API token {target}",
    Kind.API_TOKEN_REVOKED: "{actor} revoked the API token {target}",
    Kind.ENROLLMENT_TOKEN_CREATED: "{actor} made an enrolment token",
    Kind.ENROLLMENT_TOKEN_REVOKED: "{actor} revoked an enrolment token",
    Kind.DEVICE_ENROLLED: "{device} was enrolled",
    Kind.DEVICE_RENAMED: "{actor} renamed a device to {device}",
    Kind.DEVICE_REVOKED: "{actor} revoked {device}",
    Kind.DEVICE_POLICY_CHANGED: "{device} changed its ceiling or its lock",
    Kind.DEVICE_CLONED: "Two copies of {device} connected",
    Kind.DEVICE_CLONE_CLEARED: "{actor} cleared the clone warning of {device}",
    Kind.DEVICE_LEDGER_REPLACED: "The records of {device} were wiped or rolled back",
    Kind.DEVICE_PANIC: "{actor} turned on the panic switch of {device}",
    Kind.DEVICE_RESUMED: "{actor} turned off the panic switch of {device}",
    Kind.POLICY_CHANGED: "{actor} changed the policy",
    Kind.TEMPLATE_CREATED: "{actor} added the template {target}",
    Kind.TEMPLATE_REMOVED: "{actor} removed the template {target}",
    Kind.CONNECTION_REQUESTED: "{actor} asked for a {target} to {device}",
    Kind.CONNECTION_REFUSED: "A {target} to {device} did not open",
    Kind.CONNECTION_OPENED: "A {target} to {device} opened",
    Kind.CONNECTION_USED: "{actor} {deed} on {device}{doubt}",
    Kind.CONNECTION_ENDED: "A {target} to {device} ended",
    Kind.ACTION_PROPOSED: "{actor} asked for {target} on {device}",
    Kind.ACTION_BLOCKED: "{actor} asked for {target} on {device}, which was blocked",
    Kind.ACTION_APPROVED: "{actor} approved {target} on {device}",
    Kind.ACTION_DENIED: "{actor} denied {target} on {device}",
    Kind.ACTION_EXPIRED: "{target} on {device} expired without a decision",
    Kind.ACTION_DISPATCHED: "{target} was sent to {device}",
    Kind.ACTION_ACCEPTED: "{device} accepted {target}",
    Kind.ACTION_SUCCEEDED: "{target} succeeded on {device}",
    Kind.ACTION_FAILED: "{target} failed on {device}",
    Kind.ACTION_STOPPED: "{target} was stopped on {device}",
    Kind.ACTION_TIMED_OUT: "{target} reached its time limit on {device}",
    Kind.ACTION_NOT_STARTED: "{target} did not start on {device}",
    Kind.ACTION_UNKNOWN: "The outcome of {target} on {device} is unknown",
    Kind.ACTION_STOP_REQUESTED: "{actor} asked to stop {target} on {device}",
    Kind.ACTION_CONFLICT: "A conflicting report from {device} about {target} was set aside",
    Kind.ACTION_RECONCILED: "{actor} recorded a finding about {target} on {device}",
    Kind.MODEL_CHANGED: "{actor} connected the model {target}",
    Kind.MODEL_REMOVED: "{actor} disconnected the model {target}",
    Kind.MODEL_TESTED: "{actor} tested a model connection",
    Kind.MODEL_CALLED: "{actor} called the model about {device}",
    Kind.CONVERSATION_STARTED: "{actor} started a conversation about {device}",
    Kind.TURN_STARTED: "{actor} asked the assistant about {device}",
    Kind.TURN_ENDED: "The assistant's turn about {device} ended",
    Kind.DEVICE_ASSISTANT_SWITCHED: "{actor} changed the assistant switch of {device}",
    Kind.PERMISSIONS_REQUESTED: "{actor} asked for permissions on {device}",
    Kind.PERMISSIONS_DECIDED: "{actor} decided a permission request on {device}",
    Kind.PERMISSIONS_CLOSED: "A permission request on {device} was closed undecided",
    Kind.GRANT_GIVEN: "{actor} gave a grant on {device}",
    Kind.GRANT_REVOKED: "{actor} revoked a grant on {device}",
    Kind.TASK_CREATED: "{actor} made the task {target} on {device}",
    Kind.TASK_EDITED: "{actor} edited the task {target}",
    Kind.TASK_PUBLISHED: "{actor} published the task {target}",
    Kind.TASK_PAUSED: "{actor} paused the task {target}",
    Kind.TASK_RESUMED: "{actor} resumed the task {target}",
    Kind.TASK_DELETED: "{actor} deleted the task {target}",
    Kind.RUN_QUEUED: "{target} was queued by {actor}",
    Kind.RUN_STARTED: "{target} started on {device}",
    Kind.RUN_CANCEL_REQUESTED: "{actor} asked to cancel {target}",
    Kind.RUN_ENDED: "{target} ended",
    Kind.RUN_RECONCILED: "{actor} recorded a finding about {target}",
    Kind.CHANNEL_ADDED: "{actor} added the notification channel {target}",
    Kind.CHANNEL_REMOVED: "{actor} removed the notification channel {target}",
    Kind.CHANNEL_TESTED: "{actor} tested the notification channel {target}",
}
_DEEDS = {
    "download": "download a file",
    "upload": "upload a file",
    "rename": "rename a file",
    "new_folder": "make a folder",
    "trash": "move a file to the trash",
    "control": "take control of the desktop",
}
_ATTEMPTS = {
    "refused": "was refused when trying to",
    "started": "began to",
    "succeeded": "managed to",
    "failed": "failed to",
    "cancelled": "gave up trying to",
}
_ACTORS: dict[str, str] = {
    ActorKind.ASSISTANT: "The assistant",
    ActorKind.TOKEN: "The API token {}",
    ActorKind.TASK: "The task {}",
}
_REASONS = {
    "turn": dict(Turn.Reason.choices),
    "action": dict(Reason.choices),
    "task": dict(Task.Reason.choices),
    "run": dict(Run.Reason.choices),
}
# Ids, and what the sentence says already.
_UNSAID = frozenset({"token", "repeats", "op", "grant", "holder", "task", "run", "what"})
_LABELS = {
    "digest": "Digest",
    "sha256": "SHA-256",
    "size_bytes": "Size",
    "lasted_s": "Lasted",
    "op_class": "Class",
    "approval_ttl_s": "Time to approve",
    "expires_in_s": "Valid for",
    "receipt": "Digest of the receipt",
    "happened": "Took effect",
    "result_bytes": "Size of the result",
    "input_bytes": "Size of the message",
}


@dataclass(frozen=True)
class Told:
    event: Event
    sentence: SafeString
    details: list[tuple[str, str]]


def told(event: Event, names: Mapping[str, str]) -> Told:
    """`names` has the present names of devices and people, by id."""
    about_device = event.target_id == event.device_id
    device_name = event.target_label if about_device else names.get(event.device_id, "a device")
    device = _link("device", event.device_id, device_name) if event.device_id in names else exact(device_name)
    sentence = format_html(
        _SENTENCES.get(event.kind, "{label}: {target}, by {actor}"),
        actor=format_html("<b>{}</b>", exact(_ACTORS.get(event.actor_kind, "{}").format(event.actor_label))),
        target=_target(event),
        device=device,
        label=event.get_kind_display(),
        deed=_deed(event),
        doubt="" if event.details.get("outcome") in _ATTEMPTS else ". The outcome is unknown",
    )
    details = [
        (_LABELS.get(name) or words(name), _value(name, value, names, event))
        for name, value in event.details.items()
        if name not in _UNSAID
    ]
    return Told(event, sentence, details)


def _deed(event: Event) -> str:
    what, outcome = (str(event.details.get(name)) for name in ("what", "outcome"))
    return f"{_ATTEMPTS.get(outcome, 'tried to')} {_DEEDS.get(what, 'use a connection')}"


def _target(event: Event) -> SafeString:
    if event.target_id.startswith("run_"):
        return _link("task-run", event.target_id, event.target_label, str(event.details["task"]))
    if event.target_id.startswith("act_"):
        return _link("action", event.target_id, event.target_label)
    return exact(event.target_label)


def _link(route: str, row_id: str, label: str, *under: str) -> SafeString:
    return format_html('<a href="{}">{}</a>', reverse(route, args=[*under, row_id]), exact(label))


def _value(name: str, value: Detail, names: Mapping[str, str], event: Event) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if isinstance(value, int):
        return size(value) if name.endswith("_bytes") else duration(value) if name.endswith("_s") else f"{value:,}"
    text = str(value)
    match name:
        case "owner":
            return names.get(text, "A former member")
        case "reason" if event.target_id.startswith("con_"):
            return explanation(text)
        case "reason":
            return str(_REASONS.get(event.kind.partition(".")[0], {}).get(text) or words(text))
        case "mode" | "ceiling":
            return mode_words(text)
        case "op_class":
            return class_words(text)
        case "state" | "claimed" if text in State.values:
            return str(State(text).label)
        case "risk" | "capability" | "outcome" | "trigger" | "task_kind" | "channel_kind":
            return words(text)
    return text
