"""A template's history, with what each version changed."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from apps.grants.models import CommandTemplate, TemplateVersion


@dataclass(frozen=True)
class Change:
    # `description`, `class`, `argv` or `params.<name>`.
    field: str
    before: Any
    after: Any


def _fields(definition: dict[str, Any]) -> dict[str, Any]:
    flat = {name: definition.get(name) for name in ("description", "class", "argv")}
    return flat | {f"params.{name}": param for name, param in sorted(definition.get("params", {}).items())}


def changes(before: TemplateVersion | None, after: TemplateVersion) -> list[Change]:
    old, new = _fields((before or after).definition), _fields(after.definition)
    found = (Change(field, old.get(field), new.get(field)) for field in old | new)
    # As JSON, where 1 and true differ.
    return [each for each in found if json.dumps(each.before, sort_keys=True) != json.dumps(each.after, sort_keys=True)]


def with_earlier(
    row: CommandTemplate, versions: Sequence[TemplateVersion]
) -> list[tuple[TemplateVersion, TemplateVersion | None]]:
    """Each of these versions with the one before it, in one query."""
    earlier = {each.number: each for each in row.versions.filter(number__in=[each.number - 1 for each in versions])}
    return [(each, earlier.get(each.number - 1)) for each in versions]
