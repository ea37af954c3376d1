"""What a person says about a fleet run."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from edge_agent.protocol.base import Id, Strict, lowered

MAX_TARGETS = 5000
MAX_CONCURRENCY = 500
DEFAULT_CONCURRENCY = 10
DEFAULT_EXPIRY_S = 3600
DEFAULT_ROLLOUT = {"canary": 1, "concurrency": DEFAULT_CONCURRENCY, "max_failures": 0}
ROLLOUT_OF_READS = DEFAULT_ROLLOUT | {"canary": 0, "max_failures": MAX_TARGETS}

Devices = Annotated[
    list[Id], Field(min_length=1, max_length=MAX_TARGETS), AfterValidator(lambda ids: list(dict.fromkeys(ids)))
]
Expiry = Annotated[int, Field(ge=30, le=7 * 86_400)]


class Rollout(Strict):
    canary: int | None = Field(
        None,
        ge=0,
        le=MAX_CONCURRENCY,
        description="How many devices must succeed before the rest start. By default 1, and 0 for a read.",
    )
    concurrency: int | None = Field(
        None, ge=1, le=MAX_CONCURRENCY, description=f"How many run at once. By default {DEFAULT_CONCURRENCY}."
    )
    max_failures: int | None = Field(
        None,
        ge=0,
        le=MAX_TARGETS,
        description="How many may fail or be unknown before no more start. By default 0, and all for a read.",
    )


class Limits(Rollout):
    expires_in_s: Expiry | None = Field(
        None, description="From its approval, how long it waits for devices. By default an hour."
    )


class NewFleetRun(Limits):
    group: Id | None = None
    devices: Devices | None = None
    op: Annotated[str, BeforeValidator(lowered)] = Field("exec", description="`exec` for a template, or a read.")
    input: dict[str, Any] = Field({}, description="As for one device's action.")

    @model_validator(mode="after")
    def _one_kind_of_target(self) -> Self:
        if bool(self.group) == bool(self.devices):
            raise ValueError("give either group or devices")
        return self


class Retry(Limits):
    """A limit that is left out stays as it was."""

    devices: Devices | None = Field(
        None, description="By default those that failed or did not run: never one whose outcome is unknown."
    )
