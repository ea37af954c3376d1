"""narrow-only: a decision grants what was asked for, or less."""

import pytest

from apps.grants import scopes
from apps.grants.models import Continuation, Grant
from tests.support.granting import CONTAINERS, LOGS, decide, read_log, requested, standings, told
from tests.support.model_server import call, say
from tests.support.world import logs


def test_narrow_only_anything_wider_is_rejected_and_grants_nothing(world, model):
    _, request = requested(world, model, LOGS, CONTAINERS)
    for field, wider in [
        ("uses", 4),
        ("lifetime_s", 601),
        ("operations", ["recent_logs", "container_logs"]),
        ("exports", ["elsewhere.example"]),
        ("resources", ["/var"]),
        ("resources", ["/var/log", "/etc"]),
        ("resources", ["/var/logs"]),
        ("resources", ["*"]),
        ("resources", ["journal"]),
        ("resources", ["db"]),  # The other item's.
        ("resources", []),
    ]:
        refusal = decide(world.owner, request, {field: wider}, status=400)
        assert list(refusal["fields"]) == ["items.0"]
        assert field in refusal["detail"]
    assert "`..`" in decide(world.owner, request, {"resources": ["/var/log/../lib"]}, status=400)["detail"]
    assert not Grant.objects.exists()
    assert not Continuation.objects.exists()
    assert world.owner.get(f"permission-requests/{request['id']}/") == request


def test_narrow_only_a_name_that_resembles_any_is_not_any(world, model):
    _, request = requested(world, model, LOGS | {"resources": ["*.service"]})
    decide(world.owner, request, {"resources": ["*"]}, status=400)


def test_narrow_only_each_item_is_decided_once(world, model):
    _, request = requested(world, model, LOGS, CONTAINERS)
    for ids in (["1"], ["1", "1"], ["1", "3"], ["1", "2", "2"], []):
        decide(world.owner, request | {"items": [{"id": each} for each in ids]}, status=400)
    assert not Grant.objects.exists()


def test_narrow_only_what_was_dropped_stays_dropped(world, model):
    both = LOGS | {"operations": ["recent_logs", "container_list"]}
    conversation, request = requested(world, model, both, CONTAINERS)
    narrowing = {"operations": [" Recent_Logs "], "resources": ["/var//log/nginx/"], "uses": 2, "lifetime_s": 60}
    receipt = decide(world.owner, request, narrowing, {"approve": False})
    clean = {"operations": ["recent_logs"], "resources": ["/var/log/nginx"]}
    assert [entry["item"] for entry in receipt["granted"]] == [request["items"][0] | narrowing | clean]
    assert receipt["denied"] == ["2"]
    dropped = read_log(), call("container_list"), call("container_logs", container="db")
    model.script(*dropped, read_log("/var/log/nginx/error.log"), say("Done."))
    world.work()
    assert world.device.link.serve(logs("kept")).plan.within == "/var/log/nginx"
    conversation = world.owner.follow(conversation)
    assert standings(conversation) == [("blocked", "no_grant")] * 3 + [("succeeded", None)]
    assert told(conversation)[0]["grants_you_hold"] == [clean | {"uses_left": 2}]


def test_narrow_only_the_revision_and_the_contract_are_checked_again(world, model, monkeypatch):
    _, request = requested(world, model)
    decide(world.owner, request | {"revision": request["revision"] + 1}, status=409, code="stale_revision")
    monkeypatch.setitem(scopes.OPERATIONS, "recent_logs", scopes.OPERATIONS["container_logs"])
    decide(world.owner, request, status=409, code="contract_changed")
    assert not Grant.objects.exists()


@pytest.mark.parametrize("change", [{"allow_logs": False}, {"locked": True}, {"operations": ["exec"]}, None])
def test_narrow_only_readiness_is_checked_again(world, model, change):
    _, request = requested(world, model)
    if change:
        world.device.link.beat(**change)
    else:
        world.travel(60)  # What the device last reported has expired.
    decide(world.owner, request, status=409, code="device_not_ready")
    assert not Grant.objects.exists()
    assert decide(world.owner, request, {"approve": False})["denied"] == ["1"]


def test_narrow_only_no_resource_is_shown_or_taken_as_a_limit_where_it_is_none(world, model):
    _, request = requested(world, model, {"operations": ["container_list"], "resources": ["db", "web"]})
    assert request["items"][0]["resources"] == []
    assert "resources" in decide(world.owner, request, {"resources": ["web"]}, status=400)["detail"]
    assert decide(world.owner, request)["granted"][0]["item"]["resources"] == []
