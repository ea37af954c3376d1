import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from edge_agent.link import backoff_s
from edge_agent.protocol import frames
from tests.support.scripted_manager import eventually, is_gone, new_id, pids_in


def test_hello_and_heartbeats_describe_the_device(device, link):
    assert link.hello.facts.folder == str(device.folder.path)
    assert {"exec", "system_info"} <= set(link.readiness.operations)
    assert "sh" in link.readiness.shells
    link.send(frames.Watch(seconds=10))
    first, second = (link.expect(frames.Heartbeat, timeout=frames.HEARTBEAT_S / 2) for _ in range(2))
    assert first.clock_ms < second.clock_ms
    assert second.health.memory_total_bytes > 0


def test_a_manager_with_another_key_is_not_obeyed(manager, device):
    manager.welcome_key = Ed25519PrivateKey.generate()
    link = device.start()
    assert link.closed.wait(30)
    eventually(lambda: "its key differs" in (device.status()["last_error"] or ""))
    assert link.received == []
    assert not device.status()["connected"]


def test_a_refusal_is_shown_and_tried_again(manager, device):
    manager.refusal = "version"
    device.spawn()
    eventually(lambda: "(version): Not today." in (device.status()["last_error"] or ""))
    manager.refusal = None
    manager.next_link().round_trip()
    assert device.status()["last_error"] is None


def test_revocation_ends_the_agent_and_its_commands(device, link):
    link.start("echo $$ > pid; sleep 300")
    (pid,) = pids_in(device.home / "pid")
    link.send(frames.Refused(code="revoked", detail="Revoked."))
    link.connection.close()
    assert device.process.wait(30) == 3
    assert device.output.read_text().count("has revoked this device") == 1
    eventually(lambda: is_gone(pid))


def test_an_unknown_frame_is_passed_over_and_a_broken_one_ends_the_link(manager, link):
    link.connection.send('{"type": "from_the_future"}')
    link.round_trip()
    link.connection.send("not JSON")
    following = manager.next_link()
    assert link.closed.wait(1)
    following.round_trip()


def test_a_silent_manager_is_given_up(manager, device):
    link = device.start("set edge_agent.protocol.frames:LEASE_S 2")
    assert not link.closed.wait(3), "pongs are a sign of life"
    manager.silence_links()
    manager.next_link().round_trip()
    assert "stopped answering" in device.output.read_text()


def test_an_ending_is_repeated_until_it_is_acknowledged(manager, device):
    link = device.start("set edge_agent.daemon:RESEND_S 0.3")
    kept, acknowledged = link.start("true"), link.start("true")
    assert link.ending(acknowledged) == link.ending(acknowledged)
    link.send(frames.Ack(action=acknowledged))
    link.round_trip()
    link.connection.close()
    link = manager.next_link()
    assert link.ending(kept) == link.ending(kept)
    assert link.reports(acknowledged) == []
    assert link.hello.sequence == 4


def test_the_largest_ask_is_answered_in_full(link):
    actions = [new_id("act") for _ in range(frames.MAX_ASK_IDS)]
    link.send(frames.Ask(actions=actions))
    assert {link.ending(action).reason for action in actions} == {"never_received"}


@pytest.mark.parametrize(("failures", "least", "most"), [(0, 0.2, 0.4), (2, 0.5, 1.1), (10, 15, 30), (10**6, 15, 30)])
def test_back_off_is_jittered_and_capped(failures, least, most):
    waits = {backoff_s(failures) for _ in range(50)}
    assert least <= min(waits) < max(waits) <= most
