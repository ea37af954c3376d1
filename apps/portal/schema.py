"""How views and pydantic models become OpenAPI."""

from typing import Any

from drf_spectacular.contrib.pydantic import PydanticExtension
from drf_spectacular.drainage import warn
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import ResolvedComponent

from apps.portal.scopes import scope_for

_PREFIX = "#/components/schemas/"


def _inlined(node: Any, enums: dict[str, Any]) -> Any:
    if isinstance(node, list):
        return [_inlined(item, enums) for item in node]
    if not isinstance(node, dict):
        return node
    if isinstance(ref := node.get("$ref"), str) and ref in enums:
        return enums[ref] | {name: value for name, value in node.items() if name != "$ref"}
    return {name: _inlined(value, enums) for name, value in node.items()}


class Models(PydanticExtension):  # type: ignore[no-untyped-call]
    """The stock extension names components by class, and lets the first of a name stand silently for all.

    Several enums are called State or Kind, so enums are written in place, and any other clash is a warning.
    """

    priority = 1

    def map_serializer(self, auto_schema: Any, direction: Any) -> Any:
        schema = self.target.model_json_schema(ref_template=_PREFIX + "{model}", mode="serialization")
        parts = schema.pop("$defs", {})
        enums = {_PREFIX + name: parts.pop(name) for name in list(parts) if "enum" in parts[name]}
        for name, part in _inlined(parts, enums).items():
            component = ResolvedComponent(name, ResolvedComponent.SCHEMA, part, name)  # type: ignore[no-untyped-call]
            auto_schema.registry.register_on_missing(component)
            if auto_schema.registry[component.key].schema != part:
                warn(f"Two different models are named {name}.")
        return _inlined(schema, enums)


class NamingScopes(AutoSchema):
    def get_description(self) -> str:  # type: ignore[override]
        scope = scope_for(self.method, self.path)
        note = f"An API token with scopes needs `{scope}`." if scope else ""
        return "\n\n".join(filter(None, (super().get_description(), note)))
