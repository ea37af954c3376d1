"""What becomes of open fleet runs when something happens around them."""

from apps.audit import trail
from apps.audit.actors import SYSTEM, Actor
from apps.fleet import decisions, progress, transitions
from apps.fleet.models import FleetRun, Target
from apps.fleet.states import OPEN, PENDING, Reason, State, TargetState


def void_after_restore(org_id: str, *, actor: Actor = SYSTEM) -> None:
    """No target starts any more. One that was still to come may have run since the backup, so it is unknown.

    Actions are left as they are, and a run stays open until its own have ended.
    """
    with trail.changing(org_id):
        runs = list(FleetRun.objects.filter(org=org_id, state__in=(State.PROPOSED, State.RUNNING), reason=""))
        for run in runs:
            if run.is_read:
                transitions.leave_out(run.targets.all(), Reason.RESTORED)
            pending = run.targets.filter(state__in=PENDING)
            run.setbacks += pending.update(state=TargetState.UNKNOWN, reason=Reason.RESTORED)
            run.reason = Reason.RESTORED
            run.save()
            if not run.targets.filter(state__in=OPEN).exists():
                transitions.finish(run, transitions.outcome_of(run), actor=actor)


def device_transferred(device_id: str, former_org_id: str, *, actor: Actor) -> None:
    """An approval was given for the device as it was owned then. The caller holds that organization's lock."""
    targets = Target.objects.filter(device=device_id, org=former_org_id, state__in=OPEN)
    for run_id in list(targets.values_list("run", flat=True)):
        decisions.drop(transitions.load(run_id), {device_id}, Reason.TRANSFERRED, actor=actor)


def make_way(run: FleetRun) -> None:
    """For a task's next time, which a device that stays away must not hold up."""
    busy = run.targets.filter(state__in=(TargetState.QUEUED, TargetState.RUNNING))
    if run.state == State.RUNNING and not busy.exists():
        transitions.halt(run, Reason.OVERTAKEN)
        progress.advance(run)
