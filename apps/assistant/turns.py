"""Beginning and ending turns. Callers hold the organization's lock."""

from django.db.models import F
from django.utils.timezone import now

from apps.actions.states import OPEN, State
from apps.actions.transitions import RUN_TOUCHED
from apps.assistant import calls, labels, prompt
from apps.assistant.connections import saved_destination
from apps.assistant.models import Call, Conversation, Message, Turn
from apps.audit import trail
from apps.audit.actors import Actor
from apps.audit.kinds import Kind
from apps.core import jobs, live

TURN_QUEUED = "turn queued"
_MAY_CHANGE = (*OPEN, State.UNKNOWN)
_BY_A_PERSON = (Turn.Reason.CANCELLED, Turn.Reason.SUPERSEDED)


def add_message(turn: Turn, role: Message.Role, text: str, **fields: object) -> Message:
    live.changed(turn.conversation_id)
    return Message.objects.create(conversation_id=turn.conversation_id, turn=turn, role=role, text=text, **fields)


def touch(turn: Turn) -> None:
    """Tell pages, and the turn's run if it has one, that it has moved on."""
    live.changed(turn.conversation_id)
    if turn.run_id:
        jobs.wake(RUN_TOUCHED, turn.run_id)


def begin(conversation: Conversation, turn: Turn, *, actor: Actor, **details: trail.Detail) -> Turn:
    """Save a turn for new input, which the caller then adds. The newest input wins over a turn that is still open."""
    if former := conversation.open_turn:
        end(former, Turn.Reason.SUPERSEDED, actor=actor)
    Conversation.objects.filter(pk=conversation.pk).update(updated_at=now(), revision=F("revision") + 1)
    turn.conversation = conversation = Conversation.objects.select_related("device").get(pk=conversation.pk)
    turn.revision, turn.destination = conversation.revision, saved_destination(conversation.org_id)
    if conversation.guided_run_id and not turn.run_id:
        last = conversation.turns.filter(run_id=conversation.guided_run_id).latest("revision")
        turn.run_id, turn.surface = last.run_id, last.surface
        turn.token_budget = max((last.token_budget or 0) - last.tokens, 0)  # The budget is the whole run's.
    turn.save(force_insert=True)
    _brief(turn)
    trail.record(Kind.TURN_STARTED, actor=actor, target=conversation, device_id=conversation.device_id, **details)
    jobs.wake(TURN_QUEUED, turn.id)
    touch(turn)
    return turn


def _brief(turn: Turn) -> None:
    """Tell the model, once, what has changed since it last heard."""
    conversation = turn.conversation
    briefing = prompt.device_briefing(conversation.device)
    last = conversation.messages.filter(role=Message.Role.BRIEFING, kind="device").last()
    if last is None or last.text != briefing:
        add_message(turn, Message.Role.BRIEFING, briefing, kind="device")
    told = Call.objects.filter(turn__conversation=conversation, action__isnull=False, told_state__in=_MAY_CHANGE)
    for call in (
        told.exclude(action__state__in=OPEN).exclude(told_state=F("action__state")).select_related("action", "turn")
    ):
        assert call.action
        if not call.action.is_read:
            late = f"{prompt.MANAGER} A late result for the {call.name} call {call.arguments}: "
            news = late + calls.report(call.action, call.turn.destination)[0]
            label = labels.label_for(news, call.action, call.turn.destination)
            add_message(turn, Message.Role.BRIEFING, news, kind="late_result", label=label)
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
    turn.reason, turn.ended_at, turn.draft = reason or "", now(), ""
    turn.awaiting = turn.awaiting_request = turn.lease_until = None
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
    touch(turn)
