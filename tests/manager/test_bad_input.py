"""Bad input is refused with its cause and changes nothing. Untidy input is the same as clean input."""

import json

import pytest

from tests.support.routes import all_routes, fill, fillings, populate
from tests.support.world import HandDevice, stored

BODIES = {
    b"op=exec": (400, "bad_json"),
    b'{"op": "exec"': (400, "bad_json"),
    b"[]": (400, "bad_json"),
    b"\xff\xfe{}": (400, "bad_json"),
    b'{"a": NaN}': (400, "bad_json"),
    b'{"a": "\\ud800"}': (400, "bad_json"),
    b'{"a": "\xed\xa0\x80"}': (400, "bad_json"),
    b'{"a":' * 50_000 + b"1" + b"}" * 50_000: (400, "bad_json"),
    b'{"a": ' + b"9" * 100_000 + b"}": (400, "bad_json"),
    b'{"a\\u0000": 1}': (400, "invalid"),
    b'{"a": "' + b"x" * (1 << 20) + b'"}': (413, "too_large"),
}


def test_every_route_that_takes_a_body_refuses_what_is_not_a_json_object_of_its_fields(world, model):
    ids = populate(world.owner, model)
    before, tried = stored(), set()
    routes = [route for route in all_routes() if route.startswith("/api/v1/")]
    addresses = [(route, fill(route, values)) for route in routes for values in fillings(route, ids)]
    for route, path in addresses:
        for method in ("POST", "PUT", "PATCH"):
            if (method, route) not in tried and world.owner.send(method, path, b"[").status_code not in (404, 405):
                tried.add((method, route))
                for body, (status, code) in BODIES.items():
                    world.owner.request(method, path, body, status=status, code=code)
    assert len(tried) >= 20
    assert stored() == before


def with_each_text(value, text):
    """Copies of a JSON value, each with one of its strings or keys changed."""
    if isinstance(value, str):
        yield value + text
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from ([*value[:index], changed, *value[index + 1 :]] for changed in with_each_text(item, text))
    elif isinstance(value, dict):
        for name, item in value.items():
            yield {other + text * (other == name): kept for other, kept in value.items()}
            yield from (value | {name: changed} for changed in with_each_text(item, text))


@pytest.mark.parametrize("text", ["\0x", "x" * 50_000], ids=["NUL", "long"])
def test_no_field_takes_nul_or_endless_text(world, model, text):
    owner, org, device = world.owner, f"orgs/{world.org}", f"devices/{world.device.id}"
    owner.connect_model(model)
    conversation, lost = owner.post(f"{device}/conversations/"), owner.start(world.device)
    world.device.link.end(lost, "unknown")
    params = {
        "a": {"type": "string", "pattern": "[a-z]+", "description": "d", "default": "a"},
        "b": {"type": "choice", "choices": ["one"]},
    }
    proposals = [
        {"op": "exec", "input": {"shell": "sh", "command": "true", "cwd": "/srv"}},
        {"op": "exec", "input": {"template": "folder_sizes", "params": {"path": "/srv"}}},
        {"op": "recent_logs", "input": {"path": "/var/log/syslog", "contains": "a"}},
        {"op": "service_status", "input": {"name": "nginx"}},
    ]
    requests = [
        *(("POST", f"{device}/actions/", body) for body in proposals),
        (
            "POST",
            f"{org}/templates/",
            {"name": "t", "description": "d", "argv": ["echo", "a", "{a}", "{b}"], "params": params},
        ),
        ("POST", f"{org}/api-tokens/", {"name": "script"}),
        ("PUT", f"{org}/model/", model.settings()),
        ("PATCH", f"{device}/", {"name": "new"}),
        ("POST", f"conversations/{conversation['id']}/messages/", {"text": "Hello."}),
        ("POST", f"actions/{lost['id']}/reconcile/", {"happened": True, "note": "n"}),
        ("POST", "enroll/", HandDevice(world).enrolment(owner.enrollment_token()["token"])),
    ]
    for method, path, body in requests:
        for changed in with_each_text(body, text):
            response = owner.send(method, path, changed)
            # A signature is checked, not parsed.
            forged = changed.get("signature", "").endswith("\0x")
            assert response.status_code == (403 if forged else 400), json.dumps(changed).replace("x" * 50_000, "…")
            assert len(response.content) < 5000
        owner.request(method, path, body)


@pytest.mark.parametrize("value", ["[" * 190 + "]" * 190, "1e999", "9" * 4000, "null", "{}"], ids=lambda text: text[:5])
def test_odd_json_in_an_actions_input_is_named(world, value):
    for given in ('"command": "true", "x": VALUE', '"template": "signal_process", "params": {"pid": VALUE}'):
        body = '{"op": "exec", "input": {GIVEN}}'.replace("GIVEN", given).replace("VALUE", value)
        path = f"devices/{world.device.id}/actions/"
        assert world.owner.post(path, body.encode(), status=400, code="invalid", **{"Idempotency-Key": "k"})["fields"]


def test_input_as_people_type_it_gives_the_same_plan(world):
    clean = world.owner.propose(world.device, shell="bash", command="echo a\necho b", cwd="/srv")
    untidy = {"op": " Exec ", "input": {"shell": "BASH ", "command": " echo a\r\necho b\r\n", "cwd": " /srv/ "}}
    action = world.owner.post(f"devices/{world.device.id}/actions", untidy, status=201)
    assert action["digest"] == clean["digest"]
    approved = world.owner.post(f"actions/{action['id']}/approve", {"digest": f"{action['digest'].upper()}\r\n"})
    assert approved["state"] == "approved"
    assert world.nobody.get("/healthz/") == {"status": "ok"}
