"""`lcxl verify-audit` against each kind of tampering."""

import sys
from datetime import timedelta

import pytest
from django.db.models import F

from apps.audit.models import Chain, Event
from lcxl_site import cli
from tests.support.world import race


@pytest.fixture
def verify(monkeypatch, capsys):
    """Runs the command in this process. Gives whether it passed, and what it printed."""
    monkeypatch.setattr(cli, "_open_database", lambda: None)
    monkeypatch.setattr(sys, "argv", ["lcxl", "verify-audit"])
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "tests.settings")

    def run():
        try:
            cli.main()
        except SystemExit as stop:
            return not stop.code, capsys.readouterr().out
        return True, capsys.readouterr().out

    return run


@pytest.fixture
def events(world):
    """Five, beside another tenant's."""
    assert world.outsider.org
    for _ in range(4):
        world.owner.new_token()
    return Event.objects.filter(org_id=world.org)


def rewrite(events, sequence):
    event = events.get(sequence=sequence)
    event.actor_label = "someone else"
    event.hash = event.computed_hash()
    event.save()


def append(events):
    event = events.get(sequence=5)
    event.id, event.sequence, event.previous = "evt_forged", 6, event.hash
    event.hash = event.computed_hash()
    event.save()


def swap(events):
    for former, later in ((2, 9), (3, 2), (9, 3)):
        events.filter(sequence=former).update(sequence=later)


TAMPERING = {
    "event 1 is missing": lambda events: events.filter(sequence=1).delete(),
    "event 3 is missing": lambda events: events.filter(sequence=3).delete(),
    "events 4 to 5 are missing": lambda events: events.filter(sequence__gt=3).delete(),
    "every event is missing": lambda events: (Chain.objects.filter(pk=events[0].org_id).delete(), events.delete()),
    "event 2 was changed": swap,
    "event 4 does not follow event 3": lambda events: rewrite(events, 3),
    "the chain does not end where its head says": lambda events: rewrite(events, 5),
    "the chain does not end": append,
    "the chain does not": lambda events: Chain.objects.filter(pk=events[0].org_id).delete(),
}


@pytest.mark.parametrize("finding", TAMPERING)
def test_tampering_is_found_and_placed(world, events, verify, finding):
    assert verify()[0]
    TAMPERING[finding](events)
    passed, printed = verify()
    assert not passed
    assert f"Acme ({world.org}): BROKEN: {finding}" in printed
    assert f"Other ({world.outsider.org}): 1 events, intact" in printed


def test_a_change_to_any_column_is_found(events, verify):
    third = events.filter(sequence=3)
    original = third.values().get()
    changes = {"at": F("at") + timedelta(microseconds=1), "details": {"added": 1}}
    for name in set(original) - {"sequence", "org_id"}:
        third.update(**{name: changes.get(name, "changed")})
        passed, printed = verify()
        assert (passed, "event 3 was changed" in printed) == (False, True), name
        third.update(**original)


def test_racing_writers_make_one_chain(world, verify):
    race(*[world.owner.new_token] * 6)
    passed, printed = verify()
    assert (passed, "7 events, intact" in printed) == (True, True)
