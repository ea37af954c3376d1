import socket

import pytest

from apps.assistant.providers import completion, probe
from tests.providers.helpers import ask, both_protocols, chunk, connect, failure
from tests.support.model_server import ModelServer, error, events, raw, say


@both_protocols
@pytest.mark.parametrize(
    ("step", "code", "attempts"),
    [
        (error(400, "Something is odd."), "rejected", 1),
        (error(400, "prompt is too long: 210000 tokens > 200000 maximum"), "too_long", 1),
        (error(400, "This model's maximum context length is 8192 tokens."), "too_long", 1),
        (error(400, "request (9000 tokens) exceeds the available context size"), "too_long", 1),
        (error(400, "Your credit balance is too low."), "quota", 1),
        (error(400, "Model Not Exist"), "no_model", 1),
        (error(402, "Insufficient Balance"), "quota", 1),
        (error(403), "bad_key", 1),
        (error(404, "model 'qwen3' not found"), "no_model", 1),
        (error(413), "too_long", 1),
        (error(429, times=3), "rate_limited", 3),
        (error(429, retry_after=3600), "rate_limited", 1),
        (error(500, times=3), "overloaded", 3),
        (error(529, times=3), "overloaded", 3),
    ],
)
def test_each_refusal_has_a_code_and_a_number_of_attempts(server, protocol, step, code, attempts):
    server.script(step)
    assert failure(ask, connect(server, protocol)).code == code
    assert len(server.requests) == attempts


def test_a_spent_quota_is_no_rate_limit(server):
    server.script(error(429, code="insufficient_quota"))
    assert failure(ask, connect(server, "openai")).code == "quota"


@both_protocols
def test_a_passing_failure_is_retried(server, protocol):
    server.script(error(503), error(429), say("Here."))
    assert ask(connect(server, protocol)).text == "Here."


def test_retry_after_replaces_the_usual_wait(server, monkeypatch):
    monkeypatch.setattr(completion, "RETRY_WAITS_S", [3600])
    server.script(error(429, retry_after=0), say("Here."))
    assert ask(connect(server, "openai")).text == "Here."


def test_an_error_inside_a_stream_is_retried_only_before_any_text(server):
    overloaded = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    server.script(events(overloaded), say("Here."), events(chunk(content="Half"), overloaded))
    assert ask(connect(server, "anthropic")).text == "Here."
    assert failure(ask, connect(server, "openai")).code == "overloaded"
    assert len(server.requests) == 3


def test_the_request_is_amended_for_openais_reasoning_models():
    with ModelServer("reasoning") as server:
        server.script(say("OK"))
        assert probe(connect(server, "openai")).text == "OK"
        assert server.requests[0].raw["max_completion_tokens"] == 64


def test_a_conversation_is_not_put_in_anthropics_cache_unasked(server):
    server.script(say("OK"))
    ask(connect(server, "anthropic"))
    assert "cache_control" not in str(server.requests[0].raw)


@both_protocols
@pytest.mark.parametrize("status", [400, 401, 403, 429, 500])
def test_no_message_holds_the_key(server, protocol, status):
    key = server.api_key
    echo = f"Bad key {key}, or '{key[5:20]}', or {key[:6]}****{key[-4:]}.\n\0" + "More. " * 500
    server.script(error(status, echo, times=3))
    problem = failure(ask, connect(server, protocol))
    assert not any(piece in problem.message for piece in (key[5:13], key[:6], f"{key[-4:]}."))
    assert len(problem.message) < 500
    assert problem.message.isprintable()
    assert (problem.__cause__, problem.__context__) == (None, None)
    assert key not in repr(connect(server, protocol))


@both_protocols
@pytest.mark.parametrize("status", [200, 400, 403, 404, 500])
@pytest.mark.parametrize("body", [b"<p>INTERNAL</p>", b'{"error": {"message": "INTERNAL"}}', b"[" * 100_000])
def test_no_message_quotes_something_that_is_not_a_model_api(server, protocol, status, body):
    server.script(raw(status, body))
    message = failure(probe, connect(server, protocol)).message
    assert "INTERNAL" not in message
    assert "[" not in message


@both_protocols
def test_probe_passes(server, protocol):
    server.script(say("OK"))
    assert probe(connect(server, protocol, api_key=f" {server.api_key}\r\n")).text == "OK"
    assert server.requests[0].tools


@both_protocols
@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        ({"api_key": "wrong"}, "bad_key", "did not accept"),
        ({"api_key": ""}, "bad_key", "asks for an API key"),
        ({"api_key": "ab\u200bcd"}, "bad_key", "Copy it again"),
        ({"model": "other"}, "no_model", "“other”"),
        ({"allow_private": False}, "address_refused", "LCXL_ALLOW_PRIVATE_ENDPOINTS"),
    ],
)
def test_probe_names_the_wrong_setting(server, protocol, change, code, words):
    problem = failure(probe, connect(server, protocol, **change))
    assert problem.code == code
    assert words in problem.message


def test_probe_names_a_missing_v1_and_the_other_protocol(server):
    assert "Add /v1" in failure(probe, connect(server, "openai", base_url=server.url)).message
    problem = failure(probe, connect(server, "anthropic", base_url=f"{server.url}/openai"))
    assert problem.code == "not_found"
    assert "try the OpenAI-compatible protocol" in problem.message


@both_protocols
def test_probe_names_a_closed_port(server, protocol):
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        problem = failure(probe, connect(server, protocol, base_url=f"http://127.0.0.1:{bound.getsockname()[1]}"))
    assert problem.code == "unreachable"
    assert "Nothing is listening" in problem.message


def test_probe_names_an_unknown_host(server, monkeypatch):
    def unknown(*_, **__):
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    assert "was not found" in failure(probe, connect(server, "openai")).message


def test_probe_does_not_retry_or_wait_long(server, monkeypatch):
    server.script(error(503), say("Late").held())
    assert failure(probe, connect(server, "openai")).code == "overloaded"
    monkeypatch.setattr(completion, "PROBE_TIME_LIMIT_S", 0.3)
    assert failure(probe, connect(server, "openai")).code == "timeout"
