"""A few plain rules for PowerShell. Its text is matched, not parsed."""

import re

from edge_agent.protocol.blocklist import paths
from edge_agent.protocol.blocklist.dangers import changes_agent
from edge_agent.protocol.blocklist.scope import HOME, UNKNOWN, Blocked, Scope

_DELETES = frozenset({"remove-item", "ri", "rm", "del", "erase", "rd", "rmdir"})
_WINDOWS_ROOT = re.compile(
    r"(?:[a-z]:|\$env:(?:systemdrive|systemroot|windir|userprofile|programfiles))"
    r"(?:/(?:windows(?:/system32)?|users(?:/[^/]+)?|program files(?: \(x86\))?|programdata))?/?\*?"
)
_WORD = re.compile(r"""'[^']*'?|"[^"]*"?|[;|\n{}()]|[^\s;|{}(),'"]+""")
_FORMATS = frozenset({"format-volume", "clear-disk", "remove-partition"})
_EVALUATES = frozenset({"iex", "invoke-expression"})
_DOWNLOADS = re.compile(r"\b(?:iwr|irm|invoke-webrequest|invoke-restmethod|downloadstring|curl|wget)\b")


def check(text: str, scope: Scope) -> None:
    lower = text.lower().replace("`\n", " ").replace("`", "").replace("\\", "/")
    commands: list[list[str]] = [[]]
    for word in _WORD.findall(lower):
        if word in ";|\n{}()":
            commands.append([])
        elif word not in ("&", ".", "sudo"):
            commands[-1].append(word.strip("'\""))
    for command in filter(None, commands):
        name, *arguments = command
        name = name.rpartition("/")[2].removesuffix(".exe")
        scope.refuse_listed(name, arguments, scope.cwd)
        if name in ("pwsh", "powershell"):
            if any(len(word) > 1 and ("-encodedcommand".startswith(word) or word == "-ec") for word in arguments):
                raise Blocked("decoded_to_shell")
            start = next((at for at, word in enumerate(arguments) if word in ("-c", "-command")), len(arguments))
            inner = " ".join(arguments[start + 1 :])
            if inner and inner.count("pwsh") + inner.count("powershell") > 8:
                raise Blocked("too_complex", "the limit is 8 shells within shells")
            check(inner, scope)
        elif name in _DELETES and any(word.startswith(("-r", "-fr")) or word == "/s" for word in arguments):
            if any(map(_is_vital, arguments)):
                raise Blocked("recursive_delete")
        elif name in _FORMATS or (name == "format" and any(_WINDOWS_ROOT.fullmatch(word) for word in arguments)):
            raise Blocked("disk_overwrite")
        elif name in _EVALUATES and _DOWNLOADS.search(lower):
            raise Blocked("download_to_shell")
        elif name in _EVALUATES and "frombase64string" in lower:
            raise Blocked("decoded_to_shell")
        elif name == "lcxl-agent" and changes_agent(arguments):
            raise Blocked("agent_tampering")


def _is_vital(path: str) -> bool:
    path = re.sub(r"\A(?:~|\$home)", HOME, path)
    return _WINDOWS_ROOT.fullmatch(path) is not None or paths.is_vital(paths.absolute(path, UNKNOWN))
