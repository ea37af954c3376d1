"""policy-version: what was proposed or approved under an older policy doesn't go on."""

import pytest

from tests.support.world import output


@pytest.mark.parametrize("modes", [["standing"], ["suggest", "confirm"]], ids=["loosened", "changed and back"])
@pytest.mark.parametrize("job_runs", [True, False])
def test_policy_version_voids_what_is_unsent(world, modes, job_runs):
    owner, device = world.owner, world.device
    running, waiting = owner.start(device), owner.propose(device, command="true")
    approved = owner.approve(owner.propose(device, command="true"))
    for mode in modes:
        owner.set_policy(mode=mode)
    if job_runs:
        world.work()
    else:
        owner.approve(waiting, status=409, code="not_proposed")
        assert device.link.attend() == []
    assert owner.standing(waiting) == ("expired", "policy_changed")
    assert owner.standing(approved) == ("not_started", "policy_changed")

    device.link.end(running, result=output())
    assert owner.standing(running) == ("succeeded", None)
    again = owner.do("propose-again", approved)
    assert (again["state"], again["approver"]) == ("proposed", None)


def test_policy_version_stays_when_nothing_changes_what_may_run(world):
    action = world.owner.propose(world.device, command="true")
    assert world.owner.set_policy(mode="confirm", approval_ttl_s=600)["version"] == 1
    world.work()
    assert world.owner.approve(action)["state"] == "approved"
