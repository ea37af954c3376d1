"""What a restore makes of records that were open. The test's device knows what happened after the backup."""

from datetime import timedelta

import pytest
from django.utils.timezone import now

from apps.assistant.models import Call, Turn
from apps.audit import trail
from apps.core.ids import new_id
from edge_agent.protocol import frames
from lcxl_site.backup import aftermath
from tests.support import fleet
from tests.support.browser import words_of
from tests.support.granting import granted, requested, uses_left
from tests.support.model_server import call
from tests.support.scheduling import allow_standing, do, fresh, next_run, published, runs_of, state
from tests.support.world import output


def restore(world):
    """As if the present rows had come from a backup. Nobody is signed in, and no device connected, afterwards."""
    aftermath.settle(now())
    world.woken.clear()
    world.owner.get("devices/", status=401)
    world.owner.client.force_login(world.owner.user)
    world.scan()
    assert trail.verify(world.org).problem is None


def asked(link):
    """The actions that a new link is asked about. It must be sent nothing else."""
    sent = link.attend()
    assert not [frame for frame in sent if isinstance(frame, frames.Dispatch | frames.Stop)]
    return {action for frame in sent if isinstance(frame, frames.Ask) for action in frame.actions}


@pytest.mark.parametrize("approved", [False, True])
def test_an_unsent_action_is_unknown_until_its_device_says(world, approved):
    owner, device = world.owner, world.device
    running = owner.start(device)
    ran, never = actions = [owner.propose(device, command="true") for _ in range(2)]
    if approved:
        for action in actions:
            owner.approve(action)
    restore(world)

    owner.send("POST", f"actions/{ran['id']}/approve/", {"digest": ran["digest"]})
    owner.do("propose-again", ran, status=409, code="may_have_run")
    world.travel(300)  # Past the time to approve and to send.
    world.scan()
    assert [owner.standing(action) for action in actions] == [("unknown", "restored")] * 2
    assert "may have run since" in words_of(owner.client.get(f"/orgs/{world.org}/approvals/"))

    link = device.connect()
    assert asked(link) == {action["id"] for action in (running, *actions)}
    link.end(running, result=output("early"))
    link.end(ran, result=output("late"))
    link.tombstone(never)
    assert [owner.reload(action)["result"]["stdout"] for action in (running, ran)] == ["early", "late"]
    assert owner.standing(never) == ("not_started", "never_received")
    assert "sent after the backup" in words_of(owner.client.get(f"/actions/{ran['id']}/"))
    assert asked(device.reconnect()) == set()


def test_a_ledger_that_was_replaced_since_the_backup_proves_nothing(world):
    action = world.owner.propose(world.device, command="true")
    restore(world)
    world.device.ledger = new_id("led")
    world.device.connect().tombstone(action)
    assert world.owner.standing(action) == ("unknown", "restored")


def test_no_task_fires_for_a_time_that_has_passed(world):
    allow_standing(world)
    standing = {"expires_in_s": 86_400, "uses_per_run": 1}
    sending, queued = published(world, standing), published(world, standing)
    begun = do(world.owner, "run", sending)
    (action,) = fresh(world, begun)["actions"]
    assert action["state"] == "approved"
    world.device.link.close()
    waiting = do(world.owner, "run", queued)
    assert state(world, waiting) == ("queued", "device_offline")
    hourly = published(world, standing)
    once, later = (published(world, standing, at=(now() + timedelta(hours=hours)).isoformat()) for hours in (1, 9))
    world.travel(2 * 3600)
    restore(world)

    assert [state(world, task) for task in (hourly, once, later)] == [("paused", "restored")] * 3
    assert [state(world, run) for run in (begun, waiting)] == [("unknown", "unknown_outcome"), ("unknown", "restored")]
    assert world.owner.get("grants/?live=true")["results"] == []
    do(world.owner, "resume", queued, status=409, code="unreconciled")
    link = world.device.connect()
    resumed = [do(world.owner, "resume", task)["state"] for task in (hourly, once, later)]
    assert resumed == ["active", "completed", "active"]
    world.scan()
    assert [runs_of(world, task) for task in (hourly, once, later)] == [[], [], []]
    assert asked(link) == {action["id"]}
    link.end(action, result=output())
    assert state(world, begun) == ("succeeded", None)
    # What was approved in advance no longer is.
    assert next_run(world, hourly)["actions"][0]["state"] == "proposed"


def test_conversations_stop_and_claim_nothing_about_their_calls(world, model):
    talk, grant = granted(world, model)
    model.script(call("recent_logs", path="/var/log/syslog"))
    (read,) = world.owner.ask(world.device, "Read it.", talk)["actions"]
    _, request = requested(world, model)
    unbegun = world.owner.say("Mend it.", world.owner.post(f"devices/{world.device.id}/conversations/"))
    turn = Turn.objects.get(conversation=unbegun["id"])
    lost = Call.objects.create(message=turn.conversation.messages.last(), turn=turn, name="exec", arguments="{}")
    before = len(model.requests)
    restore(world)

    assert not Turn.objects.filter(ended_at=None).exists()
    assert len(model.requests) == before
    assert world.owner.standing(read) == ("unknown", "result_unavailable")
    assert world.owner.get(f"permission-requests/{request['id']}/")["state"] == "withdrawn"
    assert (world.owner.get("grants/?live=true")["results"], uses_left(grant)) == ([], 2)
    lost.refresh_from_db()
    assert '"unknown"' in lost.result
    assert "restored from a backup" in world.owner.follow(unbegun)["messages"][-1]["text"]


def test_a_fleet_run_sends_nothing_more_and_calls_nothing_skipped(world):
    boxes = fleet.devices(world.owner, 2)
    going, undecided = fleet.started(world.owner, boxes, concurrency=1), fleet.propose(world.owner, boxes)
    task = published(world, device=None, group=fleet.group_of(world, boxes).id)
    run_of_task = fresh(world, do(world.owner, "run", task))
    assert run_of_task["state"] == "waiting"
    assert words_of(world.owner.client.get(f"/orgs/{world.org}/approvals/")).count("Review the devices") == 2
    restore(world)

    fleet.approve(world.owner, undecided, status=409)
    assert [len(asked(box.connect())) for box in boxes] == [1, 0]
    world.travel(10)
    world.scan()
    assert fleet.sent(boxes) == [0, 0]
    for run in (going, undecided):
        assert fleet.table(world.owner, run) == ["unknown:restored"] * 2
        assert fleet.seen(world.owner, run)["state"] == "unknown"
    assert [state(world, each)[0] for each in (task, run_of_task)] == ["paused", "unknown"]
    assert "on Servers is paused" in words_of(world.owner.client.get(f"/orgs/{world.org}/approvals/"))


def test_what_lets_someone_in_once_does_not_again(world):
    token = world.owner.enrollment_token()["token"]
    world.owner.post(f"orgs/{world.org}/invitations/", {"role": "operator"})
    restore(world)
    world.nobody.post("enroll/", type(world.device)(world).enrolment(token), status=403)
    assert [len(world.events(kind=kind)) for kind in ("invitation.revoked", "manager.restored")] == [1, 1]
