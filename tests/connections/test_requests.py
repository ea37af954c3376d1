"""Who may ask for a connection, and what the Manager makes of it. The test plays the device."""

import base64
import hashlib
import hmac
import time

import pytest

from apps.connections import lifecycle
from apps.connections.ice import ice_servers
from apps.connections.models import Connection
from apps.core import keys
from edge_agent.protocol.connections import Deed, EndReason, Invitation, Note
from edge_agent.protocol.frames import Disconnected
from edge_agent.protocol.signatures import Purpose, verify
from lcxl_site.environment import ice_urls
from tests.support.browser import words_of

KINDS = ["desktop", "terminal", "files"]
SEAT = {"name": ":0", "user": "ann"}
OPEN = {"connections": dict.fromkeys(KINDS, "allow"), "sessions": [SEAT], "desktop_installed": True}


def ask(caller, device, kind="terminal", status=201, **more):
    return caller.post(f"devices/{device.id}/connections/", {"kind": kind, **more}, status=status)


def reason_of(world, made):
    return world.owner.get(f"connections/{made['id']}/")["reason"]


@pytest.mark.parametrize("kind", KINDS)
def test_only_the_owner_in_person_may_connect(world, kind):
    device = world.owner.add_device(**OPEN)
    for caller, status in ((world.token, 403), (world.admin, 403), (world.operator, 404), (world.outsider, 404)):
        ask(caller, device, kind, status)
    assert world.admin.send("GET", f"/devices/{device.id}/{kind}/").status_code == 403
    assert not Connection.objects.exists()
    assert ask(world.owner, device, f" {kind.title()} ")["state"] == "requested"


@pytest.mark.parametrize(
    ("kind", "readiness", "reason", "remedy"),
    [
        ("terminal", {"connections": {}}, "unsupported", None),
        ("terminal", {"connections": {"terminal": "deny"}}, "device_policy", "config set terminal allow"),
        ("files", {"connections": {"files": "ask"}, "sessions": []}, "nobody_to_ask", "config set files allow"),
        ("files", {"locked": True}, "locked", "unlock"),
        ("desktop", {"sessions": []}, "no_display", None),
        ("desktop", {"desktop_installed": False}, "not_installed", None),
        ("desktop", {"sessions": [SEAT | {"wayland": True}]}, "wayland", None),
        ("desktop", {"sessions": [SEAT, SEAT | {"name": ":1"}]}, "choose_session", None),
    ],
)
def test_what_the_device_would_refuse_is_refused_at_once(world, kind, readiness, reason, remedy):
    device = world.owner.add_device(**OPEN | readiness)
    made = ask(world.owner, device, kind)
    assert (made["state"], made["reason"]) == ("ended", reason)
    assert made["remedy"] == (remedy and f"LCXL_AGENT_DIR='/var/lib/lcxl agent' /opt/lcxl/bin/lcxl-agent {remedy}")
    assert device.link.session.invite() == []


def test_an_invitation_is_signed_names_its_session_and_is_sent_once(world):
    device = world.owner.add_device(**OPEN | {"sessions": [SEAT, SEAT | {"name": ":1"}]})
    made = ask(world.owner, device, "desktop", session=":1", view_only=True)
    (frame,) = device.link.session.invite()
    assert verify(keys.public_key(), frame.signature, Purpose.CONNECT, frame.seal)
    seal = Invitation.model_validate_json(frame.seal)
    assert (seal.connection, seal.session, seal.view_only, seal.person) == (
        made["id"],
        ":1",
        True,
        world.owner.user.email,
    )
    assert device.link.session.invite() == []


def test_no_invitation_goes_out_under_panic_or_beside_a_second_link(world):
    device = world.owner.add_device(**OPEN)
    first, waiting = device.link, ask(world.owner, device)
    device.connect()
    assert first.session.invite() == device.link.session.invite() == []
    world.owner.post(f"devices/{device.id}/panic/")
    assert device.link.session.invite() == []
    assert reason_of(world, waiting) == ask(world.owner, device)["reason"] == "panic"


def test_one_that_nothing_is_heard_of_lapses(world):
    made = ask(world.owner, world.owner.add_device(**OPEN))
    world.travel(30)
    world.scan()
    assert reason_of(world, made) is None
    world.travel(10)
    world.scan()
    assert reason_of(world, made) == "lapsed"


def test_a_device_can_end_only_its_own_and_the_first_ending_stands(world):
    device, other = world.owner.add_device(**OPEN), world.outsider.add_device(**OPEN)
    made = ask(world.owner, device)
    other.link.session.take(Disconnected(connection=made["id"], reason="busy"))
    assert reason_of(world, made) is None
    world.token.post(f"connections/{made['id']}/close/", status=403)
    world.admin.post(f"connections/{made['id']}/close/")
    device.link.session.take(Disconnected(connection=made["id"], reason="busy"))
    assert reason_of(world, made) == "closed"


def test_a_note_that_comes_twice_is_audited_once_and_stays_text(world):
    device = world.owner.add_device(**OPEN)
    connection = Connection.objects.get(pk=ask(world.owner, device, "files")["id"])
    note = Note(number=1, deed=Deed(what="upload", outcome="started", path="/srv/<b>x", size_bytes=2048))
    for _ in range(2):
        lifecycle.take_note(connection, note, actor=connection.device.actor)
    page = world.owner.send("GET", f"/orgs/{world.org}/audit/")
    assert words_of(page).count("began to upload a file") == 1
    assert b"/srv/&lt;b&gt;x" in page.content


def test_nothing_begins_once_access_is_gone_and_what_was_under_way_is_called_unknown(world):
    device = world.owner.add_device(**OPEN)
    connection = Connection.objects.get(pk=ask(world.owner, device, "files")["id"])

    def start(number, what):
        note = Note(number=number, deed=Deed(what=what, outcome="started", path="/srv/x"))
        return lifecycle.take_note(connection, note, actor=connection.device.actor)

    assert start(1, "upload")
    world.owner.post(f"devices/{device.id}/panic/")
    assert not start(2, "trash")
    said = words_of(world.owner.send("GET", f"/orgs/{world.org}/audit/"))
    assert "trash" not in said
    assert said.count("The outcome is unknown") == 1


def test_every_reason_has_words_of_its_own():
    from apps.connections.endings import explanation

    assert len({explanation(reason) for reason in EndReason}) == len(EndReason)


def test_turn_credentials_are_short_lived_and_hide_the_secret(settings):
    settings.ICE_URLS = ice_urls(" STUN:relay.example.com, turn://relay.example.com:3478?transport=tcp/ ")
    settings.TURN_SECRET = "shared"
    stun, turn = ice_servers("con_1")
    assert (stun.urls, stun.credential) == (["stun:relay.example.com"], None)
    assert turn.urls == ["turn:relay.example.com:3478?transport=tcp"]
    assert 0 < int(turn.username.removesuffix(":con_1")) - time.time() <= 300
    assert base64.b64decode(turn.credential) == hmac.new(b"shared", turn.username.encode(), hashlib.sha1).digest()
    with pytest.raises(ValueError, match=r"relay\.example\.com is not like"):
        ice_urls("relay.example.com")
