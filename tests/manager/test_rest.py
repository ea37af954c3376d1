"""What all REST routes have in common."""

import base64
import time
from functools import partial

import pytest
from django.utils.timezone import now

from apps.accounts.models import ApiToken
from apps.actions import gate
from apps.actions.models import Action
from apps.portal import api
from tests.support.world import output, race, stored

KEY = {"Idempotency-Key": "first"}


def test_a_key_makes_each_kind_of_thing_once_also_in_a_race(world, model):
    owner, org, device = world.owner, f"orgs/{world.org}", f"devices/{world.device.id}"
    owner.connect_model(model)
    conversation = owner.post(f"{device}/conversations/")
    creations = [
        (f"{org}/api-tokens/", {"name": "script"}),
        (f"{org}/enrollment-tokens/", {}),
        (f"{org}/templates/", {"name": "t", "argv": ["true"]}),
        (f"{device}/actions/", {"op": "system_info"}),
        (f"{device}/conversations/", {}),
        (f"conversations/{conversation['id']}/messages/", {"text": "Hello."}),
    ]
    for path, body in creations:
        events = len(world.events())
        first, *others = race(*[partial(owner.post, path, body, status=201, **{"Idempotency-Key": path})] * 3)
        assert (others, len(world.events())) == ([first, first], events + 1), path
        assert first.get("token", "no secret") not in str(stored())


def test_a_key_with_another_body_or_path_is_a_conflict(world):
    first, second = world.device, world.owner.add_device()
    world.owner.post(f"devices/{first.id}/actions/", {"op": "system_info"}, **KEY)
    for device, op in ((first, "process_list"), (second, "system_info")):
        world.owner.post(f"devices/{device.id}/actions/", {"op": op}, status=409, code="idempotency_conflict", **KEY)
    assert Action.objects.count() == 1


def test_a_key_is_its_callers_own_is_not_spent_by_a_refusal_and_lasts_a_day(world):
    path, body = f"devices/{world.device.id}/actions/", {"op": "system_info"}
    world.owner.post(path, {"op": "nothing"}, status=400, **KEY)
    made = [caller.post(path, body, **KEY)["id"] for caller in (world.owner, world.token, world.admin)]
    for seconds in (86_000, 500):
        world.travel(seconds)
        world.scan()
        made.append(world.owner.post(path, body, **KEY)["id"])
    assert (len(set(made)), made[3]) == (4, made[0])
    world.owner.post(path, body, status=400, **{"Idempotency-Key": "k" * 256})


@pytest.mark.parametrize("same_moment", [False, True])
def test_paging_gives_each_row_once_while_rows_are_added(world, settings, same_moment):
    settings.PUBLIC_URL = "https://lcxl.example.com:8443"
    settings.CSRF_TRUSTED_ORIGINS = [settings.PUBLIC_URL]
    made = [world.owner.new_token().id for _ in range(7)]
    if same_moment:
        ApiToken.objects.filter(pk__in=made[:4]).update(created_at=ApiToken.objects.get(pk=made[0]).created_at)
    seen, url = [], f"{settings.PUBLIC_URL}/api/v1/orgs/{world.org}/api-tokens/?limit=2"
    while url:
        assert url.startswith(f"{settings.PUBLIC_URL}/api/v1/")
        page = world.owner.get(url.removeprefix(settings.PUBLIC_URL))
        assert (set(page), len(page["results"]) <= 2) == ({"results", "next"}, True)
        seen, url = seen + [row["id"] for row in page["results"]], page["next"]
        world.owner.new_token()
    assert sorted(seen) == sorted(made)


@pytest.mark.parametrize(
    "cursor", ["p=yesterday", "p=%00", "p=9999-99-99", "p=0001-01-01 00:00:00%2B23:00", "o=x", None]
)
def test_a_damaged_cursor_is_bad_input(world, cursor):
    text = base64.b64encode(cursor.encode()).decode().replace("=", "%3D") if cursor else "not-base64-é"
    for path in ("devices/", f"orgs/{world.org}/audit/"):
        assert list(world.owner.get(f"{path}?cursor={text}", status=400)["fields"]) == ["cursor"]


def test_a_body_may_begin_with_a_byte_order_mark(world):
    body = '{"name": "Saved on Windows"}\r\n'.encode("utf-8-sig")
    assert world.owner.request("PATCH", f"devices/{world.device.id}/", body)["name"] == "Saved on Windows"


