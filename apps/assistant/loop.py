"""The turn loop. Each step is a transaction, and between steps the turn is only a row, so any worker can go on."""

import json
import time
from dataclasses import asdict, dataclass
from datetime import timedelta

from django.db import close_old_connections
from django.db.models import QuerySet
from django.utils.timezone import now

from apps.assistant import calls, prompt, providers, turns
from apps.assistant.access import visible_conversations
from apps.assistant.connections import described, saved_connection
from apps.assistant.history import history_of, replay_binding
from apps.assistant.models import Call, Message, Turn
from apps.assistant.providers import Connection, ProviderError, Reply
from apps.audit import trail
from apps.audit.actors import SYSTEM
from apps.audit.kinds import Kind
from apps.core import keys, live
from apps.core.errors import Invalid

MAX_ROUNDS = 40
LEASE = timedelta(seconds=30)
_DRAFT_EVERY_S = 0.1
_RENEW_EVERY_S = 5


@dataclass
class _Lease:
    """One model call's hold on a turn. Every write goes through `held`, so none lands once the hold is lost."""

    turn: Turn
    connection: Connection
    draft: str = ""
    _saved: str = ""
    _saved_at: float = 0

    def held(self) -> QuerySet[Turn]:
        return Turn.objects.filter(pk=self.turn.pk, state=Turn.State.ASKING, rounds=self.turn.rounds)

    def add_text(self, text: str) -> None:
        self.draft += text
        if time.monotonic() - self._saved_at > _DRAFT_EVERY_S:
            self._save()

    def is_lost(self) -> bool:
        if self.draft != self._saved or time.monotonic() - self._saved_at > _RENEW_EVERY_S:
            self._save()
        lost = not self.held().exists()
        close_old_connections()  # A pooled connection is not kept while the model thinks.
        return lost

    def _save(self) -> None:
        if self.held().update(draft=self.draft, lease_until=now() + LEASE) and self.draft != self._saved:
            live.changed(f"{self.turn.conversation_id}.draft")
        self._saved, self._saved_at = self.draft, time.monotonic()


def _load(turn_id: str) -> Turn:
    return Turn.objects.select_related("conversation__device").get(pk=turn_id)


def advance(turn_id: str) -> None:
    """Take the turn as far as it can go now. Safe to call at any time, from any number of workers."""
    org_id = _load(turn_id).conversation.org_id
    while True:
        with trail.changing(org_id):
            lease = _claim(_load(turn_id))
        if lease is None:
            return
        outcome = _ask(lease)
        with trail.changing(org_id):
            _record_call(lease, outcome)
            if outcome and lease.held().exists():
                _keep(lease, outcome)


def _claim(turn: Turn) -> _Lease | None:
    """Answer the open tool calls; then either wait, end, or take the lease to ask the model."""
    if turn.state not in (Turn.State.QUEUED, Turn.State.WAITING):
        return None
    conversation = turn.conversation
    assistant = conversation.assistant
    live.changed(conversation.id)
    if conversation.device.revoked_at or not visible_conversations(assistant).filter(pk=conversation.pk).exists():
        turns.end(turn, Turn.Reason.ACCESS_LOST, actor=SYSTEM)
        return None
    try:
        turn.awaiting = calls.answer_calls(turn)
    except calls.Unredacted:
        turns.end(turn, Turn.Reason.REDACTION, actor=SYSTEM)
        return None
    if turn.awaiting:
        turn.state = Turn.State.WAITING
        turn.save()
        return None
    try:
        connection = saved_connection(conversation.org_id)
    except Invalid:
        turns.end(turn, Turn.Reason.PROVIDER, actor=SYSTEM, detail="An admin must enter its key again, under Model.")
        return None
    if connection is None or turn.rounds >= MAX_ROUNDS:
        turns.end(turn, Turn.Reason.ROUNDS if connection else Turn.Reason.NO_MODEL, actor=SYSTEM)
        return None
    turn.state, turn.lease_until, turn.model = Turn.State.ASKING, now() + LEASE, connection.model
    turn.rounds += 1
    turn.save()
    return _Lease(turn, connection)


def _ask(lease: _Lease) -> Reply | ProviderError | None:
    """None where the turn was taken away meanwhile."""
    try:
        return providers.complete(
            lease.connection,
            system=prompt.SYSTEM_PROMPT,
            history=history_of(lease.turn.conversation, lease.connection),
            tools=prompt.tools(),
            on_text=lease.add_text,
            should_stop=lease.is_lost,
        )
    except ProviderError as error:
        return error
    except providers.Cancelled:
        return None


def _record_call(lease: _Lease, outcome: Reply | ProviderError | None) -> None:
    conversation = lease.turn.conversation
    if isinstance(outcome, Reply):
        found = {"outcome": "ok", "tool_calls": len(outcome.calls), **_token_counts(outcome)}
    else:
        found = {"outcome": outcome.code if outcome else "cancelled"}
    trail.record(
        Kind.MODEL_CALLED,
        actor=conversation.assistant,
        target=conversation,
        device_id=conversation.device_id,
        **(described(lease.connection) | found),  # type: ignore[arg-type]
    )


def _token_counts(reply: Reply) -> dict[str, int | None]:
    return {f"{kind}_tokens": count for kind, count in asdict(reply.usage).items()}


def _keep(lease: _Lease, outcome: Reply | ProviderError) -> None:
    turn, assistant = _load(lease.turn.pk), lease.turn.conversation.assistant
    if isinstance(outcome, ProviderError):
        turn.draft = lease.draft
        turns.end(turn, Turn.Reason.PROVIDER, actor=assistant, detail=outcome.message)
        return
    turn.draft = ""
    if not outcome.calls and not outcome.text.strip():
        turns.end(turn, Turn.Reason.CUT_SHORT if outcome.cut_short else Turn.Reason.EMPTY, actor=assistant)
        return
    message = turns.add_message(
        turn,
        Message.Role.ASSISTANT,
        outcome.text,
        model=(outcome.model or lease.connection.model)[:200],
        replay=keys.encrypt(json.dumps(outcome.replay)) if outcome.replay else "",
        replay_binding=replay_binding(lease.connection),
        **_token_counts(outcome),
    )
    Call.objects.bulk_create(
        Call(message=message, turn=turn, provider_id=call.id[:300], name=call.name[:300], arguments=call.arguments)
        for call in outcome.calls
    )
    if outcome.calls:
        turn.state, turn.lease_until = Turn.State.QUEUED, None
        turn.save()
    else:
        turns.end(turn, Turn.Reason.CUT_SHORT if outcome.cut_short else None, actor=assistant)


def recover(turn_id: str) -> None:
    """End a turn whose worker died in a model call. The call is not made again: it may have been answered."""
    with trail.changing(_load(turn_id).conversation.org_id):
        turn = _load(turn_id)
        if turn.state == Turn.State.ASKING and turn.lease_until and turn.lease_until <= now():
            turns.end(turn, Turn.Reason.INTERRUPTED, actor=SYSTEM)
