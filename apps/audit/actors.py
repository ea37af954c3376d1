"""Who did something. Only the Manager makes an Actor, from how the caller authenticated."""

from dataclasses import dataclass

from django.db import models


class ActorKind(models.TextChoices):
    USER = "user", "Person"
    TOKEN = "token", "API token"
    ASSISTANT = "assistant", "Assistant"
    TASK = "task", "Task"
    GUEST = "guest", "Guest"
    DEVICE = "device", "Device"
    SYSTEM = "system", "Manager"


class Surface(models.TextChoices):
    PORTAL = "portal", "Portal"
    API = "api", "API"
    ASSISTANT = "assistant", "Assistant"
    GUIDED_RUN = "guided_run", "Guided run"
    SCHEDULE = "schedule", "Scheduled run"
    FLEET = "fleet", "Fleet run"
    LINK = "link", "Device link"
    CLI = "cli", "Command line"
    SYSTEM = "system", "Manager"


@dataclass(frozen=True)
class Actor:
    kind: ActorKind
    id: str
    label: str
    surface: Surface
    # The person whose rights the actor uses, and the one organization that it is confined to.
    user_id: str | None = None
    org_id: str | None = None

    @property
    def is_person(self) -> bool:
        return self.kind == ActorKind.USER


SYSTEM = Actor(ActorKind.SYSTEM, "", "Manager", Surface.SYSTEM)
COMMAND_LINE = Actor(ActorKind.SYSTEM, "", "Operator", Surface.CLI)
