"""What the model is told of each tool call. It is always true, and keeps the kinds of ending apart."""

import json
from typing import Any

from apps.actions.models import Action
from apps.actions.states import IN_FLIGHT, Reason, State

MAX_RESULT_CHARS = 24_000
# Leaves room for JSON's escapes.
MAX_READ_BYTES = 16 << 10

_ADVICE = {
    State.UNKNOWN: "It may or may not have taken effect. Do not propose it again; check with a read or ask the person.",
    State.STOPPED: "It ran until a person stopped it, so it may have done part of its work.",
    State.TIMED_OUT: "It ran until its time limit, so it may have done part of its work.",
}


def _text(report: dict[str, Any]) -> str:
    return json.dumps({name: value for name, value in report.items() if value not in (None, "")}, ensure_ascii=False)


def not_executed(why: str) -> str:
    return noted("not_executed", why)


def withheld(why: str, *, state: str = "") -> str:
    return noted("withheld", f"It ended and the person can see its result, but you may not. {why}", ended_as=state)


def noted(status: str, note: str, **more: object) -> str:
    return _text({"status": status, "manager_note": note, **more})


def _how_to_ask(action: Action) -> str:
    resource = action.plan.need.resource
    item = {"operations": [action.op], "resources": [resource] if resource else []}
    return f" Ask first with request_permissions, such as {json.dumps({'items': [item]}, ensure_ascii=False)}"


def of_action(action: Action) -> str:
    # The detail of an action that was sent is the device's text, which must not pass for the Manager's.
    device_note = action.detail if action.dispatched_at else ""
    own_words = action.explanation.removesuffix(device_note).strip()
    if action.state in IN_FLIGHT:
        return _text({"status": "still_running", "manager_note": "It was sent, and had not ended. It was not stopped."})
    if action.state == State.DENIED and not action.reason:
        return _text({"status": "denied_by_user", "manager_note": "The person chose not to run it."})
    if action.state in (State.BLOCKED, State.DENIED, State.EXPIRED, State.NOT_STARTED):
        shown = " The person has been shown the preview and how to allow it." if action.reason == Reason.CEILING else ""
        advice = _how_to_ask(action) if action.reason == Reason.NO_GRANT else shown
        return noted("not_executed", own_words + advice, device_note=device_note)
    advice = "" if action.is_read else _ADVICE.get(State(action.state), "")
    return _text(
        {
            "status": action.state,
            "ended_at": action.ended_at and action.ended_at.isoformat(timespec="seconds"),
            "manager_note": f"{own_words} {advice}".strip(),
            "device_note": device_note,
            "device_result": action.result and _fitted(action.result),
        }
    )


def _size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False))


def _fitted(result: dict[str, Any]) -> dict[str, Any]:
    """Shorten the largest part until the whole fits, so that what is left is still whole JSON."""
    while _size(result) > MAX_RESULT_CHARS:
        name = max(result, key=lambda name: _size(result[name]))
        value = result[name]
        if isinstance(value, str):
            third = len(value) // 3
            value = f"{value[:third]}\n[… cut to fit …]\n{value[-third:]}"
        else:
            keep = len(value) * 2 // 3
            value = value[len(value) - keep :] if name == "lines" else value[:keep]  # The newest lines; the top rows.
        result = result | {name: value, "truncated": True}
    return result
