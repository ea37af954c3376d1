from dataclasses import dataclass
from enum import StrEnum

# For one step on the network.
PATIENCE_S = 8


class Verdict(StrEnum):
    OK = "ok"
    UNUSED = "unused"
    WARNING = "warning"
    FAILED = "failed"


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    found: str
    mend: str = ""


def ok(found: str) -> Finding:
    return Finding(Verdict.OK, found)


def unused(found: str) -> Finding:
    return Finding(Verdict.UNUSED, found)


def warning(found: str, mend: str) -> Finding:
    return Finding(Verdict.WARNING, found, mend)


def failed(found: str, mend: str) -> Finding:
    return Finding(Verdict.FAILED, found, mend)


def cause(error: BaseException) -> str:
    """On one line, with nothing that a terminal would obey: it may hold another server's words."""
    words = " ".join(str(error).split()) or type(error).__name__
    return "".join(char if char.isprintable() else "?" for char in words)[:400].rstrip(".")
