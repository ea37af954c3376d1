"""one-gate: a task reaches its device as everything else does, under the same mode and the same panic switch."""

from tests.support.granting import read_log, standings
from tests.support.model_server import say
from tests.support.scheduling import HOUR, allow_standing, automation, carry_out, fresh, next_run, published, state


def panic(world):
    world.owner.post(f"devices/{world.device.id}/panic/")


def test_one_gate_a_tasks_command_is_an_ordinary_action(world):
    task = published(world)
    run = carry_out(world, next_run(world, task))
    (action,) = world.owner.get("actions/")["results"]
    assert run["actions"] == [action]
    assert [action["requested_by"][name] for name in ("kind", "id", "surface")] == ["task", task["id"], "schedule"]
    assert world.kinds(action) == ["proposed", "approved", "dispatched", "succeeded"]


def test_one_gate_the_devices_ceiling_holds_for_a_task(world):
    task = published(world)
    world.device.link.beat(ceiling="suggest")
    run = next_run(world, task)
    assert (standings(run), state(world, run)) == ([("blocked", "device_ceiling")], ("failed", "not_started"))


def test_one_gate_panic_takes_back_an_approval_in_advance_and_holds_the_next_run(world):
    allow_standing(world)
    task = published(world, {"expires_in_s": 9 * HOUR, "uses_per_run": 1})
    run = next_run(world, task)
    panic(world)
    assert state(world, run) == ("cancelled", "device_held")
    assert state(world, next_run(world, task)) == ("queued", "device_held")
    assert world.device.link.dispatches() == []


def test_one_gate_panic_stops_an_automations_reads(world, model):
    task = automation(world, model)
    model.script(read_log(), read_log(), say("I could read nothing."))
    run = next_run(world, task)
    panic(world)
    assert standings(fresh(world, run)) == [("not_started", "panic"), ("blocked", "panic")]
    assert world.device.link.dispatches() == []
