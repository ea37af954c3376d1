import json
import threading

import pytest

from apps.assistant.providers import Cancelled, ToolCall, completion, replies, wire
from apps.core import outbound
from tests.providers.helpers import QUESTION, TOOLS, answered, ask, both_protocols, chunk, connect, failure
from tests.support.model_server import call, error, events, reply, say


@both_protocols
def test_text_arrives_before_the_reply_ends_on_the_callers_thread(server, protocol):
    step = say("The logs fill it: 日志 🪵").held(after="The logs")
    server.script(step)
    seen, threads = [], set()

    def on_text(text):
        seen.append(text)
        threads.add(threading.current_thread())
        if "".join(seen) == "The logs":
            step.release()

    answer = ask(connect(server, protocol), on_text=on_text)
    assert answer.text == "".join(seen) == step.text
    assert threads == {threading.current_thread()}
    assert (answer.calls, answer.cut_short, answer.replay, answer.model) == ((), False, None, server.model)


@both_protocols
def test_a_round_of_tools(server, protocol):
    server.script(reply("Looking.", [call("disk_usage", path="/var"), call("system_info")]), say("Logs."))
    first = ask(connect(server, protocol))
    assert [(c.name, json.loads(c.arguments)) for c in first.calls] == [
        ("disk_usage", {"path": "/var"}),
        ("system_info", {}),
    ]
    assert ask(connect(server, protocol), [QUESTION, *answered(first)]).text == "Logs."
    request = server.requests[1]
    assert request.tool_results == ["result of disk_usage", "result of system_info"]
    assert (request.system, request.user_texts) == ("Be brief.", [QUESTION.text])
    assert request.tools == {tool.name: tool.schema for tool in TOOLS}
    assert not {"temperature", "thinking", "tool_choice"} & set(request.raw)


@both_protocols
def test_malformed_arguments_come_back_as_written(server, protocol):
    server.script(reply(calls=[("exec", '{"command": "ls')]))
    assert ask(connect(server, protocol)).calls[0].arguments == '{"command": "ls'


@both_protocols
def test_a_reply_cut_by_the_token_limit_has_no_calls(server, protocol):
    server.script(reply("First", [call("system_info"), call("exec", command="true")], cut_short=True))
    answer = ask(connect(server, protocol), max_tokens=50)
    assert (answer.text, answer.calls, answer.cut_short) == ("First", (), True)
    assert server.requests[0].raw["max_tokens"] == 50


def test_calls_with_missing_or_repeated_ids_and_indexes(server):
    def part(name, **fields):
        return chunk(tool_calls=[{"function": {"name": name, "arguments": "{}"}, **fields}])

    parts = [part("a", index=0, id="x"), part("b", index=0, id="y"), part("c", index=1, id="x"), part("d", index=2)]
    server.script(events(*parts, chunk("stop")))
    calls = ask(connect(server, "openai")).calls
    assert [c.name for c in calls] == ["a", "b", "c", "d"]
    assert calls[0] == ToolCall("x", "a", "{}")
    assert len({c.id for c in calls} - {""}) == 4


@both_protocols
def test_nul_and_lone_surrogates_are_replaced(server, protocol):
    # The emoji's two halves arrive in different pieces.
    server.script(reply("a\0b\ud800cd\ud83d\ude00\ud83d", [("x\0", '{"a": "\0\udc00"}')]))
    seen = []
    answer = ask(connect(server, protocol), on_text=seen.append)
    assert answer.text == "a�b�cd😀�"
    assert "".join(seen) == "a�b�cd😀"
    assert (answer.calls[0].name, answer.calls[0].arguments) == ("x�", '{"a": "��"}')


@both_protocols
def test_a_dropped_connection_is_an_error_and_is_not_retried(server, protocol):
    server.script(say("Half an answer").broken(after="Half"))
    assert failure(ask, connect(server, protocol)).code == "bad_reply"
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("protocol", "sent"),
    [
        ("openai", [chunk(content="Half"), "[DONE]"]),
        ("openai", ["not JSON"]),
        ("openai", ["[1]"]),
        ("openai", [chunk("stop", content=7)]),
        ("anthropic", [{"type": "message_delta", "delta": {"stop_reason": "end_turn"}}]),
        ("anthropic", [{"type": "message_stop"}]),
        ("anthropic", [{"type": "message_start"}]),
    ],
)
def test_an_unfinished_or_malformed_stream_is_an_error(server, protocol, sent):
    server.script(events(*sent))
    assert failure(ask, connect(server, protocol)).code == "bad_reply"


def test_a_usage_chunk_that_never_comes_does_not_hold_the_reply(server, monkeypatch):
    monkeypatch.setattr(completion, "USAGE_WAIT_S", 0.05)
    step = events(chunk("stop", content="Done"), hang=True)
    server.script(step)
    answer = ask(connect(server, "openai"))
    assert (answer.text, answer.usage.context) == ("Done", None)
    step.wait_hung_up()


@both_protocols
@pytest.mark.parametrize("after", ["", "Half"])
def test_stop_while_the_server_is_silent_closes_the_connection(server, protocol, after):
    step = say("Half an answer").held(after)
    server.script(step)
    with pytest.raises(Cancelled):
        ask(connect(server, protocol), should_stop=step.reached.is_set)
    step.wait_hung_up()


def test_stop_before_the_call_sends_nothing(server):
    with pytest.raises(Cancelled):
        ask(connect(server, "openai"), should_stop=lambda: True)
    assert not server.requests


def test_stop_during_the_wait_for_a_retry(server):
    server.script(error(429, retry_after=20))
    with pytest.raises(Cancelled):
        ask(connect(server, "openai"), should_stop=lambda: bool(server.requests))
    assert len(server.requests) == 1


def test_a_callbacks_own_error_passes_through_and_closes_the_connection(server):
    step = say("Half an answer").held("Half")
    server.script(step)
    with pytest.raises(ZeroDivisionError):
        ask(connect(server, "openai"), on_text=lambda text: 1 / 0)
    step.wait_hung_up()


@both_protocols
def test_silence_times_out_without_a_retry(server, protocol, monkeypatch):
    monkeypatch.setattr(wire.TIMEOUT, "read", 0.3)
    step = say("Late").held()
    server.script(step)
    assert failure(ask, connect(server, protocol)).code == "timeout"
    step.wait_hung_up()
    assert len(server.requests) == 1


def test_the_whole_call_has_a_time_limit(server, monkeypatch):
    monkeypatch.setattr(completion, "TIME_LIMIT_S", 0.3)
    server.script(say("Late").held())
    assert failure(ask, connect(server, "openai")).code == "timeout"


@both_protocols
@pytest.mark.parametrize("kind", ["text", "arguments", "calls", "bytes"])
def test_reply_limits(server, protocol, kind, monkeypatch):
    big = "x" * (replies.MAX_REPLY_CHARACTERS + 1)
    steps = {
        "text": say(big),
        "arguments": call("exec", command=big),
        "calls": reply(calls=[call("system_info")] * (replies.MAX_CALLS + 1)),
        "bytes": say("x" * 5000),
    }
    if kind == "bytes":
        monkeypatch.setattr(outbound, "MAX_RESPONSE_BYTES", 4000)
    server.script(steps[kind])
    problem = failure(ask, connect(server, protocol))
    assert problem.code == "bad_reply"
    assert ("more than 64 tools" if kind == "calls" else "too large") in problem.message
