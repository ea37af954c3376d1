"""retention-is-atomic: an old record goes whole or not at all, and never while something still needs it."""

import pytest

from apps.actions.models import Action
from apps.assistant.models import Conversation
from apps.audit import trail
from apps.audit.kinds import Kind
from apps.console import retention
from apps.fleet.models import FleetRun
from apps.grants.models import Grant
from edge_agent.protocol import frames
from tests.support.granting import go_on, granted, pass_time, read_log, requested
from tests.support.model_server import call, say
from tests.support.scheduling import automation, carry_out, do, fresh, new_task, path_of, published, state
from tests.support.world import logs, output, stored

DAY = 86_400
ALL = dict.fromkeys(retention.RetentionChange.model_fields, 2)
RECORDS = (
    *("Conversation", "Turn", "Message", "Call", "Action", "Outbox", "Finding", "Grant", "Reservation"),
    *("PermissionRequest", "Continuation", "Run", "Notice", "Connection", "FleetRun", "Target"),
)
YEARLY = {"cron": "0 0 29 2 *"}


def records():
    return {name: rows for name, rows in stored().items() if name in RECORDS and rows}


def keep(caller, days=ALL, **expected):
    return caller.request("PATCH", f"orgs/{caller.org}/retention/", days, **expected)


def ids(model):
    return set(model.objects.values_list("pk", flat=True))


def busy_conversation(world, model):
    conversation, _ = granted(world, model)
    go_on(world, model, conversation, read_log(), say("Read."))
    world.device.link.serve(logs("a line"))
    return world.owner.follow(conversation)


def fleet_run(world, outcome, retry_of=None):
    pass_time(world, 0)  # A heartbeat, since these stories can outlast a link's lease.
    if retry_of:
        run = world.owner.post(f"fleet-runs/{retry_of['id']}/retry/", {"devices": [world.device.id]})
    else:
        body = {"devices": [world.device.id], "op": "exec", "input": {"template": "uptime"}}
        run = world.owner.post(f"orgs/{world.org}/fleet-runs/", body)
    world.owner.post(f"fleet-runs/{run['id']}/approve/", {"digest": run["digest"]})
    world.work()
    world.device.link.serve(None if outcome == "unknown" else output(), outcome)
    world.work()
    return run


def test_retention_is_atomic_and_deletes_what_its_preview_counted(world, model):
    busy_conversation(world, model)
    task = automation(world, model, **YEARLY)
    model.script(say("Quiet."))
    assert state(world, do(world.owner, "run", task)) == ("succeeded", None)
    world.owner.request("DELETE", path_of(task))
    carry_out(world, do(world.owner, "run", published(world, **YEARLY)), "failed")
    fleet_run(world, "succeeded", fleet_run(world, "failed"))
    lost = world.owner.start(world.device)
    world.device.link.end(lost, "unknown")
    world.owner.do("reconcile", lost, {"happened": True})
    world.owner.propose(world.device, command="rm -rf /")
    opened = world.owner.post(f"devices/{world.device.id}/connections/", {"kind": "terminal"})
    world.owner.post(f"connections/{opened['id']}/close/")
    theirs = world.outsider.do("deny", world.outsider.propose(world.outsider.add_device(), command="true"))
    tokens, before = stored()["DailyUsage"], records()
    assert set(before) == set(RECORDS)

    pass_time(world, 3 * DAY)
    world.scan()
    assert records() == before, "It is off by default."
    keep(world.owner, dict.fromkeys(ALL, 4))
    world.scan()
    assert records() == before
    counted = world.owner.get(f"orgs/{world.org}/retention/preview/?" + "&".join(f"{name}=2" for name in ALL))
    assert counted == {"conversations": 3, "runs": 3, "fleet_runs": 2, "actions": 7, "connections": 1}
    assert records() == before

    keep(world.owner)
    world.scan()
    left = {name: rows for name, rows in records().items() if name != "Grant"}
    assert (list(left), ids(Action)) == (["Action"], {theirs["id"]})
    assert {grant.holder_id for grant in Grant.objects.all()} == {task["id"]}
    applied = [event.details for event in world.events(kind=Kind.RETENTION_APPLIED)]
    assert {name: sum(each.get(name, 0) for each in applied) for name in counted} == counted
    assert stored()["DailyUsage"] == tokens
    assert trail.verify(world.org).problem is None
    assert world.owner.send("GET", f"/orgs/{world.org}/audit/chain/?of={lost['id']}").status_code == 200

    # A late receipt is acknowledged, so that the device lets go of it, and recreates nothing.
    after = records()
    assert any(isinstance(frame, frames.Ack) for frame in world.device.link.end(lost, result=output("late")))
    world.scan()
    assert records() == after


