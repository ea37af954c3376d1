"""The conversation as the model sees it."""

import json
from contextlib import suppress

from cryptography.fernet import InvalidToken

from apps.assistant import labels, prompt, results, tools
from apps.assistant.connections import destination_of
from apps.assistant.models import Call, Conversation, Message
from apps.assistant.providers import AssistantTurn, Connection, HistoryItem, ToolCall, ToolResult, UserText
from apps.core import keys
from edge_agent.protocol.base import digest_of


def replay_binding(connection: Connection) -> str:
    """Reasoning is replayed only to the model that made it, under the same prompt and tools."""
    specs = [[tool.name, tool.description, tool.schema] for tool in tools.specs()]
    return digest_of([connection.protocol, connection.base_url, connection.model, prompt.SYSTEM_PROMPT, specs])


def history_of(conversation: Conversation, connection: Connection) -> list[HistoryItem]:
    binding, destination = replay_binding(connection), destination_of(connection)
    items: list[HistoryItem] = []
    for message in conversation.messages.filter(unfinished=False).prefetch_related("calls"):
        if message.role == Message.Role.ASSISTANT:
            items += _tool_group(message, binding, destination)
        elif message.role == Message.Role.NOTICE:
            for call in message.calls.all():
                again = f"{prompt.MANAGER} The person proposed this {call.name} call again: {call.arguments}"
                items.append(UserText(f"{again}\nIts result: {_told(call, destination)}\nTell them what came of it."))
        elif labels.may_go(message.label, message.text, destination):
            items.append(UserText(message.text))
    return items


def _told(call: Call, destination: str) -> str:
    if not call.result:
        return results.noted("unknown", "The record of this call is damaged.")
    if labels.may_go(call.label, call.result, destination):
        return call.result
    return results.withheld("It was not released to this model.")


def _tool_group(message: Message, binding: str, destination: str) -> list[HistoryItem]:
    calls = list(message.calls.all())
    replay = None
    if message.replay and message.replay_binding == binding:
        with suppress(InvalidToken):
            replay = json.loads(keys.decrypt(message.replay))
    if calls and message.replay and replay is None:
        endings = ", ".join(f"{call.name} ({json.loads(_told(call, destination))['status']})" for call in calls)
        return [UserText(f"{prompt.MANAGER} Tool calls by an earlier model are left out here: {endings}.")]
    asked = tuple(ToolCall(call.provider_id, call.name, call.arguments) for call in calls)
    answers = [ToolResult(call.provider_id, _told(call, destination), is_error=not call.ok) for call in calls]
    return [AssistantTurn(message.text, asked, replay), *answers]
