"""Refusals. Services raise them; pages, REST and the assistant each show them in their own way."""

from typing import TypeVar

from django.db.models import Model, QuerySet
from pydantic import BaseModel, ValidationError

from edge_agent.protocol.base import field_errors

Parsed = TypeVar("Parsed", bound=BaseModel)
Row = TypeVar("Row", bound=Model)


class Refusal(Exception):
    status = 400
    code = "invalid"

    def __init__(self, detail: str, *, code: str | None = None, fields: dict[str, list[str]] | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.code = code or self.code
        self.fields = fields or {}


class Invalid(Refusal):
    @classmethod
    def of(cls, fields: dict[str, list[str]], *, under: str = "") -> "Invalid":
        """From problems by field name, where the empty name stands for the input as a whole."""
        named = {".".join(filter(None, (under, name))): problems for name, problems in list(fields.items())[:20]}
        detail = "; ".join(": ".join(filter(None, (name, ", ".join(problems)))) for name, problems in named.items())
        return cls(detail[:2000], fields={name[:200]: problems for name, problems in named.items() if name})


class Forbidden(Refusal):
    status = 403
    code = "forbidden"


class Missing(Refusal):
    """The same for what doesn't exist and for what the caller may not see."""

    status = 404
    code = "not_found"

    def __init__(self) -> None:
        super().__init__("Not found.")


class Conflict(Refusal):
    status = 409
    code = "conflict"


class TooMany(Refusal):
    status = 429
    code = "too_many"


def parse(model: type[Parsed], data: object, *, under: str = "") -> Parsed:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise Invalid.of(field_errors(error), under=under) from None


def find(rows: QuerySet[Row], pk: str) -> Row:
    for row in rows.filter(pk=pk).order_by():
        return row
    raise Missing
