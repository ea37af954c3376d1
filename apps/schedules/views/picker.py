"""The schedule as the form asks for it, to cron and back."""

import datetime as dt
import re
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from django.http import QueryDict
from django.utils import dates
from django.utils.translation import gettext_lazy, gettext_noop
from pydantic import BaseModel, Field

from apps.core.errors import Invalid, parse
from apps.schedules.models import Task
from apps.schedules.timing import Cron, Moment, Zone

REPEATS = {
    "once": gettext_lazy("Once"),
    "minutes": gettext_lazy("Every few minutes"),
    "hours": gettext_lazy("Every few hours"),
    "daily": gettext_lazy("Daily"),
    "weekly": gettext_lazy("On chosen weekdays"),
    "monthly": gettext_lazy("Monthly"),
    "cron": gettext_lazy("Cron expression"),
}
# Cron counts from the top of each hour or day, so only these steps give even gaps.
MINUTES = (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30)
HOURS = (1, 2, 3, 4, 6, 8, 12)
WEEKDAYS = {(number + 1) % 7: name for number, name in dates.WEEKDAYS.items()}  # Cron counts from Sunday.

_NEEDS = {
    "once": {"at": gettext_noop("choose a date and a time")},
    "daily": {"time": gettext_noop("choose a time")},
    "weekly": {"weekdays": gettext_noop("choose at least one day"), "time": gettext_noop("choose a time")},
    "monthly": {"time": gettext_noop("choose a time")},
    "cron": {"cron": gettext_noop("write a cron expression")},
}
_AT_A_TIME = r"(?P<minute>\d+) (?P<hour>\d+)"
_SHAPES = {
    "minutes": r"\*(/(?P<minutes>\d+))? \* \* \* \*",
    "hours": r"(?P<minute>\d+) \*(/(?P<hours>\d+))? \* \* \*",
    "daily": rf"{_AT_A_TIME} \* \* \*",
    "weekly": rf"{_AT_A_TIME} \* \* (?P<days>[0-7](-[0-7])?(,[0-7](-[0-7])?)*)",
    "monthly": rf"{_AT_A_TIME} (?P<day>[1-9]\d?|L) \* \*",
}


class Picker(BaseModel):
    repeat: Literal["once", "minutes", "hours", "daily", "weekly", "monthly", "cron"]
    timezone: Zone = "UTC"
    at: Moment | None = None
    minutes: int = Field(15, ge=1, le=30)
    hours: int = Field(1, ge=1, le=12)
    minute: int = Field(0, ge=0, le=59)
    time: dt.time = dt.time(3)
    weekdays: list[Annotated[int, Field(ge=0, le=6)]] = Field([1], max_length=7)
    day: str = Field("1", pattern=r"^([1-9]|[12][0-9]|3[01]|L)$")
    cron: Cron | None = None

    @classmethod
    def sent(cls, form: QueryDict) -> Self:
        given: dict[str, object] = {name: text for name in cls.model_fields if (text := form.get(name, "").strip())}
        if "weekdays" in given:
            given["weekdays"] = form.getlist("weekdays")
        picker = parse(cls, given)
        if lacking := {name: [ask] for name, ask in _NEEDS.get(picker.repeat, {}).items() if name not in given}:
            raise Invalid.of(lacking)
        return picker

    @classmethod
    def of(cls, task: Task) -> Self:
        if not task.schedule_is_readable:
            return cls(repeat="cron")
        if task.at:
            local = task.at.astimezone(ZoneInfo(task.timezone)).replace(tzinfo=None, second=0, microsecond=0)
            return cls(repeat="once", at=local, timezone=task.timezone)
        return cls.model_validate({"cron": task.cron, "timezone": task.timezone} | _fields_of(task.cron))

    @property
    def schedule(self) -> dict[str, object]:
        """As a task takes it."""
        if self.repeat == "once":
            return {"at": self.at, "timezone": self.timezone}
        clock = f"{self.time.minute} {self.time.hour}"
        crons = {
            "minutes": f"{_every(self.minutes)} * * * *",
            "hours": f"{self.minute} {_every(self.hours)} * * *",
            "daily": f"{clock} * * *",
            "weekly": f"{clock} * * {','.join(map(str, sorted(set(self.weekdays))))}",
            "monthly": f"{clock} {self.day} * *",
        }
        return {"cron": crons.get(self.repeat, self.cron), "timezone": self.timezone}


def _every(step: int) -> str:
    return "*" if step == 1 else f"*/{step}"


def _fields_of(cron: str) -> dict[str, object]:
    for repeat, shape in _SHAPES.items():
        if not (match := re.fullmatch(shape, cron, re.ASCII)):
            continue
        found = match.groupdict("1")
        if int(found.get("minutes", 1)) not in MINUTES or int(found.get("hours", 1)) not in HOURS:
            break
        fields: dict[str, object] = {"repeat": repeat, **found}
        if "hour" in found:
            fields["time"] = dt.time(int(found["hour"]), int(found["minute"]))
        if "days" in found:
            spans = found["days"].split(",")
            fields["weekdays"] = sorted({day % 7 for span in spans for day in range(int(span[0]), int(span[-1]) + 1)})
        return fields
    return {"repeat": "cron"}
