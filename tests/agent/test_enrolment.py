from contextlib import closing

import pytest

from edge_agent.address import clean_url, may_use_proxy
from edge_agent.errors import AgentError
from edge_agent.identity import Identity
from tests.support.scripted_manager import ScriptedManager


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        (" HTTPS://Lcxl.Example.com:443/ \r\n", "https://lcxl.example.com"),
        ("lcxl.example.com:8443/Remote/", "https://lcxl.example.com:8443/Remote"),
        ("localhost:8081", "http://localhost:8081"),
        ("http://[::1]:8081//", "http://[::1]:8081"),
    ],
)
def test_a_url_is_taken_as_people_type_it(typed, clean):
    assert clean_url(typed) == clean


@pytest.mark.parametrize("typed", ["", "ftp://example.com", "http://a b", "https://u@example.com", "http://a:port"])
def test_what_is_no_url_is_refused(typed):
    with pytest.raises(AgentError, match="not a Manager's address"):
        clean_url(typed)


@pytest.mark.parametrize("addresses", [["1.2.3.4"], ["10.0.0.1", "2600::1"], ["::ffff:1.2.3.4"]])
def test_plain_http_to_a_public_address_needs_leave(addresses):
    with pytest.raises(AgentError, match="--allow-plain"):
        may_use_proxy("http://example.com", addresses, allow_plain=False)
    assert may_use_proxy("http://example.com", addresses, allow_plain=True)
    assert may_use_proxy("https://example.com", addresses, allow_plain=False)


@pytest.mark.parametrize("address", ["127.0.0.1", "192.168.1.2", "100.64.0.1", "fd00::1"])
def test_plain_http_stays_inside_a_private_network(address):
    assert not may_use_proxy("http://example.com", [address], allow_plain=False)


def test_loopback_never_goes_through_a_proxy(manager, device):
    assert not may_use_proxy("https://localhost", [], allow_plain=True)
    with closing(ScriptedManager()) as not_a_proxy:
        device.env = {name: value for name, value in device.env.items() if not name.lower().endswith("_proxy")}
        device.env |= dict.fromkeys(("http_proxy", "https_proxy", "ws_proxy"), not_a_proxy.url)
        assert device.cli("enroll", "--server", manager.url, "--token", "test-token", "--allow-plain").returncode == 0
        device.start().round_trip()


def test_enrolling_twice_makes_one_device(manager, device):
    assert device.enroll(token=" test-token\n") == device.enroll()
    assert len(manager.devices) == 1


def test_a_lost_reply_makes_no_second_device(manager, device):
    first = Identity.require(device.folder)
    manager.lose_replies = True
    with pytest.raises(AgentError, match="Cannot reach"):
        device.enroll(force=True)
    assert Identity.require(device.folder) == first
    manager.lose_replies = False
    assert device.enroll(force=True).device != first.device
    assert len(manager.devices) == 2


def test_a_revoked_device_joins_again_with_a_new_key(manager, device):
    first = Identity.require(device.folder)
    manager.revoked.add(first.device)
    with pytest.raises(AgentError, match="The token has expired"):
        device.enroll(token="old")
    assert Identity.require(device.folder) == first
    second = device.enroll()
    assert (second.device != first.device, second.private_key != first.private_key) == (True, True)


def test_another_manager_needs_force_and_gets_a_new_ledger(device, link):
    first = Identity.require(device.folder)
    with closing(ScriptedManager()) as other:
        with pytest.raises(AgentError, match=r"another Manager.*--force"):
            device.enroll(other.url)
        assert (Identity.require(device.folder), other.devices) == (first, {})
        second = device.enroll(other.url, force=True)
        hello = other.next_link().hello
        device.kill()
    assert (hello.device, hello.ledger != link.hello.ledger) == (second.device, True)


def test_the_same_manager_at_a_new_address_keeps_device_and_ledger(manager, device, link):
    assert device.enroll(f"localhost:{manager.port}/").server == f"http://localhost:{manager.port}"
    hello = manager.next_link().hello
    assert (hello.device, hello.ledger) == (link.hello.device, link.hello.ledger)


def test_an_address_that_is_no_manager_is_named(manager, device):
    with pytest.raises(AgentError, match="answered HTTP 404"):
        device.enroll(manager.url + "/devices")
