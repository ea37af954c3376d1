"""What someone at the device can type to clear an obstacle."""

from apps.actions.models import Action
from apps.actions.states import Reason
from apps.devices.upkeep import agent_line

_LINES = {
    Reason.CEILING.value: ("config", "set", "ceiling", "confirm"),
    Reason.LOCKED.value: ("unlock",),
}


def remedy(action: Action) -> str | None:
    arguments = _LINES.get(action.reason)
    return agent_line(action.device, *arguments) if arguments else None
