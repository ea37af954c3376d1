"""sealed-plan: the device checks every part of a dispatch by itself, and runs only the frozen argv."""

import time

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from edge_agent import admission
from edge_agent.config import Config
from edge_agent.policy import Policy
from edge_agent.protocol import frames
from edge_agent.protocol.signatures import public_text
from edge_agent.protocol.templates import Template
from edge_agent.protocol.terms import Mode, OpClass, Risk
from tests.support.scripted_manager import device_fixture, link_fixture, manager_fixture, new_id  # noqa: F401


def test_sealed_plan_every_fault_is_refused_for_good(device, link):
    plan = link.plan(command="touch marker")

    def altered(**fields):
        return link.seal(plan.model_copy(update=fields))

    good = link.seal(plan)
    cases = {
        "another signer": (link.seal(plan, key=Ed25519PrivateKey.generate()), "bad_seal"),
        "text changed after signing": (good.model_copy(update={"seal": good.seal + " "}), "bad_seal"),
        "another action's seal": (link.seal(plan).model_copy(update={"action": new_id("act")}), "bad_seal"),
        "another plan's digest": (link.seal(plan, digest=link.plan(command="true").digest), "bad_seal"),
        "a field it doesn't know": (link.seal(plan, run_as="root"), "bad_seal"),
        "no approver": (link.seal(plan, approver=None), "bad_seal"),
        "another device": (altered(device=new_id("dev")), "wrong_device"),
        "another link": (link.seal(plan, link=new_id("lnk")), "wrong_link"),
        "another ledger": (link.seal(plan, ledger=new_id("led")), "wrong_ledger"),
        "too late": (link.seal(plan, not_after_ms=0), "stale"),
        "too long": (altered(timeout_s=601), "over_limit"),
        "too much output": (altered(output_limit_bytes=1 << 20), "over_limit"),
        "no time limit": (altered(timeout_s=None), "bad_basis"),
        "argv that is not the input's": (altered(input=link.plan(command="true").input), "bad_basis"),
        "another program": (altered(program="touch"), "bad_basis"),
        "another folder": (altered(cwd=str(device.home)), "bad_basis"),
        "a lower risk": (altered(risk=Risk.LOW), "bad_basis"),
        "no input": (altered(input={}), "bad_basis"),
        "a command posing as a read": (altered(basis="operation", op_class=OpClass.READ), "bad_basis"),
        "an unknown operation": (altered(op="teleport"), "unsupported"),
    }
    time.sleep(0.01)
    for name, (frame, reason) in cases.items():
        link.send(frame)
        report = link.report(frame.action)
        assert report.ending, name
        assert (report.ending.outcome, report.ending.reason, report.digest) == ("not_started", reason, None), name
        assert report.ending.detail, name
        link.dispatch(plan, action=frame.action)
        assert link.ending(frame.action) == report.ending, name
    assert not (device.home / "marker").exists()
    assert link.ending(link.dispatch(plan)).outcome == "succeeded"
    assert (device.home / "marker").exists()


def test_sealed_plan_the_device_applies_the_blocklist_itself(manager, link):
    """Only classified. This frame is never sent to an agent."""
    now = admission.Situation(
        device=link.hello.device,
        manager_key=public_text(manager.key),
        link=link.id,
        clock_ms=0,
        ledger=link.hello.ledger,
        policy=Policy(Config(ceiling=Mode.CONFIRM), locked=False),
        rules=[],
        shells=link.readiness.shells,
        commands_running=0,
        reads_running=0,
        writes_running=0,
    )
    with pytest.raises(admission.Refusal) as refused:
        admission.admit(link.seal(link.plan(command="rm -rf /")), now)
    assert refused.value.reason == "blocklist"


def test_sealed_plan_a_seal_dies_with_its_link(manager, link):
    frame = link.seal(link.plan(command="true"))
    link.connection.close()
    link = manager.next_link()
    link.send(frame)
    assert link.ending(frame.action).reason == "wrong_link"


def test_sealed_plan_template_values_never_meet_a_shell(device, link):
    template = Template(name="say", argv=["echo", "{text}"], params={"text": {"type": "string", "pattern": ".+"}})
    text = "a; touch marker $(id) *"
    ending = link.ending(link.dispatch(link.plan(using=template, template="say", params={"text": text})))
    assert ending.result["stdout"] == text + "\n"
    assert not (device.home / "marker").exists()


@pytest.mark.parametrize("skew", [-600, 600])
def test_sealed_plan_lifetime_ignores_the_wall_clock(device, skew):
    link = device.start(f"skew {skew}")
    assert link.hello.time - time.time() == pytest.approx(skew, abs=60)
    assert link.run("true").outcome == "succeeded"
    link.send(frames.Watch(seconds=1))
    now_ms = link.expect(frames.Heartbeat).clock_ms
    assert link.ending(link.dispatch(link.plan(command="true"), not_after_ms=now_ms - 1)).reason == "stale"
