"""The turn loop's limits, and what happens when a provider or a worker fails."""

import json
from unittest import mock

import pytest
from cryptography.fernet import Fernet
from django.db import OperationalError

from apps.actions import gate
from apps.assistant import loop, providers
from apps.assistant.models import ModelSettings
from apps.assistant.providers import completion
from tests.support.model_server import call, error, raw, reply, say
from tests.support.world import output


def last(conversation):
    return conversation["state"], conversation["messages"][-1]["kind"] or conversation["messages"][-1]["text"]


@pytest.fixture
def ask(world, model):
    """Sends each message to the same conversation."""
    world.owner.connect_model(model)
    conversation = world.owner.post(f"devices/{world.device.id}/conversations/")
    return lambda text="Hello.": world.owner.ask(world.device, text, conversation)


def test_a_turn_has_40_rounds(model, ask):
    model.script(*[call("no_such_tool")] * 40, say("Afresh."))
    assert (last(ask()), len(model.requests)) == (("idle", "round_limit"), 40)
    assert last(ask()) == ("idle", "Afresh.")


def test_a_turn_has_20_calls_of_one_tool(world, model, ask):
    world.device.link.beat(locked=True)  # So that each call ends at once.
    many = reply(calls=[call("system_info")] * 11)
    model.script(many, many, call("process_list"), say("Enough."), call("system_info"), say("Afresh."))
    assert [action["op"] for action in ask()["actions"]] == ["system_info"] * 20 + ["process_list"]
    assert ["20 times" in result for result in model.requests[2].tool_results] == [False] * 20 + [True] * 2
    assert len(ask()["actions"]) == 22


FAILURES = {
    "bad key": (error(401), "provider_error"),
    "overloaded": (error(503, times=3), "provider_error"),
    "not an API": (raw(200, b"<html>Welcome</html>"), "provider_error"),
    "broken off": (say("Half an answer.").broken(after="Half"), "provider_error"),
    "cut short": (reply("Half", cut_short=True), "cut_short"),
}


@pytest.mark.parametrize("protocol", ["openai", "anthropic"])
def test_a_providers_failure_is_a_plain_notice_and_the_conversation_goes_on(world, model, ask, monkeypatch, protocol):
    monkeypatch.setattr(completion, "RETRY_WAITS_S", (0, 0))
    world.owner.connect_model(model, protocol)
    for name, (step, kind) in FAILURES.items():
        model.script(step, say("Better."))
        failed = ask()
        assert last(failed) == ("idle", kind), name
        assert (failed["messages"][-1]["role"], failed["messages"][-1]["ai_generated"]) == ("notice", False)
        assert last(ask()) == ("idle", "Better."), name


def test_an_empty_answer_says_so(model, ask):
    model.script(say(""))
    assert last(ask()) == ("idle", "empty_answer")


def test_nul_and_lone_surrogates_from_a_model_are_stored(model, ask):
    odd = "a\0b\ud800"
    model.script(
        reply(odd, [(odd, odd), ("exec", json.dumps({"command": odd})), call("exec", command="a\0")]), say(odd)
    )
    conversation = ask()
    assert (conversation["state"], conversation["actions"], model.unused_steps) == ("idle", [], 0)


def test_with_no_model_a_message_is_refused_and_a_waiting_turn_ends(world, model, ask):
    model.script(call("exec", command="true"))
    conversation = ask()
    world.owner.request("DELETE", f"orgs/{world.org}/model/")
    world.owner.post(f"conversations/{conversation['id']}/messages/", {"text": "Hi."}, status=409, code="no_model")
    world.owner.approve(conversation["actions"][0])
    world.device.link.serve(output())
    assert last(world.owner.follow(conversation)) == ("idle", "no_model")


def test_a_key_that_no_longer_decrypts_is_asked_for_again(world, model, ask):
    """As when the database is restored without its key files."""
    ModelSettings.objects.update(encrypted_key=Fernet(Fernet.generate_key()).encrypt(b"old").decode())
    failed = ask()
    assert last(failed) == ("idle", "key_lost")
    assert "key" in failed["messages"][-1]["text"]
    without_key = {name: value for name, value in model.settings().items() if name != "api_key"}
    assert list(world.owner.request("PUT", f"orgs/{world.org}/model/", without_key, status=400)["fields"]) == [
        "api_key"
    ]
    world.owner.connect_model(model)
    model.script(say("Better."))
    assert last(ask()) == ("idle", "Better.")


def test_a_scan_finds_a_turn_whose_wake_ups_were_all_lost(world, model):
    model.script(call("exec", command="true"), say("It ran."))
    world.owner.connect_model(model)
    conversation = world.owner.say("Go.", world.owner.post(f"devices/{world.device.id}/conversations/"))
    world.woken.clear()
    world.scan()
    world.owner.approve(world.owner.follow(conversation)["actions"][0])
    world.device.link.serve(output())
    world.woken.clear()
    world.scan()
    assert last(world.owner.follow(conversation)) == ("idle", "It ran.")


def test_a_worker_that_lost_its_lease_writes_nothing(world, model, ask, monkeypatch):
    model.script(call("exec", command="true"))
    complete = providers.complete

    def stalled(*args, **kwargs):
        answer = complete(*args, **kwargs)
        world.travel(loop.LEASE.total_seconds() + 1)
        world.scan()
        return answer

    monkeypatch.setattr(providers, "complete", stalled)
    conversation = ask()
    assert (last(conversation), conversation["actions"], len(model.requests)) == (("idle", "interrupted"), [], 1)


def test_a_preview_proposed_again_is_explained_in_its_conversation(world, model, ask):
    world.device.link.beat(ceiling="suggest")
    model.script(call("exec", command="true"), say("It can't run yet."), say("It ran."))
    conversation = ask()
    world.device.link.beat(ceiling="confirm")
    again, same = (world.owner.do("propose-again", conversation["actions"][0]) for _ in range(2))
    assert (again, world.owner.follow(conversation)["state"]) == (same, "waiting")
    world.owner.approve(again)
    world.device.link.serve(output("the-output"))
    assert last(world.owner.follow(conversation)) == ("idle", "It ran.")
    assert str(model.requests[2].raw).count("the-output") == 1


def test_a_follow_up_with_nothing_to_name_it_by_is_refused(world, model, ask):
    model.script(call("propose_follow_up", prompt="\u200b", in_minutes=5), say("Sorry."))
    assert last(ask()) == ("idle", "Sorry.")
    assert "must not be blank" in str(model.requests[1].tool_results)


def test_a_step_that_raises_ends_its_turn_and_is_not_tried_for_ever(world, model, ask, monkeypatch, caplog):
    monkeypatch.setattr(gate, "record", lambda *args, **details: 1 / 0)
    model.script(call("exec", command="true"), say("Afresh."))
    conversation = ask()
    assert (last(conversation), conversation["actions"]) == (("idle", "records_damaged"), [])
    assert "ZeroDivisionError" in caplog.text
    assert last(ask()) == ("idle", "Afresh.")


def test_a_step_that_loses_its_database_is_taken_again(world, model, ask):
    model.script(call("exec", command="true"))
    with mock.patch.object(gate, "record", side_effect=OperationalError), pytest.raises(OperationalError):
        ask()
    world.scan()
    assert [action["state"] for action in world.owner.get("actions/")["results"]] == ["proposed"]
