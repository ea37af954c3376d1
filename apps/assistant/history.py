"""The conversation as the model sees it."""

import json
from contextlib import suppress

from cryptography.fernet import InvalidToken

from apps.assistant import prompt
from apps.assistant.models import Conversation, Message
from apps.assistant.providers import AssistantTurn, Connection, HistoryItem, ToolCall, ToolResult, UserText
from apps.core import keys
from edge_agent.protocol.base import digest_of


def replay_binding(connection: Connection) -> str:
    """Reasoning is replayed only to the model that made it, under the same prompt and tools."""
    tools = [[tool.name, tool.description, tool.schema] for tool in prompt.tools()]
    return digest_of([connection.protocol, connection.base_url, connection.model, prompt.SYSTEM_PROMPT, tools])


def history_of(conversation: Conversation, connection: Connection) -> list[HistoryItem]:
    binding = replay_binding(connection)
    items: list[HistoryItem] = []
    for message in conversation.messages.filter(unfinished=False).prefetch_related("calls"):
        if message.role == Message.Role.ASSISTANT:
            items += _tool_group(message, binding)
        elif message.role == Message.Role.NOTICE:
            for call in message.calls.all():
                told = f"The person proposed this {call.name} call again: {call.arguments}\nIts result: {call.result}"
                items.append(UserText(f"{prompt.MANAGER} {told}\nTell the person what came of it."))
        else:
            items.append(UserText(message.text))
    return items


def _tool_group(message: Message, binding: str) -> list[HistoryItem]:
    calls = list(message.calls.all())
    replay = None
    if message.replay and message.replay_binding == binding:
        with suppress(InvalidToken):
            replay = json.loads(keys.decrypt(message.replay))
    if calls and message.replay and replay is None:
        endings = ", ".join(f"{call.name} ({json.loads(call.result)['status']})" for call in calls)
        return [UserText(f"{prompt.MANAGER} Tool calls by an earlier model are left out here: {endings}.")]
    asked = tuple(ToolCall(call.provider_id, call.name, call.arguments) for call in calls)
    answers = [ToolResult(call.provider_id, call.result, is_error=not call.ok) for call in calls]
    return [AssistantTurn(message.text, asked, replay), *answers]
