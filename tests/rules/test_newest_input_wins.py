"""newest-input-wins: an answer to an older message is never saved as the answer to a newer one."""

import json

import pytest

from apps.assistant import providers
from tests.support.model_server import call, reply, say
from tests.support.world import output, race


def said(conversation):
    return [(message["kind"] or message["role"], message["text"]) for message in conversation["messages"]]


@pytest.mark.parametrize("old", [say("Old answer."), call("exec", command="true")], ids=["text", "tool call"])
def test_newest_input_wins_over_an_answer_that_is_complete_but_unsaved(world, model, monkeypatch, old):
    model.script(old, say("New answer."))
    world.owner.connect_model(model)
    conversation, complete = world.owner.post(f"devices/{world.device.id}/conversations/"), providers.complete

    def overtaken(*args, **kwargs):
        answer = complete(*args, **kwargs)
        if len(model.requests) == 1:
            world.owner.say("Second.", conversation)
        return answer

    monkeypatch.setattr(providers, "complete", overtaken)
    after = world.owner.ask(world.device, "First.", conversation)
    after["messages"] = [message for message in after["messages"] if not message["unfinished"]]
    assert said(after) == [
        ("user", "First."),
        ("superseded", "Set aside for your newer message."),
        ("user", "Second."),
        ("assistant", "New answer."),
    ]
    assert after["actions"] == []


def test_newest_input_wins_over_an_answer_that_is_streaming(world, model):
    old = say("Half of an old answer.").held(after="Half of")
    model.script(old, say("New answer."))
    world.owner.connect_model(model)
    conversation = world.owner.say("First.", world.owner.post(f"devices/{world.device.id}/conversations/"))

    def interrupt():
        old.wait_reached()
        world.owner.say("Second.", conversation)
        old.wait_hung_up()

    race(world.work, interrupt)
    finished = [message for message in world.owner.follow(conversation)["messages"] if not message["unfinished"]]
    assert [message["text"] for message in finished if message["ai_generated"]] == ["New answer."]
    assert model.requests[1].user_texts[-1].endswith("Second.")
    assert "Half of" not in str(model.requests[1].raw)


@pytest.mark.parametrize("approved", [False, True])
def test_newest_input_wins_and_takes_back_what_is_unsent(world, model, approved):
    model.script(call("exec", command="true"), say("Very well."))
    world.owner.connect_model(model)
    conversation = world.owner.ask(world.device, "Run it.")
    (action,) = conversation["actions"]
    if approved:
        world.owner.approve(action)
    world.owner.ask(world.device, "No, wait.", conversation)
    assert world.owner.standing(action) == ("not_started" if approved else "denied", "cancelled")
    assert world.device.link.attend() == []
    assert json.loads(model.requests[1].tool_results[0])["status"] == "not_executed"


def test_newest_input_wins_without_claiming_that_a_started_command_stopped(world, model):
    model.script(reply(calls=[call("exec", command="one"), call("exec", command="two")]), say("Very well."))
    world.owner.connect_model(model)
    conversation = world.owner.ask(world.device, "Run them.")
    action = world.owner.approve(conversation["actions"][0])
    world.device.link.dispatches()
    after = world.owner.ask(world.device, "Something else.", conversation)
    assert "has not been stopped" in dict(said(after))["superseded"]
    assert [json.loads(told)["status"] for told in model.requests[1].tool_results] == ["still_running", "not_executed"]
    assert world.device.link.attend() == []

    world.device.link.end(action, result=output())
    world.scan()
    assert [action["state"] for action in world.owner.follow(conversation)["actions"]] == ["succeeded"]
    assert len(model.requests) == 2


def test_newest_input_wins_when_messages_race(world, model):
    model.script(say("One answer."))
    world.owner.connect_model(model)
    conversation = world.owner.post(f"devices/{world.device.id}/conversations/")
    race(*[lambda: world.owner.say("Hello.", conversation)] * 3)
    kinds = [kind for kind, _ in said(world.owner.follow(conversation))]
    assert kinds == ["user", "superseded", "user", "superseded", "user", "assistant"]
