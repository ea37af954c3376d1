"""Schedules as people type them, and across changes of the clocks."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.core.errors import Invalid, parse
from apps.schedules import inputs, timing

NEW_YORK = "America/New_York"
NOW = datetime(2026, 6, 1, tzinfo=UTC)


def preview(**given):
    return parse(inputs.Preview, {"cron": "0 3 * * *"} | given)


def test_the_preview_follows_new_yorks_clocks(world):
    def times(cron, after):
        shown = world.token.post("schedules/preview/", {"cron": cron, "timezone": NEW_YORK, "after": after})
        assert len(shown["times"]) == 10
        return [time[5:16] for time in shown["times"]]

    assert times("30 1 * * *", "2026-10-31T12:00:00Z")[:2] == ["11-01T05:30", "11-02T06:30"]
    assert times("30 1 * * *", "2026-11-01T06:10:00Z")[0] == "11-02T06:30"
    assert times("0 * * * *", "2026-11-01T04:30:00Z")[:3] == ["11-01T05:00", "11-01T06:00", "11-01T07:00"]
    assert times("30 2 * * *", " 2026-03-07 12:00 ")[:2] == ["03-08T07:00", "03-09T06:30"]


@pytest.mark.parametrize("cron", ["30 1 * * *", "30 2 * * *", "0 * * * *", "*/20 1-3 * * *", "15,45 2 * * *"])
@pytest.mark.parametrize("day", [datetime(2026, 3, 8, tzinfo=UTC), datetime(2026, 11, 1, tzinfo=UTC)])
def test_stepping_from_each_time_to_the_next_gives_the_previewed_times(cron, day):
    previewed = timing.next_times(cron, NEW_YORK, day, 12)
    assert [timing.next_times(cron, NEW_YORK, time, 1)[0] for time in previewed[:-1]] == previewed[1:]
    assert timing.fold(cron, NEW_YORK, previewed[0], previewed[-1]) == (previewed[-1], 11)


@pytest.mark.parametrize(
    ("typed", "cron"),
    [("  0  3 *\t* mon-Fri\r\n", "0 3 * * MON-FRI"), (" @Daily ", "0 0 * * *"), ("0 0 l jan *", "0 0 L JAN *")],
)
def test_cron_as_people_type_it(typed, cron):
    assert preview(cron=typed).cron == cron


@pytest.mark.parametrize("typed", ["america/new_york", " America/New York ", "AMERICA/NEW_YORK\r\n"])
def test_zones_as_people_type_them(typed):
    assert preview(timezone=typed).timezone == NEW_YORK


@pytest.mark.parametrize(
    ("field", "typed", "cause"),
    [
        ("cron", "", "five fields"),
        ("cron", "* * * * * *", "five fields"),
        ("cron", "@reboot", "five fields"),
        ("cron", "60 * * * *", "minute"),
        ("cron", "*/0 * * * *", "minute"),
        ("cron", "0 0 30 2 *", "day-of-month"),
        ("cron", "0 " * 200, "at most 200"),
        ("timezone", "../../etc/passwd", "not a time zone"),
        ("timezone", "", "not a time zone"),
        ("after", "9999-01-01T00:00:00Z", "between the years"),
    ],
)
def test_a_bad_schedule_is_refused_with_its_cause(field, typed, cause):
    with pytest.raises(Invalid) as refusal:
        preview(**{field: typed})
    assert cause in refusal.value.fields[field][0]


PARTS = ["*", "0", "1", "7", "12", "31", "*/2", "5/3", "1-5", "5-1", "1-5/2", "1,2", "*,1", "L", "LW", "5L", "1#2"]
PARTS += ["1#5", "MON", "SAT-SUN", "FEB", "?", "²", "٣", "-1", "1-", "/", "#"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PARTS), min_size=1, max_size=5), st.integers(0, 4))
def test_a_schedule_that_is_accepted_has_words_and_rising_times(parts, start):
    try:
        cron = preview(cron=" ".join((["*"] * start + parts + ["*"] * 4)[:5])).cron
    except Invalid:
        return
    times = timing.next_times(cron, NEW_YORK, NOW, 3)
    assert timing.in_words(cron)
    assert times == sorted(set(times))
    assert times[0] > NOW


def test_folding_years_of_minutes_is_bounded_and_finds_the_last():
    until = NOW + timedelta(days=900, seconds=30)
    assert timing.fold("* * * * *", "UTC", NOW, until) == (NOW + timedelta(days=900), timing.MAX_COUNTED)


def test_days_in_words_have_their_english_endings():
    words = timing.in_words("0 9 11,12,13,21,22,23,24,31 * *")
    assert [day for day in ("11th", "12th", "13th", "21st", "22nd", "23rd", "24th", "31st") if day not in words] == []
