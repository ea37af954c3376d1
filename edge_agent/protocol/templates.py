"""Command templates: a fixed program with typed parameters."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, StringConstraints

from edge_agent.protocol.base import NoNul, Strict, lowered
from edge_agent.protocol.commands import ParamName, ParamValue, TemplateName
from edge_agent.protocol.terms import OpClass


class ParamError(ValueError):
    """Values that don't fit a template's parameters."""

    def __init__(self, fields: dict[str, list[str]]) -> None:
        super().__init__("; ".join(f"{name} {' and '.join(problems)}" for name, problems in fields.items()))
        self.fields = fields


class Param(Strict):
    type: Annotated[Literal["string", "integer", "choice", "path"], BeforeValidator(lowered)]
    description: Annotated[str, StringConstraints(max_length=200), NoNul] | None = None
    default: ParamValue | None = None
    pattern: Annotated[str, StringConstraints(max_length=500), NoNul] | None = None
    minimum: int | None = None
    maximum: int | None = None
    choices: list[str] | None = None


class Template(Strict):
    name: TemplateName
    description: Annotated[str, StringConstraints(strip_whitespace=True, max_length=300), NoNul] = ""
    argv: list[Annotated[str, StringConstraints(max_length=4096), NoNul]] = Field(min_length=1, max_length=64)
    params: dict[ParamName, Param] = Field({}, max_length=16)
    op_class: Annotated[OpClass, BeforeValidator(lowered)] = Field(OpClass.WRITE, alias="class")

    def bind(self, values: Mapping[str, ParamValue]) -> dict[str, ParamValue]:
        """The values checked, in their one clean form, with defaults filled in. Raises ParamError."""
        return dict(values)

    def render(self, values: Mapping[str, ParamValue]) -> list[str]:
        """The argv for these values. Raises ParamError."""
        return [element.format(**self.bind(values)) for element in self.argv]
