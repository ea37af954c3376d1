"""stricter-mode: the lower of the organization's mode and the device's ceiling applies, and none approves."""

import pytest

MODES = ["suggest", "confirm", "standing"]


@pytest.mark.parametrize("mode", MODES)
def test_stricter_mode_of_the_two_applies_and_none_approves(world, mode):
    owner, device = world.owner, world.device
    owner.set_policy(mode=mode)
    for ceiling in MODES:
        device.link.beat(ceiling=ceiling)
        reason = "device_ceiling" if ceiling == "suggest" else "org_mode" if mode == "suggest" else None
        # The template's class is `read`, which makes it no less a command.
        for given in ({"command": "true"}, {"template": "uptime"}):
            action = owner.propose(device, **given)
            assert (action["state"], action["reason"]) == ("blocked" if reason else "proposed", reason)
        world.scan()
        assert device.link.dispatches() == []
        read = owner.propose(device, "system_info")
        assert [seal.action for seal in device.link.dispatches()] == [read["id"]]


def test_stricter_mode_defaults(world):
    assert world.owner.get(f"orgs/{world.org}/policy/")["mode"] == "confirm"
    assert world.owner.get(f"devices/{world.owner.add_device(connect=False).id}/")["ceiling"] == "suggest"


def test_stricter_mode_a_preview_never_runs_and_says_how_to_raise_the_ceiling(world):
    owner, device = world.owner, world.owner.add_device(ceiling="suggest")
    preview = owner.propose(device, command="echo hi")
    assert preview["plan"]["argv"][-1] == "echo hi"
    assert preview["remedy"] == (
        "LCXL_AGENT_DIR='/var/lib/lcxl agent' /opt/lcxl/bin/lcxl-agent config set ceiling confirm"
    )
    device.link.beat(ceiling="confirm")
    owner.approve(preview, status=409, code="not_proposed")
    again = owner.do("propose-again", preview, status=201)
    assert (again["state"], again["digest"]) == ("proposed", preview["digest"])
    assert owner.do("propose-again", preview, status=201)["id"] == again["id"] != preview["id"]
    assert device.link.dispatches() == []


def test_stricter_mode_a_ceiling_lowered_after_approval_holds(world):
    action = world.owner.approve(world.owner.propose(world.device, command="true"))
    world.device.link.beat(ceiling="suggest")
    assert world.device.link.attend() == []
    assert world.owner.standing(action) == ("not_started", "device_ceiling")


def test_stricter_mode_only_the_device_sets_its_ceiling_and_only_an_admin_the_mode(world):
    path = f"devices/{world.device.id}/"
    refused = world.owner.request("PATCH", path, {"name": "box", "ceiling": "standing"}, status=400)
    assert refused["fields"] == {"ceiling": ["is not a known field"]}
    for caller, code in ((world.operator, "forbidden"), (world.token, "person_required")):
        caller.request("PATCH", f"orgs/{world.org}/policy/", {"mode": "standing"}, status=403, code=code)
    assert world.admin.set_policy(mode=" Suggest ")["mode"] == "suggest"
