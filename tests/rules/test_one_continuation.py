"""one-continuation: a decision lets its turn go on once, and only the turn that asked."""

from functools import partial

import pytest

from apps.assistant import loop
from apps.assistant.models import Conversation, Message, Turn
from apps.grants.models import Continuation, Grant, PermissionRequest
from tests.support.crashes import crash_at
from tests.support.granting import CONTAINERS, decide, go_on, granted, read_log, requested, revoke, statuses, told
from tests.support.model_server import say
from tests.support.world import logs, race, stored


def test_one_continuation_commits_with_the_decision_and_its_grants(world, model):
    _, request = requested(world, model)
    before = stored()
    with crash_at(world, "permissions.decided"):
        decide(world.owner, request)
    assert stored(but=["Device", "Link"]) == {name: before[name] for name in set(before) - {"Device", "Link"}}
    decide(world.owner, request)
    assert (Continuation.objects.get().state, Grant.objects.count()) == ("pending", 1)


def test_one_continuation_needs_no_browser_and_no_wake_up(world, model):
    conversation, request = requested(world, model)
    decide(world.owner, request)
    world.woken.clear()
    world.owner.client.logout()
    model.script(say("Carried on."))
    world.scan()
    world.scan()
    assert Message.objects.filter(conversation=conversation["id"]).last().text == "Carried on."
    assert (Continuation.objects.get().state, len(model.requests)) == ("started", 2)


def test_one_continuation_is_claimed_by_one_of_many_workers(world, model):
    conversation, request = requested(world, model)
    decide(world.owner, request)
    model.script(say("Once."))
    race(*[partial(loop.advance, Turn.objects.get().id)] * 8)
    assert (statuses(world.owner.follow(conversation)), len(model.requests)) == (["decided"], 2)


def test_one_continuation_that_started_never_returns_to_pending(world, model):
    conversation, request = requested(world, model)
    decide(world.owner, request)
    model.script(say("Lost."))
    with crash_at(world, "model.called"):
        world.work()
    decide(world.owner, request)
    world.scan()
    assert world.owner.follow(conversation)["messages"][-1]["kind"] == "interrupted"
    assert (Continuation.objects.get().state, len(model.requests)) == ("started", 2)


def test_one_continuation_new_input_supersedes_one_that_is_unclaimed(world, model):
    conversation, request = requested(world, model)
    decide(world.owner, request)
    conversation = go_on(world, model, conversation, read_log(), say("For the new message."))
    world.device.link.serve(logs("line"))
    assert statuses(world.owner.follow(conversation)) == ["decided", "succeeded"]
    assert Continuation.objects.get().state == "superseded"
    assert [request.user_texts[-1] for request in model.requests[1:]] == ["Go on.", "Go on."]


def test_one_continuation_new_input_withdraws_a_request(world, model):
    conversation, request = requested(world, model)
    assert statuses(go_on(world, model, conversation, say("Very well."))) == ["withdrawn"]
    decide(world.owner, request, status=409, code="not_pending")
    assert not Continuation.objects.exists()


@pytest.mark.parametrize(
    ("rows", "change"),
    [
        (Continuation, {"state": "started"}),
        (Continuation, {"decision_digest": "0" * 64}),
        (Conversation, {"revision": 9}),
        (PermissionRequest, {"conversation_version": 0}),
        (Grant, {"resources": ["/"]}),
    ],
)
def test_one_continuation_is_claimed_only_against_its_own_records(world, model, rows, change):
    conversation, request = requested(world, model)
    decide(world.owner, request)
    rows.objects.update(**change)
    assert world.owner.follow(conversation)["messages"][-1]["kind"] == "records_damaged"
    assert len(model.requests) == 1


def test_one_continuation_has_the_grants_that_are_live_now(world, model):
    conversation, _ = granted(world, model)
    conversation, request = requested(world, model, CONTAINERS, conversation=conversation)
    revoke(world.owner, {"id": decide(world.owner, request)["granted"][0]["grant"]})
    model.script(read_log(), say("Done."))
    world.work()
    world.device.link.serve(logs("line"))
    _, decided, read = told(world.owner.follow(conversation))
    assert [grant["operations"] for grant in decided["grants_you_hold"]] == [["recent_logs"]]
    assert read["status"] == "succeeded"
