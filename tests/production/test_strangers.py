"""The limits on sockets that have not signed in, around the real consumers."""

import json

import pytest
from django.utils.timezone import now

from apps.signaling.routing import sockets as consumers
from edge_agent.protocol.enrollment import LINK_PATH
from lcxl_site import proxy, strangers
from tests.support import sockets
from tests.support.sockets import Socket, open_socket


@pytest.fixture(autouse=True)
def gate(monkeypatch, settings, time_machine):
    time_machine.move_to(now().replace(second=0), tick=False)
    settings.SOCKET_FAILURES_PER_MINUTE, settings.ALLAUTH_TRUSTED_PROXY_COUNT = 2, 1
    monkeypatch.setattr(strangers, "MAX_UNPROVED", 2)
    monkeypatch.setattr(sockets, "sockets", strangers.Gate(consumers))


def knock(address="192.0.2.1"):
    return Socket(LINK_PATH, {"x-forwarded-for": address})


def greet(socket, device, **changes):
    socket.send(device.hello(json.loads(socket.receive())["nonce"], **changes).model_dump_json())
    return json.loads(socket.receive())["type"]


def gets_in(address="192.0.2.1"):
    (socket := knock(address)).disconnect()
    return socket.accepted


def test_any_number_that_prove_themselves_get_in_but_only_so_many_may_wait(world):
    devices, held = [world.owner.add_device(connect=False) for _ in range(4)], []
    for pair in (devices[:2], devices[2:]):
        held += (waiting := [knock(), knock()])
        assert [gets_in() for _ in range(3)] == [False] * 3  # Which count as no failures.
        assert [greet(*each) for each in zip(waiting, pair, strict=True)] == ["welcome"] * 2
    for socket in held:
        socket.disconnect()
    for _ in range(3):
        with open_socket("/ws/events/", world.owner) as page:
            assert page.accepted
    assert gets_in()


def test_an_address_whose_sockets_fail_waits_for_the_next_minute_and_others_do_not(world, time_machine):
    device, socket = world.owner.add_device(connect=False), knock()
    assert greet(socket, device, signature=device.hello("another challenge").signature) == "refused"
    socket.disconnect()
    assert gets_in()
    assert not gets_in()
    assert not gets_in("198.51.100.9, 192.0.2.1")
    assert gets_in("192.0.2.2")
    time_machine.shift(60)
    assert gets_in()


@pytest.mark.parametrize(
    ("proxies", "forwarded_for", "caller"),
    [
        (0, "192.0.2.1", "127.0.0.1"),
        (1, "", "127.0.0.1"),
        (2, "192.0.2.1", "127.0.0.1"),
        (1, "no address", "127.0.0.1"),
        (2, "192.0.2.1, 192.0.2.2,192.0.2.3", "192.0.2.2"),
        (1, "2001:db8::5", "2001:db8::/64"),
        (1, "::ffff:192.0.2.1", "192.0.2.1"),
    ],
)
def test_only_what_trusted_proxies_added_names_the_caller(settings, proxies, forwarded_for, caller):
    settings.ALLAUTH_TRUSTED_PROXY_COUNT = proxies
    assert proxy.caller("127.0.0.1", forwarded_for) == caller
