"""The audit explorer: filters, paging, chains and exports."""

import csv
import hashlib
import io
import json
import re
from datetime import timedelta
from urllib.parse import urlencode

import pytest
from django.db import connection
from django.utils.timezone import now

from apps.accounts.models import Membership, Organization, Role
from apps.audit import trail
from apps.audit.actors import SYSTEM
from apps.audit.kinds import AREAS, Kind, kinds_in
from apps.audit.models import Event
from apps.console import exports
from apps.core.errors import Refusal
from apps.core.ids import ID_PATTERN
from apps.devices.models import Group
from apps.portal.pages import PAGE_SIZE
from tests.support.browser import words_of
from tests.support.scheduling import carry_out, do, published
from tests.support.world import output


def found(caller, **filters):
    """Oldest first. The page, REST and the export must agree."""
    query, base = urlencode(filters), f"orgs/{caller.org}/audit"
    listed = [event["sequence"] for event in caller.get(f"{base}/?limit=500&{query}")["results"]]
    assert on_page(caller.send("GET", f"/{base}/?{query}")) == listed[:PAGE_SIZE]
    return listed[::-1]


def on_page(response):
    assert response.status_code == 200
    return [int(number) for number in re.findall(r'id="event-(\d+)"', response.content.decode())]


def fill(world, count):
    org = Organization.objects.get(pk=world.org)
    with trail.changing(org.id):
        for _ in range(count):
            trail.record(Kind.SIGNED_IN, actor=SYSTEM, target=org)


def export(caller, **query):
    response = caller.send("GET", f"orgs/{caller.org}/audit/export/?{urlencode(query)}")
    assert response.status_code == 200, response.content
    return response


def test_each_filter_finds_exactly_its_events_alone_and_together(world):
    first, other = world.device, world.operator.add_device("Front Desk")
    world.owner.start(first)
    world.operator.start(other)
    world.token.propose(first, template="uptime")
    world.outsider.add_device("Front Desk")
    group = Group.objects.create(org_id=world.org, name="Customer")
    group.devices.add(other.id)
    world.remove_member(world.operator)
    events, gone = world.events(), world.operator.id

    for filters, matches in [
        ({"person": " Operator@Example.com "}, lambda event: event.user_id == gone),
        ({"person": world.owner.id, "by": "Token"}, lambda event: event.actor_kind == "token"),
        ({"device": first.id}, lambda event: event.device_id == first.id),
        ({"device_name": "front  desk"}, lambda event: event.device_id == other.id),
        ({"group": group.id}, lambda event: event.device_id == other.id),
        ({"kind": "Actions"}, lambda event: event.kind.startswith("action.")),
        (
            {"kind": "action.approved", "group": group.id, "person": gone},
            lambda event: (event.kind, event.device_id) == ("action.approved", other.id),
        ),
    ]:
        assert found(world.owner, **filters) == [event.sequence for event in events if matches(event)] != [], filters
    for nothing in ({"person": "outsider@example.com"}, {"person": "nobody"}, {"device_name": "front"}):
        assert found(world.owner, **nothing) == []
    assert found(world.outsider, group=group.id) == found(world.outsider, chain=events[-1].target_id) == []
    assert "Front Desk" in words_of(world.owner.send("GET", f"/orgs/{world.org}/audit/?device_name=front"))

    for name, value in [("kind", "x"), ("since", "soon"), ("until", "9999-12-31"), ("tz", "../x"), ("person", "\0")]:
        reply = world.owner.get(f"orgs/{world.org}/audit/?{urlencode({name: value})}", status=400)
        assert list(reply["fields"]) == [name]
    backwards = world.owner.send("GET", f"/orgs/{world.org}/audit/?since=2026-02-01&until=2026-01-01")
    assert "Until: must be later than the start" in words_of(backwards)


