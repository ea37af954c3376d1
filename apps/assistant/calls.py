"""Answering a turn's tool calls, one at a time and in order. Callers hold the organization's lock."""

from pydantic_core import from_json

from apps.actions import gate
from apps.actions.models import Action
from apps.actions.states import Reason, State
from apps.assistant import results
from apps.assistant.models import Call, Turn
from apps.audit.actors import Actor
from apps.core.errors import Invalid, Refusal
from edge_agent.protocol.operations import OPERATIONS
from edge_agent.protocol.terms import OpClass

MAX_CALLS_OF_ONE_TOOL = 20


class Unredacted(Exception):
    """A result could not be redacted, so the turn must end with no further model call."""


def answer_calls(turn: Turn) -> Action | None:
    """Answer all that can be answered now. Gives the action to wait for, if one is open."""
    for call in turn.calls.filter(result="").select_related("action__device"):
        if call.action is None:
            try:
                # In one transaction with the link to its call, so that no call is ever proposed twice.
                call.action = _propose(turn, call)
                call.save(update_fields=["action"])
            except Refusal as refusal:
                _answer(call, results.not_executed(refusal.detail))
                continue
        if call.action.is_open:
            return call.action
        _answer_from(call, call.action)
        if call.action.reason == Reason.REDACTION_FAILED:
            raise Unredacted
    return None


def close_calls(turn: Turn, *, actor: Actor) -> None:
    """For a turn that ends early: take back what is unsent, and give every call a true answer."""
    for call in turn.calls.filter(result="").select_related("action"):
        if call.action:
            _answer_from(call, gate.withdraw(call.action, actor=actor))
        else:
            _answer(call, results.not_executed("The turn ended before this call was begun."))


def _propose(turn: Turn, call: Call) -> Action:
    operation = OPERATIONS.get(call.name)
    if operation is None:
        raise Invalid(f"There is no such tool. The tools are {', '.join(OPERATIONS)}.")
    earlier = turn.calls.filter(pk__lt=call.pk)
    if earlier.filter(name=call.name).count() >= MAX_CALLS_OF_ONE_TOOL:
        raise Invalid(f"{call.name} can be called {MAX_CALLS_OF_ONE_TOOL} times for one message. Use what you have.")
    if operation.op_class is not OpClass.READ and earlier.filter(message=call.message_id, ok=False).exists():
        raise Invalid("An earlier call in the same group did not succeed, so this one was not proposed.")
    try:
        arguments = from_json(call.arguments.strip() or "{}", allow_inf_nan=False)
    except ValueError as error:
        raise Invalid(f"The arguments are not valid JSON: {error}.") from None
    conversation = turn.conversation
    return gate.propose(
        conversation.device, call.name, arguments, actor=conversation.assistant, conversation_id=conversation.id
    )


def report(action: Action) -> tuple[str, bool]:
    """What the model may hear of an action now, and whether that is a success."""
    if action.plan.is_read and action.result and (action.device.panic_at or action.device.revoked_at):
        return results.withheld("Access to the device was stopped meanwhile."), False
    return results.of_action(action), action.state == State.SUCCEEDED


def _answer_from(call: Call, action: Action) -> None:
    call.told_state = action.state
    text, ok = report(action)
    _answer(call, text, ok=ok)


def _answer(call: Call, result: str, *, ok: bool = False) -> None:
    call.result, call.ok = result, ok
    call.save(update_fields=["result", "ok", "told_state"])
