"""Beginning and ending turns. Callers hold the organization's lock."""

from django.db.models import F
from django.utils.timezone import now

from apps.actions.states import OPEN
from apps.assistant import calls, prompt
from apps.assistant.models import Call, Conversation, Message, Turn
from apps.audit import trail
from apps.audit.actors import Actor
from apps.audit.kinds import Kind
from apps.core import jobs, live

TURN_QUEUED = "turn queued"
_BY_A_PERSON = (Turn.Reason.CANCELLED, Turn.Reason.SUPERSEDED)


def add_message(turn: Turn, role: Message.Role, text: str, **fields: object) -> Message:
    live.changed(turn.conversation_id)
    return Message.objects.create(conversation_id=turn.conversation_id, turn=turn, role=role, text=text, **fields)


def begin(conversation: Conversation, *, actor: Actor, **details: trail.Detail) -> Turn:
    """A turn for new input, which the caller then adds. The newest input wins over a turn that is still open."""
    if former := conversation.open_turn:
        end(former, Turn.Reason.SUPERSEDED, actor=actor)
    turn = Turn.objects.create(conversation=conversation)
    Conversation.objects.filter(pk=conversation.pk).update(updated_at=now())
    _brief(turn)
    trail.record(Kind.TURN_STARTED, actor=actor, target=conversation, device_id=conversation.device_id, **details)
    jobs.wake(TURN_QUEUED, turn.id)
    return turn


def _brief(turn: Turn) -> None:
    """Tell the model, once, what has changed since it last heard."""
    conversation = turn.conversation
    briefing = prompt.device_briefing(conversation.device)
    last = conversation.messages.filter(role=Message.Role.BRIEFING, kind="device").last()
    if last is None or last.text != briefing:
        add_message(turn, Message.Role.BRIEFING, briefing, kind="device")
    ended = Call.objects.filter(turn__conversation=conversation, action__op="exec").exclude(action__state__in=OPEN)
    for call in ended.exclude(told_state=F("action__state")).select_related("action"):
        assert call.action
        news = f"A late result for the {call.name} call {call.arguments}: {calls.report(call.action)[0]}"
        add_message(turn, Message.Role.BRIEFING, f"{prompt.MANAGER} {news}", kind="late_result")
        Call.objects.filter(pk=call.pk).update(told_state=call.action.state)


def end(turn: Turn, reason: Turn.Reason | None, *, actor: Actor, detail: str = "") -> None:
    """With no reason, it succeeded. Whatever was already sent to the device goes on."""
    if turn.draft:
        add_message(turn, Message.Role.ASSISTANT, turn.draft, model=turn.model, unfinished=True)
    calls.close_calls(turn, actor=actor)
    if reason is None:
        turn.state = Turn.State.SUCCEEDED
    else:
        turn.state = Turn.State.CANCELLED if reason in _BY_A_PERSON else Turn.State.FAILED
        if turn.calls.filter(action__state__in=OPEN).exists():
            detail = f"{detail} What was already sent to the device has not been stopped.".strip()
        add_message(turn, Message.Role.NOTICE, f"{reason.label} {detail}".strip(), kind=reason)
    turn.reason, turn.ended_at, turn.awaiting, turn.lease_until, turn.draft = reason or "", now(), None, None, ""
    turn.save()
    conversation = turn.conversation
    trail.record(
        Kind.TURN_ENDED,
        actor=actor,
        target=conversation,
        device_id=conversation.device_id,
        outcome=turn.state,
        reason=turn.reason,
        rounds=turn.rounds,
    )
    live.changed(conversation.id)
