"""The kinds of event. Their values are stored and served, so none may change."""

from django.db import models


class Kind(models.TextChoices):
    ORG_CREATED = "org.created", "Organization created"
    SIGNED_IN = "user.signed_in", "Signed in"
    SIGNED_OUT = "user.signed_out", "Signed out"
    PASSWORD_CHANGED = "user.password_changed", "Password changed"
    API_TOKEN_CREATED = "api_token.created", "API token created"
    API_TOKEN_REVOKED = "api_token.revoked", "API token revoked"

    ENROLLMENT_TOKEN_CREATED = "enrollment_token.created", "Enrolment token created"
    ENROLLMENT_TOKEN_REVOKED = "enrollment_token.revoked", "Enrolment token revoked"
    DEVICE_ENROLLED = "device.enrolled", "Device enrolled"
    DEVICE_RENAMED = "device.renamed", "Device renamed"
    DEVICE_REVOKED = "device.revoked", "Device revoked"
    DEVICE_POLICY_CHANGED = "device.policy_changed", "Device changed its ceiling or lock"
    DEVICE_CLONED = "device.cloned", "Two copies of a device connected"
    DEVICE_CLONE_CLEARED = "device.clone_cleared", "Clone warning cleared"
    DEVICE_LEDGER_REPLACED = "device.ledger_replaced", "Device's ledger was replaced"
    DEVICE_ASSISTANT_SWITCHED = "device.assistant_switched", "Assistant switched on or off"
    DEVICE_PANIC = "device.panic", "Panic switch turned on"
    DEVICE_RESUMED = "device.resumed", "Panic switch turned off"

    POLICY_CHANGED = "policy.changed", "Policy changed"
    TEMPLATE_CREATED = "template.created", "Template created"
    TEMPLATE_REMOVED = "template.removed", "Template removed"

    PERMISSIONS_REQUESTED = "permissions.requested", "Permissions requested"
    PERMISSIONS_DECIDED = "permissions.decided", "Permission request decided"
    PERMISSIONS_CLOSED = "permissions.closed", "Permission request closed undecided"
    GRANT_GIVEN = "grant.given", "Grant given"
    GRANT_REVOKED = "grant.revoked", "Grant revoked"

    ACTION_PROPOSED = "action.proposed", "Action proposed"
    ACTION_BLOCKED = "action.blocked", "Action blocked"
    ACTION_APPROVED = "action.approved", "Action approved"
    ACTION_DENIED = "action.denied", "Action denied"
    ACTION_EXPIRED = "action.expired", "Proposal expired"
    ACTION_DISPATCHED = "action.dispatched", "Action sent to the device"
    ACTION_ACCEPTED = "action.accepted", "Device accepted the action"
    ACTION_SUCCEEDED = "action.succeeded", "Action succeeded"
    ACTION_FAILED = "action.failed", "Action failed"
    ACTION_STOPPED = "action.stopped", "Action stopped"
    ACTION_TIMED_OUT = "action.timed_out", "Action reached its time limit"
    ACTION_NOT_STARTED = "action.not_started", "Action did not start"
    ACTION_UNKNOWN = "action.unknown", "Action's outcome is unknown"
    ACTION_STOP_REQUESTED = "action.stop_requested", "Stop requested"
    ACTION_CONFLICT = "action.conflicting_receipt", "Conflicting receipt set aside"
    ACTION_RECONCILED = "action.reconciled", "Finding recorded"

    CONNECTION_REQUESTED = "connection.requested", "Connection requested"
    CONNECTION_REFUSED = "connection.refused", "Connection did not open"
    CONNECTION_OPENED = "connection.opened", "Connection opened"
    CONNECTION_USED = "connection.used", "Transfer or change through a connection"
    CONNECTION_ENDED = "connection.ended", "Connection ended"

    MODEL_CHANGED = "model.changed", "Model connection changed"
    MODEL_REMOVED = "model.removed", "Model disconnected"
    MODEL_TESTED = "model.tested", "Model connection tested"
    MODEL_CALLED = "model.called", "Model called"
    CONVERSATION_STARTED = "conversation.started", "Conversation started"
    TURN_STARTED = "turn.started", "Assistant asked"
    TURN_ENDED = "turn.ended", "Assistant finished"

    TASK_CREATED = "task.created", "Task created"
    TASK_EDITED = "task.edited", "Task edited"
    TASK_PUBLISHED = "task.published", "Task published"
    TASK_PAUSED = "task.paused", "Task paused"
    TASK_RESUMED = "task.resumed", "Task resumed"
    TASK_DELETED = "task.deleted", "Task deleted"
    RUN_QUEUED = "run.queued", "Run queued"
    RUN_STARTED = "run.started", "Run started"
    RUN_CANCEL_REQUESTED = "run.cancel_requested", "Cancel requested for a run"
    RUN_ENDED = "run.ended", "Run ended"
    RUN_RECONCILED = "run.reconciled", "Finding recorded for a run"

    CHANNEL_ADDED = "channel.added", "Notification channel added"
    CHANNEL_REMOVED = "channel.removed", "Notification channel removed"
    CHANNEL_TESTED = "channel.tested", "Notification channel tested"


def kinds() -> list[tuple[str, str]]:
    """As a function, so that a new kind needs no migration."""
    return [(kind.value, kind.label) for kind in Kind]
