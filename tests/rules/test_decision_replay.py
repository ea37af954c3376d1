"""decision-replay: the same decision again gives the first receipt and does nothing more."""

from collections import Counter
from functools import partial

import pytest

from apps.grants.models import Continuation, Grant, PermissionRequest
from tests.support.granting import CONTAINERS, LOGS, decide, pass_time, requested
from tests.support.model_server import say
from tests.support.world import Caller, race, stored


def test_decision_replay_gives_the_first_receipt_even_once_the_grant_has_expired(world, model):
    _, request = requested(world, model, LOGS, CONTAINERS)
    first = decide(world.owner, request, {"uses": 1}, {"resources": ["db", "web"]})
    model.script(say("Done."))
    world.work()
    for seconds in (0, 7200):
        pass_time(world, seconds)
        before = stored()
        backwards = request | {"items": request["items"][::-1]}
        assert decide(world.owner, backwards, {"resources": ["web", "db"]}, {"uses": 1}) == first
        assert stored() == before
        assert not world.woken
    assert len(model.requests) == 2


def test_decision_replay_a_different_decision_is_a_conflict(world, model):
    _, request = requested(world, model)
    decide(world.owner, request, {"uses": 2})
    before = stored()
    for other in ({}, {"uses": 1}, {"approve": False}, {"uses": 2, "exports": []}):
        decide(world.owner, request, other, status=409, code="already_decided")
    assert stored() == before


@pytest.mark.parametrize("damage", [lambda _: None, lambda _: {"granted": 7}, lambda whole: whole | {"granted": []}])
def test_decision_replay_a_lost_receipt_is_not_rebuilt(world, model, damage):
    conversation, request = requested(world, model)
    PermissionRequest.objects.update(receipt=damage(decide(world.owner, request)))
    decide(world.owner, request, status=409, code="receipt_missing")
    assert world.owner.follow(conversation)["messages"][-1]["kind"] == "records_damaged"
    assert (Grant.objects.count(), len(model.requests)) == (1, 1)


def test_decision_replay_twenty_racing_callers_make_one_decision(world, model):
    _, request = requested(world, model)

    def send(caller, uses):
        body = {"revision": request["revision"], "items": [{"id": "1", "approve": True, "uses": uses}]}
        response = caller.send("POST", f"permission-requests/{request['id']}/decision/", body)
        return uses, response.status_code, response.json()

    answers = race(*[partial(send, Caller(world, world.org, world.owner.user), 1 + n % 2) for n in range(20)])
    won = Grant.objects.get().uses
    assert Counter((uses == won, status) for uses, status, _ in answers) == {(True, 200): 10, (False, 409): 10}
    assert len({str(receipt) for _, status, receipt in answers if status == 200}) == 1
    assert (Continuation.objects.count(), world.kinds(request)) == (1, ["requested", "decided"])
