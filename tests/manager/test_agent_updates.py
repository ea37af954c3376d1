from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.accounts.models import Membership
from apps.core import keys
from apps.devices import agent_wheel
from apps.devices.models import Device
from apps.updates import lifecycle
from apps.updates.models import Reason, Update
from edge_agent.protocol import RELEASE
from edge_agent.protocol.signatures import Purpose, verify
from edge_agent.protocol.upkeep import Offer, Why
from tests.support.browser import words_of
from tests.support.world import FACTS


def link_up(device, build="old", release=RELEASE):
    if device.link:
        device.link.close()
    return device.connect(facts=FACTS.model_copy(update={"release": release, "build": build}))


def add(world, name, willingness="allow", **facts):
    device = world.owner.add_device(name, connect=False, updates=willingness and {"willingness": willingness})
    link_up(device, **facts)
    return device


def ask(caller, device, status=201, **more):
    return caller.post(f"devices/{device.id}/agent-updates/", status=status, **more)


def offers(device):
    sent = device.link.session.offer()
    assert all(verify(keys.public_key(), frame.signature, Purpose.UPDATE, frame.seal) for frame in sent)
    return [Offer.model_validate_json(frame.seal) for frame in sent]


def say(device, update, stage, why=""):
    device.link.beat(updates={"willingness": "allow", "last": {"update": update["id"], "stage": stage, "why": why}})


def standing(update):
    row = Update.objects.get(pk=update["id"])
    return row.state, row.reason


def test_who_may_ask_and_for_which_devices(world):
    owner, page = world.owner, f"/orgs/{world.org}/settings/agents/"
    willing, denying = add(world, "willing"), add(world, "denying", "deny")
    with CaptureQueriesContext(connection) as few:
        owner.client.get(page)
    few = len(few)
    refused = {
        "not_outdated": [add(world, "current", build=agent_wheel.sha256()), add(world, "newer", release="99.0")],
        "unsupported": [add(world, "ancient", None, build=""), add(world, "packaged", "unmanaged", release="0")],
        "never_connected": [owner.add_device("silent", connect=False)],
        "panic": [add(world, "panicked")],
    }
    owner.post(f"devices/{refused['panic'][0].id}/panic/")
    for code, devices in refused.items():
        for device in devices:
            ask(owner, device, 409, code=code)
    ask(world.token, willing, 403)
    world.token.post(f"orgs/{world.org}/agent-updates/", status=403)
    ask(world.operator, world.operator.add_device("theirs", connect=False), 403)
    assert "5 of 9 are outdated. Update 1 agent" in words_of(owner.client.get(page))

    (update_id,) = world.admin.post(f"orgs/{world.org}/agent-updates/", status=201)["updates"]
    assert owner.get(f"orgs/{world.org}/agent-updates/{update_id}/")["device"] == willing.id
    assert owner.post(f"orgs/{world.org}/agent-updates/")["updates"] == []
    assert "Update 1 agent" not in words_of(owner.client.get(page))
    ask(owner, willing, 409, code="under_way")
    ask(owner, denying)
    assert offers(refused["unsupported"][0]) == []
    listed = {row["name"]: row["standing"] for row in owner.get(f"orgs/{world.org}/agents/")["results"]}
    assert [listed[name] for name in ("ancient", "current", "newer", "silent")] == [
        *("outdated", "current", "newer", "unknown")
    ]
    with CaptureQueriesContext(connection) as many:
        words = words_of(owner.client.get(page))
    assert (len(many), "too old to update itself" in words) == (few, True)
    assert words.index("willing") < words.index("current")


def test_an_update_is_offered_once_and_ends_by_the_devices_word(world):
    owner, device, other = world.owner, add(world, "box"), add(world, "other")
    update = ask(owner, device)
    (offer,) = offers(device)
    assert (offer.update, offer.device, offer.link) == (update["id"], device.id, device.link.id)
    assert (offer.release, offer.sha256, offers(device)) == (RELEASE, agent_wheel.sha256(), [])
    owner.post(f"orgs/{world.org}/agent-updates/{update['id']}/cancel/", status=409, code="already_sent")
    link_up(device)
    assert (offers(device), standing(update)) == ([], ("failed", "never_arrived"))

    update = ask(owner, device)
    offers(device)
    say(other, update, "failed")
    say(device, update, "rolled_back", "crashed")
    say(device, update, "failed", "interrupted")
    assert [(event.kind, event.details.get("outcome"), event.details.get("why")) for event in world.events(update)] == [
        ("device.update_requested", None, None),
        ("device.update_ended", "rolled_back", "crashed"),
    ]
    words = words_of(owner.client.get(f"/orgs/{world.org}/settings/agents/"))
    assert ("Rolled back" in words, "ended as it started" in words) == (True, True)

    update = ask(owner, device)
    offers(device)
    say(device, update, "trying")
    link_up(device)
    assert (offers(device), standing(update)) == ([], ("installing", ""))
    say(device, update, "updated")  # While it still runs the old build.
    world.travel(lifecycle.TAKES.total_seconds() + 1)
    world.scan()
    assert standing(update) == ("unknown", "no_word")
    link_up(device, agent_wheel.sha256())
    assert standing(update) == ("updated", "")
    assert set(Why) <= set(Reason.values)


def test_a_waiting_update_is_checked_again_before_it_is_offered(world):
    owner, device = world.owner, add(world, "box")

    def after(change, asker=owner):
        update = ask(asker, device)
        change(update)
        assert offers(device) == []
        return standing(update)

    cancel = f"orgs/{world.org}/agent-updates/{{id}}/cancel/"
    assert after(lambda update: owner.post(cancel.format(**update))) == ("cancelled", "by_person")
    demoted = Membership.objects.filter(user=world.admin.user)
    assert after(lambda _: demoted.update(role="operator"), world.admin) == ("cancelled", "authority_lost")
    assert after(lambda _: Update.objects.update(sha256="1" * 64)) == ("cancelled", "version_changed")
    assert after(lambda _: lifecycle.void_after_restore(world.org)) == ("unknown", "restored")
    assert after(lambda _: owner.post(f"devices/{device.id}/panic/")) == ("cancelled", "panic")
    owner.post(f"devices/{device.id}/resume/")

    update, first = ask(owner, device), device.link
    device.connect()  # The second link may be a copy's.
    assert (offers(device), standing(update)) == ([], ("waiting", ""))
    first.close()
    world.travel(lifecycle.WAITS.total_seconds() + 1)
    world.scan()
    assert standing(update) == ("cancelled", "offline")

    link_up(device)
    owner.client.force_login(owner.user)
    moved = Device.objects.filter(pk=device.id)
    assert after(lambda _: moved.update(org=world.outsider.org)) == ("cancelled", "authority_lost")
    assert world.outsider.get(f"orgs/{world.outsider.org}/agents/")["results"][0]["last_update"] is None
