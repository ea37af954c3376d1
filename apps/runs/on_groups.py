"""The run of a task on a group. It is one fleet run, and takes its state from that. Callers hold the lock."""

from datetime import datetime

from django.db.models import QuerySet
from django.utils.timezone import now

from apps.actions import checks
from apps.core import live
from apps.devices.models import Device
from apps.fleet import interruptions, progress, proposing, transitions
from apps.fleet.inputs import Limits
from apps.fleet.models import FleetRun, Target
from apps.fleet.states import Reason as FleetReason
from apps.fleet.states import State as FleetState
from apps.fleet.states import TargetState
from apps.grants import granting, uses
from apps.grants.models import Policy
from apps.grants.policy import policy_of
from apps.runs.models import Run
from apps.runs.verdict import Verdict
from apps.schedules.models import Task
from edge_agent.protocol.operations import EXEC
from edge_agent.protocol.terms import Mode

State, Reason = Run.State, Run.Reason

_BY_STATE: dict[str, Verdict] = {
    FleetState.RUNNING: Verdict(State.RUNNING),
    FleetState.SUCCEEDED: Verdict(State.SUCCEEDED),
    FleetState.FAILED: Verdict(State.FAILED, Reason.DEVICES_FAILED),
    FleetState.STOPPED: Verdict(State.CANCELLED, Reason.CANCELLED),
    FleetState.DENIED: Verdict(State.CANCELLED, Reason.DENIED),
}
# Where no device succeeded, and none failed.
_BY_REASON: dict[str, Verdict] = {
    FleetReason.NO_DECISION: Verdict(State.MISSED, Reason.NO_DECISION),
    FleetReason.EXPIRED: Verdict(State.MISSED, Reason.DEVICES_OFFLINE),
    FleetReason.OVERTAKEN: Verdict(State.MISSED, Reason.DEVICES_OFFLINE),
    FleetReason.POLICY_CHANGED: Verdict(State.FAILED, Reason.POLICY_CHANGED),
    FleetReason.TRANSFERRED: Verdict(State.CANCELLED, Reason.TRANSFERRED),
}


def begin(run: Run, decide_by: datetime) -> None:
    """Freeze the group's present members. Raises a Refusal where no fleet run can be made of them."""
    task, policy = run.task, policy_of(run.org_id)
    assert task.group
    fleet_run = proposing.freeze(
        FleetRun(org_id=run.org_id, group=task.group, group_name=task.group.name, op=EXEC.name, input=task.command),
        proposing.members(task.group),
        Limits(**task.rollout, expires_in_s=task.window_s),
        actor=task.actor,
        occasion=proposing.Occasion(run.id, decide_by),
    )
    if fleet_run.is_open and _approved_in_advance(task, fleet_run, policy):
        granting.copy_for_run(task.id, run.id, policy, until=decide_by + task.window)
        live.changed(f"{task.org_id}.grants")
        transitions.begin(fleet_run, task.owner_id, standing=True)
        progress.advance(fleet_run)


def _approved_in_advance(task: Task, fleet_run: FleetRun, policy: Policy) -> bool:
    """For every device that is to run. One that joined the group after the task was published has no grant."""
    command = uses.exact_command(proposing.preview(task.org_id, EXEC.name, checks.typed_input(EXEC.name, task.command)))
    grants = uses.usable(policy).filter(holder_id=task.id).values_list("device", "standing")
    granted = {device_id for device_id, standing in grants if command and standing == command}
    devices = Device.objects.filter(pk__in=fleet_run.targets.filter(state=TargetState.QUEUED).values("device"))
    return all(device.id in granted and checks.effective_mode(device, policy) is Mode.STANDING for device in devices)


def fleet_run_of(run: Run) -> FleetRun | None:
    return FleetRun.objects.filter(run_id=run.id).first()


def without_finding() -> QuerySet[Target]:
    return Target.objects.filter(state=TargetState.UNKNOWN, action__finding=None)


def make_way(run: Run, fleet_run: FleetRun) -> None:
    if run.task.next_due_at and run.task.next_due_at <= now():
        interruptions.make_way(fleet_run)


def verdict_of(fleet_run: FleetRun) -> Verdict:
    if fleet_run.state == FleetState.PROPOSED:
        return Verdict(State.WAITING, Reason.APPROVAL, waiting_for=fleet_run.id)
    if fleet_run.state == FleetState.UNKNOWN:
        return Verdict(State.UNKNOWN, Reason.UNKNOWN_OUTCOME, without_finding().filter(run=fleet_run).exists())
    if fleet_run.state == FleetState.INCOMPLETE and fleet_run.successes:
        return Verdict(State.SUCCEEDED, Reason.NOT_ALL_DEVICES)
    refused = Verdict(State.FAILED, Reason.NOT_STARTED)
    return _BY_STATE.get(fleet_run.state) or _BY_REASON.get(fleet_run.reason, refused)
