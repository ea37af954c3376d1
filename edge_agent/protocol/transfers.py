"""What passes on a download's line, whose viewer is the Manager itself, answering the browser's GET.

device                    Manager
Heading ──────────────►
bytes, to its size ───►   passed on, but for the last of them
Checksum ─────────────►   compared with its own, and then the last go out
     ◄──────────────────  Delivery
"""

from typing import Literal

from edge_agent.protocol.base import Digest, Wire
from edge_agent.protocol.frames import Count, Short


class Heading(Wire):
    name: Short
    size_bytes: Count


class Checksum(Wire):
    sha256: Digest


class Delivery(Wire):
    """`cancelled` is the browser's doing, and `failed` means that bytes and checksum didn't agree."""

    outcome: Literal["succeeded", "cancelled", "failed"]
