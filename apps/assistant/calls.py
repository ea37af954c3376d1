"""Answering a turn's tool calls, one at a time and in order. Callers hold the organization's lock."""

from typing import Any

from django.db.models import Max
from django.utils.timezone import now
from pydantic_core import from_json

from apps.actions import checks, gate
from apps.actions.models import Action
from apps.actions.states import Reason, State
from apps.assistant import labels, permissions, results, tools
from apps.assistant.models import Call, Turn
from apps.audit.actors import Actor
from apps.core.errors import Invalid, Refusal, parse
from apps.grants import requests
from apps.grants.models import PermissionRequest
from apps.grants.policy import policy_of
from edge_agent.protocol.base import Strict
from edge_agent.protocol.operations import OPERATIONS
from edge_agent.protocol.terms import OpClass

MAX_CALLS_OF_ONE_TOOL = 20


class EndTurn(Exception):
    """The turn must end, with no further model call."""

    def __init__(self, reason: Turn.Reason, detail: str = "") -> None:
        self.reason, self.detail = reason, detail


def answer_calls(turn: Turn) -> bool:
    """Answer all that can be answered now. True if the turn must wait, and then it names what for."""
    turn.awaiting = turn.awaiting_request = None
    for call in turn.calls.filter(result="").select_related("action__device", "action__grant", "request"):
        if call.action is None and call.request is None:
            _begin(turn, call)
        if call.request and call.action is None:
            if call.request.state == PermissionRequest.State.PENDING:
                turn.awaiting_request = call.request
                return True
            _go_on_from(turn, call, call.request)
        if call.action and call.action.is_open:
            turn.awaiting = call.action
            return True
        if call.action:
            _answer_from_action(turn, call, call.action)
            _may_go_on(turn, call.action)
    return False


def close_calls(turn: Turn, *, actor: Actor) -> None:
    """For a turn that ends early: take back what is unsent or undecided, and give every call a true answer."""
    for call in turn.calls.filter(result="").select_related("action", "request"):
        if call.action:
            _answer_from_action(turn, call, gate.withdraw(call.action, actor=actor))
        elif call.request:
            requests.withdraw(call.request, actor=actor)
            _answer(call, permissions.with_grants_held(turn, call.request.state, "The turn ended here."))
        else:
            _answer(call, results.not_executed("The turn ended before this call was begun."))


def _begin(turn: Turn, call: Call) -> None:
    """In one transaction with the link to its call, so that no call is ever begun twice."""
    try:
        arguments = _admitted(turn, call)
        if tool := tools.MANAGER_TOOLS.get(call.name):
            if result := tool.begin(turn, call, parse(tool.input, arguments)):
                _answer(call, result, ok=True)
        else:
            _propose(turn, call, checks.typed_input(call.name, arguments))
        call.save()
    except Refusal as refusal:
        _answer(call, results.not_executed(refusal.detail))


def _admitted(turn: Turn, call: Call) -> object:
    names = [tool.name for tool in tools.specs()]
    if call.name not in names:
        raise Invalid(f"There is no such tool. The tools are {', '.join(names)}.")
    earlier = turn.calls.filter(pk__lt=call.pk)
    if earlier.filter(name=call.name).count() >= MAX_CALLS_OF_ONE_TOOL:
        raise Invalid(f"{call.name} can be called {MAX_CALLS_OF_ONE_TOOL} times for one message. Use what you have.")
    writes = call.name in OPERATIONS and OPERATIONS[call.name].op_class is not OpClass.READ
    if writes and earlier.filter(message=call.message_id, ok=False).exists():
        raise Invalid("An earlier call in the same group did not succeed, so this one was not proposed.")
    try:
        return from_json(call.arguments.strip() or "{}", allow_inf_nan=False)
    except ValueError as error:
        raise Invalid(f"The arguments are not valid JSON: {error}.") from None


def _propose(turn: Turn, call: Call, given: Strict) -> None:
    wanted = permissions.lacking(turn, call.name, given)
    if wanted and call.request:
        _answer(call, permissions.with_grants_held(turn, "denied_by_user", "The person did not allow this call."))
    elif wanted:  # Beyond its task's ceiling, a call waits for a person, whether or not the model thinks of asking.
        permissions.ask(turn, call, requests.Ask(items=[wanted]))
    else:
        device = turn.conversation.device
        call.action = gate.propose(device, call.name, _narrowed(given), actor=turn.assistant, origin=turn.origin)


