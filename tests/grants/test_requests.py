"""Asking, listing and revoking, and who may."""

import json

from apps.grants.models import PermissionRequest
from tests.support.granting import LOGS, decide, go_on, granted, pass_time, requested, revoke, statuses, told, wants
from tests.support.model_server import reply, say
from tests.support.world import stored


def test_a_request_that_makes_no_sense_is_refused_with_its_cause(world, model):
    world.owner.connect_model(model)
    causes = {
        "empty scope": LOGS | {"resources": []},
        "must be one of": LOGS | {"operations": ["everything"]},
        "`..`": LOGS | {"resources": ["/var/log/.."]},
        "absolute folders": {"operations": ["read_file"], "resources": ["*"]},
        "item of its own": {"operations": ["exec"], "resources": ["*"]},
        "less than or equal": LOGS | {"uses": 10**9},
        "not a known field": LOGS | {"exports": ["elsewhere.example"]},
    }
    conversation = go_on(world, model, None, reply(calls=[wants(item) for item in causes.values()]), say("Sorry."))
    for cause, result in zip(causes, told(conversation), strict=True):
        assert result["status"] == "not_executed"
        assert cause in result["manager_note"]
    assert conversation["permission_requests"] == []


def test_a_request_that_nobody_decides_expires(world, model):
    conversation, request = requested(world, model)
    pass_time(world, 3601)
    decide(world.owner, request, status=409, code="not_pending")
    model.script(say("Nobody answered."))
    world.scan()
    assert statuses(world.owner.follow(conversation)) == ["expired"]


def test_only_the_owner_in_person_decides(world, model):
    _, request = requested(world, model)
    for caller, status in [(world.token, 403), (world.admin, 404), (world.operator, 404), (world.outsider, 404)]:
        decide(caller, request, status=status)
        assert caller.get("permission-requests/?state=Pending")["results"] == ([request] if status == 403 else [])
    assert PermissionRequest.objects.get().state == "pending"


def test_the_list_shows_what_is_live_and_a_second_revoke_changes_nothing(world, model):
    _, grant = granted(world, model, uses=2)
    assert (grant["live"], grant["uses_left"]) == (True, 2)
    for caller, status in [(world.token, 403), (world.operator, 404), (world.outsider, 404)]:
        revoke(caller, grant, status=status)
        assert caller.get("grants/?live=true")["results"] == ([grant] if status == 403 else [])
    revoked = revoke(world.admin, grant)
    assert revoked["live"] is False
    assert revoke(world.owner, grant) == revoked
    assert world.owner.get("grants/?live=true")["results"] == []
    assert world.kinds(grant) == ["given", "revoked"]
    assert "/var/log" not in json.dumps(stored()["Event"], default=str)
