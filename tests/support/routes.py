"""Every HTTP route that the Manager serves, and a tenant that has one of everything that a route can name."""

import itertools
import re

from django.urls import URLResolver, get_resolver

from tests.support.model_server import call
from tests.support.world import output

METHODS = ["GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"]
MARK = "B-ONLY"
_PARAMETER = re.compile(r"<(?:\w+:)?(\w+)>")


def all_routes(resolver=None, prefix="/"):
    """As they are written, such as `/api/v1/devices/<id:device_id>/`."""
    for entry in (resolver or get_resolver()).url_patterns:
        route = prefix + str(entry.pattern)
        yield from all_routes(entry, route) if isinstance(entry, URLResolver) else [route]


def parameters(route):
    return _PARAMETER.findall(route)


def fill(route, values):
    return _PARAMETER.sub(lambda match: values[match[1]], route)


def fillings(route, choices):
    """Each way to give the route's parameters a value, from lists of values by name."""
    names = parameters(route)
    return [dict(zip(names, values, strict=True)) for values in itertools.product(*(choices[name] for name in names))]


def populate(owner, model):
    """Ids by the name that routes give them. For a new kind of id, make one here, with MARK in its text."""
    device = owner.add_device(MARK)
    model.script(call("exec", command=f"echo {MARK}"))
    owner.connect_model(model)
    ended = owner.start(device, f"echo {MARK}")
    device.link.end(ended, result=output(MARK))
    conversation = owner.ask(device, MARK)
    return {
        "org_id": [owner.org],
        "device_id": [device.id],
        "action_id": [conversation["actions"][0]["id"], ended["id"]],
        "conversation_id": [conversation["id"]],
        "template_id": [owner.add_template(MARK, ["echo", MARK])["id"]],
        "token_id": [owner.new_token(MARK).id, owner.enrollment_token()["id"]],
    }
