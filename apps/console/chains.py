"""From a request to its approval to its ending, by audit events alone. It needs no access to the thing itself."""

from collections.abc import Iterable
from dataclasses import dataclass

from apps.audit.kinds import Kind
from apps.audit.models import Event

_REQUESTS = {
    Kind.ACTION_PROPOSED,
    Kind.ACTION_BLOCKED,
    Kind.CONNECTION_REQUESTED,
    Kind.FLEET_RUN_PROPOSED,
    Kind.RUN_QUEUED,
}
_DECISIONS = {
    Kind.ACTION_APPROVED,
    Kind.ACTION_DENIED,
    Kind.CONNECTION_OPENED,
    Kind.FLEET_RUN_APPROVED,
    Kind.FLEET_RUN_DENIED,
    Kind.RUN_STARTED,
}
_ENDINGS = {
    Kind.ACTION_BLOCKED,
    Kind.ACTION_DENIED,
    Kind.ACTION_EXPIRED,
    Kind.ACTION_SUCCEEDED,
    Kind.ACTION_FAILED,
    Kind.ACTION_STOPPED,
    Kind.ACTION_TIMED_OUT,
    Kind.ACTION_NOT_STARTED,
    Kind.ACTION_UNKNOWN,
    Kind.CONNECTION_REFUSED,
    Kind.CONNECTION_ENDED,
    Kind.FLEET_RUN_DENIED,
    Kind.FLEET_RUN_ENDED,
    Kind.RUN_ENDED,
}
MILESTONES = _REQUESTS | _DECISIONS | _ENDINGS
# The prefixes of the ids of what has a chain.
CHAINED = ("act_", "con_", "fleet_", "run_")


@dataclass(frozen=True)
class Course:
    request: Event | None
    decision: Event | None
    ending: Event | None


def course_of(events: Iterable[Event]) -> Course:
    """From one target's events, oldest first. The last ending counts, since a late receipt refines an unknown one."""
    listed = list(events)
    return Course(
        next((event for event in listed if event.kind in _REQUESTS), None),
        next((event for event in listed if event.kind in _DECISIONS), None),
        next((event for event in reversed(listed) if event.kind in _ENDINGS), None),
    )
