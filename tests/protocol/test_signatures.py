import base64

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from edge_agent.protocol.signatures import Purpose, public_text, sign, verify

KEY = Ed25519PrivateKey.from_private_bytes(bytes(range(32)))
PUBLIC = public_text(KEY)
SIGNATURE = sign(KEY, Purpose.HELLO, "ab", "c")


@pytest.mark.parametrize("purpose", ["enroll", "hello", "welcome", "dispatch"])
def test_the_signed_bytes_are_pinned(purpose):
    expected = base64.b64encode(KEY.sign(f'["lcxl {purpose}","a","\\u00e9"]'.encode())).decode()
    assert sign(KEY, Purpose[purpose.upper()], "a", "é") == expected
    assert verify(PUBLIC, expected, Purpose[purpose.upper()], "a", "é")


@pytest.mark.parametrize(
    "arguments",
    [
        (PUBLIC, SIGNATURE, Purpose.WELCOME, "ab", "c"),
        (PUBLIC, SIGNATURE, Purpose.HELLO, "a", "bc"),
        (PUBLIC, SIGNATURE, Purpose.HELLO, "ab"),
        (public_text(Ed25519PrivateKey.from_private_bytes(bytes(32))), SIGNATURE, Purpose.HELLO, "ab", "c"),
        *((PUBLIC, broken, Purpose.HELLO, "ab", "c") for broken in ("", "é", SIGNATURE[4:])),
        *((broken, SIGNATURE, Purpose.HELLO, "ab", "c") for broken in ("", "é", PUBLIC[4:])),
    ],
)
def test_a_signature_is_worth_nothing_elsewhere(arguments):
    assert verify(PUBLIC, SIGNATURE, Purpose.HELLO, "ab", "c")
    assert not verify(*arguments)
