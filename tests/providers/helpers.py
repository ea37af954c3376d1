import pytest

from apps.assistant import providers
from apps.assistant.providers import AssistantTurn, Connection, Protocol, ProviderError, ToolResult, ToolSpec, UserText
from edge_agent.protocol.operations import OPERATIONS

TOOLS = [ToolSpec(op.name, op.description, providers.tool_schema(op.input)) for op in OPERATIONS.values()]
QUESTION = UserText("What is filling the disk?")
both_protocols = pytest.mark.parametrize("protocol", list(Protocol))


def connect(server, protocol, **changes):
    return Connection(**{**server.settings(protocol), "protocol": Protocol(protocol), "allow_private": True, **changes})


def ask(connection, history=(QUESTION,), **changes):
    options = {"system": "Be brief.", "tools": TOOLS, "on_text": lambda text: None, "should_stop": lambda: False}
    return providers.complete(connection, history=history, **{**options, **changes})


def failure(function, *arguments, **options):
    with pytest.raises(ProviderError) as caught:
        function(*arguments, **options)
    return caught.value


def answered(reply):
    results = [ToolResult(call.id, f"result of {call.name}", False) for call in reply.calls]
    return [AssistantTurn(reply.text, reply.calls, reply.replay), *results]


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}
