"""Form controls from typed inputs, so that a new operation or template needs no form of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from apps.core.language import translated
from apps.portal.templatetags.formats import words
from edge_agent.protocol.templates import Template


@dataclass(frozen=True)
class Control:
    """What parts/control.html draws."""

    name: str
    label: str
    kind: str
    required: bool
    default: Any = None
    hint: str = ""
    choices: Sequence[str] = ()
    minimum: int | None = None
    maximum: int | None = None

    @property
    def title(self) -> str:
        """A template's parameters are named by its author, and keep their names."""
        return translated(words(self.label)) if self.name.startswith("input.") else words(self.label)


def controls_of_input(model: type[BaseModel]) -> list[Control]:
    schema = model.model_json_schema()
    controls = []
    for name, described in schema["properties"].items():
        field = described | described.get("anyOf", [{}])[0]  # An optional field is its type or null.
        controls.append(
            Control(
                name=f"input.{name}",  # A bare `contains` would hide the form element's own method.
                label=name,
                kind=field.get("type", "string"),
                required=name in schema.get("required", ()),
                default=field.get("default"),
                hint=field.get("description", ""),
                choices=field.get("enum", ()),
                minimum=field.get("minimum"),
                maximum=field.get("maximum"),
            )
        )
    return controls


def controls_of_template(template: Template) -> list[Control]:
    return [
        Control(
            name=f"params.{name}",
            label=name,
            kind=param.type,
            required=param.default is None,
            default=None if param.default is None else param.clean(param.default),
            hint=param.description or "",
            choices=param.choices or (),
            minimum=param.minimum,
            maximum=param.maximum,
        )
        for name, param in template.params.items()
    ]
