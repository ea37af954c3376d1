"""labels-travel: a result goes only where its label says, as the bytes that it was, and in time."""

import hashlib
from datetime import datetime

from apps.assistant.models import Call
from tests.support.granting import go_on, granted, heard, pass_time, read_log, statuses
from tests.support.model_server import ModelServer, call, reply, say
from tests.support.world import logs, output

LINE = "a private line"


def read_once(world, model, **narrowing):
    conversation, grant = granted(world, model, **narrowing)
    go_on(world, model, conversation, read_log(), say("Read."))
    world.device.link.serve(logs(LINE))
    return world.owner.follow(conversation), grant


def test_labels_travel_with_digest_source_destination_and_expiry_and_never_change(world, model):
    conversation, grant = read_once(world, model)
    read = Call.objects.get(name="recent_logs")
    assert read.label["digest"] == hashlib.sha256(read.result.encode()).hexdigest()
    assert (read.label["source"], [read.label["destination"]]) == (read.action_id, [f"127.0.0.1:{model.port}"])
    assert datetime.fromisoformat(read.label["expires_at"]) == datetime.fromisoformat(grant["expires_at"])
    pass_time(world, 500)
    granted(world, model, conversation=conversation)
    assert Call.objects.get(pk=read.pk).label == read.label


def test_labels_travel_another_provider_gets_no_earlier_result_and_no_new_one(world, model):
    conversation, _ = read_once(world, model)
    assert heard(model, LINE)
    with ModelServer() as other:
        world.owner.connect_model(other)
        go_on(world, other, conversation, read_log(), say("Nothing."))
        world.device.link.serve(logs(LINE))
        assert statuses(world.owner.follow(conversation))[-1] == "withheld"
    assert len(other.requests) == 2
    assert not heard(other, LINE)


def test_labels_travel_a_change_of_provider_and_back_extends_nothing(world, model):
    conversation, _ = granted(world, model)
    go_on(world, model, conversation, read_log())
    world.device.link.serve(logs(LINE))
    with ModelServer() as other:
        world.owner.connect_model(other)
        other.script(say("Nothing."))
        world.work()
    pass_time(world, 601)
    world.owner.connect_model(model)
    assert go_on(world, model, conversation, say("Nothing."))["state"] == "idle"
    assert not heard(other, LINE)
    assert not heard(model, LINE)


def test_labels_travel_a_grant_with_no_export_shows_the_result_to_the_person_only(world, model):
    conversation, _ = read_once(world, model, exports=[])
    assert conversation["actions"][0]["result"]["lines"] == [LINE]
    assert statuses(conversation)[-1] == "withheld"
    assert not heard(model, LINE)


def test_labels_travel_changed_bytes_go_nowhere(world, model):
    conversation, _ = read_once(world, model)
    Call.objects.filter(name="recent_logs").update(result='{"status": "succeeded", "note": "other bytes"}')
    go_on(world, model, conversation, say("Done."))
    assert model.unused_steps == 0
    assert not heard(model, "other bytes")


def test_labels_travel_a_commands_result_expires_with_its_grant_too(world, model):
    conversation, _ = granted(world, model, {"operations": ["exec"], "resources": ["uptime"], "lifetime_s": 60})
    (action,) = go_on(world, model, conversation, call("exec", template="uptime"), say("Done."))["actions"]
    world.owner.approve(action)
    assert len(world.device.link.dispatches()) == 1
    pass_time(world, 61)
    world.device.link.end(action, result=output(LINE))
    assert statuses(world.owner.follow(conversation))[-1] == "withheld"
    assert not heard(model, LINE)


def test_labels_travel_a_secret_result_never_goes_to_a_model(world, model):
    world.device.link.beat(read_roots=["/srv"])
    conversation, _ = granted(world, model, {"operations": ["read_file"], "resources": ["/srv"]})
    go_on(world, model, conversation, reply(calls=[call("read_file", path="/srv/key")]), say("Done."))
    world.device.link.serve({"path": "/srv/key", "version": "0" * 16, "bytes": 1, "secret": True, "text": LINE})
    assert statuses(world.owner.follow(conversation))[-1] == "withheld"
    assert not heard(model, LINE)


def test_labels_travel_a_read_that_the_person_repeats_is_theirs_alone(world, model):
    conversation, _ = granted(world, model, exports=[])
    go_on(world, model, conversation, read_log(), say("It was refused."))
    world.device.link.tombstone({"id": world.device.link.dispatches()[0].action}, "busy")
    again = world.owner.do("propose-again", world.owner.follow(conversation)["actions"][0])
    assert world.device.link.serve(logs(LINE)).plan.within == "/var/log"
    assert (again["conversation"], world.owner.reload(again)["result"]["lines"]) == (None, [LINE])
    go_on(world, model, conversation, say("Nothing."))
    assert not heard(model, LINE)
