"""Translating text that was written in English first: by a device, by the protocol, or into a stored row.

Such text reaches a page with its values already filled in, so it is matched against the catalog's sentences.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache

from django.conf import settings
from django.utils import translation
from django.utils.translation import trans_real

_PLACEHOLDER = re.compile(r"%\((\w+)\)s")
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+")
_OF_A_FIELD = re.compile(r"([a-z_.\d]+): (.+)")
# With fewer characters of its own, as in "%(name)s on %(device)s", a sentence would match text that is not its own.
_FEWEST_CHARACTERS = 7
_MOST_SENTENCES = 12


@dataclass(frozen=True)
class _Pattern:
    # One piece more than names: the text before, between and after the values.
    pieces: list[str]
    names: list[str]
    translated: str

    def values(self, text: str) -> dict[str, str] | None:
        """Without a regular expression, which a long text could keep busy."""
        first, *middle, last = self.pieces
        if not text.startswith(first) or not text[len(first) :].endswith(last):
            return None
        rest, values = text[len(first) : len(text) - len(last)], []
        for piece in filter(None, middle):
            value, found, rest = rest.partition(piece)
            if not found:
                return None
            values.append(value)
        if any(_SENTENCE_END.search(value) for value in (*values, rest)):
            return None  # It has swallowed a neighbouring sentence.
        return dict(zip(self.names, [*values, rest], strict=False))


@cache
def _catalog(language: str) -> tuple[set[str], list[_Pattern]]:
    whole, patterns = set(), []
    for key, translated in trans_real.translation(language)._catalog.items():  # type: ignore[attr-defined]
        english = key if isinstance(key, str) else key[0]
        parts = _PLACEHOLDER.split(english)
        pieces = [piece.replace("%%", "%") for piece in parts[::2]]
        if len(parts) == 1:
            whole.add(english)
        elif "%" not in "".join(parts[::2]).replace("%%", "") and len("".join(pieces)) >= _FEWEST_CHARACTERS:
            patterns.append(_Pattern(pieces, parts[1::2], translated))
    return whole - {""}, sorted(patterns, key=lambda pattern: -len("".join(pattern.pieces)))


def _known(text: str, language: str) -> str | None:
    whole, patterns = _catalog(language)
    if text in whole:
        return translation.gettext(text)
    if text.endswith(".") and text[:-1] in whole:  # A label that stands as a sentence.
        return translation.gettext("%(label)s.") % {"label": translation.gettext(text[:-1])}
    if (field := _OF_A_FIELD.fullmatch(text)) and ": " not in field[2] and (problem := _known(field[2], language)):
        return f"{field[1]}: {problem}"
    for pattern in patterns:
        if values := pattern.values(text):
            # A phrase may be the catalog's too. One word is more likely a name.
            phrases = {name: translation.gettext(value) for name, value in values.items() if " " in value}
            return pattern.translated % defaultdict(str, values | phrases)
    return None


def translated(english: object) -> str:
    """In the present language, sentence by sentence. What the catalog doesn't know stays as it is."""
    text, language = str(english), translation.get_language()
    if not text or language in (None, settings.LANGUAGE_CODE):
        return text
    starts = [0, *(found.end() for found in _SENTENCE_END.finditer(text))][:_MOST_SENTENCES]
    bounds, told, at = [*starts, len(text)], [], 0
    while at < len(starts):
        for end in range(len(starts), at, -1):  # The longest run of sentences first.
            if known := _known(text[bounds[at] : bounds[end]].strip(), language):
                break
        told.append(known or text[bounds[at] : bounds[end]])
        at = end
    return "".join(told)


def in_english() -> translation.override:
    """For what is stored, hashed or sent to someone else, which must not depend on who is asking."""
    return translation.override(settings.LANGUAGE_CODE)
