"""tenant-wall: another tenant's id answers as a missing one does, on every route and every socket.

The routes are walked with the requests of roles.txt. test_roles.py shows that each of them works for the tenant itself,
without which an outsider's 404 would prove nothing, and that no route or method is left out.
"""

import json
import re
from urllib.parse import urlencode

import pytest
from django.utils.timezone import now

from apps.accounts.models import User
from apps.core import keys
from apps.core.ids import ID_PATTERN, new_id
from apps.devices.models import Device
from apps.signaling import page_events
from apps.signaling.routing import ROUTES
from edge_agent.protocol.connections import DEVICE_PATH, Join
from edge_agent.protocol.enrollment import LINK_PATH
from edge_agent.protocol.signatures import Purpose, sign
from tests.support.model_server import say
from tests.support.routes import MARK, populate
from tests.support.sockets import open_socket
from tests.support.table import (
    REQUESTS,
    asks_for_sign_in,
    destination,
    hook,  # noqa: F401
    scene,  # noqa: F401
)
from tests.support.world import stored

EVENTS = "/ws/events/"


@pytest.fixture
def ids(world, model):
    """Of the world's own organization, which here is the tenant behind the wall."""
    return populate(world.owner, model)


def missing(pk):
    return new_id(pk.partition("_")[0])


def learnt(response, sent):
    """All that the caller learns, less the ids that it sent itself and the CSRF token, which differs each time."""
    text = f"{destination(response)} {response.get('Content-Type')} {response.getvalue().decode(errors='replace')}"
    for pk in sent:
        text = text.replace(pk, "ID")
    return response.status_code, re.sub(r"\b[A-Za-z0-9]{64}\b", "CSRF", text)


def compared(line, caller, values, theirs, method):
    """The response for the tenant's real ids, which must be the same as for ids that nobody has."""
    gone = values | {name: missing(values[name]) for name in theirs}
    real, unknown = (line.send(caller, each, method) for each in (values, gone))
    seen = learnt(real, [values[name] for name in theirs])
    assert seen == learnt(unknown, [gone[name] for name in theirs]), (method, str(line), caller.headers)
    return real


def other_methods(line, probed):
    """Once for each route: HEAD, and OPTIONS for the methods that it doesn't take, which are all answered alike."""
    first = [method for method in ("HEAD", "OPTIONS") if (line.route, method) not in probed]
    methods = [method for method in first if method == "OPTIONS" or line.method == "GET"]
    probed.update((line.route, method) for method in methods)
    return methods


def test_tenant_wall_on_every_route(world, scene):  # noqa: F811
    session, token, probed = world.outsider, world.outsider.new_token(), set()
    token.headers |= session.headers  # So that on pages it gets past the CSRF check, to the one that counts.
    values, before = scene.values, stored(but=["Session", "ApiToken"])

    for line in REQUESTS:
        api = line.is_api
        theirs = {name for name in line.names if re.fullmatch(ID_PATTERN, values.get(name, ""))}
        in_address = any(f"${name}/" in line.address for name in theirs)
        for caller in (world.nobody,) if api else (world.nobody, token):
            assert asks_for_sign_in(compared(line, caller, values, theirs, line.method)), line
        if not theirs:
            continue
        for caller in (session, token) if api else (session,):
            status = compared(line, caller, values, theirs, line.method).status_code
            assert status == 404 if in_address else status in (400, 403, 404), (line, status)
            if "org" in theirs and len(theirs) > 1:  # Their rows, under the outsider's own organization.
                status = compared(
                    line, caller, values | {"org": session.org}, theirs - {"org"}, line.method
                ).status_code
                assert status in (400, 403, 404), (line, status)
        for method in other_methods(line, probed) if in_address else ():
            status = compared(line, session, values, theirs, method).status_code
            # In REST, OPTIONS only describes the route. A page may say 405 before it looks for the row.
            assert status in ((404,) if method == "HEAD" else (200,) if api else (404, 405)), (method, line, status)
    assert stored(but=["Session", "ApiToken"]) == before


def test_tenant_wall_b_only_is_in_no_list_count_search_export_or_form(world, model, time_machine):
    time_machine.move_to(now(), tick=False)  # So that no lease lapses between the two counts.
    session, token = world.outsider, world.outsider.new_token()
    device = session.add_device("mine")
    group = session.post(f"orgs/{session.org}/groups/", {"name": "Mine", "devices": [device.id]})
    own = {"org": session.org, "device": device.id, "group": group["id"]}
    reads = [line for line in REQUESTS if line.method == "GET" and set(line.names) <= set(own)]
    routes = {line.path(own): line.route for line in reads}
    paths = sorted(routes)

    def counted():
        # An export is itself an event, so it comes only afterwards.
        return [token.send("GET", path).json() for path in paths if path.startswith("/api/") and "export" not in path]

    counted()  # The token's first use is noted.
    alone = counted()
    ids = populate(world.owner, model)
    assert MARK in str(world.owner.get("devices/"))
    assert counted() == alone

    secrets = [MARK, MARK.lower(), "Acme", world.owner.user.email, *(pk for kind in ids.values() for pk in kind)]
    filters = {name: ids[f"{name}_id"][0] for name in ("org", "device", "group")}
    filters |= {"target": ids["action_id"][0], "person": world.owner.id, "owner": world.owner.id}
    filters |= {"q": "ONLY", "device_name": "ONLY", "tag": MARK.title()}
    by_links = {"of": ids["action_id"][0], "conversation": ids["conversation_id"][0], "owner": world.owner.id}

    def clean(caller, path, query):
        """Gives the text, having found nothing of the other tenant in it but what was sent."""
        address = f"{path}{'&' if '?' in path else '?'}{urlencode(query)}"
        # The outsider's own log keeps the filters of their earlier exports.
        sent = f"{filters} {by_links}" if query and "export" in path else address
        _, text = learnt(caller.send("GET", address), re.findall(ID_PATTERN, sent))
        assert not [secret for secret in secrets if secret in text], address
        return text

    schema = world.nobody.get("/api/schema/?format=json", Accept="application/json")
    plain = {path: clean(session, path, {}) for path in paths}
    for path in (path for path in paths if path.startswith("/api/")):
        clean(token, path, {})
    for path in sorted(paths, key=lambda path: "export" in path):
        is_api = path.startswith("/api/")
        # A filter that the route offers goes alone, or it could hide what another lets through. The rest go at once.
        documented = re.sub(r"<id:(\w+)>", r"{\1}", routes[path])
        described = json.dumps(schema["paths"][documented]["get"]) if is_api else ""
        offered = [name for name in filters if f'"name": "{name}"' in described or f'name="{name}"' in plain[path]]
        others = {name: value for name, value in (filters | by_links).items() if name not in offered}
        for query in (others, *({name: filters[name]} for name in offered)):
            for caller in (session, token) if is_api else (session,):
                clean(caller, path, query)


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


def test_tenant_wall_b_only_is_in_no_live_event(world, model):
    with open_socket(EVENTS, world.outsider) as socket:
        facets = ("devices", "actions", "policy", "members", "access", "groups", "fleet", "connections")
        topics = {f"{world.outsider.org}.{facet}" for facet in facets}
        subscribe(socket, *topics)
        assert {heard(socket) for _ in topics} == topics
        populate(world.owner, model)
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
