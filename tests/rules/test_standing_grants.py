"""standing-grants: the one approval in advance, for a published task's exact template commands."""

import pytest

from apps.grants.models import Grant
from tests.support.granting import go_on, pass_time, revoke, standings
from tests.support.model_server import call, say
from tests.support.scheduling import (
    HOUR,
    allow_standing,
    carry_out,
    do,
    edit,
    fresh,
    new_task,
    next_run,
    published,
    started_guided_run,
    state,
)
from tests.support.world import output

STANDING = {"expires_in_s": 10 * HOUR, "uses_per_run": 1}
WAITING = ("waiting", "awaiting_approval")
RESTART = {"template": "restart_service", "params": {"unit": "web"}}


def standing_automation(world, model):
    allow_standing(world)
    task, run = started_guided_run(world, model, call("exec", **RESTART), say("Restarted."))
    assert carry_out(world, run)["state"] == "succeeded"
    return do(world.owner, "publish", task, {"standing": STANDING}), run


@pytest.mark.parametrize(("mode", "ceiling"), [(None, None), ("standing", None), (None, "standing")])
def test_standing_grants_are_off_until_both_sides_allow_them(world, mode, ceiling):
    world.owner.set_policy(mode=mode)
    world.device.link.beat(ceiling=ceiling or "confirm")
    task = new_task(world)
    do(world.owner, "publish", task, {"standing": STANDING}, status=409, code="standing_not_allowed")
    assert state(world, task) == ("draft", None)
    assert not Grant.objects.exists()


def test_standing_grants_the_mode_alone_approves_nothing(world):
    allow_standing(world)
    assert state(world, next_run(world, published(world))) == WAITING


def test_standing_grants_never_cover_a_destructive_template(world):
    allow_standing(world)
    task = new_task(world, template="vacuum_journal")
    do(world.owner, "publish", task, {"standing": STANDING}, status=409, code="standing_not_allowed")


def test_standing_grants_run_each_time_until_they_expire(world):
    allow_standing(world)
    task = published(world, {"expires_in_s": 2 * HOUR, "uses_per_run": 1}, **RESTART)
    for _ in range(2):
        run = next_run(world, task)
        seal = world.device.link.serve(output())
        assert (seal.standing, seal.approver) == (True, world.owner.id)
        assert seal.plan.argv == ["systemctl", "restart", "web"]
        assert state(world, run) == ("succeeded", None)
    assert state(world, next_run(world, task)) == WAITING
    assert world.device.link.dispatches() == []


def test_standing_grants_fix_every_argument_and_count_uses_per_run(world, model):
    task, _ = standing_automation(world, model)
    others = [RESTART | {"params": {"unit": "db"}}, RESTART | {"timeout_s": 1}, RESTART | {"template": "stop_service"}]
    model.script(*[call("exec", **given) for given in (*others, RESTART, RESTART)])
    run = next_run(world, task)
    for _ in others:
        assert state(world, run) == WAITING
        assert world.device.link.dispatches() == []
        world.owner.do("deny", fresh(world, run)["actions"][-1])
    world.work()
    assert world.device.link.serve(output()).standing
    assert standings(fresh(world, run))[3:] == [("succeeded", None), ("proposed", None)]


def test_standing_grants_serve_only_their_own_tasks_runs(world, model):
    _, rehearsal = standing_automation(world, model)
    conversation = go_on(world, model, {"id": rehearsal["conversation"]}, call("exec", **RESTART))
    other = do(world.owner, "run", published(world, **RESTART))
    assert standings(conversation)[1:] == standings(other) == [("proposed", None)]
    assert world.device.link.dispatches() == []


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda world, _: world.device.link.beat(ceiling="confirm"), "standing_off"),
        (lambda world, task: revoke(world.owner, {"id": Grant.objects.get(holder_id=task["id"]).id}), "grant_ended"),
        (lambda world, task: edit(world.owner, task, template="memory"), "grant_ended"),
    ],
)
def test_standing_grants_are_checked_again_at_dispatch(world, change, reason):
    allow_standing(world)
    task = published(world, STANDING)
    run = next_run(world, task)
    assert standings(run) == [("approved", None)]
    change(world, task)
    assert world.device.link.dispatches() == []
    assert (standings(fresh(world, run)), state(world, run)) == ([("not_started", reason)], ("failed", "not_started"))


def test_standing_grants_serve_a_run_that_outlasts_its_wait_for_a_person(world, model):
    task, _ = standing_automation(world, model)
    edit(world.owner, task, window_s=60)
    model.script(call("exec", **RESTART), say("Restarted."))
    run = do(world.owner, "run", task)
    pass_time(world, 61)
    world.work()
    assert [seal.standing for seal in world.device.link.dispatches()] == [True]
    assert state(world, run) == ("running", None)
