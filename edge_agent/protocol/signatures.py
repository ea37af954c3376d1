"""Ed25519 signatures. Each names its purpose, so that one made for one use is worth nothing for another."""

import base64
from enum import StrEnum
from typing import Annotated

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import StringConstraints

from edge_agent.protocol.base import canonical

PublicKey = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9+/]{42}[AEIMQUYcgkosw048]=$")]
Signature = Annotated[str, StringConstraints(max_length=128)]


class Purpose(StrEnum):
    """What is signed, with the parts that each signature covers."""

    ENROLL = "lcxl enroll"  # by the agent: token, its public key
    HELLO = "lcxl hello"  # by the agent: the Manager's public key, the challenge's nonce, device id
    WELCOME = "lcxl welcome"  # by the Manager: the hello's nonce, device id, link id
    DISPATCH = "lcxl dispatch"  # by the Manager: the seal's exact text
    CONNECT = "lcxl connect"  # by the Manager: the invitation's exact text
    RULES = "lcxl rules"  # by the Manager: the rule set's exact text
    UPDATE = "lcxl update"  # by the Manager: the offer's exact text
    JOIN = "lcxl join"  # by the agent: the Manager's public key, the challenge's nonce, connection id
    JOINED = "lcxl joined"  # by the Manager: the join's nonce, connection id
    REDACTED = "lcxl redacted"  # by the agent: connection id, the exact text of an excerpt from its terminal


def public_text(key: Ed25519PrivateKey) -> str:
    return base64.b64encode(key.public_key().public_bytes_raw()).decode()


def sign(key: Ed25519PrivateKey, purpose: Purpose, *parts: str) -> str:
    return base64.b64encode(key.sign(canonical([purpose, *parts]))).decode()


def verify(public_key: str, signature: str, purpose: Purpose, *parts: str) -> bool:
    try:
        key = Ed25519PublicKey.from_public_bytes(base64.b64decode(public_key, validate=True))
        key.verify(base64.b64decode(signature, validate=True), canonical([purpose, *parts]))
    except (InvalidSignature, ValueError):
        return False
    return True
