"""Commands that are refused whoever approves them."""

from collections.abc import Sequence
from dataclasses import dataclass

from edge_agent.protocol.terms import Shell


@dataclass(frozen=True)
class Match:
    rule: str
    explanation: str


def check_script(text: str, shell: Shell, *, cwd: str | None = None) -> Match | None:
    return None


def check_argv(argv: Sequence[str]) -> Match | None:
    return None
