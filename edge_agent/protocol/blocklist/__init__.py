"""Commands that are refused whoever approves them. A seat belt against catastrophe, not a sandbox."""

from collections.abc import Sequence

from edge_agent.protocol.blocklist import powershell
from edge_agent.protocol.blocklist.commands import check_command
from edge_agent.protocol.blocklist.patterns import Matcher, Rule
from edge_agent.protocol.blocklist.scope import Blocked, Match, Scope
from edge_agent.protocol.terms import Shell

__all__ = ["Match", "Rule", "check_argv", "check_script"]


def check_script(text: str, shell: Shell, *, cwd: str | None = None, rules: Sequence[Rule] = ()) -> Match | None:
    """`rules` are an organization's own, which can only refuse more."""
    scope = Scope(_check_bash, Matcher(rules).refuse, cwd)
    try:
        if shell in (Shell.PWSH, Shell.POWERSHELL):
            powershell.check(text, scope)
        else:
            _check_bash(text, scope)
    except Blocked as blocked:
        return blocked.match
    return None


def check_argv(argv: Sequence[str], *, rules: Sequence[Rule] = ()) -> Match | None:
    try:
        check_command(list(argv), "", Scope(_check_bash, Matcher(rules).refuse, None))
    except Blocked as blocked:
        return blocked.match
    return None


def _check_bash(text: str, scope: Scope) -> str:
    # An idle agent doesn't pay for the parser.
    from edge_agent.protocol.blocklist.script import check

    return check(text, scope)
