"""tenant-wall: another tenant's id answers as a missing one does, on every route and every socket.

A new route is walked as soon as it exists. It fails here until its parameters have values (ids in
`tests.support.routes.populate`, other text in WORDS), and until it either asks for sign-in or is listed in PUBLIC.
"""

import json
import re

import pytest
from django.db import transaction
from django.utils.timezone import now

from apps.accounts.models import User
from apps.core import keys
from apps.core.ids import ID_PATTERN, new_id
from apps.devices import installer
from apps.devices.models import Device
from apps.signaling import page_events
from apps.signaling.routing import ROUTES
from edge_agent.protocol.connections import DEVICE_PATH, Join
from edge_agent.protocol.enrollment import LINK_PATH
from edge_agent.protocol.signatures import Purpose, sign
from tests.support.model_server import say
from tests.support.routes import MARK, METHODS, all_routes, fill, fillings, parameters, populate
from tests.support.sockets import open_socket
from tests.support.world import stored

PUBLIC = {
    "/healthz",
    "/api/schema/",
    "/api/docs/",
    f"/{installer.SCRIPT_PATH}",
    f"/{installer.WHEEL_PATH}",
    "/api/v1/enroll/",
    "/accounts/login/",
    "/accounts/logout/",
    "/accounts/inactive/",
    "/setup/<str:token>/",
}
# Parameters that are no tenant's.
WORDS = {"token": ["wrong"], "line": [new_id("get")]}
EVENTS = "/ws/events/"
SIGN_IN = "/accounts/login/"


@pytest.fixture
def ids(world, model):
    """Of the world's own organization, which here is the tenant behind the wall."""
    return populate(world.owner, model)


def missing(pk):
    return new_id(pk.partition("_")[0])


def answer(caller, method, path):
    """All that the caller learns, less what it sent itself and the CSRF token, which differs each time."""
    response = caller.send(method, path, {})
    text = (
        f"{response.get('Location', '')} {response.get('Content-Type')} {response.getvalue().decode(errors='replace')}"
    )
    for sent in re.findall(ID_PATTERN, path):
        text = text.replace(sent, "ID")
    return response.status_code, re.sub(r"\b[A-Za-z0-9]{64}\b", "CSRF", text)


def is_turned_away(route, method, status, text, *, signed_in):
    if not route.startswith("/api/v1/"):
        return status == 404 if signed_in else status == 302 and text.startswith(SIGN_IN)
    if not signed_in:
        return status == 401
    return status == 200 if method == "OPTIONS" else status in (404, 405)  # OPTIONS only describes the route.


def reaches(owner, path):
    """Whether the address means anything to its own tenant. If not, an outsider's 404 would prove nothing."""
    with transaction.atomic():
        statuses = {owner.send(method, path, {}).status_code for method in METHODS if method != "OPTIONS"}
        transaction.set_rollback(True)
    return bool(statuses - {404, 405})


def test_tenant_wall_on_every_route(world, ids, time_machine):
    time_machine.move_to(now(), tick=False)  # Pages carry the time.
    routes, choices = list(all_routes()), ids | WORDS
    assert set(routes) >= PUBLIC, "PUBLIC lists a route that is gone"
    assert not [route for route in routes if "(" in route or set(parameters(route)) - set(choices)], "not covered"
    assert not [route for route in PUBLIC if set(parameters(route)) & set(ids)]
    session, token = world.outsider, world.outsider.new_token()
    token.headers |= session.headers  # So that on pages it gets past the CSRF check, to the one that counts.
    before = stored(but=["Session", "ApiToken"])

    for route in sorted(set(routes) - PUBLIC):
        theirs = [name for name in parameters(route) if name in ids]
        assert not theirs or any(reaches(world.owner, fill(route, real)) for real in fillings(route, choices)), route
        for real in fillings(route, choices):
            gone = real | {name: missing(real[name]) for name in theirs}
            pairs = [(real, gone)]
            if "org_id" in theirs and len(theirs) > 1:  # Their row, under the outsider's own organization.
                pairs.append((real | {"org_id": session.org}, gone | {"org_id": session.org}))
            callers = [(world.nobody, False)]
            if theirs:
                callers += [(session, True), (token, route.startswith("/api/v1/"))]
            for method in METHODS:
                for caller, signed_in in callers:
                    for values, unknown in pairs:
                        where = (method, route, caller.headers)
                        got = answer(caller, method, fill(route, values))
                        assert got == answer(caller, method, fill(route, unknown)), where
                        # Under the outsider's own organization, a page may say 405 before it looks for the row.
                        own = values is not real and signed_in and got[0] == 405
                        assert own or is_turned_away(route, method, *got, signed_in=signed_in), (where, got)
    assert stored(but=["Session", "ApiToken"]) == before


def test_tenant_wall_b_only_is_in_no_list_count_or_search(world, model):
    session, token = world.outsider, world.outsider.new_token()
    own = {"org_id": [session.org], "device_id": [session.add_device("mine").id]} | WORDS
    paths = [
        fill(route, values)
        for route in all_routes()
        if route not in PUBLIC and set(parameters(route)) <= set(own)
        for values in fillings(route, own)
    ]

    def counted():
        replies = [token.send("GET", path) for path in paths if path.startswith("/api/v1/")]
        return [reply.json() for reply in replies]

    alone = counted()
    ids = populate(world.owner, model)
    assert MARK in str(world.owner.get("devices/"))
    assert counted() == alone

    secrets = [MARK, MARK.lower(), "Acme", world.owner.user.email, *(pk for kind in ids.values() for pk in kind)]
    filters = {"org": world.org, "device": ids["device_id"][0], "target": ids["action_id"][0], "q": "ONLY"}
    for path in paths:
        for query in ("", *(f"?{name}={value}" for name, value in filters.items())):
            for caller in (session, token):
                _, text = answer(caller, "GET", path + query)
                assert not [secret for secret in secrets if secret in text], path + query