def test_times_are_read_as_typed_and_found_even_where_the_clock_was_set_back(world, time_machine):
    year, numbers = now().year + 1, {}
    for name, moment in [("a", "07-01T10:00"), ("b", "07-03T23:30"), ("c", "07-01T12:00"), ("d", "07-05T00:00")]:
        time_machine.move_to(f"{year}-{moment}:00Z", tick=False)
        fill(world, 1)
        numbers[world.events()[-1].sequence] = name
    world.owner.client.force_login(world.owner.user)

    def between(**times):
        return "".join(numbers.get(number, "") for number in found(world.owner, **times))

    assert between(since=f"{year}-07-02") == "bd"
    assert between(until=f"{year}-07-01") == "ac"
    assert between(since=f"{year}-07-01t12:00z", until=f"{year}-07-05 00:00") == "bc"
    assert between(since=f"{year}-07-04", until=f"{year}-07-04", tz="Europe/Berlin") == "b"
    assert between(since=f"{year}-07-01T14:00:01 02:00") == "bd"


def test_pages_neither_repeat_nor_skip_while_events_arrive(world):
    fill(world, 2 * PAGE_SIZE + 5)
    everything, path = [event.sequence for event in world.events()][::-1], f"/orgs/{world.org}/audit/"

    def follow(response, link):
        address = re.search(f'id="{link}"[^>]* href="([^"]*)"', response.content.decode())
        return address and world.owner.send("GET", path + address[1].replace("&amp;", "&"))

    pages = [world.owner.send("GET", path)]
    while older := follow(pages[-1], "page-after"):
        pages.append(older)
        fill(world, 1)
    assert [number for page in pages for number in on_page(page)] == everything
    assert on_page(follow(pages[2], "page-before")) == on_page(pages[1])


def test_an_auditor_follows_a_chain_without_being_able_to_open_the_action(world):
    auditor = world.add_member("auditor@example.com", Role.AUDITOR)
    action = world.owner.start(world.device, "echo private")
    world.device.link.end(action, "unknown", reason="lost_track")

    def chain(row, caller=auditor):
        return caller.send("GET", f"/orgs/{caller.org}/audit/chain/?of={row['id']}")

    assert "Ending The outcome of Free-form command on box is unknown The device lost track" in words_of(chain(action))
    world.device.link.end(action, result=output("private"))
    shown = words_of(chain(action))
    assert re.search("Request owner@example.com asked .* Decision owner@example.com approved .* succeeded on", shown)
    assert "Ending Free-form command succeeded" in shown
    assert not re.search(f"private|{ID_PATTERN}|no longer match", shown)
    assert auditor.send("GET", f"/actions/{action['id']}/").status_code == 404
    assert b"/actions/act_" not in auditor.send("GET", f"/orgs/{world.org}/audit/").content
    assert b"/actions/act_" in world.owner.send("GET", f"/orgs/{world.org}/audit/").content
    assert (chain(action, world.operator).status_code, chain(action, world.outsider).status_code) == (403, 404)

    opened = world.owner.post(f"devices/{world.device.id}/connections/", {"kind": "terminal"})
    assert "asked for a terminal connection" in words_of(chain(opened))
    Event.objects.filter(target_id=action["id"], kind=Kind.ACTION_APPROVED).update(actor_label="someone else")
    assert "no longer match their hashes" in words_of(chain(action))


def test_a_runs_chain_holds_its_actions_and_no_others(world):
    task = published(world)
    run = do(world.owner, "run", task)
    world.owner.propose(world.device, command="true")
    (action,) = carry_out(world, run)["actions"]
    whole = sorted(event.sequence for row in (run, action) for event in world.events(row))
    assert found(world.owner, chain=run["id"]) == found(world.owner, chain=action["id"]) == whole
    shown = words_of(world.owner.send("GET", f"/orgs/{world.org}/audit/chain/?of={run['id']}"))
    assert "Its actions Template uptime succeeded on box" in shown


