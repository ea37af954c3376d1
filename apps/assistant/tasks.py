from django.db.models import Q
from django.utils.timezone import now

from apps.actions.transitions import ACTION_ENDED
from apps.assistant import loop
from apps.assistant.models import Turn
from apps.assistant.turns import TURN_QUEUED
from apps.core import jobs
from apps.grants.models import PermissionRequest
from apps.grants.policy import POLICY_CHANGED
from apps.grants.requests import REQUEST_CLOSED


@jobs.job(TURN_QUEUED)
def advance_turn(turn_id: str) -> None:
    loop.advance(turn_id)


@jobs.job(ACTION_ENDED, REQUEST_CLOSED)
def resume_turn(awaited_id: str) -> None:
    waiting = Turn.objects.filter(Q(awaiting=awaited_id) | Q(awaiting_request=awaited_id))
    for turn_id in list(waiting.values_list("pk", flat=True)):
        loop.advance(turn_id)


@jobs.job(POLICY_CHANGED)
def end_turns_of_org(org_id: str) -> None:
    still_open = Turn.objects.filter(conversation__org=org_id, ended_at=None)
    jobs.each(still_open.values_list("pk", flat=True), loop.end_if_switched_off)


@jobs.scan(every_s=2)
def find_turns() -> None:
    still_open = Turn.objects.filter(ended_at=None).values_list("pk", flat=True)
    undecided = Q(awaiting_request__state=PermissionRequest.State.PENDING)
    ready = Q(state=Turn.State.QUEUED) | (Q(state=Turn.State.WAITING, awaiting__due_at=None) & ~undecided)
    for turn_id in still_open.filter(ready)[: jobs.BATCH]:
        jobs.wake(TURN_QUEUED, turn_id)
    jobs.each(still_open.filter(state=Turn.State.ASKING, lease_until__lte=now())[: jobs.BATCH], loop.recover)


@jobs.RESETS.append
def end_leases() -> None:
    Turn.objects.filter(ended_at=None, state=Turn.State.ASKING).update(lease_until=now())
