"""schemathesis over /api/schema/: no request gets a 500, or a reply that the schema doesn't describe.

The suite tries a few seeded requests on each operation. FUZZ_EXAMPLES=200 makes a campaign; FUZZ_SEED varies it.
Each request meets a tenant with one of everything, and is rolled back.
"""

import json
import os
import socket
from contextlib import suppress
from urllib.parse import urlencode

import pytest
import requests
import schemathesis
from django.core.cache import cache
from django.db import connection, transaction
from django.utils.timezone import now
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode, checks
from schemathesis.core import NotSet
from schemathesis.core.failures import FailureGroup

from apps.accounts import operators
from apps.core.ids import new_id
from tests.support.routes import populate

EXAMPLES, SEED = int(os.environ.get("FUZZ_EXAMPLES", 3)), int(os.environ.get("FUZZ_SEED", 0))
CHECKS = [
    checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
# The fields that the Manager would dial. They are never left as they were generated.
DIALLED = ("url", "base_url")
PINNED = "http://127.0.0.1:9/"


@pytest.fixture
def tenant(world, model, time_machine):
    """Real values, by the name of a path's parameter, a query's or a body's field."""
    time_machine.move_to(now(), tick=False)  # So that the device stays online, however long this takes.
    ids = populate(world.owner, model)
    operators.set_operator(world.owner.user, True)
    values = ids | {name.removesuffix("_id"): each for name, each in ids.items()}
    people = [world.owner.id, *ids.get("user_id", ())]
    values |= {"member": people, "owner": people, "template": ["uptime"], "op": ["exec", "system_info", "read_file"]}
    values |= {name: [ids["device_id"]] for name in ("devices", "add", "remove")}
    values |= {"cron": ["0 3 * * *"], "timezone": ["Asia/Shanghai"], "email": ["new@example.com"]}
    return values | {"digest": [action["digest"] for action in world.owner.get("actions/")["results"]]}


@pytest.fixture
def dialled(tenant, monkeypatch):
    """From here on no name is looked up and no connection made. Gives the hosts that were wanted."""
    hosts, look_up = set(), socket.getaddrinfo

    def only_loopback(host, *rest, **more):
        hosts.add(host)
        if host != "127.0.0.1":
            raise socket.gaierror
        return look_up(host, *rest, **more)

    def refuse(_, address):
        hosts.add(address[0])
        raise ConnectionRefusedError

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    return hosts


def made_real(fields, tenant, random):
    """Most of the names that could mean something get a value that does, so that a request gets past its 404."""
    if not isinstance(fields, dict):
        return fields
    real = {name: random.choice(tenant[name]) for name in fields if name in tenant and random.random() < 0.8}
    return fields | real | {name: PINNED for name in DIALLED if name in fields}


def send(world, case, tenant, random):
    path = case.path.format_map(
        {name: random.choice(tenant.get(name) or [new_id("any")]) for name in case.path_parameters or ()}
    )
    query = made_real(dict(case.query or {}), tenant, random)
    with suppress(KeyError, TypeError, ValueError):
        query["wait"] = min(float(query["wait"]), 0)
    body = made_real(case.body, tenant, random)
    if not isinstance(body, bytes):
        body = None if isinstance(body, NotSet) else json.dumps(body).encode()
    headers = {name: str(value) for name, value in (case.headers or {}).items() if name == "Idempotency-Key"}
    address = f"{path}?{urlencode(query, doseq=True, errors='surrogatepass')}"
    cache.clear()  # Of rate limits.
    with transaction.atomic():
        response = world.owner.send(case.method, address, body, **headers)
        content = response.getvalue()
        transaction.set_rollback(True)
    request = requests.Request(case.method, f"http://testserver{address}", data=body).prepare()
    reply_headers = {name.lower(): [value] for name, value in response.items()}
    return schemathesis.Response(response.status_code, reply_headers, content, request, elapsed=0, verify=False)


@pytest.mark.timeout(60 * EXAMPLES + 600)
def test_no_generated_request_gets_a_500_or_a_reply_outside_the_schema(world, tenant, dialled, monkeypatch):
    # A view gives its connection back before it waits for a model, which would end the transaction around it here.
    monkeypatch.setattr(connection, "close", lambda: None)
    schema = schemathesis.openapi.from_dict(world.nobody.get("/api/schema/?format=json", Accept="application/json"))
    schema.config.generation.update(with_security_parameters=False)
    world.owner.client.raise_request_exception = False
    faults, statuses = {}, {}

    def explore(operation, mode):
        @seed(SEED)
        @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        @given(operation.as_strategy(generation_mode=mode), st.randoms(use_true_random=True))
        def attempt(case, random):
            response = send(world, case, tenant, random)
            statuses.setdefault(operation.label, set()).add(response.status_code)
            try:
                case.validate_response(response, checks=CHECKS)
            except FailureGroup as found:
                cause, sent = found.exceptions[0], response.request
                fault = f"{sent.method} {sent.path_url[:300]} {(sent.body or b'')[:600]} gave {response.status_code}"
                if (kind := (operation.label, cause.title)) not in faults:
                    faults[kind] = f"{fault}: {cause.title}: {cause.message[:600]}"
                    print(faults[kind], flush=True)  # At once, for a campaign that is cut short.

        attempt()

    for found in schema.get_all_operations():
        explore(operation := found.ok(), GenerationMode.POSITIVE)
        if operation.body or operation.query:
            with suppress(Unsatisfiable):  # Where all that it takes is text, nothing is malformed.
                explore(operation, GenerationMode.NEGATIVE)

    assert not faults, "\n\n".join(faults.values())
    assert dialled <= {"127.0.0.1"}
    succeeded = [label for label, seen in statuses.items() if min(seen) < 300]
    print(f"{len(succeeded)} of {len(statuses)} operations succeeded at least once.")
    assert len(succeeded) > len(statuses) / 3, "too few requests got past validation and access"
