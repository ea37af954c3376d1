"""What a run's records say that its state is."""

from dataclasses import dataclass

from apps.runs.models import Run


@dataclass(frozen=True)
class Verdict:
    state: Run.State
    reason: str = ""
    needs_finding: bool = False
    # The action, request or fleet run that a person must decide.
    waiting_for: str = ""


DAMAGED = Verdict(Run.State.UNKNOWN, Run.Reason.DAMAGED, needs_finding=True)
