"""link-identity: a link speaks for the one device whose key opened it, and for nothing else."""

import json

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from apps.actions.models import LiveOutput
from apps.core import keys
from apps.core.ids import new_id
from apps.devices.models import Link
from apps.signaling.link_session import LinkOver, LinkSession
from edge_agent.protocol import frames
from edge_agent.protocol.enrollment import LINK_PATH
from edge_agent.protocol.signatures import Purpose, sign
from tests.support.sockets import open_socket
from tests.support.world import output, stored

NONCE = "n" * 22


def refusal(device, /, **changes):
    before = stored()
    with pytest.raises(LinkOver) as over:
        LinkSession(device.hello(NONCE, **changes), NONCE)
    assert stored() == before
    return over.value.refusal


def test_link_identity_a_wrong_credential_is_refused_as_an_unknown_device_is(world):
    device, sibling = world.owner.add_device(connect=False), world.owner.add_device(connect=False)
    unknown = refusal(device, device=new_id("dev"))
    assert unknown.code == "bad_credential"
    manager = keys.public_key()
    for signature in (
        "",
        sign(Ed25519PrivateKey.generate(), Purpose.HELLO, manager, NONCE, device.id),
        sign(sibling.key, Purpose.HELLO, manager, NONCE, device.id),
        sign(device.key, Purpose.HELLO, manager, "an-earlier-challenge", device.id),
        sign(device.key, Purpose.HELLO, "another Manager's key", NONCE, device.id),
        sign(device.key, Purpose.ENROLL, manager, NONCE, device.id),
    ):
        assert refusal(device, signature=signature) == unknown
    assert refusal(device, versions=[99]).code == "version"
    device.connect()
    assert Link.objects.get().device_id == device.id


def test_link_identity_ends_with_revocation(world):
    link = world.device.link
    world.owner.post(f"devices/{world.device.id}/revoke/")
    with pytest.raises(LinkOver) as over:
        link.attend()
    assert over.value.refusal.code == refusal(world.device).code == "revoked"


def test_link_identity_ends_with_revocation_even_if_the_wake_up_is_lost(world):
    link = world.device.link
    world.owner.post(f"devices/{world.device.id}/revoke/")
    before = stored()
    with pytest.raises(LinkOver):
        link.beat(ceiling="standing")
    assert stored() == before


@pytest.mark.parametrize("who", ["owner", "outsider"])
def test_link_identity_another_device_cannot_take_or_answer_for_an_action(world, who):
    other = getattr(world, who).add_device().link
    action = world.owner.approve(world.owner.propose(world.device, command="true"))
    assert other.attend() == []
    assert len(world.device.link.dispatches()) == 1
    before = stored(but=["Device"])
    other.accept(action)
    other.take(frames.Output(action=action["id"], offset=0, text="not mine"))
    other.end(action, result=output())
    other.tombstone(action)
    assert stored(but=["Device"]) == before
    assert not LiveOutput.objects.exists()


def test_link_identity_cannot_be_changed_by_a_second_hello(world):
    with pytest.raises(frames.ProtocolViolation):
        world.device.link.take(world.owner.add_device().hello(NONCE))


def test_link_identity_a_socket_that_has_not_proved_a_key_is_no_guest(world):
    action = world.owner.start(world.device)
    report = frames.Report(
        action=action["id"], digest=action["digest"], sequence=9, ending=frames.Ending(outcome="succeeded")
    )
    for first in (report.model_dump_json(), '{"type": "approve"}', "not JSON"):
        # The owner's cookie gives a device socket nothing.
        with open_socket(LINK_PATH, world.owner) as socket:
            assert json.loads(socket.receive())["type"] == "challenge"
            socket.send(first)
            assert socket.close_code() == 4400
    with open_socket(LINK_PATH) as socket:
        socket.receive()
        socket.send(world.device.hello(NONCE).model_dump_json())
        assert json.loads(socket.receive())["code"] == "bad_credential"
        socket.send(report.model_dump_json())
        assert socket.close_code() == 4403
    assert world.owner.reload(action) == action


def test_link_identity_an_enrolment_token_opens_nothing_else(world):
    secret = world.owner.enrollment_token()["token"]
    world.nobody.get("devices/", status=401, code="authentication_failed", Authorization=f"Bearer {secret}")
    world.owner.get("devices/", status=401, code="authentication_failed", Authorization="Bearer wrong")
