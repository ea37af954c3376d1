import pytest

from apps.devices import presence
from apps.signaling.link_session import LinkOver
from edge_agent.protocol import frames
from edge_agent.protocol.frames import SEAL_LIFETIME_MS


def shown(world):
    return world.owner.get(f"devices/{world.device.id}/")


def test_a_dead_agent_shows_offline_within_45_seconds_though_its_socket_never_closes(world):
    link = world.device.link
    world.travel(30)
    link.beat()
    world.travel(30)
    world.scan()
    assert shown(world)["online"]
    world.travel(14)
    assert not shown(world)["online"]
    assert world.owner.propose(world.device, "system_info")["reason"] == "offline"
    world.owner.approve(world.owner.propose(world.device, command="true"))
    assert link.attend() == []
    world.scan()
    with pytest.raises(LinkOver):
        link.beat()
    assert not shown(world)["online"]
    assert len(world.device.connect().dispatches()) == 1


@pytest.mark.parametrize("retired", [False, True])
def test_the_old_socket_closing_late_leaves_the_device_online(world, retired):
    old, new = world.device.link, world.device.connect()
    if retired:
        presence.retire_older_links(new.session.link)
    old.close()
    assert (shown(world)["online"], shown(world)["clone"]) == (True, False)
    new.close()
    assert not shown(world)["online"]


def test_only_the_answer_to_a_probe_marks_a_clone_and_what_is_held_expires_as_such(world):
    old, new = world.device.link, world.device.connect()
    (probe,) = old.attend()
    new.take(frames.Alive(nonce=probe.nonce))
    assert not shown(world)["clone"]
    old.take(frames.Alive(nonce=probe.nonce))
    new.answer_probe()
    assert shown(world)["clone"]
    action = world.owner.approve(world.owner.propose(world.device, command="true"))
    old.close()
    assert new.attend() == []
    world.travel(121)
    world.scan()
    assert world.owner.standing(action) == ("not_started", "cloned")


def test_a_hello_that_is_handled_after_its_successors_is_no_clone(world):
    real, given_up = world.device.link, world.device.connect()
    real.answer_probe()
    presence.retire_older_links(given_up.session.link)
    action = world.owner.approve(world.owner.propose(world.device, command="true"))
    given_up.close()
    assert not shown(world)["clone"]
    assert [seal.action for seal in real.dispatches()] == [action["id"]]


def test_a_stop_reaches_both_copies_of_a_clone_when_its_own_link_is_gone(world):
    action = world.owner.start(world.device)
    world.device.link.accept(action)
    original, copy = world.device.reconnect(), world.device.connect()
    original.answer_probe()
    copy.answer_probe()
    world.owner.do("stop", action)
    assert [original.attend(), copy.attend(), original.attend()] == [[frames.Stop(action=action["id"])]] * 2 + [[]]
    copy.tombstone(action)
    original.end(action, "stopped")
    assert world.owner.standing(action) == ("stopped", None)


@pytest.mark.parametrize("skew", [600, -600, 1e300])
def test_a_wrong_clock_lengthens_no_lease_and_no_seal(world, skew):
    world.device.skew_s = skew
    world.device.link.beat(clock_ms=0)
    world.owner.propose(world.device, "system_info")
    assert world.device.link.dispatches()[0].not_after_ms - SEAL_LIFETIME_MS in range(20_000)
    assert shown(world)["online"]
    world.travel(41)
    assert not shown(world)["online"]


def test_a_restarted_manager_holds_no_links(world):
    assert shown(world)["online"]
    world.restart()
    assert not shown(world)["online"]


def test_renaming(world):
    path = f"devices/{world.device.id}/"
    assert world.admin.request("PATCH", path, {"name": " web \r\n 01 "})["name"] == "web 01"
    world.token.request("PATCH", path, {"name": "x"}, status=403)
    for name in ("", " ", "\x1c", "\u200b \u200b", "x" * 101):
        assert list(world.owner.request("PATCH", path, {"name": name}, status=400)["fields"]) == ["name"]
