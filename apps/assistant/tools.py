"""The model's tools: every operation, and the few that the Manager answers itself."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from apps.assistant import permissions
from apps.assistant.models import Call, Turn
from apps.assistant.providers import ToolSpec, tool_schema
from apps.grants import requests
from edge_agent.protocol.base import Strict
from edge_agent.protocol.operations import OPERATIONS


@dataclass(frozen=True)
class ManagerTool:
    """`begin` runs under the organization's lock. It gives the result, or links the call to a request to wait for."""

    name: str
    description: str
    input: type[Strict]
    begin: Callable[[Turn, Call, Any], str | None]


MANAGER_TOOLS: dict[str, ManagerTool] = {}


def register(tool: ManagerTool) -> None:
    """A higher app adds its tool as Django starts, before any turn runs."""
    MANAGER_TOOLS[tool.name] = tool


register(
    ManagerTool(
        "request_permissions",
        "Ask the person for grants to read logs, containers or files, or to propose changes to files. "
        "The result says what was granted.",
        requests.Ask,
        permissions.ask,
    )
)


@cache
def specs() -> tuple[ToolSpec, ...]:
    every: list[Any] = [*OPERATIONS.values(), *MANAGER_TOOLS.values()]
    return tuple(ToolSpec(tool.name, tool.description, tool_schema(tool.input)) for tool in every)
