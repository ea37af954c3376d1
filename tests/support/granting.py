"""Permission requests and grants, for tests in the in-process world."""

import json

from apps.actions.models import Action
from apps.assistant.connections import saved_destination
from apps.grants.models import Grant
from apps.grants.policy import policy_of
from apps.signaling.link_session import LinkOver
from tests.support.model_server import call, say

SYSLOG = "/var/log/syslog"
LOGS = {"operations": ["recent_logs"], "resources": ["/var/log"], "uses": 3, "lifetime_s": 600}
CONTAINERS = {"operations": ["container_logs"], "resources": ["db", "web"], "uses": 2, "lifetime_s": 300}


def wants(*items):
    return call("request_permissions", items=list(items or [LOGS]))


def read_log(path=SYSLOG):
    return call("recent_logs", path=path)


def requested(world, model, *items, conversation=None):
    """A conversation that waits on a request for these items, and that request."""
    world.owner.connect_model(model)
    model.script(wants(*items))
    conversation = world.owner.ask(world.device, "What went wrong?", conversation)
    assert conversation["state"] == "waiting"
    return conversation, conversation["permission_requests"][-1]


def decide(caller, request, *narrowings, **expected):
    """Approve each item, with its narrowing where one is given. `{"approve": False}` denies it."""
    changes = [*narrowings, *[{}] * len(request["items"])]
    items = [{"id": item["id"], "approve": True} | more for item, more in zip(request["items"], changes, strict=False)]
    body = {"revision": request["revision"], "items": items}
    return caller.post(f"permission-requests/{request['id']}/decision/", body, **expected)


def granted(world, model, item=LOGS, conversation=None, **narrowing):
    """An idle conversation that holds a grant, and that grant."""
    conversation, request = requested(world, model, item, conversation=conversation)
    model.script(say("Thank you."))
    decide(world.owner, request, narrowing)
    conversation = world.owner.follow(conversation)
    assert conversation["state"] == "idle"
    return conversation, conversation["grants"][-1]


def go_on(world, model, conversation, *steps):
    """Write again, with these steps added to the model's script."""
    model.script(*steps)
    return world.owner.ask(world.device, "Go on.", conversation)


def revoke(caller, grant, **more):
    return caller.post(f"grants/{grant['id']}/revoke/", **more)


def uses_left(grant):
    return Grant.objects.get(pk=grant["id"]).uses_left


def told(conversation):
    """What the model was told of each of its calls so far."""
    calls = [each for message in conversation["messages"] for each in message["tool_calls"]]
    return [json.loads(each["result"]) for each in calls if each["result"]]


def statuses(conversation):
    return [result["status"] for result in told(conversation)]


def heard(model, text):
    """Whether the text was in any request to the model."""
    return any(text in json.dumps(request.raw) for request in model.requests)


def standings(holder):
    """The state and reason of each action of a conversation or a run."""
    return [(action["state"], action["reason"]) for action in holder["actions"]]


def dispatched():
    return Action.objects.exclude(dispatched_at=None).count()


def pass_time(world, seconds):
    """The device is online at the end of it."""
    link = world.device.link
    world.travel(seconds)
    try:
        link.beat()
    except LinkOver:
        world.device.connect()


def with_logs_granted(world):
    """A new conversation that may read any log, for tests that are about something else. Needs a connected model."""
    conversation = world.owner.post(f"devices/{world.device.id}/conversations/")
    Grant.objects.create(
        org_id=world.org,
        device_id=world.device.id,
        owner=world.owner.user,
        holder_id=conversation["id"],
        operations=["recent_logs"],
        resources=["*"],
        exports=[saved_destination(world.org)],
        uses=10,
        policy_version=policy_of(world.org).version,
    )
    return conversation
