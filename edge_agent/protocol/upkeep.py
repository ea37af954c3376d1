"""What the Manager signs to keep an agent current, and what the agent says of it: blocklist rules, and updates."""

import re
from enum import StrEnum
from typing import Annotated

from pydantic import Field, StringConstraints

from edge_agent.protocol.base import Digest, Id, Strict, Wire
from edge_agent.protocol.blocklist.patterns import MAX_RULES, Rule

MAX_REVISION = 1 << 53
MAX_WHEEL_BYTES = 32 << 20
# The digest of an empty list.
NO_RULES = "4f53cda18c2baa0c0354bb5f9a3ecbe5ed12ab4d8e11ba873c2f11161202b945"

Revision = Annotated[int, Field(ge=0, le=MAX_REVISION)]
# A later release may add a value, so these travel as text.
_Term = Annotated[str, StringConstraints(pattern=r"^[a-z_]{0,40}$")]


class RuleSet(Strict):
    """All of an organization's rules, for one device, on one link."""

    device: Id
    link: Id
    revision: Revision = Field(description="The organization's, or one past the device's if that is higher.")
    rules: list[Rule] = Field(max_length=MAX_RULES)


class HeldRules(Wire):
    revision: Revision = 0
    digest: Digest = NO_RULES


class Offer(Strict):
    """One wheel, for one device, on one link, for a short time."""

    update: Id
    device: Id
    link: Id
    release: Annotated[str, StringConstraints(pattern=r"^[0-9][0-9a-z.]{0,39}$")]
    sha256: Digest
    not_after_ms: int = Field(description="On the link's clock.")


class Willingness(StrEnum):
    ALLOW = "allow"
    DENY = "deny"
    UNMANAGED = "unmanaged"  # The install line didn't put this agent there, or it can't write to its program.


class Stage(StrEnum):
    INSTALLING = "installing"
    TRYING = "trying"
    UPDATED = "updated"
    REFUSED = "refused"
    ROLLED_BACK = "rolled_back"
    FAILED = "failed"


class Why(StrEnum):
    # With `refused`:
    DENIED = "denied"
    LOCKED = "locked"
    BAD_SETTINGS = "bad_settings"
    UNMANAGED = "unmanaged"
    NOT_NEWER = "not_newer"
    STALE = "stale"
    BUSY = "busy"
    # With `failed`:
    NO_DOWNLOAD = "no_download"
    WRONG_DIGEST = "wrong_digest"
    NOT_INSTALLED = "not_installed"
    INTERRUPTED = "interrupted"
    # With `rolled_back`:
    CRASHED = "crashed"
    NO_LINK = "no_link"


class Progress(Wire):
    """Of the last update that the device was offered."""

    update: Id
    stage: _Term
    why: _Term = ""


class Updating(Wire):
    willingness: _Term
    last: Progress | None = None


def wheel_name(release: str) -> str:
    return f"lcxl_agent-{release}-py3-none-any.whl"


def wheel_path(release: str) -> str:
    """Under the Manager's address."""
    return f"install/{wheel_name(release)}"


def release_order(release: str) -> tuple[int, ...]:
    """By its leading numbers, so that 0.10 comes after 0.9."""
    numbers = re.match(r"[0-9.]*", release)
    return tuple(int(part[:9]) for part in (numbers[0] if numbers else "").split(".") if part)
