"""What the gate asks of an action: when it is proposed, when it is approved, and just before it is sent."""

from dataclasses import dataclass

from apps.accounts.access import person
from apps.actions.models import Action
from apps.actions.states import Reason
from apps.audit.actors import Surface
from apps.core.errors import Conflict, Invalid, Refusal, parse
from apps.devices.access import Right, rights
from apps.devices.models import Device
from apps.grants.models import Policy
from apps.grants.policy import policy_of
from apps.grants.templates import find_template
from edge_agent.protocol.base import Strict
from edge_agent.protocol.commands import ExecInput
from edge_agent.protocol.frames import Readiness
from edge_agent.protocol.operations import OPERATIONS, Need
from edge_agent.protocol.plans import Plan, ShellMissing, build_plan
from edge_agent.protocol.templates import ParamError
from edge_agent.protocol.terms import Capability, Mode, stricter

_RIGHTS = {
    Capability.SYSTEM: Right.READ,
    Capability.LOGS: Right.READ,
    Capability.CONTAINERS: Right.READ,
    Capability.TEMPLATE: Right.TEMPLATE,
    Capability.FREE_FORM: Right.FREE_FORM,
}


@dataclass(frozen=True)
class Obstacle:
    reason: Reason
    detail: str = ""


def right_for(need: Need) -> Right:
    return _RIGHTS[need.capability]


def typed_input(op: str, given: object) -> Strict:
    if op not in OPERATIONS:
        raise Invalid.of({"op": [f"must be one of {', '.join(OPERATIONS)}"]})
    typed: Strict = parse(OPERATIONS[op].input, given, under="input")
    return typed


def readiness_of(device: Device) -> Readiness:
    if device.readiness is None:
        raise Conflict("The device has not connected yet. Start `lcxl-agent run` on it.", code="never_connected")
    return device.readiness


def classify(device: Device, op: str, given: Strict) -> Plan:
    readiness = readiness_of(device)
    template = None
    if isinstance(given, ExecInput) and given.template:
        template = find_template(device.org_id, given.template)
        if template is None:
            raise Invalid.of({"input.template": [f"there is no template named {given.template}"]})
    try:
        return build_plan(
            device.id,
            OPERATIONS[op],
            given,
            template=template,
            shells=readiness.shells,
            max_runtime_s=readiness.max_runtime_s,
        )
    except ParamError as error:
        raise Invalid.of(error.fields, under="input.params") from None
    except ShellMissing as error:
        raise Invalid.of({"input.shell": [str(error)]}) from None


def effective_mode(device: Device, policy: Policy) -> Mode:
    return stricter(Mode(policy.mode), device.readiness.ceiling if device.readiness else Mode.SUGGEST)


def obstacle(device: Device, plan: Plan, policy: Policy) -> Obstacle | None:
    """Why this plan can't run on this device now, whoever approves it."""
    readiness = readiness_of(device)
    if match := plan.blocked_by():
        return Obstacle(Reason.BLOCKLIST, match.explanation)
    if device.revoked_at:
        return Obstacle(Reason.REVOKED)
    if device.panic_at:
        return Obstacle(Reason.PANIC)
    if readiness.locked:
        return Obstacle(Reason.LOCKED)
    if plan.op not in readiness.operations:
        return Obstacle(Reason.UNSUPPORTED)
    if not plan.is_read and effective_mode(device, policy) is Mode.SUGGEST:
        return Obstacle(Reason.CEILING if readiness.ceiling is Mode.SUGGEST else Reason.ORG_MODE)
    return None


def recheck(action: Action, device: Device, policy: Policy | None = None) -> Obstacle | None:
    """Everything again, as things stand now: nothing is inherited from an earlier check."""
    plan, policy = action.plan, policy or policy_of(action.org_id)
    if found := obstacle(device, plan, policy):
        return found
    if policy.version != action.policy_version:
        return Obstacle(Reason.POLICY_CHANGED)
    if right_for(plan.need) not in rights(action.requester, device):
        return Obstacle(Reason.ACCESS_LOST)
    if action.approver and Right.APPROVE not in rights(person(action.approver, Surface.SYSTEM), device):
        return Obstacle(Reason.ACCESS_LOST)
    try:
        fresh = classify(device, plan.op, plan.typed_input)
    except Refusal:
        return Obstacle(Reason.PLAN_CHANGED)
    return None if fresh == plan and fresh.digest == action.digest else Obstacle(Reason.PLAN_CHANGED)
