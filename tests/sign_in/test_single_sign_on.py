"""OpenID Connect, against a real provider."""

import base64
import hashlib
from urllib.parse import parse_qsl, urlsplit

import pytest
from allauth.account.models import EmailAddress
from allauth.socialaccount.models import SocialAccount
from django.core.exceptions import ImproperlyConfigured

from apps.accounts.models import User
from apps.audit.kinds import Kind
from lcxl_site import oidc
from tests.support.browser import words_of
from tests.support.factors import SECOND_STEP, SECURITY, add_app, is_signed_in, signing_in, submit, totp
from tests.support.identity_provider import identity_provider
from tests.support.stack import free_port
from tests.support.world import CSRF, Caller

START, OWNER = "/accounts/oidc/", "owner@example.com"


@pytest.fixture(scope="module")
def running():
    with identity_provider() as provider:
        yield provider


@pytest.fixture
def configure(settings, monkeypatch, running):
    def configure(**changes):
        for name, value in (running.settings | changes).items():
            monkeypatch.setenv(name, value)
        kept = settings.SOCIALACCOUNT_PROVIDERS["openid_connect"]
        settings.SOCIALACCOUNT_PROVIDERS = {"openid_connect": kept | {"APPS": oidc.providers()}}

    return configure


@pytest.fixture
def provider(running, configure):
    configure()
    running.changes.clear()
    return running


def leave(browser, **fields):
    return submit(browser, START, fields)["Refresh"].removeprefix("0; url=")


def come_back(browser, address):
    browser.answer = browser.client.get(address)
    browser.client.cookies["csrftoken"] = CSRF
    return browser


def arrive(world, provider, subject, email, verified=True, *, browser=None, **fields):
    """A browser that has been to the provider and back. `answer` is the Manager's response to that."""
    browser = browser or Caller(world, world.org)
    provider.knows(subject, email=email, email_verified=verified)
    return come_back(browser, provider.authorize(leave(browser, **fields), sub=subject))


def refusal_of(browser):
    assert not is_signed_in(browser)
    return words_of(browser.answer)


def test_a_verified_address_links_once_with_pkce_and_the_subject_counts_from_then_on(world, provider, settings):
    settings.PUBLIC_URL = "https://lcxl.example.com:8443"
    settings.ALLOWED_HOSTS, settings.CSRF_TRUSTED_ORIGINS = ["*"], [settings.PUBLIC_URL]
    provider.knows("ann", email="Owner@Example.com", email_verified=True)
    address = leave(world.nobody, next="/api/docs/")
    asked, back = dict(parse_qsl(urlsplit(address).query)), provider.authorize(address, sub="ann")
    assert asked["redirect_uri"] == "https://lcxl.example.com:8443/accounts/oidc/callback/"
    assert "began in another browser" in refusal_of(come_back(Caller(world), back))
    assert come_back(world.nobody, back).answer.url == "/api/docs/"
    proof = hashlib.sha256(provider.token_request["code_verifier"].encode()).digest()
    assert asked["code_challenge"] == base64.urlsafe_b64encode(proof).decode().rstrip("=")
    assert world.nobody.get("me/")["id"] == world.owner.id
    assert come_back(world.nobody, back).answer.status_code == 400

    renamed = arrive(world, provider, "ann", "renamed@example.com", False, next="https://elsewhere.example.com/")
    assert (renamed.get("me/")["email"], renamed.answer.url) == (OWNER, "/")
    assert "linked to another identity" in refusal_of(arrive(world, provider, "heir", OWNER))
    assert [event.details for event in world.events(kind=Kind.IDENTITY_LINKED)] == [{"how": "email"}]
    User.objects.filter(email=OWNER).update(is_active=False)
    assert not is_signed_in(arrive(world, provider, "ann", OWNER))


def test_nobody_signs_up_and_an_unverified_address_opens_nothing(world, provider):
    assert "no account for new@example.com" in refusal_of(arrive(world, provider, "new", "new@example.com"))
    for verified in (False, "false", None):
        assert "is verified" in refusal_of(arrive(world, provider, "ann", OWNER, verified))
    world.add_org("Other", "kim@example.com")
    assert "no account" in refusal_of(arrive(world, provider, "kim", "\N{KELVIN SIGN}im@example.com"))
    EmailAddress.objects.update(verified=False)
    assert "with your password first" in refusal_of(arrive(world, provider, "ann", OWNER))
    assert (User.objects.count(), SocialAccount.objects.count()) == (2, 0)


