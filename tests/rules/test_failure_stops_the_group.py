"""failure-stops-the-group: after a call that didn't succeed, the group's later writes are not even proposed."""

import json

import pytest

from tests.support.granting import with_logs_granted
from tests.support.model_server import call, reply, say
from tests.support.world import logs, output


def run(outcome, **more):
    def end(world, action):
        world.owner.approve(action)
        world.device.link.serve(output(), outcome, **more)

    return end


def expire(world, _):
    world.travel(121)
    world.device.link.beat()
    world.scan()


ENDINGS = {
    "denied": (lambda world, action: world.owner.do("deny", action), "denied_by_user"),
    "expired": (expire, "not_executed"),
    "refused by the device": (run("not_started", reason="busy"), "not_executed"),
    "failed": (run("failed"), "failed"),
    "stopped": (run("stopped"), "stopped"),
    "timed out": (run("timed_out"), "timed_out"),
    "unknown": (run("unknown", reason="lost_track"), "unknown"),
}


def told(request):
    return [json.loads(result) for result in request.tool_results]


@pytest.mark.parametrize("ending", ENDINGS)
def test_failure_stops_the_group_and_each_ending_keeps_its_name(world, model, ending):
    end, status = ENDINGS[ending]
    model.script(reply(calls=[call("exec", command="one"), call("recent_logs"), call("exec", command="two")]), say("."))
    world.owner.connect_model(model)
    conversation = world.owner.ask(world.device, "Go.", with_logs_granted(world))
    (first,) = conversation["actions"]
    end(world, first)
    world.work()
    world.device.link.serve(logs())
    assert [action["op"] for action in world.owner.follow(conversation)["actions"]] == ["exec", "recent_logs"]
    results = told(model.requests[1])
    assert [result["status"] for result in results] == [status, "succeeded", "not_executed"]
    assert set(results[2]) == {"status", "manager_note"}


@pytest.mark.parametrize(
    "first",
    [call("no_such_tool"), ("exec", "{not JSON"), call("exec", template="missing"), call("exec", command="rm -rf /")],
    ids=["no tool", "bad JSON", "bad input", "blocked"],
)
def test_failure_stops_the_group_when_a_call_was_never_executed(world, model, first):
    model.script(reply(calls=[first, call("exec", command="two")]), call("exec", command="three"))
    world.owner.connect_model(model)
    actions = world.owner.ask(world.device, "Go.")["actions"]
    assert [result["status"] for result in told(model.requests[1])] == ["not_executed"] * 2
    # The next group starts afresh.
    assert [action["plan"]["input"]["command"] for action in actions if action["state"] == "proposed"] == ["three"]


def test_failure_stops_the_group_while_success_lets_it_go_on_one_at_a_time(world, model):
    model.script(reply(calls=[call("exec", command="one"), call("exec", command="two")]))
    world.owner.connect_model(model)
    conversation = world.owner.ask(world.device, "Go.")
    (first,) = conversation["actions"]
    run("succeeded")(world, first)
    assert [action["state"] for action in world.owner.follow(conversation)["actions"]] == ["succeeded", "proposed"]