def test_filters_take_any_letter_case_and_name_a_wrong_value(world):
    running, other = world.owner.start(world.device), world.owner.propose(world.owner.add_device(), command="true")

    def listed(path):
        return [row.get("target_id", row["id"]) for row in world.owner.get(path)["results"]]

    assert listed("actions/?state=+Proposed&device=") == [other["id"]]
    assert listed(f"actions/?device={world.device.id}") == [running["id"]]
    assert listed(f"orgs/{world.org}/audit/?kind=Action.Dispatched") == [running["id"]]
    for name in ("state", "device"):
        assert list(world.owner.get(f"actions/?{name}=nothing%00", status=400)["fields"]) == [name]


def test_wait_answers_when_the_action_ends_or_needs_a_person_or_the_time_is_up(world):
    proposed, running = world.owner.propose(world.device, command="true"), world.owner.start(world.device)
    # A wait of 300 s that is not cut short runs into the test's own time limit.
    assert world.owner.get(f"actions/{proposed['id']}/?wait=300") == proposed
    assert world.owner.get(f"actions/{running['id']}/?wait=0.05") == running

    def end():
        world.device.link.accept(running)
        time.sleep(0.2)
        world.device.link.end(running, result=output())

    assert race(partial(world.owner.get, f"actions/{running['id']}/?wait=300"), end)[0]["state"] == "succeeded"


def test_wait_ends_when_access_does(world):
    running, token = world.owner.start(world.device), world.token

    def revoke():
        time.sleep(0.3)
        ApiToken.objects.update(revoked_at=now())

    assert race(partial(token.send, "GET", f"actions/{running['id']}/?wait=300"), revoke)[0].status_code in (401, 404)


def test_a_bad_wait_is_refused_before_anything_is_done(world):
    for wait in ("soon", "-1", "nan", "inf"):
        refused = world.owner.post(f"devices/{world.device.id}/actions/?wait={wait}", {"op": "system_info"}, status=400)
        assert list(refused["fields"]) == ["wait"]
    assert not Action.objects.exists()


def test_every_error_has_the_same_shape(world, monkeypatch):
    owner, path = world.owner, f"devices/{world.device.id}/actions/"
    denied = owner.do("deny", owner.propose(world.device, command="true"))
    errors = [
        owner.post(path, {}, status=400, Accept="text/html"),
        owner.get("me/", status=400, code="wrong_host", Host="other.example.com"),
        world.nobody.get("me/", status=401),
        owner.post(path, status=403, **{"X-CSRFToken": ""}),
        owner.get("nothing/", status=404),
        owner.get("devices/not-an-id/", status=404),
        owner.request("DELETE", path, status=405),
        owner.approve(denied, status=409),
        owner.post(path, b" " * (1 << 20) + b"{}", status=413),
    ]
    monkeypatch.setattr(api, "respond", lambda *_: 1 / 0)
    owner.client.raise_request_exception = False
    errors.append(owner.post(path, {}, status=500, code="server_error"))
    for error in errors:
        assert [(name, type(value)) for name, value in error.items()] == [
            ("code", str),
            ("detail", str),
            ("fields", dict),
        ]


def test_requests_are_limited_for_each_caller(world, settings, time_machine):
    token = world.token
    time_machine.move_to(now().replace(second=20), tick=False)
    settings.API_REQUESTS_PER_MINUTE = 3
    responses = [token.send("GET", "me/") for _ in range(4)]
    assert ([response.status_code for response in responses], responses[-1]["Retry-After"]) == ([200] * 3 + [429], "40")
    world.owner.get("me/")
    time_machine.shift(40)
    token.get("me/")


def test_open_actions_on_a_device_are_limited(world, monkeypatch):
    monkeypatch.setattr(gate, "MAX_OPEN_PER_DEVICE", 1)
    first = world.owner.propose(world.device, command="true")
    world.owner.propose(world.device, command="true", status=429, code="too_many")
    world.owner.do("deny", first)
    world.owner.propose(world.device, command="true")


@pytest.mark.parametrize("verb", ["deny", "stop"])
def test_deny_and_stop_take_the_digest_that_approve_does(world, verb):
    action = world.owner.propose(world.device, command="true")
    world.owner.do(verb, action, {"digest": "0" * 64}, status=409, code="digest_mismatch")
    assert world.owner.do(verb, action, {"digest": action["digest"].upper()})["state"] == "denied"
