"""Tool schemas in the part of JSON Schema that every provider reads."""

from typing import Any

from pydantic import BaseModel

# llama.cpp turns a schema into a grammar, which fails on some patterns and on long length limits.
# The schema only guides the model: the input model still checks all that is left out here.
_KEPT = ("type", "description", "enum", "default", "minimum", "maximum", "required")


def tool_schema(model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema()
    compact = _compact(schema, schema.get("$defs", {}))
    compact.pop("description", None)  # The class's docstring is written for programmers.
    return compact


def _compact(node: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    node = dict(node)
    if reference := node.pop("$ref", None):
        target = definitions[reference.rpartition("/")[2]]
        return _compact({**target, "description": None, **node}, definitions)
    options = [option for option in node.pop("anyOf", node.pop("oneOf", [])) if option != {"type": "null"}]
    if len(options) == 1:
        return _compact({**options[0], **node}, definitions)

    compact = {key: node[key] for key in _KEPT if node.get(key) is not None}
    if options:
        compact["anyOf"] = [_compact(option, definitions) for option in options]
    if "const" in node:
        compact["enum"] = [node["const"]]
    if node.get("type") == "array":
        compact["items"] = _compact(node.get("items", {}), definitions)
    if "properties" in node:
        compact["properties"] = {name: _compact(field, definitions) for name, field in node["properties"].items()}
        compact["additionalProperties"] = False
    elif node.get("type") == "object":
        values = next(iter(node.get("patternProperties", {}).values()), node.get("additionalProperties", True))
        compact["additionalProperties"] = _compact(values, definitions) if isinstance(values, dict) else values
    return compact