def _narrowed(given: Strict) -> dict[str, Any]:
    """Ask for no more than a result can hold, so that the model reads on from the end, with no gap in the middle."""
    fields = given.as_json()
    if "max_bytes" in fields:
        fields["max_bytes"] = min(fields["max_bytes"], results.MAX_READ_BYTES)
    return fields


def _may_go_on(turn: Turn, action: Action) -> None:
    unreserved = action.grant and not action.grant.reservations.filter(pk=action.id).exists()
    if unreserved or not action.is_accounted_for:
        raise EndTurn(Turn.Reason.DAMAGED)
    if action.reason == Reason.REDACTION_FAILED:
        raise EndTurn(Turn.Reason.REDACTION)
    # In a conversation the model tells the person who is there. A run has nobody to tell, and must not guess.
    if turn.run_id and action.state == State.UNKNOWN:
        raise EndTurn(Turn.Reason.RESULT_UNAVAILABLE if action.is_read else Turn.Reason.UNKNOWN_OUTCOME)
    if turn.is_scheduled and action.reason == Reason.NO_DECISION:
        raise EndTurn(Turn.Reason.NO_DECISION)


def _withheld_because(action: Action, destination: str) -> str | None:
    if not labels.holds_device_data(action):
        return None
    if action.result and action.result.get("secret"):
        return "The device marked it as secret."
    if action.grant and not action.grant.standing and destination not in action.grant.exports:
        return "Its grant doesn't let results go to this model."
    if action.grant and action.grant.expires_at and action.grant.expires_at <= now():
        return str(Reason.GRANT_ENDED.label)
    if action.is_read and (lost := checks.authority_lost(action, action.device, policy_of(action.org_id))):
        return str(lost.reason.label)
    return None


def report(action: Action, destination: str) -> tuple[str, bool]:
    """What the model at this destination may hear of an action now, and whether that is a success."""
    if not action.is_accounted_for:
        return results.noted("unknown", "The record of this action is damaged."), False
    if why := _withheld_because(action, destination):
        return results.withheld(why, state=action.state), False
    return results.of_action(action), action.state == State.SUCCEEDED


def check_before_release(turn: Turn, destination: str) -> None:
    """A result may have waited, for an approval later in its group, say. So it is checked again as it leaves."""
    waiting = Call.objects.filter(turn__conversation=turn.conversation_id, released=False)
    # One that is labelled for another model isn't leaving now, so it is checked if that model is ever asked again.
    leaving = waiting.filter(label__destination=destination)
    for call in leaving.select_related("action__device", "action__grant"):
        if call.action and (why := _withheld_because(call.action, destination)):
            call.label = None
            _answer(call, results.withheld(why, state=call.action.state))
    leaving.update(released=True)


def _answer_from_action(turn: Turn, call: Call, action: Action) -> None:
    text, ok = report(action, turn.destination)
    call.told_state, call.label = action.state, labels.label_for(text, action, turn.destination)
    _answer(call, text, ok=ok)


def _go_on_from(turn: Turn, call: Call, request: PermissionRequest) -> None:
    if request.policy_version != policy_of(request.org_id).version:
        raise EndTurn(Turn.Reason.POLICY_CHANGED)
    if request.state != PermissionRequest.State.DECIDED:
        _answer(call, permissions.with_grants_held(turn, request.state, "Nothing was granted by it."))
        if turn.is_scheduled:
            raise EndTurn(Turn.Reason.NO_DECISION)
        return
    conversation = turn.conversation
    try:
        version = conversation.messages.aggregate(last=Max("pk"))["last"]
        requests.claim_continuation(request, revision=conversation.revision, conversation_version=version)
    except requests.Unverifiable:
        raise EndTurn(Turn.Reason.DAMAGED) from None
    if call.name in OPERATIONS:
        _begin(turn, call)
        return
    denied = len(request.asked) - request.grants.count()
    note = (
        f"The person denied {denied} of {len(request.asked)} items and may have narrowed others. Nothing has run yet."
    )
    _answer(call, permissions.with_grants_held(turn, request.state, note), ok=not denied)


def _answer(call: Call, result: str, *, ok: bool = False) -> None:
    call.result, call.ok = result, ok
    call.save()
