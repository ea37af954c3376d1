"""What a person says about a task."""

from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from apps.core.text import Name
from apps.fleet.inputs import Rollout
from apps.schedules.timing import Cron, Moment, Zone
from edge_agent.protocol.base import Digest, Id, NoNul, Strict, lowered
from edge_agent.protocol.commands import ParamName, ParamValue, TemplateName

MAX_PROMPT_BYTES = 16 * 1024
DEFAULT_WINDOW_S = 86_400
DEFAULT_TOKEN_BUDGET = 200_000


def _prompt(text: str) -> str:
    text = text.replace("\r\n", "\n")
    if (size := len(text.encode())) > MAX_PROMPT_BYTES:
        raise ValueError(f"is {size:,} bytes of UTF-8, and the limit is {MAX_PROMPT_BYTES:,}")
    return text


Prompt = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1), NoNul, AfterValidator(_prompt)]
Params = Annotated[dict[ParamName, ParamValue], Field(max_length=16)]
Window = Annotated[
    int, Field(ge=30, le=7 * 86_400, description="How long a run waits for its device, and then for a person.")
]
Budget = Annotated[int, Field(ge=1, le=100_000_000, description="Tokens for each run.")]


class TaskChange(Rollout):
    """A new prompt, device, group, template, params or limit on a group's run makes the task a draft again."""

    name: Name | None = None
    device: Id | None = None
    group: Id | None = Field(None, description="For a template, in place of `device`. Each run is then a fleet run.")
    prompt: Prompt | None = None
    template: TemplateName | None = None
    params: Params | None = None
    cron: Cron | None = None
    at: Moment | None = Field(None, description="With no offset, it is read in `timezone`.")
    timezone: Zone | None = None
    window_s: Window | None = None
    token_budget: Budget | None = None

    @model_validator(mode="after")
    def _one_schedule(self) -> Self:
        if self.cron and self.at:
            raise ValueError("give either cron or at, not both")
        return self


class NewTask(TaskChange):
    name: Name
    conversation: Id | None = Field(None, description="With `prompt`: the conversation to continue.")
    timezone: Zone = "UTC"
    window_s: Window = DEFAULT_WINDOW_S
    token_budget: Budget = DEFAULT_TOKEN_BUDGET

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.group and (self.device or not self.template):
            raise ValueError("a group goes with a template, and in place of a device")
        if not (self.cron or self.at):
            raise ValueError("give cron to repeat, or at to run once")
        if bool(self.prompt) == bool(self.template):
            raise ValueError("give either prompt or template")
        if (self.conversation and self.template) or (self.params and self.prompt):
            raise ValueError("conversation goes with a prompt, and params with a template")
        return self


class Standing(Strict):
    """Approval in advance for the task's exact template commands."""

    expires_in_s: int = Field(ge=1, le=366 * 86_400)
    uses_per_run: int = Field(ge=1, le=20)


class Publication(Strict):
    standing: Standing | None = None
    system_reads: bool = Field(False, description="For an automation: also the system reads that it didn't rehearse.")
    digest: Annotated[Digest, BeforeValidator(lowered)] | None = Field(
        None, description="Of the review that was read. If it differs, a 409."
    )


class Preview(Strict):
    cron: Cron
    timezone: Zone = "UTC"
    after: Moment | None = None
