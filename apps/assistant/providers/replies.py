"""A reply while it arrives: its limits, and text that any database can store."""

import codecs
import re
from dataclasses import dataclass, field
from typing import Any

from apps.assistant.providers.types import ErrorCode, ProviderError, Reply, ToolCall, Usage

MAX_REPLY_CHARACTERS = 1_000_000
MAX_CALLS = 64
MAX_NAME_LENGTH = 200


def clean(text: str) -> str:
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace").replace("\0", "\ufffd")


def unused_id(wanted: str, used: set[str]) -> str:
    """The id itself if it is new and both protocols accept it, otherwise a numbered one."""
    number = len(used)
    while wanted in used or not re.fullmatch(r"[A-Za-z0-9_-]{1,40}", wanted):
        number += 1
        wanted = f"call_{number}"
    used.add(wanted)
    return wanted


def ended_early() -> ProviderError:
    return ProviderError(ErrorCode.BAD_REPLY, "The model's answer broke off before its end. Try again.")


def too_large() -> ProviderError:
    return ProviderError(ErrorCode.BAD_REPLY, "The model's answer was too large to accept. Ask for less at a time.")


@dataclass
class DraftCall:
    id: str
    name: str
    arguments: list[str] = field(default_factory=list)


class Draft:
    def __init__(self, model: str) -> None:
        self.model = model
        self._text: list[str] = []
        self._calls: list[DraftCall] = []
        self._size = 0
        # Holds back half of a surrogate pair until the next piece shows whether its other half follows.
        self._decoder = codecs.getincrementaldecoder("utf-16-le")("replace")

    def counted(self, piece: str) -> str:
        self._size += len(piece)
        if self._size > MAX_REPLY_CHARACTERS:
            raise too_large()
        return piece

    def add_text(self, piece: str) -> str:
        piece = clean(self._decoder.decode(self.counted(piece).encode("utf-16-le", "surrogatepass")))
        self._text.append(piece)
        return piece

    def add_call(self, call_id: str | None, name: str | None) -> DraftCall:
        if len(self._calls) == MAX_CALLS:
            raise ProviderError(
                ErrorCode.BAD_REPLY, f"The model asked for more than {MAX_CALLS} tools at once. Try again."
            )
        self._calls.append(DraftCall(call_id or "", name or ""))
        return self._calls[-1]

    def reply(self, *, usage: Usage, cut_short: bool, replay: dict[str, Any] | None) -> Reply:
        used: set[str] = set()
        # Even a whole call may be half of a plan, so a reply that was cut short keeps none.
        calls = tuple(
            ToolCall(
                unused_id(call.id, used), clean(call.name[:MAX_NAME_LENGTH]), clean("".join(call.arguments)) or "{}"
            )
            for call in ([] if cut_short else self._calls)
        )
        self._text.append(self._decoder.decode(b"", final=True))
        return Reply("".join(self._text), calls, usage, clean(self.model[:MAX_NAME_LENGTH]), cut_short, replay)
