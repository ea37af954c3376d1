"""Redacts a stretch of the screen for a model. Only the text around a stretch can tell that it is part of a secret."""

import re

from edge_agent.protocol.terminal import MAX_EXCERPT_CHARS, MAX_LINE_CHARS, MAX_QUESTION_CHARS, Excerpt, Use
from edge_agent.redaction import MASK, Redactor
from edge_agent.terminal.messages import Redact

# A key's body where its header is not on the screen at all: lines of base64, perhaps numbered, the last one short.
_NEXT_LINE = r"[ \t]*+\n(?:[ \t]*+\d++[ \t])?[ \t]*+"
_RUN = re.compile(r"[A-Za-z0-9+/]{40,}+")
_BASE64 = re.compile(
    rf"{_RUN.pattern}(?:{_NEXT_LINE}{_RUN.pattern})*+={{0,2}}"
    rf"(?:(?<!=){_NEXT_LINE}[A-Za-z0-9+/]{{1,39}}+={{0,2}}(?=[ \t]*+(?:\n|\Z)))?"
)
# Endings that would make a secret of one that is still being typed: a token, and a password in an address.
_SEQUELS = ("", "A" + "1" * 63, "@host")


class Withheld(Exception):
    """The message says why, and is shown to the person."""


def excerpt_of(asked: Redact, folder: str, redactor: Redactor) -> Excerpt:
    if not folder.isprintable() or redactor.text(folder) != folder:
        folder = ""
    if asked.use is Use.COMPLETION:
        line = asked.text
        if len(line) > MAX_LINE_CHARS or any(_part(redactor, asked.before, line, end) != line for end in _SEQUELS):
            raise Withheld("The line is too long, or may hold a secret.")
        return Excerpt(use=asked.use, text=line, folder=folder)
    text = _part(redactor, asked.before, asked.text, asked.after).rstrip()
    return Excerpt(
        use=asked.use,
        question=_redacted(redactor, asked.question)[:MAX_QUESTION_CHARS],
        text=text[-MAX_EXCERPT_CHARS:],
        cut=len(text) > MAX_EXCERPT_CHARS,
        folder=folder,
    )


def _redacted(redactor: Redactor, text: str) -> str:
    def hide(found: re.Match[str]) -> str:
        # Paths and hex digests are as long, but have few capitals.
        runs = _RUN.findall(found[0])
        return MASK if any(sum(map(str.isupper, run)) * 6 >= len(run) for run in runs) else found[0]

    return _BASE64.sub(hide, redactor.text(text))


def _part(redactor: Redactor, before: str, text: str, after: str) -> str:
    """What is left of `text` when the whole is redacted.

    It is put together from pieces of the redacted whole. So a piece that is placed wrongly, because a secret holds
    the same letters, can show a little more or less of the surroundings, but nothing that was hidden.
    """
    whole = before + text + after
    first, last = len(before), len(before) + len(text)
    pieces = _redacted(redactor, whole).split(MASK)
    parts: list[str] = []
    at = 0
    for number, piece in enumerate(pieces):
        begin = len(whole) - len(piece) if number == len(pieces) - 1 else whole.index(piece, at + bool(number))
        if max(at, first) < min(begin, last) and parts[-1:] != [MASK]:
            parts.append(MASK)
        if shown := piece[max(0, first - begin) : max(0, last - begin)]:
            parts.append(shown)
        at = begin + len(piece)
    return _redacted(redactor, "".join(parts))
