"""Connections: a person at a device's desktop, terminal or files.

The Manager sends a signed invitation over the link. The agent starts a process for it, which opens a socket of its
own to the Manager, as the browser does. The Manager pairs the two sockets and relays between them:

    device                        Manager                        browser
           ◄─ Challenge
    Join ──────────────────────►
           ◄─ Joined
           ◄─ Lease, on a timer                Lease, on a timer ─►
    Progress: asking, open ────►                        Progress ─►
           ◄─ Paired                                      Paired ─►
    binary, Took ◄──────────────── relayed ────────────────────────► binary, Took
    Note ──────────────────────►
           ◄─ Noted
    Ended ◄────────────────────►                           Ended ─►

Only binary messages are relayed, and the Manager never reads them. Text messages are to or from the Manager itself,
so neither end can speak in its name. A socket is paired once: when its partner goes or a message is lost, it is
closed, and both ends dial again. So what arrives on one socket has no gap.
"""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, StringConstraints, TypeAdapter

from edge_agent.protocol.base import Digest, Id, Strict, Wire
from edge_agent.protocol.frames import Challenge, Count, Nonce, PathText, Short, Word, read_frame
from edge_agent.protocol.signatures import Signature
from edge_agent.protocol.terms import ConnectionKind

DEVICE_PATH = "/ws/agent/connection/"
# The Manager checks the person's access this often, and renews the lease while it holds.
RENEW_S = 2
# The device ends a connection whose lease has not been renewed for this long.
LEASE_S = 20
CONSENT_S = 30
MAX_CONNECTIONS = 16
MAX_MESSAGE_BYTES = 512 << 10
# The most that an end may have sent beyond what the other has taken. It bounds what the Manager buffers.
MAX_IN_FLIGHT_BYTES = 4 << 20
# The first byte of a binary message says what the rest is.
JSON, BYTES = b"j", b"b"

# The browser's page is on the main line. The device may open others, such as one for each download.
MAIN_LINE = "main"
LINE_PATTERN = r"[A-Za-z0-9_-]{1,32}"


class EndReason(StrEnum):
    """Messages carry it as text, so that a later release can add one."""

    # Before it opened:
    OFFLINE = "offline"
    CLONE = "clone"
    UNSUPPORTED = "unsupported"
    NOT_INSTALLED = "not_installed"
    NO_DISPLAY = "no_display"
    WAYLAND = "wayland"
    CHOOSE_SESSION = "choose_session"
    NOBODY_TO_ASK = "nobody_to_ask"
    CONSENT_REFUSED = "consent_refused"
    CONSENT_UNANSWERED = "consent_unanswered"
    BAD_SEAL = "bad_seal"
    BUSY = "busy"
    # At any time:
    POLICY = "device_policy"
    BAD_SETTINGS = "bad_settings"
    LOCKED = "locked"
    PANIC = "panic"
    REVOKED = "revoked"
    ACCESS_LOST = "access_lost"
    CLOSED = "closed"
    CLOSED_ON_DEVICE = "closed_on_device"
    VIEWER_LEFT = "viewer_left"
    FINISHED = "finished"
    AGENT_STOPPED = "agent_stopped"
    LAPSED = "lapsed"
    FAILED = "failed"


class Invitation(Strict):
    """What the Manager signs: one person, one kind of connection, on one link, to be taken up shortly."""

    connection: Id
    device: Id
    link: Id
    not_after_ms: Count
    kind: ConnectionKind
    person: Short = Field(description="Shown to whoever is at the device.")
    session: Short | None = Field(None, description="The desktop session, for a desktop.")
    view_only: bool = False


class IceServer(Wire):
    urls: list[str]
    username: str | None = None
    credential: str | None = None


class Join(Wire):
    type: Literal["join"] = "join"
    connection: Id
    line: Annotated[str, StringConstraints(pattern=f"^{LINE_PATTERN}$")] = MAIN_LINE
    signature: Signature
    nonce: Nonce


class Joined(Wire):
    type: Literal["joined"] = "joined"
    signature: Signature


class Lease(Wire):
    type: Literal["lease"] = "lease"


class Progress(Wire):
    type: Literal["progress"] = "progress"
    state: Literal["asking", "open"]


class Paired(Wire):
    type: Literal["paired"] = "paired"
    ice_servers: list[IceServer] = []


class Took(Wire):
    """All the bytes of binary messages that this end has dealt with, on this socket."""

    type: Literal["took"] = "took"
    total: Count


class Deed(Wire):
    """Something done through a connection, for the audit log. It holds no content."""

    what: Word = Field(description="`download`, `upload`, `rename`, `new_folder`, `trash` or `control`.")
    outcome: Word = Field(description="`refused`; or `started`, then `succeeded`, `failed`, `cancelled` or `unknown`.")
    path: PathText | None = None
    new_path: PathText | None = None
    size_bytes: Count | None = None
    sha256: Digest | None = None


class Note(Wire):
    """Numbered from 1 and sent one at a time, again on each new socket until it is Noted."""

    type: Literal["note"] = "note"
    number: Count
    deed: Deed


class Noted(Wire):
    type: Literal["noted"] = "noted"
    number: Count


class Ended(Wire):
    type: Literal["ended"] = "ended"
    reason: Word
    detail: Short = ""


ToDevice = Challenge | Joined | Lease | Paired | Took | Noted | Ended
ToManager = Join | Progress | Took | Note | Ended

_BY_TYPE, _LAZY = Field(discriminator="type"), ConfigDict(defer_build=True)
_TO_DEVICE: TypeAdapter[ToDevice] = TypeAdapter(Annotated[ToDevice, _BY_TYPE], config=_LAZY)
_TO_MANAGER: TypeAdapter[ToManager] = TypeAdapter(Annotated[ToManager, _BY_TYPE], config=_LAZY)


def read_to_device(text: str) -> ToDevice | None:
    return read_frame(_TO_DEVICE, text)


def read_to_manager(text: str) -> ToManager | None:
    return read_frame(_TO_MANAGER, text)
