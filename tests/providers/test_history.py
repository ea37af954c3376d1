import json
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from apps.assistant.providers import AssistantTurn, ToolCall, ToolResult, UserText
from apps.assistant.providers.history import NO_RESULT, exchanges
from tests.providers.helpers import QUESTION, answered, ask, both_protocols, connect, failure
from tests.support.model_server import ModelServer, call, events, reply, say

texts = st.sampled_from(["", " \n", "text", "nul\0", "half \ud83d"])
ids = st.sampled_from(["", "call_1", "call_2", "toolu_01A", "functions.exec:0", "x" * 80])
arguments = st.sampled_from(
    ["", "{}", '{"a": 1}', '{"a": ', "[]", '{"a": NaN}', '{"a": 1e999}', r'{"a": "\ud800"}', '{"a":' * 5000]
)
calls = st.builds(ToolCall, ids, st.sampled_from(["exec", "", "no such.tool"]), arguments)
items = st.one_of(
    st.builds(UserText, texts),
    st.builds(AssistantTurn, texts, st.lists(calls, max_size=3).map(tuple), st.none()),
    st.builds(ToolResult, ids, texts, st.booleans()),
)


@both_protocols
@settings(derandomize=True, max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))
@given(history=st.lists(items, max_size=8))
def test_any_history_is_accepted(server, protocol, history):
    server.script(say("Fine."))
    assert ask(connect(server, protocol), history, tools=[]).text == "Fine."
    assert not server.rejections


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(items, max_size=6), st.lists(items, max_size=6))
def test_what_came_before_a_reply_never_changes(before, after):
    prefix = exchanges(before)
    assert exchanges([*before, AssistantTurn("A reply."), *after])[: len(prefix)] == prefix


@both_protocols
def test_results_stay_with_their_calls_and_a_missing_one_is_called_unknown(server, protocol):
    one, two = ToolCall("call_0", "system_info", "{}"), ToolCall("call_1", "exec", "{}")
    history = [
        QUESTION,
        AssistantTurn("", (one, two)),
        UserText("Stop."),
        ToolResult("call_0", "first", False),
        AssistantTurn("", (one, two)),
        ToolResult("call_1", "third", True),
        ToolResult("call_0", "second", False),
    ]
    server.script(say("Fine."))
    ask(connect(server, protocol), history)
    assert server.requests[0].tool_results == ["first", NO_RESULT, "second", "third"]
    assert server.requests[0].user_texts == [QUESTION.text, "Stop."]


@pytest.mark.parametrize(("flavour", "protocol"), [("deepseek", "openai"), ("thinking", "anthropic")])
@pytest.mark.parametrize("thinking", ["Let me think.", ""])
def test_reasoning_is_replayed_and_never_shown(flavour, protocol, thinking):
    with ModelServer(flavour) as server:
        step = reply("Looking.", [call("system_info"), call("disk_usage")], thinking=thinking)
        server.script(step, step, say("Logs."), say("Yes."))
        history, seen = [QUESTION], []
        for following in ([], [UserText("And?")], [UserText("Sure?")], []):
            answer = ask(connect(server, protocol), history, on_text=seen.append)
            assert "think" not in repr(answer)
            history += [*answered(replace(answer, replay=json.loads(json.dumps(answer.replay)))), *following]
        assert "".join(seen) == "Looking.Looking.Logs.Yes."
        assert not server.rejections


def test_thinking_is_refused_when_left_out_or_after_a_changed_prefix():
    with ModelServer("thinking") as server:
        server.script(call("system_info"))
        connection = connect(server, "anthropic")
        first = ask(connection)
        assert "signature" in failure(ask, connection, [QUESTION, *answered(first)], system="Changed.").message
        assert "modified" in failure(ask, connection, [QUESTION, *answered(replace(first, replay=None))]).message


def test_interleaved_blocks_go_back_in_their_order(server):
    blocks = [
        {"type": "redacted_thinking", "data": "one"},
        {"type": "text", "text": "First. "},
        {"type": "tool_use", "id": "toolu_1", "name": "disk_usage", "input": {"path": "/"}},
        {"type": "redacted_thinking", "data": "two"},
        {"type": "text", "text": "Second."},
        {"type": "tool_use", "id": "toolu_2", "name": "system_info", "input": {}},
    ]
    starts = [{"type": "content_block_start", "index": i, "content_block": block} for i, block in enumerate(blocks)]
    ending = [{"type": "message_delta", "delta": {"stop_reason": "tool_use"}}, {"type": "message_stop"}]
    server.script(events(*starts, *ending), say("Done."))
    connection = connect(server, "anthropic")
    ask(connection, [QUESTION, *answered(ask(connection))])
    assert server.requests[1].raw["messages"][1]["content"] == blocks


def test_deepseek_takes_calls_that_another_provider_made():
    history = [QUESTION, AssistantTurn("", (ToolCall("toolu_1", "exec", "{}"),)), ToolResult("toolu_1", "ok", False)]
    with ModelServer("deepseek") as server:
        server.script(say("Fine."))
        assert ask(connect(server, "openai"), history).text == "Fine."
        assert server.requests[0].raw["messages"][2]["reasoning_content"] == ""
