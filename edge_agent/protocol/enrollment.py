"""The one HTTP exchange by which a device joins."""

from typing import Annotated

from pydantic import StringConstraints

from edge_agent.protocol.base import Id, NoNul, Strict, Wire
from edge_agent.protocol.signatures import PublicKey, Signature

ENROLL_PATH = "/api/v1/enroll/"
LINK_PATH = "/ws/agent/"
# The error code, with HTTP 409, for a key whose device was revoked. The agent may join again with a new key.
KEY_REVOKED = "key_revoked"
# The error code, with HTTP 409, for a request whose `manager_key` is not this Manager's.
OTHER_MANAGER = "other_manager"

DeviceName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100), NoNul]


class EnrollRequest(Strict):
    """A key that is enrolled already gets its device back, and spends no use of the token."""

    token: Annotated[str, StringConstraints(min_length=1, max_length=200), NoNul]
    public_key: PublicKey
    signature: Signature
    name: DeviceName
    # The key that an enrolled agent has pinned. Any other Manager refuses, and spends nothing.
    manager_key: PublicKey | None = None


class EnrollReply(Wire):
    device: Id
    name: str
    organization: str
    manager_key: PublicKey
