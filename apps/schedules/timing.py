"""When a schedule falls due, and how to say so."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import islice, takewhile
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from django.conf import settings
from django.utils.dates import WEEKDAYS_ABBR
from django.utils.translation import get_language
from django.utils.translation import gettext as _
from pydantic import AfterValidator, BeforeValidator, StringConstraints

from edge_agent.protocol.base import lowered

MAX_COUNTED = 10_000
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def _cron(text: str) -> str:
    cron = " ".join(_NICKNAMES.get(text.lower(), text).upper().split())
    if len(cron.split()) != 5:  # cronsim would take a sixth as seconds.
        raise ValueError("must have five fields: minute, hour, day of month, month and day of week")
    try:
        next(CronSim(cron, datetime(2025, 1, 1, tzinfo=UTC)))
    except CronSimError as error:
        raise ValueError(f"is not a schedule: {str(error).lower()}") from None
    except StopIteration:
        raise ValueError("never falls due") from None
    return cron


@cache
def zones() -> dict[str, str]:
    """By their names in lower case."""
    return {name.lower(): name for name in sorted(available_timezones() - {"localtime", "Factory"})}


def _zone(text: str) -> str:
    name = zones().get("_".join(text.lower().split()))
    if name is None:
        raise ValueError("is not a time zone. Use a name such as Europe/Berlin or UTC")
    return name


def _plausible(moment: datetime) -> datetime:
    if not 2000 <= moment.year < 2200:
        raise ValueError("must be between the years 2000 and 2200")
    return moment


_Short = StringConstraints(strip_whitespace=True, max_length=200)
Cron = Annotated[str, _Short, AfterValidator(_cron)]
Zone = Annotated[str, _Short, AfterValidator(_zone)]
Moment = Annotated[datetime, BeforeValidator(lowered), AfterValidator(_plausible)]


def is_readable(cron: str, zone: str) -> bool:
    """Of a stored schedule, whose cron is empty if it has a single time. An upgrade can take a zone away."""
    try:
        return _zone(zone) == zone and (not cron or _cron(cron) == cron)
    except ValueError:
        return False


def in_utc(moment: datetime, zone: str) -> datetime:
    """A time with no offset is read in the zone. Where the clocks go back, that is the first of the two."""
    return (moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(zone))).astimezone(UTC)


def times_after(cron: str, zone: str, after: datetime) -> Iterator[datetime]:
    last = after
    for local in CronSim(cron, after.astimezone(ZoneInfo(zone))):
        # Asked from inside a repeated hour, cronsim offers that hour's first pass again, which is over.
        if (moment := local.astimezone(UTC)) > last:
            yield (last := moment)


def next_times(cron: str, zone: str, after: datetime, count: int = 10) -> list[datetime]:
    return list(islice(times_after(cron, zone, after), count))


def fold(cron: str, zone: str, first: datetime, until: datetime) -> tuple[datetime, int]:
    """The last due time from `first` to `until`, and how many came before it, counted up to MAX_COUNTED."""

    def since(start: datetime) -> Iterator[datetime]:
        return takewhile(lambda moment: moment <= until, times_after(cron, zone, start))

    later = list(islice(since(first), MAX_COUNTED))
    latest = later[-1] if later else first
    if len(later) == MAX_COUNTED:  # Too many to walk through: look back from the end.
        reach = timedelta(hours=1)
        while not (last := list(since(until - reach))):
            reach *= 2
        latest = last[-1]
    return latest, len(later)


def _in_other_words(cron: str) -> str:
    """cronsim explains only in English. Other languages get what the form can make, and the rest as cron."""
    match [int(field) if field.isdecimal() else field for field in cron.split()]:
        case ["*", "*", "*", "*", "*"]:
            return _("Every minute")
        case [str(step), "*", "*", "*", "*"] if re.fullmatch(r"\*/(2|3|4|5|6|10|12|15|20|30)", step):
            return _("Every %(count)s minutes") % {"count": step[2:]}
        case [int(minute), "*", "*", "*", "*"]:
            return _("Every hour, at minute %(minute)s") % {"minute": minute}
        case [int(minute), str(step), "*", "*", "*"] if re.fullmatch(r"\*/(2|3|4|6|8|12)", step):
            return _("Every %(count)s hours from midnight, at minute %(minute)s") % {
                "count": step[2:],
                "minute": minute,
            }
        case [int(minute), int(hour), day, "*", weekdays]:
            values = {"time": f"{hour:02}:{minute:02}", "day": day}
            if day == weekdays == "*":
                return _("Every day at %(time)s") % values
            if weekdays == "*" and day == "L":
                return _("On the last day of each month at %(time)s") % values
            if weekdays == "*" and isinstance(day, int):
                return _("On day %(day)s of each month at %(time)s") % values
            if day == "*" and re.fullmatch(r"[0-7](,[0-7])*", str(weekdays)):
                numbers = sorted({(int(number) - 1) % 7 for number in str(weekdays).split(",")})
                names = ", ".join(str(WEEKDAYS_ABBR[number]) for number in numbers)
                return _("Every %(weekdays)s at %(time)s") % (values | {"weekdays": names})
    return _("By the cron expression %(cron)s") % {"cron": cron}


def in_words(cron: str) -> str:
    if get_language() not in (None, settings.LANGUAGE_CODE):
        return _in_other_words(cron)
    words: str = CronSim(cron, datetime(2025, 1, 1, tzinfo=UTC)).explain()
    # cronsim ends every number that it doesn't spell out in "th".
    return re.sub(r"(?<=[2-9])([123])th\b", lambda found: {"1": "1st", "2": "2nd", "3": "3rd"}[found[1]], words)
