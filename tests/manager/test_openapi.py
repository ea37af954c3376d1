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
    bodies = {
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
    # What takes something away comes last.
    for path, method in sorted(operations, key=lambda pair: (pair[1] == "delete" or "revoke" in pair[0], pair[1])):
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
