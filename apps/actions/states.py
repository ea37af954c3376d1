"""The life of an action, as tables. No I/O.

    proposed ─► approved ─► dispatched ─► accepted ─► succeeded | failed | stopped | timed_out
       │            │            └────────────┴─► unknown, which only a real receipt refines
       │            └─► not_started (also later, where the device proves it)
       └─► denied | expired                                        blocked (from the start)

`dispatched` means that the intent to send is committed. Whether the frame left, nobody knows until the device says.
"""

from django.db import models


class State(models.TextChoices):
    PROPOSED = "proposed", "Waiting for approval"
    APPROVED = "approved", "Waiting to be sent"
    DISPATCHED = "dispatched", "Sent, not yet confirmed"
    ACCEPTED = "accepted", "Running"
    SUCCEEDED = "succeeded", "Succeeded"
    FAILED = "failed", "Failed"
    STOPPED = "stopped", "Stopped"
    TIMED_OUT = "timed_out", "Reached its time limit"
    UNKNOWN = "unknown", "Outcome unknown"
    NOT_STARTED = "not_started", "Did not start"
    DENIED = "denied", "Denied"
    EXPIRED = "expired", "Expired"
    BLOCKED = "blocked", "Blocked"


RAN = frozenset({State.SUCCEEDED, State.FAILED, State.STOPPED, State.TIMED_OUT})
NEVER_RAN = frozenset({State.NOT_STARTED, State.DENIED, State.EXPIRED, State.BLOCKED})
UNSENT = (State.PROPOSED, State.APPROVED)
IN_FLIGHT = (State.DISPATCHED, State.ACCEPTED)
OPEN = (*UNSENT, *IN_FLIGHT)

TRANSITIONS: dict[State, frozenset[State]] = {
    State.PROPOSED: frozenset({State.APPROVED, State.DENIED, State.EXPIRED}),
    State.APPROVED: frozenset({State.DISPATCHED, State.NOT_STARTED}),
    # An ending can come first, when the acceptance was lost with its link.
    State.DISPATCHED: RAN | {State.ACCEPTED, State.NOT_STARTED, State.UNKNOWN},
    # Accepted, and then the program could not be started.
    State.ACCEPTED: RAN | {State.NOT_STARTED, State.UNKNOWN},
    State.UNKNOWN: RAN | {State.NOT_STARTED},
}


class Reason(models.TextChoices):
    """The Manager's reasons, then the device's. Each label can stand alone on a card."""

    ORG_MODE = "org_mode", "The organization is set to suggest only, so commands can be previewed but not run."
    CEILING = "device_ceiling", "The device is set to suggest only, so commands can be previewed but not run."
    BLOCKLIST = "blocklist", "The command is on the blocklist."
    PANIC = "panic", "The panic switch was on for this device."
    LOCKED = "locked", "The device is locked. Only someone at the device can unlock it."
    UNSUPPORTED = "unsupported", "The agent on this device can't do this."
    REVOKED = "revoked", "The device was revoked."
    NO_DECISION = "no_decision", "Nobody approved it in time."
    CANCELLED = "cancelled", "It was cancelled before it was sent."
    OFFLINE = "offline", "The device was offline, so nothing was sent."
    CLONED = "cloned", "Two copies of the device had connected, so nothing was sent."
    POLICY_CHANGED = "policy_changed", "The organization's policy changed after it was proposed."
    PLAN_CHANGED = "plan_changed", "Its template, or the device's shell or limits, changed after it was proposed."
    ACCESS_LOST = "access_lost", "Whoever asked for it or approved it no longer has that right."
    ASSISTANT_OFF = "assistant_off", "The assistant and tasks are switched off for this device."
    NO_GRANT = "no_grant", "No live grant with a use left covers it."
    GRANT_ENDED = "grant_ended", "The grant that covered it was revoked or had expired."
    STANDING_OFF = "standing_off", "It was approved in advance, which the device or the organization no longer allows."
    NO_ANSWER = "no_answer", "The device did not report an ending by the deadline."
    LEDGER_REPLACED = "ledger_replaced", "The device's records were wiped, rolled back or copied, so it can't say."
    BAD_RESULT = "bad_result", "The device reported this ending, but its result could not be read."

    NEVER_RECEIVED = "never_received", "The device never received it, and will now refuse it if it does."
    BAD_SEAL = "bad_seal", "The device could not verify the Manager's signature."
    WRONG_DEVICE = "wrong_device", "It was sealed for another device."
    WRONG_LINK = "wrong_link", "It was sealed for an earlier connection."
    WRONG_LEDGER = "wrong_ledger", "It was sealed for records that the device no longer has."
    STALE = "stale", "It took too long to reach the device."
    BAD_BASIS = "bad_basis", "The device worked out a different command from the one that was approved."
    OVER_LIMIT = "over_limit", "It asks for more than the device's limits allow."
    BUSY = "busy", "The device is already running as much as it allows."
    DEVICE_POLICY = "device_policy", "The device's own settings don't allow this."
    CANNOT_START = "cannot_start", "The device could not start it."
    READ_ERROR = "read_error", "The device could not read this."
    REDACTION_FAILED = "redaction_failed", "The result could not be redacted, so it stayed on the device."
    FILE_CHANGED = "file_changed", "The file is no longer the version that was read."
    WRITE_ERROR = "write_error", "The device could not make this change."
    LOST_TRACK = "lost_track", "The device lost track of it."
    RESULT_UNAVAILABLE = "result_unavailable", "The result of this read is unavailable."