def test_retention_is_atomic_and_keeps_what_is_open_unknown_or_depended_on(world, model):
    owner, device = world.owner, world.device
    task = automation(world, model, **YEARLY)
    followed = go_on(world, model, None, say("Later."))
    published(world, conversation=followed["id"], prompt="Look again.", at="2099-01-01T00:00:00Z")
    _, grant = granted(world, model)
    Grant.objects.filter(pk=grant["id"]).update(expires_at="2099-01-01T00:00:00Z")
    doubtful = go_on(world, model, None, call("exec", command="true"), say("Unknown."))
    owner.approve(doubtful["actions"][0])
    device.link.serve(None, "unknown")
    assert owner.follow(doubtful)["state"] == "idle"
    lost, found_late = owner.start(device), owner.start(device)
    for action in (lost, found_late):
        device.link.end(action, "unknown")
    assert carry_out(world, do(owner, "run", published(world, **YEARLY)), "unknown")["state"] == "unknown"
    fleet_run(world, "succeeded", fleet_run(world, "unknown"))
    # With no scan to end them, these stay open.
    requested(world, model)
    owner.start(device)
    assert fresh(world, do(owner, "run", published(world, **YEARLY)))["state"] == "waiting"
    do(owner, "guided-runs", new_task(world, prompt="Look."))
    device.link.beat(connections={"terminal": "allow"})
    assert owner.post(f"devices/{device.id}/connections/", {"kind": "terminal"})["state"] == "requested"
    owner.say("Queued.", owner.post(f"devices/{device.id}/conversations/"))

    world.travel(3 * DAY)
    owner.do("reconcile", found_late, {"happened": False})
    keep(owner)
    before = records()
    retention.apply(world.org)
    assert records() == before
    assert not any(owner.get(f"orgs/{world.org}/retention/preview/").values())
    do(owner, "publish", task)


@pytest.mark.parametrize("meanwhile", ["message", "switched off", "crash"])
def test_retention_is_atomic_when_something_happens_after_the_choice(world, model, monkeypatch, meanwhile):
    conversation, delete, record = busy_conversation(world, model), retention._delete, trail.record
    pass_time(world, 3 * DAY)
    keep(world.owner)
    seen = []

    def crash(kind, **more):
        assert not Conversation.objects.exists()
        raise SystemExit

    def interrupted(*arguments):
        if meanwhile == "message":
            world.owner.say("One more thing.", conversation)
        elif meanwhile == "switched off":
            keep(world.owner, {"conversations_days": None})
        seen.append(records())
        monkeypatch.setattr(trail, "record", crash if meanwhile == "crash" else record)
        delete(*arguments)

    monkeypatch.setattr(retention, "_delete", interrupted)
    if meanwhile == "crash":
        with pytest.raises(SystemExit):
            retention.apply(world.org)
    else:
        retention.apply(world.org)
    assert seen == [records()]


def test_retention_is_atomic_for_each_record_and_a_pass_is_bounded(world, model, monkeypatch):
    tangled, _ = busy_conversation(world, model), busy_conversation(world, model)
    stray = world.owner.start(world.device)
    Action.objects.filter(pk=stray["id"]).update(grant=tangled["grants"][0]["id"])
    for _ in range(3):
        fleet_run(world, "succeeded")
    world.travel(3 * DAY)
    keep(world.owner)
    monkeypatch.setattr(retention, "MAX_TRANSACTIONS", 2)
    retention.apply(world.org)
    assert (ids(Conversation), FleetRun.objects.count()) == ({tangled["id"]}, 1)
    assert world.owner.get(f"conversations/{tangled['id']}/")["messages"] == tangled["messages"]


def test_only_an_admin_in_person_sets_retention(world):
    for caller in (world.operator, world.token):
        keep(caller, status=403)
    world.operator.get(f"orgs/{world.org}/retention/preview/", status=403)
    for days in (0, -1, True, 1.5, "soon", 10**6):
        keep(world.owner, {"runs_days": days}, status=400)
    for _ in range(2):
        assert keep(world.admin, {"runs_days": " 30 "}) == dict.fromkeys(ALL) | {"runs_days": 30}
    assert [event.details for event in world.events(kind=Kind.RETENTION_CHANGED)] == [{"runs_days": 30}]
