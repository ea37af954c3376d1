from django.utils.timezone import now

from apps.accounts.models import Role
from apps.devices.models import Device, Group, Share
from apps.schedules.models import Task
from tests.support.browser import words_of
from tests.support.granting import requested
from tests.support.scheduling import do, published


def overview(caller):
    return caller.get(f"orgs/{caller.org}/overview/")


def counts(caller):
    return {name: part["count"] for name, part in overview(caller).items() if isinstance(part, dict) and part["count"]}


def page(caller):
    return words_of(caller.send("GET", f"/orgs/{caller.org}/overview/"))


def test_each_sees_what_needs_a_person_among_what_they_may_see(world, model):
    assert "No devices yet" in page(world.owner)
    device = world.device
    do(world.owner, "pause", published(world))
    assert overview(world.owner)["all_clear"]
    assert "All clear" in page(world.owner)

    lost = world.owner.start(device)
    device.link.end(lost, "unknown", reason="lost_track")
    world.owner.propose(device, command="true")
    requested(world, model)
    Task.objects.update(reason=Task.Reason.FAILURES)
    gone, copied, revoked = (world.owner.add_device(name) for name in ("gone", "copied", "revoked"))
    gone.link.close()
    Device.objects.filter(pk=copied.id).update(cloned_at=now())
    Device.objects.filter(pk=revoked.id).update(revoked_at=now(), online_until=None)
    world.owner.post(
        f"orgs/{world.org}/fleet-runs/", {"devices": [device.id], "op": "exec", "input": {"template": "uptime"}}
    )

    of_devices = {"held_devices": 1, "offline_devices": 1}
    of_work = {"approvals": 1, "fleet_runs": 1, "unknown_outcomes": 1, "paused_tasks": 1}
    assert counts(world.owner) == of_devices | of_work | {"permission_requests": 1}
    assert counts(world.admin) == of_devices | of_work
    assert counts(world.add_member("auditor@example.com", Role.AUDITOR)) == of_devices
    assert counts(world.operator) == counts(world.outsider) == {}
    for words in ("Review", "Record a finding", "It failed several times", "Two copies", "gone Last seen"):
        assert words in page(world.owner)
    assert page(world.admin).count("Can decide: owner@example.com") == 3
    assert "Review" not in page(world.admin)

    world.owner.do("reconcile", lost, {"happened": False})
    assert "unknown_outcomes" not in counts(world.owner)


def test_it_names_exactly_those_who_can_decide(world):
    group = Group.objects.create(org_id=world.org, name="Customer")
    group.devices.add(world.device.id)
    members = {name: world.add_member(f"{name}@example.com", Role.OPERATOR) for name in ("a", "b", "c", "d")}
    for name, place, capabilities, more in [
        ("a", {"group": group}, "approve", {}),
        ("b", {"device_id": world.device.id}, "view approve", {}),
        ("c", {"group": group}, "control", {}),
        ("d", {"group": group}, "approve", {"expires_at": now()}),
    ]:
        member = members[name].user.memberships.get()
        Share.objects.create(
            org_id=world.org, owner=world.owner.user, member=member, capabilities=capabilities, **place, **more
        )
    world.owner.propose(world.device, template="uptime")
    world.owner.propose(world.device, command="true")

    def decisions(caller):
        return [(each["can_decide"], each["deciders"]) for each in overview(caller)["approvals"]["first"]]

    many, one = ["a@example.com", "b@example.com", "owner@example.com"], ["owner@example.com"]
    assert decisions(world.admin) == decisions(world.token) == [(False, many), (False, one)]
    assert decisions(world.owner) == [(True, many), (True, one)]
    assert (decisions(members["a"]), decisions(members["c"])) == ([(True, many)], [(False, many)])
    world.remove_member(world.owner)
    assert decisions(world.admin) == [(False, []), (False, [])]
    assert "It needs a new owner" in page(world.admin)