def subscribe(socket, *topics):
    socket.send(json.dumps({"topics": topics}))


def heard(socket):
    return json.loads(socket.receive())["topic"]


def page_socket(world, ids):
    for stranger in (world.nobody, world.outsider.new_token(), world.token):
        with open_socket(EVENTS, stranger) as socket:
            assert not socket.accepted
    for pk in (pk for kind in ids.values() for pk in kind):
        for topic in (pk, f"{pk}.actions", missing(pk)):
            with open_socket(EVENTS, world.outsider) as socket:
                subscribe(socket, world.outsider.org, topic)
                assert socket.close_code() == 4403


def device_socket(world, ids):
    intruder = world.outsider.add_device(connect=False)
    answers = []
    for caller in (None, world.outsider, world.outsider.new_token()):
        for intruder.id in (ids["device_id"][0], new_id("dev")):
            with open_socket(LINK_PATH, caller) as socket:
                socket.send(intruder.hello(json.loads(socket.receive())["nonce"]).model_dump_json())
                answers.append((socket.receive(), socket.close_code()))
    assert [(json.loads(text)["code"], code) for text, code in set(answers)] == [("bad_credential", 4403)]


def viewer_socket(world, ids):
    own = f"/ws/connections/{ids['connection_id'][0]}/"
    with open_socket(own, world.owner) as socket:
        assert socket.accepted
    for stranger in (world.nobody, world.outsider, world.outsider.new_token(), world.token, world.admin):
        for path in (own, f"/ws/connections/{new_id('con')}/"):
            with open_socket(path, stranger) as socket:
                assert not socket.accepted
    with open_socket(own, world.owner, origin="http://other.example.com") as socket:
        assert not socket.accepted


def device_end_socket(world, ids):
    intruder = world.outsider.add_device(connect=False)
    for connection in (ids["connection_id"][0], new_id("con")):
        with open_socket(DEVICE_PATH, world.owner) as socket:
            nonce = json.loads(socket.receive())["nonce"]
            signature = sign(intruder.key, Purpose.JOIN, keys.public_key(), nonce, connection)
            socket.send(Join(connection=connection, signature=signature, nonce=nonce).model_dump_json())
            assert socket.close_code() == 4403


SOCKETS = {
    EVENTS: page_socket,
    LINK_PATH: device_socket,
    DEVICE_PATH: device_end_socket,
    "/ws/connections/<id:connection_id>/": viewer_socket,
}


@pytest.mark.parametrize("path", ROUTES)
def test_tenant_wall_on_every_socket(world, ids, path):
    assert path in SOCKETS, "not covered"
    SOCKETS[path](world, ids)


def test_tenant_wall_b_only_is_in_no_live_event(world):
    with open_socket(EVENTS, world.outsider) as socket:
        topics = {f"{world.outsider.org}.{facet}" for facet in ("devices", "actions", "policy")}
        subscribe(socket, *topics)
        assert {heard(socket) for _ in topics} == topics
        world.owner.start(world.owner.add_device(MARK))
        world.outsider.set_policy(mode="suggest")
        assert heard(socket) == f"{world.outsider.org}.policy"


@pytest.mark.parametrize(
    "origin",
    [None, "null", "http://other.example.com", "http://testserver:81", "http://testserver.example.com", "http://["],
)
def test_tenant_wall_a_page_socket_from_another_origin_is_refused(world, origin):
    with open_socket(EVENTS, world.owner, origin=origin) as socket:
        assert not socket.accepted


LOSSES = {
    "removed": lambda world: world.remove_member(world.operator),
    "deactivated": lambda world: User.objects.filter(pk=world.operator.id).update(is_active=False),
    "new password": lambda world: User.objects.filter(pk=world.operator.id).update(password="another"),
    "signed out": lambda world: world.operator.client.logout(),
    "device transferred": lambda world: Device.objects.update(owner=world.owner.user),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_tenant_wall_losing_access_closes_a_live_socket(world, monkeypatch, loss):
    monkeypatch.setattr(page_events, "RECHECK_S", 0.05)
    device = world.operator.add_device()
    with open_socket(EVENTS, world.operator) as socket:
        subscribe(socket, device.id)
        assert heard(socket) == device.id
        LOSSES[loss](world)
        assert socket.close_code() == 4403


def test_tenant_wall_a_token_stays_in_its_organization_and_goes_with_its_member(world):
    token, second = world.token, world.add_org("Second", world.owner.user.email)
    device = second.add_device()
    world.owner.get(f"devices/{device.id}/")
    token.get(f"devices/{device.id}/", status=404)
    assert [org["id"] for org in token.get("orgs/")["results"]] == [world.org]
    world.remove_member(world.owner)
    token.get("me/", status=401)


def test_tenant_wall_a_conversation_is_its_owners_while_they_own_the_device(world, model):
    model.script(say("Hello."))
    world.owner.connect_model(model)
    conversation = world.owner.ask(world.device, "Hello.")
    path = f"conversations/{conversation['id']}/"
    world.admin.get(path, status=404)
    world.owner.say("Again.", conversation)
    Device.objects.update(owner=world.admin.user)
    world.work()
    for caller in (world.owner, world.admin):
        caller.get(path, status=404)
        assert caller.get(f"devices/{world.device.id}/conversations/")["results"] == []
    assert len(model.requests) == 1


def test_tenant_wall_a_template_belongs_to_one_organization(world):
    world.owner.add_template("ours", ["true"])
    refused = world.outsider.propose(world.outsider.add_device(), template="ours", status=400)
    assert refused["fields"] == {"input.template": ["there is no template named ours"]}
