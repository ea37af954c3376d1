"""Gathering what a permission request's card shows."""

from collections.abc import Iterable
from dataclasses import dataclass

from apps.audit.actors import Actor
from apps.grants.models import PermissionRequest
from apps.grants.reach import Problem, unreachable
from apps.grants.requests import Receipt
from apps.grants.scopes import Item
from apps.runs.access import visible_runs
from apps.runs.models import Run

_SHORTER_S = (60, 300, 900, 3600, 8 * 3600, 86_400)


@dataclass(frozen=True)
class Line:
    asked: Item
    problem: Problem | None
    granted: Item | None

    @property
    def lifetimes(self) -> list[int]:
        return [self.asked.lifetime_s, *(seconds for seconds in _SHORTER_S[::-1] if seconds < self.asked.lifetime_s)]

    @property
    def resource_lines(self) -> str:
        return "\n".join(self.asked.resources)


@dataclass(frozen=True)
class RequestCard:
    request: PermissionRequest
    lines: list[Line]
    run: Run | None
    may_decide: bool
    # Or else it comes from the conversation of a member with a share.
    own: bool


def request_cards(actor: Actor, requests: Iterable[PermissionRequest]) -> list[RequestCard]:
    listed = list(requests)
    runs = visible_runs(actor).in_bulk({request.run_id for request in listed} - {""})
    return [
        RequestCard(
            request,
            _lines(request),
            runs.get(request.run_id),
            may_decide=request.device.owner_id == actor.user_id,
            own=request.owner_id == actor.user_id,
        )
        for request in listed
    ]


def _lines(request: PermissionRequest) -> list[Line]:
    pending = request.state == request.State.PENDING
    try:
        granted = {entry.item.id: entry.item for entry in Receipt.model_validate(request.receipt).granted}
    except ValueError:  # Undecided.
        granted = {}
    return [
        Line(item, unreachable(request.device, item) if pending else None, granted.get(item.id))
        for item in request.items
    ]
