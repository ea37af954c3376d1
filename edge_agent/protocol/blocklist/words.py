"""The shell's expansions, as far as they can be done without running anything."""

import re

from edge_agent.protocol.blocklist.scope import HOME, Effort

# Within a word: braces and commas that were not quoted, and a place where an unquoted expansion splits it.
OPEN, COMMA, CLOSE, SPLIT = "\ufdd4", "\ufdd5", "\ufdd6", "\ufdd7"
_ACTIVE = {"{": OPEN, ",": COMMA, "}": CLOSE}
_INERT = str.maketrans({OPEN: "{", COMMA: ",", CLOSE: "}", SPLIT: " "})
_INNERMOST = re.compile(f"{OPEN}([^{OPEN}{CLOSE}]*){CLOSE}")
_ESCAPE = re.compile(r"\\(?:x([0-9A-Fa-f]{1,2})|u([0-9A-Fa-f]{1,4})|U0000([0-9A-Fa-f]{4})|(0?[0-7]{1,3})|([ntr\\'\"]))")
_LETTERS = {"n": "\n", "t": "\t", "r": "\r"}


def unescape(text: str) -> str:
    """As in `$'…'` and printf."""

    def character(found: re.Match[str]) -> str:
        if found[5]:
            return _LETTERS.get(found[5], found[5])
        return chr(int(found[4], 8) if found[4] else int(found[1] or found[2] or found[3], 16))

    return _ESCAPE.sub(character, text)


def unquoted(text: str, *, first: bool) -> str:
    """The value of text that stands outside all quotes, at a word's start or later."""
    if first and (tilde := re.match(r"~([\w.-]*)(?=/|\Z)", text)):
        text = {"": HOME, "root": "/root"}.get(tilde[1], f"/home/{tilde[1]}") + text[tilde.end() :]
    return re.sub(r"\\\n|\\(.)|[{,}]", lambda found: _ACTIVE.get(found[0]) or found[1] or "", text)


def double_quoted(text: str) -> str:
    return re.sub(r'\\\n|\\([$`"\\])', r"\1", text)


def splittable(value: str) -> str:
    return re.sub(r"\s+", SPLIT, value)


def alternatives(values: list[str]) -> str:
    """One value that expands to each of these."""
    return OPEN + COMMA.join(values) + CLOSE if len(values) > 1 else "".join(values)


def fields(word: str, effort: Effort) -> list[str]:
    """The arguments that one word becomes."""
    done: list[str] = []
    waiting = [word]
    while waiting:
        word = waiting.pop()
        effort.spend(len(word) + 1)
        if group := _INNERMOST.search(word):
            choices = group[1].split(COMMA) if COMMA in group[1] else [f"{{{group[1]}}}"]
            effort.spend(len(choices) * (len(word) - len(group[1])) // 8)
            waiting += [word[: group.start()] + choice + word[group.end() :] for choice in reversed(choices)]
        else:
            done += [part.translate(_INERT) for part in word.split(SPLIT) if part or SPLIT not in word]
    return done
