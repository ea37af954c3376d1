"""Why a connection ended, in plain words, and the line that would let the next one in."""

from apps.connections.models import Connection
from apps.devices.upkeep import agent_line
from edge_agent.protocol.connections import CONSENT_S, MAX_CONNECTIONS, EndReason

_WORDS: dict[str, str] = {
    EndReason.OFFLINE: "The device is offline.",
    EndReason.CLONE: "Two copies of this device have connected, so nothing reaches either.",
    EndReason.UNSUPPORTED: "The device's agent doesn't offer this. Run the install line again to upgrade it.",
    EndReason.NOT_INSTALLED: "The agent was installed without its desktop part. Run the install line with --desktop.",
    EndReason.NO_DISPLAY: "This machine has no display. Its terminal and files work without one.",
    EndReason.WAYLAND: "That desktop runs on Wayland, which can't be shown. Sign in to an X11 session on the device.",
    EndReason.CHOOSE_SESSION: "Choose one of the device's desktop sessions.",
    EndReason.NOBODY_TO_ASK: "The device is set to ask first, and has no screen on which to ask.",
    EndReason.CONSENT_REFUSED: "The person at the device said no.",
    EndReason.CONSENT_UNANSWERED: f"Nobody at the device answered within {CONSENT_S} seconds.",
    EndReason.BAD_SEAL: "The device did not accept the Manager's invitation.",
    EndReason.BUSY: f"The device already has {MAX_CONNECTIONS} connections.",
    EndReason.POLICY: "The device's own settings deny this.",
    EndReason.BAD_SETTINGS: "The device refuses everything until its settings are mended.",
    EndReason.LOCKED: "The device is locked.",
    EndReason.PANIC: "The device's panic switch is on.",
    EndReason.REVOKED: "The device was revoked.",
    EndReason.ACCESS_LOST: "The person signed out, or lost access to the device.",
    EndReason.CLOSED: "The connection was closed.",
    EndReason.CLOSED_ON_DEVICE: "The person at the device disconnected it.",
    EndReason.VIEWER_LEFT: "The page was away for too long.",
    EndReason.FINISHED: "The connection has ended.",
    EndReason.AGENT_STOPPED: "The device's agent stopped.",
    EndReason.LAPSED: "The device and the Manager lost touch.",
    EndReason.FAILED: "It failed on the device.",
}


def explanation(reason: str) -> str:
    return _WORDS.get(reason, _WORDS[EndReason.FINISHED])


def remedy(connection: Connection) -> str | None:
    """A line to paste on the device."""
    match connection.reason:
        case EndReason.NOBODY_TO_ASK | EndReason.CONSENT_UNANSWERED | EndReason.POLICY:
            return agent_line(connection.device, "config", "set", connection.kind, "allow")
        case EndReason.LOCKED:
            return agent_line(connection.device, "unlock")
        case EndReason.BAD_SETTINGS:
            return agent_line(connection.device, "status")
    return None


def told(connection: Connection) -> dict[str, str | None]:
    """What a page or a script is told of the ending."""
    if not connection.has_ended:
        return dict.fromkeys(("reason", "explanation", "remedy"))
    words = f"{explanation(connection.reason)} {connection.detail}".strip()
    return {"reason": connection.reason, "explanation": words, "remedy": remedy(connection)}