def test_a_fleet_runs_chain_accounts_for_each_device_and_for_no_other_run(world):
    devices = [world.device, world.owner.add_device("other")]
    body = {"devices": [device.id for device in devices], "op": "exec", "input": {"template": "uptime"}, "canary": 0}
    runs = [world.owner.post(f"orgs/{world.org}/fleet-runs/", body | {"max_failures": 5}) for _ in range(2)]
    for run in runs[::-1]:
        world.owner.post(f"fleet-runs/{run['id']}/approve/", {"digest": run["digest"]})
        world.work()
        for device, outcome in zip(devices, ("succeeded", "failed"), strict=True):
            device.link.serve(output(), outcome)
        world.work()
    auditor = world.add_member("auditor@example.com", Role.AUDITOR)
    shown = words_of(auditor.send("GET", f"/orgs/{world.org}/audit/chain/?of={runs[0]['id']}"))
    assert "Decision owner@example.com approved Fleet run of uptime" in shown
    assert (shown.count("succeeded on box"), shown.count("failed on other")) == (1, 1)
    first, second = (set(found(auditor, chain=run["id"])) for run in runs)
    assert (len(first), first & second) == (len(second), set())


def test_json_lines_are_whole_verifiable_and_audited(world, monkeypatch):
    monkeypatch.setattr(exports, "BATCH", 3)
    world.owner.start(world.owner.add_device("Büro 东京"))
    token, before = world.token, len(world.events())
    response = export(token, format="JSONL")
    fill(world, 2)
    previous, lines = "0" * 64, []
    for piece in response.streaming_content:
        assert not connection.in_atomic_block
        lines += piece.splitlines()
    for line in lines:
        event = json.loads(line)
        claimed = event.pop("hash")
        assert hashlib.sha256(json.dumps(event, sort_keys=True, separators=(",", ":")).encode()).hexdigest() == claimed
        assert event["previous"] == previous
        previous = claimed
    assert len(lines) == int(response["X-Event-Count"]) == before

    since = now() - timedelta(days=1)
    some = export(world.owner, format="jsonl", kind="actions", since=since.isoformat()).getvalue().splitlines()
    assert [json.loads(line)["sequence"] for line in some] == found(world.owner, kind="actions")
    world.owner.send("HEAD", f"/orgs/{world.org}/audit/export/?format=csv")
    whole, filtered = world.events(kind=Kind.AUDIT_EXPORTED)
    assert (whole.actor_id, whole.details) == (token.id, {"format": "jsonl", "events": before, "through": before})
    assert (filtered.details["filter_kind"], filtered.details["events"]) == ("actions", len(some))
    world.operator.get(f"orgs/{world.org}/audit/export/?format=csv", status=403)
    assert world.owner.get(f"orgs/{world.org}/audit/export/", status=400)["fields"].keys() == {"format"}


def test_csv_cells_are_inert(world):
    names = ["=1+1", "+1", "-1", "@SUM(1)", 'a;=1;"@b', "\uff1d1", "a\u202eb", 'plain, "quoted" 东京']
    for name in names:
        world.owner.add_device(name, connect=False)
    response = world.owner.send("GET", f"/orgs/{world.org}/audit/export/?format=csv&kind=device.enrolled")
    assert re.fullmatch(r'attachment; filename="audit-acme-\w+\.csv"', response["Content-Disposition"])
    rows = list(csv.DictReader(io.StringIO(response.getvalue().decode("utf-8-sig"))))
    expected = ["'=1+1", "'+1", "'-1", "'@SUM(1)", "a;'=1;'\"@b", "'\uff1d1", "a<U+202E>b", names[-1]]
    assert [row["target_label"] for row in rows] == [row["device_name"] for row in rows] == expected
    assert [exports.inert(text) for text in (" =1", "a\n=1", "\r=1")] == ["' =1", "a\n'=1", "<U+000D>=1"]


@pytest.mark.parametrize("loss", ["role", "sign-in", "token"])
def test_an_export_stops_when_access_is_lost(world, monkeypatch, loss):
    monkeypatch.setattr(exports, "BATCH", 1)
    fill(world, 3)
    caller = world.admin.new_token() if loss == "token" else world.admin
    pieces = export(caller, format="jsonl").streaming_content
    assert next(pieces)
    if loss == "role":
        Membership.objects.filter(user=caller.user).update(role=Role.OPERATOR)
    elif loss == "token":
        world.admin.post(f"orgs/{world.org}/api-tokens/{caller.id}/revoke/")
    else:
        caller.client.logout()
    with pytest.raises(Refusal):
        next(pieces)


def test_every_kind_can_be_chosen():
    assert {kind for area in AREAS for kind in kinds_in(area)} == {kind for kind in Kind if "instance." not in kind}
