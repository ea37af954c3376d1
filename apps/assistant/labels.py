"""The label that a device's result carries on its way to a model. It is made once, and nothing changes it."""

from datetime import datetime
from typing import Any

from apps.actions.models import Action
from apps.core.ids import text_digest
from edge_agent.protocol.base import Strict


class Label(Strict):
    digest: str
    source: str
    destination: str
    # When it must have reached the model by. Once it has, it stays in the history.
    expires_at: datetime | None = None


def holds_device_data(action: Action) -> bool:
    """The words of a device's error are its data too."""
    return action.result is not None or bool(action.receipts and action.detail)


def label_for(text: str, action: Action, destination: str) -> dict[str, Any] | None:
    """None where the text holds nothing from the device."""
    if not holds_device_data(action):
        return None
    expires_at = action.grant.expires_at if action.grant else None
    return Label(digest=text_digest(text), source=action.id, destination=destination, expires_at=expires_at).as_json()


def may_go(stored: dict[str, Any] | None, text: str, destination: str) -> bool:
    if stored is None:
        return True
    label = Label.model_validate(stored)
    return label.destination == destination and label.digest == text_digest(text)
