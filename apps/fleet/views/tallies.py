"""Counts of targets, as pages show them."""

from dataclasses import dataclass

from django.utils.translation import gettext as _

from apps.fleet.models import FleetRun
from apps.fleet.states import State, TargetState

TONES = {
    TargetState.UNKNOWN: "warn",
    TargetState.FAILED: "bad",
    TargetState.TIMED_OUT: "bad",
    TargetState.NOT_STARTED: "bad",
    TargetState.STOPPED: "warn",
    TargetState.RUNNING: "busy",
    TargetState.SUCCEEDED: "good",
}


@dataclass(frozen=True)
class Tally:
    state: TargetState
    label: str
    tone: str
    count: int
    # Where its part of the bar begins.
    before: int


def tallies(run: FleetRun, counts: dict[TargetState, int]) -> list[Tally]:
    found, before = [], 0
    # The bar fills from the left: successes, then the rest that were tried.
    for state in sorted(counts, key=lambda state: (state is not TargetState.SUCCEEDED, state not in TONES)):
        count = counts[state]
        if count:
            undecided = run.state == State.PROPOSED and state is TargetState.QUEUED
            found.append(
                Tally(state, _("To run") if undecided else str(state.label), TONES.get(state, ""), count, before)
            )
            before += count
    return found
