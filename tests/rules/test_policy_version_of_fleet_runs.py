"""policy-version: a fleet run that was proposed or approved under an older policy doesn't go on."""

from tests.support.fleet import approve, devices, ending, propose, sent, started, table, take


def test_policy_version_ends_a_fleet_run_although_the_new_mode_is_wider(world):
    boxes = devices(world.owner, 2)
    waiting, running = propose(world.owner, boxes), started(world.owner, boxes, canary=1)
    action = take(boxes[0])
    world.owner.set_policy(mode="standing")
    approve(world.owner, waiting, status=409)
    boxes[0].link.end(action)
    assert ending(world.owner, waiting) == ("expired", "policy_changed")
    assert table(world.owner, running) == ["succeeded", "skipped:policy_changed"]
    assert sent(boxes) == [0, 0]
