"""Whether a device lets a connection in. The Manager asks this to answer at once, and the device to decide."""

from edge_agent.protocol.connections import EndReason
from edge_agent.protocol.frames import Readiness
from edge_agent.protocol.terms import ConnectionKind, Consent


def standing_obstacle(readiness: Readiness, kind: ConnectionKind) -> EndReason | None:
    """What also ends a connection that is open."""
    if readiness.locked:
        return EndReason.LOCKED
    if kind not in readiness.connections:
        return EndReason.UNSUPPORTED
    return EndReason.POLICY if readiness.connections[kind] is Consent.DENY else None


def obstacle(readiness: Readiness, kind: ConnectionKind, session: str | None) -> EndReason | None:
    if found := standing_obstacle(readiness, kind):
        return found
    if kind is not ConnectionKind.DESKTOP:
        nobody = readiness.connections[kind] is Consent.ASK and not readiness.sessions
        return EndReason.NOBODY_TO_ASK if nobody else None
    if not readiness.sessions:
        return EndReason.NO_DISPLAY
    if not readiness.desktop_installed:
        return EndReason.NOT_INSTALLED
    chosen = next((each for each in readiness.sessions if each.name == session), None)
    if chosen is None:
        return EndReason.CHOOSE_SESSION
    return EndReason.WAYLAND if chosen.wayland else None
