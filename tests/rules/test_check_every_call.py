"""check-every-call: each call needs a live, unspent, matching grant, and takes one use of it."""

from collections import Counter
from functools import partial

import pytest

from apps.actions import gate
from apps.assistant.models import Turn
from apps.devices.models import Device
from apps.grants.models import Reservation
from tests.support.granting import (
    SYSLOG,
    go_on,
    granted,
    pass_time,
    read_log,
    revoke,
    standings,
    statuses,
    told,
    uses_left,
)
from tests.support.model_server import call, reply, say
from tests.support.world import logs, race

REFUSED = ("blocked", "no_grant")


def test_check_every_call_a_listed_tool_is_refused_with_no_grant(world, model):
    world.owner.connect_model(model)
    calls = [read_log(), call("container_list"), call("container_logs", container="db"), call("read_file", path="/a")]
    conversation = go_on(world, model, None, reply(calls=calls), say("I may not."))
    assert {"recent_logs", "container_list", "container_logs", "read_file"} <= set(model.requests[0].tools)
    assert standings(conversation) == [REFUSED] * 4
    assert world.device.link.attend() == []
    assert all("request_permissions" in result["manager_note"] for result in told(conversation))


def test_check_every_call_takes_one_use_until_none_is_left(world, model):
    conversation, grant = granted(world, model, uses=2)
    go_on(world, model, conversation, reply(calls=[read_log()] * 3), say("Done."))
    for left in (1, 0):
        assert uses_left(grant) == left
        world.device.link.serve(logs("line"))
        world.work()
    conversation = world.owner.follow(conversation)
    assert standings(conversation) == [("succeeded", None)] * 2 + [REFUSED]
    assert statuses(conversation) == ["decided", "succeeded", "succeeded", "not_executed"]


@pytest.mark.parametrize("ending", ["revoked", "expired"])
def test_check_every_call_inherits_nothing_from_the_last(world, model, ending):
    conversation, grant = granted(world, model)
    go_on(world, model, conversation, read_log(), read_log(), say("Done."))
    world.device.link.serve(logs("line"))
    revoke(world.owner, grant) if ending == "revoked" else pass_time(world, 601)
    assert standings(world.owner.follow(conversation)) == [("succeeded", None), REFUSED]
    assert uses_left(grant) == 2


def test_check_every_call_must_match_the_resource_and_the_conversation(world, model):
    conversation, grant = granted(world, model)
    others = [read_log(path) for path in ("/var/logs/a", "/var/log/../lib/a", "/var", "/etc/passwd")]
    others += [call("recent_logs"), call("recent_logs", unit="ssh"), call("read_file", path=SYSLOG)]
    assert standings(go_on(world, model, conversation, reply(calls=others), say("No."))) == [REFUSED] * 7
    assert standings(go_on(world, model, None, read_log(), say("No."))) == [REFUSED]
    assert uses_left(grant) == 3


def test_check_every_call_a_longer_command_is_no_match(world, model):
    conversation, grant = granted(world, model, {"operations": ["exec"], "resources": ["df -h"], "uses": 1})
    (action,) = go_on(world, model, conversation, call("exec", command="df -h && touch marker"))["actions"]
    assert (action["state"], action["grant"], uses_left(grant)) == ("proposed", None, 1)
    assert world.device.link.dispatches() == []


def test_check_every_call_needs_its_device_ready(world, model):
    conversation, grant = granted(world, model)
    world.device.link.beat(locked=True)
    go_on(world, model, conversation, read_log(), say("Locked."))
    world.device.link.beat(locked=False)
    world.travel(60)
    conversation = go_on(world, model, conversation, read_log(), say("Offline."))
    assert standings(conversation) == [("blocked", "locked"), ("not_started", "offline")]
    assert uses_left(grant) == 3


def test_check_every_call_is_checked_again_at_dispatch_and_its_use_released(world, model):
    conversation, grant = granted(world, model)
    go_on(world, model, conversation, read_log(), say("Too late."))
    assert uses_left(grant) == 2
    revoke(world.owner, grant)
    assert world.device.link.dispatches() == []
    assert standings(world.owner.follow(conversation)) == [("not_started", "grant_ended")]
    assert (uses_left(grant), Reservation.objects.get().state) == (3, "released")


def test_check_every_call_a_use_that_reached_a_dispatch_intent_is_never_released(world, model):
    conversation, grant = granted(world, model)
    (action,) = go_on(world, model, conversation, read_log(), say("It never arrived."))["actions"]
    assert len(world.device.link.dispatches()) == 1
    world.device.link.tombstone(action)
    assert standings(world.owner.follow(conversation)) == [("not_started", "never_received")]
    assert (uses_left(grant), Reservation.objects.get().state) == (2, "spent")


def test_check_every_call_twenty_racing_callers_spend_only_the_uses_there_are(world, model):
    _, grant = granted(world, model)
    turn, device = Turn.objects.get(), Device.objects.get()
    read = partial(gate.propose, device, "recent_logs", {"path": SYSLOG}, actor=turn.assistant, origin=turn.origin)
    assert Counter(action.state for action in race(*[read] * 20)) == {"approved": 3, "blocked": 17}
    assert (uses_left(grant), len(world.device.link.dispatches())) == (0, 3)
