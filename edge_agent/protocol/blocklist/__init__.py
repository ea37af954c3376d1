"""Commands that are refused whoever approves them. A seat belt against catastrophe, not a sandbox."""

from collections.abc import Sequence

from edge_agent.protocol.blocklist import powershell
from edge_agent.protocol.blocklist.commands import check_command
from edge_agent.protocol.blocklist.scope import Blocked, Match, Scope
from edge_agent.protocol.terms import Shell

__all__ = ["Match", "check_argv", "check_script"]


def check_script(text: str, shell: Shell, *, cwd: str | None = None) -> Match | None:
    try:
        if shell in (Shell.PWSH, Shell.POWERSHELL):
            powershell.check(text)
        else:
            _check_bash(text, Scope(_check_bash, cwd))
    except Blocked as blocked:
        return blocked.match
    return None


def check_argv(argv: Sequence[str]) -> Match | None:
    try:
        check_command(list(argv), "", Scope(_check_bash, None))
    except Blocked as blocked:
        return blocked.match
    return None


def _check_bash(text: str, scope: Scope) -> str:
    # An idle agent doesn't pay for the parser.
    from edge_agent.protocol.blocklist.script import check

    return check(text, scope)
