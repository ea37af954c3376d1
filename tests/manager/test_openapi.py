import re

import pytest
from drf_spectacular.drainage import GENERATOR_STATS
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate

from tests.support.model_server import say
from tests.support.routes import all_routes, fill, fillings, populate
from tests.support.world import HandDevice


@pytest.fixture
def schema(world):
    GENERATOR_STATS.reset()
    return world.nobody.get("/api/schema/?format=json", Accept="application/json")


def as_documented(route):
    return re.sub(r"<\w+:(\w+)>", r"{\1}", route)


def takes_away(path, method):
    """These come last, so that the others still have something to work on."""
    return method == "delete" or path.endswith(("revoke/", "cancel/"))


def test_the_schema_is_valid_whole_and_made_without_a_warning(schema):
    validate(schema)
    assert not GENERATOR_STATS
    assert set(schema["paths"]) == {as_documented(route) for route in all_routes() if route.startswith("/api/v1/")}
    assert not re.findall(r"'#/(?!components/schemas/)", str(schema))


def test_every_operations_real_reply_matches_the_schema(world, model, schema):
    owner, ids, succeeded = world.owner, populate(world.owner, model), set()
    model.script(say("OK"))
    device = owner.add_device()
    lost = owner.start(device)
    device.link.end(lost, "unknown")
    denied, waiting = owner.do("deny", owner.propose(device, command="true")), owner.propose(device, command="true")
    ids["action_id"] += [lost["id"], denied["id"], waiting["id"]]
    new_task = {"device": device.id, "name": "Check", "cron": "0 3 * * *"}
    tasks = [owner.post("tasks/", new_task | work) for work in [{"template": "uptime"}] * 2 + [{"prompt": "Look."}] * 2]
    for task in tasks[:2]:
        owner.post(f"tasks/{task['id']}/publish/")
    unknown = owner.post(f"tasks/{tasks[0]['id']}/run/")
    owner.approve(unknown["actions"][0])
    device.link.serve(None, "unknown")
    world.work()
    ids["task_id"] += [task["id"] for task in tasks[1:3]]
    ids["run_id"] += [unknown["id"], owner.post(f"tasks/{tasks[3]['id']}/guided-runs/")["id"]]
    bodies = {
        "channels/": {"url": "https://hooks.example.com/"},
        "connections/": {"kind": "terminal"},
        "decision/": {"revision": 1, "items": [{"id": "1", "approve": False}]},
        "preview/": {"cron": "0 3 * * *"},
        "tasks/": new_task | {"template": "uptime"},
        "actions/": {"op": "system_info"},
        "api-tokens/": {"name": "script"},
        "approve/": {"digest": waiting["digest"]},
        "enroll/": HandDevice(world).enrolment(owner.enrollment_token()["token"]),
        "messages/": {"text": "Hello."},
        "model/": model.settings(),
        "reconcile/": {"happened": True},
        "templates/": {"name": "t", "argv": ["echo", "{n}"], "params": {"n": {"type": "integer"}}, "class": "read"},
        "test/": model.settings(),
        "{device_id}/": {"name": "new"},
    }

    def conforms(value, content):
        Draft202012Validator(content["application/json"]["schema"] | {"components": schema["components"]}).validate(
            value
        )

    routes = {as_documented(route): route for route in all_routes()}
    operations = [(path, method) for path, methods in schema["paths"].items() for method in methods]
    for path, method in sorted(operations, key=lambda pair: (takes_away(*pair), pair[1])):
        operation = schema["paths"][path][method]
        body = bodies.get(f"{path.split('/')[-2]}/", {}) if "requestBody" in operation else None
        if body is not None:
            conforms(body, operation["requestBody"]["content"])
        for values in fillings(routes[path], ids):
            response = owner.send(method.upper(), fill(routes[path], values), body)
            documented = operation["responses"]["4XX" if response.status_code >= 400 else str(response.status_code)]
            if response.content:
                conforms(response.json(), documented["content"])
            if response.status_code < 300:
                succeeded.add((path, method))
    assert set(operations) - succeeded == set(), "give these a body or an id that works"