def test_a_person_links_and_unlinks_by_hand_and_the_second_factor_is_still_asked_for(world, provider):
    for not_recent in (world.nobody, world.owner):
        assert "Refresh" not in submit(not_recent, START, {"process": "connect"})
    outsider, browser = signing_in(world.outsider), signing_in(world.owner)
    key = add_app(browser)
    arrive(world, provider, "ann", "private@example.com", False, browser=browser, process="connect")
    assert "Linked to private@example.com" in words_of(browser.send("GET", SECURITY))
    assert arrive(world, provider, "ann", "", browser=outsider, process="connect").answer.status_code == 409

    later = arrive(world, provider, "ann", "private@example.com", next="/api/docs/")
    assert (later.answer.url, is_signed_in(later)) == (SECOND_STEP, False)
    assert submit(later, SECOND_STEP, {"code": totp(key)}).url == "/api/docs/"
    submit(later, f"{SECURITY}link/")
    assert "no account" in refusal_of(arrive(world, provider, "ann", "private@example.com"))


def test_an_invited_person_joins_without_a_password_and_can_add_a_factor(world, provider):
    made = world.owner.post(f"orgs/{world.org}/invitations/", {"role": "operator", "email": "new@example.com"})
    page = urlsplit(made["url"]).path
    assert "Continue with Acme ID" in words_of(world.nobody.send("GET", page))
    assert "not the address that was invited" in refusal_of(arrive(world, provider, "x", "x@example.com", next=page))
    assert "is verified" in refusal_of(arrive(world, provider, "new", "new@example.com", False, next=page))
    joined = arrive(world, provider, "new", "new@example.com", next=page)
    assert [(org["id"], org["role"]) for org in joined.get("orgs/")["results"]] == [(world.org, "operator")]
    assert joined.answer.url == "/"
    assert "was used" in refusal_of(arrive(world, provider, "x", "x@example.com", next=page))
    assert joined.send("GET", "/accounts/password/change/").url == SECURITY
    assert submit(joined, f"{SECURITY}link/").status_code == 409

    session = joined.client.session
    session["signed_in_at"] = 0
    session.save()
    assert "Continue with Acme ID" in words_of(joined.client.get(f"{SECURITY}app/", follow=True))
    add_app(arrive(world, provider, "new", "new@example.com", browser=joined))


def test_a_provider_that_fails_or_is_another_signs_nobody_in(world, provider, configure, caplog):
    denied = provider.authorize(leave(world.nobody), action="deny")
    assert "denied at the provider" in refusal_of(come_back(world.nobody, denied))
    for path, changes in (
        ("/userinfo", {"sub": "another"}),
        ("/userinfo", {"email": ["a list"]}),
        ("/oauth2/token", {"id_token": None}),
        ("/oauth2/token", {"id_token": "a.b.c"}),
    ):
        provider.changes = {path: changes}
        assert "log has the cause" in refusal_of(arrive(world, provider, "ann", OWNER))
    provider.changes = {"/.well-known/openid-configuration": {"issuer": "https://other.example.com"}}
    assert submit(world.nobody, START).status_code == 502
    assert "calls itself 'https://other.example.com'" in caplog.text

    provider.changes = {}
    assert is_signed_in(arrive(world, provider, "ann", OWNER))
    with identity_provider() as second:
        configure(LCXL_OIDC_ISSUER=second.url)
        assert "no account" in refusal_of(arrive(world, second, "ann", "stranger@example.com"))
    configure(LCXL_OIDC_ISSUER=f"http://127.0.0.1:{free_port()}")
    assert submit(world.nobody, START).status_code == 502


def test_without_a_provider_there_is_no_such_way_in(world):
    assert submit(world.nobody, START).status_code == world.nobody.send("GET", f"{START}callback/").status_code == 404
    assert "Continue with" not in words_of(world.nobody.send("GET", "/accounts/login/"))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("LCXL_OIDC_ISSUER", "login.example.com"),
        ("LCXL_OIDC_ISSUER", "http://login.example.com"),
        ("LCXL_OIDC_ISSUER", "https://login.example.com/?realm=staff"),
        ("LCXL_OIDC_ISSUER", ""),
        ("LCXL_OIDC_CLIENT_SECRET", " "),
    ],
)
def test_a_malformed_setting_is_named(configure, name, value):
    with pytest.raises(ImproperlyConfigured, match=f"^{name}: "):
        configure(**{name: value})


def test_the_issuer_may_be_typed_as_its_discovery_address(configure):
    configure(LCXL_OIDC_ISSUER=" HTTPS://Login.example.com/Staff/.well-known/openid-configuration\r\n")
    assert oidc.providers()[0]["settings"]["issuer"] == "https://login.example.com/Staff"
