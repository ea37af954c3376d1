"""What a path, however it is spelled, leads to. By its text alone: links are not followed."""

import re
from fnmatch import fnmatchcase

from edge_agent.protocol import PRIVATE_MARKER
from edge_agent.protocol.blocklist.scope import HOME, UNKNOWN, Blocked

_SYSTEM = (
    *("/", "/bin", "/boot", "/dev", "/etc", "/home", "/lib", "/lib32", "/lib64", "/proc", "/root", "/run", "/sbin"),
    *("/sys", "/usr", "/usr/bin", "/usr/lib", "/usr/lib64", "/usr/sbin", "/usr/share", "/var", "/var/lib"),
)
_APPLICATIONS = ("/opt", "/srv", "/usr/local")
_ACCOUNTS = ("/etc/passwd", "/etc/shadow", "/etc/group", "/etc/gshadow", "/etc/sudoers")
_DISK = re.compile(
    r"/dev/(?:(?:[shv]d|xvd|dasd)[^/]+|(?:nvme|mmcblk|md|dm-|nbd|rbd|zd|mtdblock)[^a-z].*|root|k?mem|[*?].*"
    r"|(?!(?:fd|pts|shm|tcp|udp|mqueue|hugepages|net|usb|bus|input|snd|dri|serial)/)[^/]+/.+)"
)
_AGENT = re.compile(
    rf"/lcxl-agent(?:/(?:\*|config\.toml|blocklist\.json|lock\w*|ledger[\w.-]*))?\Z|/{re.escape(PRIVATE_MARKER)}\Z"
)


def absolute(path: str, cwd: str | None) -> str:
    """Starts with UNKNOWN if the folder isn't known."""
    if not path.startswith(("/", UNKNOWN)):
        path = f"{cwd or HOME}/{path}" if path else UNKNOWN
    start, *names = path.split("/")
    parts = [start]
    for name in names:
        if name == ".." and len(parts) > 1:
            parts.pop()
        elif name not in ("", ".", ".."):
            parts.append(name)
        if len(parts) == 4 and parts[:2] == ["", "proc"] and parts[3] == "root":
            parts = [""]
    return "/".join(parts) or "/"


def contents_of(path: str) -> str | None:
    """The folder, if the path is a pattern for all that it holds."""
    folder, _, last = path.rpartition("/")
    return (folder or "/") if "*" in last and not last.strip("*?") else None


def is_vital(path: str, *, applications: bool = True, homes: bool = True) -> bool:
    """Whether it is, or is all the contents of, a folder that the system or a user can't do without."""
    for _ in range(2):
        if _matches(path, _SYSTEM + _APPLICATIONS * applications):
            return True
        if homes and path.startswith("/home/") and path.count("/") == 2 and UNKNOWN not in path:
            return True
        path = contents_of(path) or UNKNOWN
    return False


def is_disk(path: str) -> bool:
    return _DISK.fullmatch(path) is not None


def refuse_change(path: str) -> None:
    """For a file that would be replaced or removed."""
    if _matches(path, _ACCOUNTS):
        raise Blocked("account_files")
    if _AGENT.search(path):
        raise Blocked("agent_tampering")


def refuse_write(path: str) -> None:
    refuse_change(path)
    if is_disk(path):
        raise Blocked("disk_overwrite")
    if path == "/proc/sysrq-trigger":
        raise Blocked("kill_all")


def _matches(pattern: str, paths: tuple[str, ...]) -> bool:
    if len(pattern) > 64 or not any(sign in pattern for sign in "*?["):
        return pattern in paths
    return any(path.count("/") == pattern.count("/") and fnmatchcase(path, pattern) for path in paths)
