"""redact-first, the Manager's part: when a result could not be redacted, the turn stops with no model call."""

import json

import pytest

from tests.support.granting import with_logs_granted
from tests.support.model_server import call, reply, say


@pytest.mark.parametrize("first", [call("recent_logs"), call("exec", command="env")], ids=["read", "command"])
def test_redact_first_a_failure_ends_the_turn_with_no_model_call(world, model, first):
    model.script(reply(calls=[first, call("system_info")]), say("I could not read it."))
    world.owner.connect_model(model)
    conversation = world.owner.ask(world.device, "Look.", with_logs_granted(world))
    if conversation["state"] == "waiting":
        world.owner.approve(conversation["actions"][0])
    world.device.link.serve(None, "failed", reason="redaction_failed")
    world.scan()
    stopped = world.owner.follow(conversation)
    assert (stopped["state"], stopped["messages"][-1]["kind"]) == ("idle", "redaction_failed")
    assert (len(model.requests), len(stopped["actions"]), world.device.link.attend()) == (1, 1, [])

    assert world.owner.ask(world.device, "Well?", conversation)["messages"][-1]["text"] == "I could not read it."
    told = [json.loads(result) for result in model.requests[1].tool_results]
    assert [(result["status"], "device_result" in result) for result in told] == [
        ("failed", False),
        ("not_executed", False),
    ]
