"""policy-version: a request, grant or publication from before a change of policy doesn't continue."""

from apps.grants.models import Continuation, Grant
from tests.support.granting import decide, go_on, granted, read_log, requested, standings
from tests.support.model_server import say
from tests.support.scheduling import HOUR, allow_standing, do, next_run, notices, published, runs_of, state


def change_and_change_back(world):
    world.owner.set_policy(mode="suggest")
    world.owner.set_policy(mode="confirm")


def test_policy_version_a_grant_is_not_upgraded(world, model):
    conversation, _ = granted(world, model)
    change_and_change_back(world)
    conversation = go_on(world, model, conversation, read_log(), say("No."))
    assert (standings(conversation), conversation["grants"][0]["live"]) == ([("blocked", "no_grant")], False)


def test_policy_version_a_request_can_no_longer_be_decided(world, model):
    conversation, request = requested(world, model)
    change_and_change_back(world)
    decide(world.owner, request, status=409, code="policy_changed")
    conversation = world.owner.follow(conversation)
    assert (conversation["state"], conversation["permission_requests"][0]["state"]) == ("idle", "expired")
    assert not Grant.objects.exists()


def test_policy_version_a_decision_does_not_continue(world, model):
    conversation, request = requested(world, model)
    decide(world.owner, request)
    change_and_change_back(world)
    assert world.owner.follow(conversation)["messages"][-1]["kind"] == "policy_changed"
    assert (len(model.requests), Continuation.objects.get().state) == (1, "superseded")


def test_policy_version_a_task_needs_a_new_publish(world):
    task = published(world)
    change_and_change_back(world)
    world.woken.clear()
    world.travel(HOUR)
    world.scan()
    assert (state(world, task), runs_of(world, task), notices()) == (("paused", "policy_changed"), [], ["paused"])
    for verb in ("resume", "run"):
        do(world.owner, verb, task, status=409, code="policy_changed")
    do(world.owner, "publish", task)
    assert next_run(world, task)["state"] == "waiting"


def test_policy_version_an_approval_in_advance_is_not_sent(world):
    allow_standing(world)
    run = next_run(world, published(world, {"expires_in_s": 9 * HOUR, "uses_per_run": 1}))
    world.owner.set_policy(mode="confirm")
    world.owner.set_policy(mode="standing")
    assert world.device.link.dispatches() == []
    assert state(world, run) == ("failed", "policy_changed")
