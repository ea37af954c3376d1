"""What passes on a terminal's pipe. static/js/terminal/session.js is the other end.

Bytes are keys one way and output the other. The page begins each pipe with Hello, and the device answers:

    start     {replay, shortened, received, done, history}. With `replay` the page clears its screen, and what
              follows is old: it must not answer the queries in it.
    size      {columns, rows}, within a replay: the size that the next output was made for.
    live      {at}: the position of the next byte of output.

and later, at any time:

    done      {total}: this many bytes of input no longer wait on the device.
    dropped   {count}: Ctrl-C has dropped this many.
    redacted  {id, excerpt, signature}, or {id, problem}.
"""

from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from edge_agent.protocol.base import Wire
from edge_agent.protocol.terminal import MAX_QUESTION_CHARS, Use
from edge_agent.terminal.console import Size

MAX_SIDE = 1000


class _Sized(Wire):
    columns: int = Field(ge=2, le=MAX_SIDE)
    rows: int = Field(ge=1, le=MAX_SIDE)

    @property
    def size(self) -> Size:
        return Size(self.columns, self.rows)


class Hello(_Sized):
    type: Literal["hello"]
    page: str = Field(max_length=64, description="New each time that the page is loaded.")
    at: int | None = Field(None, description="How much output the page has, if it has a screen to go on with.")


class Resize(_Sized):
    type: Literal["resize"]


class Remember(Wire):
    type: Literal["remember"]
    line: str


class Redact(Wire):
    type: Literal["redact"]
    id: int
    use: Use
    question: str = Field("", max_length=MAX_QUESTION_CHARS)
    before: str = ""
    text: str = ""
    after: str = ""


FromPage = Hello | Resize | Remember | Redact
FROM_PAGE: TypeAdapter[FromPage] = TypeAdapter(Annotated[FromPage, Field(discriminator="type")])
