from functools import partial

import pytest
from django.core.cache import cache

from apps.accounts import organizations
from apps.accounts.models import Organization, User
from apps.core.errors import Missing
from tests.support.stack import PASSWORD
from tests.support.world import Caller, race, stored


def submit(caller, path, **form):
    return caller.client.post(path, form, headers=caller.headers)


def sign_in(world, email="owner@example.com", password=PASSWORD):
    """The status of an API call that follows the attempt."""
    visitor = Caller(world)
    submit(visitor, "/accounts/login/", login=email, password=password)
    return visitor.send("GET", "me/").status_code


@pytest.fixture
def visitor(transactional_db):
    """Of a Manager where nobody has an account."""
    cache.clear()
    return Caller(None)


def test_the_set_up_link_works_once_and_a_mistake_does_not_spend_it(visitor):
    link, form = f"/setup/{organizations.setup_token()}/", {"name": "Acme", "email": " Owner@Example.com "}
    assert submit(visitor, "/setup/wrong/", **form, password=PASSWORD).status_code == 404
    assert submit(visitor, link, **form, password="short").status_code == 400
    assert submit(visitor, link, **form, password=PASSWORD).status_code == 302
    me = visitor.get("me/")
    assert (me["email"], [org["role"] for org in me["orgs"]]) == ("owner@example.com", ["owner"])
    assert submit(Caller(None), link, name="Late", email="late@example.com", password=PASSWORD).status_code == 404
    assert User.objects.count() == 1


def test_of_those_who_hold_the_set_up_link_one_wins(visitor):
    token = organizations.setup_token()

    def set_up(number):
        given = organizations.NewOrganization(name="Acme", email=f"{number}@example.com", password=PASSWORD)
        try:
            return bool(organizations.set_up(token, given))
        except Missing:
            return False

    assert sorted(race(*[partial(set_up, number) for number in range(3)])) == [False, False, True]
    assert (User.objects.count(), Organization.objects.count()) == (1, 1)


def test_sign_up_is_closed(world):
    assert organizations.setup_token() is None
    for path in ("/accounts/signup/", "/setup/None/"):
        form = {"name": "New", "email": "new@example.com", "password": PASSWORD, "password1": PASSWORD}
        assert submit(world.nobody, path, **form).status_code == 404
    assert User.objects.count() == 1


def test_sign_in_takes_the_address_as_typed_and_is_audited(world):
    assert sign_in(world, " OWNER@example.com ") == 200
    assert [event.actor_id for event in world.events(kind="user.signed_in")] == [world.owner.id]
    User.objects.update(is_active=False)
    assert sign_in(world) == 401


def test_five_wrong_passwords_close_an_account_for_five_minutes(world):
    for email in (
        "owner@example.com",
        "Owner@example.com",
        "OWNER@EXAMPLE.COM",
        " owner@example.com",
        "owner@Example.com",
    ):
        assert sign_in(world, email, "wrong") == 401
    assert sign_in(world) == 401
    world.travel(301)
    assert sign_in(world) == 200


def test_one_address_cannot_try_account_after_account(world):
    for number in range(10):
        assert sign_in(world, f"{number}@example.com", "wrong") == 401
    assert sign_in(world) == 401
    world.travel(61)
    assert sign_in(world) == 200


def test_an_api_token_is_shown_once_and_can_be_revoked(world):
    token, path = world.token, f"orgs/{world.org}/api-tokens/"
    secret = token.token["token"]
    assert world.nobody.get("me/", Authorization=f" bearer  {secret} ")["kind"] == "token"
    (listed,) = world.owner.get(path)["results"]
    assert listed["last_used_at"]
    assert secret not in f"{listed} {stored()}"

    assert world.operator.get(path)["results"] == []
    world.operator.post(f"{path}{token.id}/revoke/", status=404)
    revoked = world.admin.post(f"{path}{token.id}/revoke/")
    assert world.admin.post(f"{path}{token.id}/revoke/") == revoked
    token.get("me/", status=401)


def test_an_api_token_makes_no_credentials_and_changes_no_rules(world):
    org, token = f"orgs/{world.org}", world.token
    token.post(f"{org}/api-tokens/", {"name": "another"}, status=403, code="person_required")
    token.post(f"{org}/enrollment-tokens/", status=403, code="person_required")
    token.post(f"{org}/templates/", {"name": "t", "argv": ["true"]}, status=403, code="person_required")
    world.operator.post(f"{org}/templates/", {"name": "t", "argv": ["true"]}, status=403, code="forbidden")
    for verb in ("revoke", "clear-clone"):
        token.post(f"devices/{world.device.id}/{verb}/", status=403)


def test_an_operators_token_sees_only_the_operators_devices(world):
    theirs = world.operator.add_device()
    world.owner.start(world.device)
    token = world.operator.new_token()
    assert [device["id"] for device in token.get("devices/")["results"]] == [theirs.id]
    assert token.get("actions/")["results"] == []
