"""An authenticator app, and signing in through the real pages with Django's test client."""

import base64
import re
import time

from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP

from tests.support.stack import PASSWORD
from tests.support.world import CSRF, Caller

SECURITY, SECOND_STEP = "/accounts/security/", "/accounts/login/second-factor/"


def totp(key):
    return TOTP(base64.b32decode(key), 6, SHA1(), 30).generate(time.time()).decode()


def submit(caller, path, fields=None, **headers):
    """Signing in changes the CSRF cookie, and a Caller goes on sending the first."""
    response = caller.client.post(path, fields or {}, headers=caller.headers | headers)
    caller.client.cookies["csrftoken"] = CSRF
    return response


def with_password(member):
    member.user.set_password(PASSWORD)
    member.user.save(update_fields=["password"])
    return member


def signing_in(member, password=PASSWORD, **fields):
    """Another browser of the member's, after its password. `went_to` is where that led."""
    browser = Caller(member.world, member.org)
    browser.user = member.user
    response = submit(browser, "/accounts/login/", {"login": member.user.email, "password": password, **fields})
    browser.went_to = response.get("Location")
    return browser


def add_app(caller):
    """Gives its key."""
    key = re.search(r"secret=(\w+)", caller.send("GET", f"{SECURITY}app/").text)[1]
    assert submit(caller, f"{SECURITY}app/", {"code": totp(key)}).url == f"{SECURITY}codes/"
    return key


def is_signed_in(caller):
    return caller.send("GET", "me/").status_code == 200
