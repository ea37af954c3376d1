from apps.blocklist import rules, sync
from apps.blocklist.models import Blocklist, BlockRule
from apps.core import keys
from apps.devices.models import Device
from edge_agent.protocol import frames
from edge_agent.protocol.blocklist.patterns import digest_of_rules
from edge_agent.protocol.signatures import Purpose, verify
from edge_agent.protocol.upkeep import MAX_REVISION, RuleSet
from tests.support.browser import words_of


def add(caller, pattern, **more):
    return caller.post(f"orgs/{caller.org}/blocklist/rules/", {"pattern": pattern}, **{"status": 201} | more)


def remove(caller, rule, status=204):
    caller.request("DELETE", f"orgs/{caller.org}/blocklist/rules/{rule['id']}/", status=status)


def sent(device, *, hold=True):
    """The revision and patterns of each set that the device is sent now."""
    found = [frame for frame in device.link.attend() if isinstance(frame, frames.Rules)]
    assert all(verify(keys.public_key(), frame.signature, Purpose.RULES, frame.seal) for frame in found)
    sets = [RuleSet.model_validate_json(frame.seal) for frame in found]
    for each in sets:
        assert (each.device, each.link) == (device.id, device.link.id)
        if hold:
            device.link.beat(blocklist={"revision": each.revision, "digest": digest_of_rules(each.rules)})
    return [(each.revision, [rule.pattern for rule in each.rules]) for each in sets]


def test_admins_keep_the_rules_and_the_gate_applies_them_twice(world, monkeypatch):
    owner, device, base = world.owner, world.device, f"orgs/{world.org}/blocklist/"
    approved = owner.approve(owner.propose(device, command="touch a"))
    rule = world.admin.post(f"{base}rules/", {"pattern": " touch  a ", "reason": "<b>No</b>."}, status=201)
    assert (device.link.attend(), owner.standing(approved)) == ([], ("not_started", "blocklist"))
    blocked = owner.propose(device, command="sudo touch b a")
    assert (blocked["state"], blocked["reason"]) == ("blocked", "blocklist")
    add(owner, "uptime")
    assert owner.propose(device, template="uptime")["state"] == "blocked"
    assert world.outsider.propose(world.outsider.add_device(), command="touch a")["state"] == "proposed"

    verdicts = [owner.post(f"{base}check/", {"command": text})["rule"] for text in ("touch a\r\n", "rm -rf /", "ls")]
    assert verdicts == ["organization", "recursive_delete", None]
    page = f"/orgs/{world.org}/settings/blocklist/"
    assert "&lt;b&gt;No" in owner.client.get(page).text
    assert "&lt;b&gt;No" in owner.client.post(f"{page}check/", {"command": "touch a"}, headers=owner.headers).text

    add(owner, "/bin/TOUCH 'a'", status=409, code="exists")
    assert "pattern" in add(owner, "a | b", status=400)["fields"]
    for caller in (world.operator, world.token):
        add(caller, "ls", status=403)
        remove(caller, rule, 403)
    world.operator.post(f"{base}check/", {"command": "ls"}, status=403)
    monkeypatch.setattr(rules, "MAX_RULES", 2)
    add(owner, "ls", status=409, code="too_many")

    remove(owner, rule)
    assert owner.propose(device, command="touch a")["state"] == "proposed"
    events = [(event.kind, event.target_label, event.details["revision"]) for event in world.events(rule)]
    assert events == [("block_rule.added", "touch", 1), ("block_rule.removed", "touch", 3)]


def test_devices_come_to_hold_the_present_rules_whatever_they_held(world):
    owner, old = world.owner, world.device
    new, away = owner.add_device("new", blocklist={}), owner.add_device("away", blocklist={})
    away.link.close()
    assert sent(new) == []

    def spread():
        return [owner.get(f"orgs/{world.org}/blocklist/")[key] for key in ("revision", "current", "behind", "unable")]

    add(owner, "a")
    assert (spread(), [device.id for device in sync.lagging()]) == ([1, 0, 2, 1], [new.id])
    owner.approve(owner.propose(new, command="true"))
    assert [type(frame) for frame in new.link.attend()] == [frames.Rules, frames.Dispatch]
    new.reconnect()  # The frame was lost with its link.
    assert (sent(new), sent(new), old.link.attend()) == ([(1, ["a"])], [], [])
    assert (spread(), list(sync.lagging())) == ([1, 1, 1, 1], [])
    words = words_of(owner.client.get(f"/orgs/{world.org}/settings/blocklist/"))
    for expected in (
        "Revision 1 is on 1 of 3 devices",
        "away · Gets them when it connects",
        "box · Its agent is too old",
    ):
        assert expected in words

    # A change that is undone before the device has answered.
    backup = Blocklist.objects.get()
    rule = add(owner, "b")
    assert sent(new, hold=False) == [(2, ["a", "b"])]
    remove(owner, rule)
    assert sent(new) == [(3, ["a"])]

    # The Manager goes back to a backup.
    add(owner, "c")
    assert sent(new) == [(4, ["a", "c"])]
    BlockRule.objects.filter(pattern="c").delete()
    backup.save()
    assert (sent(new), spread()[:2]) == ([(5, ["a"])], [1, 1])

    # The device goes to an organization that never had a rule.
    Device.objects.filter(pk=new.id).update(org=world.outsider.org, owner=world.outsider.user)
    new.reconnect()
    assert sent(new) == [(6, [])]

    # What one device claims moves nothing for the rest.
    away.readiness["blocklist"] = {"revision": MAX_REVISION}
    away.connect()
    assert (sent(away), spread()[0]) == ([], 1)
