"""What a model may be shown of a terminal.

The Manager doesn't read a terminal, so this text reaches it through the browser. The device's signature tells the
Manager that it was redacted there.
"""

from enum import StrEnum

from pydantic import Field

from edge_agent.protocol.base import Wire

MAX_QUESTION_CHARS = 2000
MAX_EXCERPT_CHARS = 16_000
MAX_LINE_CHARS = 500


class Use(StrEnum):
    ANSWER = "answer"
    COMPLETION = "completion"


class Excerpt(Wire):
    use: Use
    question: str = Field("", max_length=MAX_QUESTION_CHARS)
    text: str = Field("", max_length=MAX_EXCERPT_CHARS, description="Output, or the unfinished command line.")
    cut: bool = Field(False, description="The start of the text was left out, for its size.")
    folder: str = Field("", max_length=4096, description="The shell's working folder, where it is known.")
