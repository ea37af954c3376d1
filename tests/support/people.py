"""For `world`: inviting, joining through an invitation's page, and being the instance's operator."""

import re

from apps.accounts import operators
from apps.accounts.models import User
from tests.support.stack import PASSWORD
from tests.support.world import Caller


def invite(inviter, role="operator", *, status=201, code=None, **given):
    return inviter.post(f"orgs/{inviter.org}/invitations/", {"role": role, **given}, status=status, code=code)


def accept(caller, token, **expected):
    return caller.post("invitations/accept/", {"token": token}, **expected)


def submit(caller, path, **form):
    """As htmx does: a refusal comes back as JSON."""
    return caller.client.post(path, form, headers=caller.headers | {"HX-Request": "true"})


def try_to_join(world, token, **form):
    """As a visitor with no session. Gives the visitor, and the refusal's code if there is one."""
    visitor = Caller(world)
    response = submit(visitor, f"/invitations/{token}/", **{"password": PASSWORD} | form)
    return visitor, response.json()["code"] if response.status_code >= 400 else None


def join(world, token, **form):
    """A new account, signed in."""
    visitor, refusal = try_to_join(world, token, **form)
    assert refusal is None
    visitor.headers["X-CSRFToken"] = visitor.client.cookies["csrftoken"].value  # Signing in renews it.
    me = visitor.get("me/")
    visitor.user, visitor.org = User.objects.get(pk=me["id"]), me["orgs"][0]["id"]
    return visitor


def token_in(message):
    return re.search(r"/invitations/(\S+)/", message.body)[1]


def set_role(caller, member, role, **expected):
    return caller.request("PATCH", f"orgs/{caller.org}/members/{member.user.id}/", {"role": role}, **expected)


def remove(caller, member, **expected):
    return caller.request("DELETE", f"orgs/{caller.org}/members/{member.user.id}/", **expected)


def instance_operator(world):
    """The owner of an organization of their own."""
    host = world.add_org("Host", "host@example.com")
    operators.set_operator(host.user, True)
    return host
