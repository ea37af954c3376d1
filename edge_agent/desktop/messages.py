"""What the page says to the peer, over the pipe or the data channel. static/js/desktop/link.js is the other end."""

import time
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from edge_agent.desktop.pipes import Button, Codec, Key, Move, ReleaseAll, Text, Wheel
from edge_agent.protocol.base import Strict

MAX_MESSAGE_CHARS = 64 << 10
# A long clipboard travels in parts, each of which fits a message however JSON escapes it.
PART_CHARS = 4096
MESSAGES_PER_SECOND, MESSAGE_BURST = 500, 4000
# An offer costs a key pair, sockets and perhaps a relay.
OFFER_COST = 500


class Offer(Strict):
    """Begins a peer-to-peer connection, in place of any earlier one."""

    type: Literal["offer"]
    attempt: int = Field(ge=0, lt=1 << 31)
    sdp: str


class Candidate(Strict):
    type: Literal["candidate"]
    attempt: int = Field(ge=0, lt=1 << 31)
    candidate: str = Field(max_length=1024)


class Use(Strict):
    """From now on the picture and the input take the route that this came by, which can show these codecs."""

    type: Literal["use"]
    codecs: list[Codec] = Field(min_length=1, max_length=4)


class Choose(Strict):
    """What is left out stays as it is."""

    type: Literal["choose"]
    codec: Codec | None = None
    monitor: str | None = Field(default=None, max_length=128)
    sound: bool | None = None
    control: bool | None = None


class Refresh(Strict):
    """The page's decoder needs a keyframe."""

    type: Literal["refresh"]


class Pong(Strict):
    type: Literal["pong"]
    at_ms: int = Field(ge=0, lt=1 << 53)


class ClipboardPart(Strict):
    type: Literal["clipboard"]
    text: str = Field(max_length=PART_CHARS)
    first: bool = True
    last: bool = True


Gesture = Move | Button | Wheel | Key | Text | ReleaseAll
Message = Gesture | ClipboardPart | Offer | Candidate | Use | Choose | Refresh | Pong

_MESSAGE: TypeAdapter[Message] = TypeAdapter(
    Annotated[Message, Field(discriminator="type")], config=ConfigDict(defer_build=True)
)


class Refused(Exception):
    """With a sentence for the viewer."""


class Gate:
    """Checks the form, size and rate of one viewer's messages."""

    def __init__(self) -> None:
        self._allowance, self._counted_at = float(MESSAGE_BURST), time.monotonic()

    def read(self, text: str | bytes) -> Message:
        self._spend(1)
        if len(text) > MAX_MESSAGE_CHARS:
            raise Refused(f"The device refused a message of more than {MAX_MESSAGE_CHARS} characters.")
        try:
            message = _MESSAGE.validate_json(text)
        except ValidationError as error:
            fault = error.errors()[0]
            cause = ": ".join([*map(str, fault["loc"]), fault["msg"]])
            raise Refused(f"The device refused a message ({cause[:120]}).") from None
        if isinstance(message, Offer):
            self._spend(OFFER_COST)
        return message

    def _spend(self, cost: int) -> None:
        now = time.monotonic()
        self._allowance = min(MESSAGE_BURST, self._allowance + (now - self._counted_at) * MESSAGES_PER_SECOND)
        self._counted_at = now
        if self._allowance < cost:
            raise Refused(f"The device dropped input, because more than {MESSAGES_PER_SECOND} events came a second.")
        self._allowance -= cost
