from functools import partial
from importlib import import_module

import pytest
from django.apps import apps
from django.core.cache import cache

from apps.accounts import members, operators, organizations, tenants
from apps.accounts.access import person
from apps.accounts.models import INSTANCE, Organization, Role, User
from apps.audit import trail
from apps.audit.actors import Surface
from apps.core.errors import Refusal
from tests.support.browser import words_of
from tests.support.people import accept, instance_operator, invite, join, submit, try_to_join
from tests.support.routes import all_routes, fill
from tests.support.stack import PASSWORD
from tests.support.world import Caller, HandDevice, race, stored


@pytest.fixture
def host(world):
    return instance_operator(world)


def test_whoever_sets_the_manager_up_is_its_operator(transactional_db):
    cache.clear()
    visitor = Caller(None)
    submit(visitor, f"/setup/{organizations.setup_token()}/", name="Acme", email="a@example.com", password=PASSWORD)
    assert visitor.get("me/")["instance_operator"]


def test_an_upgrade_names_the_founder_of_the_first_organization(world):
    world.add_org("Later", "later@example.com")
    world.add_member("second@example.com", Role.OWNER)
    assert operators.operator_addresses() == []
    import_module("apps.accounts.migrations.0004_first_operator").name_the_founder(apps, None)
    assert operators.operator_addresses() == ["owner@example.com"]


def test_the_operators_routes_are_missing_for_anyone_else(world, host):
    routes = [route for route in all_routes() if route.startswith(("/instance/", "/api/v1/instance/"))]
    token, before = host.new_token(), stored(but=["ApiToken"])
    for route in routes:
        path = fill(route, {"tenant_id": world.org, "account_id": world.owner.id})
        for caller in (world.owner, token) if route.startswith("/api/") else (world.owner,):
            statuses = {caller.send(method, path, {}).status_code for method in ("GET", "POST", "PATCH")}
            assert statuses == {404}, route
    assert len(routes) > 20
    assert stored(but=["ApiToken"]) == before


def test_the_operator_sees_counts_and_has_no_way_in(world, host):
    device = world.owner.add_device("B-ONLY")
    assert host.get(f"instance/orgs/{world.org}/")["used"] == {"devices": 1, "members": 1, "model_tokens": 0}
    for path in ("", f"orgs/{world.org}/", "accounts/", "rules/", "log/"):
        response = host.client.get(f"/instance/{path}")
        assert (response.status_code, "B-ONLY" in words_of(response)) == (200, False)
    for path in (f"devices/{device.id}/", f"orgs/{world.org}/audit/", f"orgs/{world.org}/members/"):
        host.get(path, status=404)
    host.post(f"orgs/{world.org}/invitations/", {"role": "owner"}, status=404)
    own = {"email": host.user.email}
    host.post(f"instance/orgs/{world.org}/first-owner/", own, status=409, code="has_members")

    first = host.post("instance/orgs/", {"name": "Customer"} | own, status=201)
    again = host.post(f"instance/orgs/{first['org_id']}/first-owner/", {"email": "customer@example.com"})
    accept(host, first["token"], status=404)
    (joined,) = join(world, again["token"]).get("me/")["orgs"]
    assert (joined["name"], joined["role"]) == ("Customer", "owner")
    host.post(f"instance/orgs/{first['org_id']}/first-owner/", own, status=409, code="has_members")

    unused = host.post("instance/orgs/", {"name": "Unused"} | own)
    operators.set_operator(host.user, False)
    operators.set_operator(host.user, True)
    accept(host, unused["token"], status=404)
    assert trail.verify(INSTANCE).problem is None


def test_who_may_make_an_organization_follows_the_instances_rule(world, host, monkeypatch):
    def makers():
        people = {"host": host, "owner": world.owner, "admin": world.admin, "token": world.token}
        return [name for name, each in people.items() if each.send("POST", "orgs/", {"name": name}).status_code == 201]

    assert makers() == ["host"]
    host.request("PATCH", "instance/", {"founders": "owners", "quotas": {"devices": 5}})
    assert makers() == ["host", "owner"]
    assert host.request("PATCH", "instance/", {"founders": "everyone"})["quotas"]["devices"] == 5
    assert makers() == ["host", "owner", "admin"]
    made = world.admin.get("orgs/")["results"][-1]
    assert (made["role"], made["quotas"]) == ("owner", {"devices": 5, "members": None, "model_tokens": None})

    monkeypatch.setattr(organizations, "MOST_OWNED", 2)
    assert makers() == ["host", "admin"]
    host.post(f"instance/orgs/{world.outsider.org}/suspend/")
    world.outsider.post("orgs/", {"name": "Afresh"}, status=403)


def test_admins_rename_their_organization(world):
    rename = {"method": "PATCH", "path": f"orgs/{world.org}/", "body": {"name": "  Acme   Ltd "}}
    world.operator.request(**rename, status=403, code="forbidden")
    world.token.request(**rename, status=403, code="person_required")
    assert world.admin.request(**rename)["name"] == "Acme Ltd"
    assert [event.details for event in world.events(kind="org.changed")] == [{"former_name": "Acme"}]


def test_a_suspension_locks_everyone_out_until_it_is_lifted(world, host):
    owner, token, device = world.owner, world.token, world.device
    line, link = owner.enrollment_token(), invite(owner)
    task = owner.post("tasks/", {"device": device.id, "name": "Check", "cron": "0 3 * * *", "template": "uptime"})
    owner.post(f"tasks/{task['id']}/publish/")
    owner.approve(owner.propose(device, command="true"))

    host.post(f"instance/orgs/{world.org}/suspend/")
    world.work()
    assert device.link.dispatches() == []
    owner.get(f"devices/{device.id}/", status=404)
    token.get("me/", status=401)
    world.nobody.post("enroll/", HandDevice(world).enrolment(line["token"]), status=403)
    accept(world.outsider, link["token"], status=404)
    assert "Acme Suspended" in words_of(owner.client.get("/orgs/"))

    host.post(f"instance/orgs/{world.org}/resume/")
    assert token.get(f"tasks/{task['id']}/")["state"] == "paused"
    accept(world.outsider, link["token"])
    assert world.kinds({"id": world.org})[-2:] == ["suspended", "resumed"]


def test_deactivating_an_account_ends_its_credentials_and_leaves_no_organization_ownerless(world, host):
    admin, token, link = world.admin, world.admin.new_token(), invite(world.admin)

    def switch(verb, account, **expected):
        return host.post(f"instance/accounts/{account.id}/{verb}/", **expected)

    switch("deactivate", host, status=409, code="own_account")
    assert switch("deactivate", admin)["active"] is False
    switch("activate", admin)
    admin.get("me/", status=401)
    token.get("me/", status=401)
    accept(world.outsider, link["token"], status=404)
    assert [event.details for event in world.events(kind="user.switched")] == [{"active": False}, {"active": True}]

    switch("deactivate", world.owner, status=409, code="last_owner")
    host.post(f"instance/orgs/{world.org}/suspend/")
    switch("deactivate", world.owner)
    host.post(f"instance/orgs/{world.org}/resume/", status=409, code="last_owner")


def test_an_owner_leaves_while_the_other_is_deactivated_and_one_stays(world, host):
    second, org = world.add_member("second@example.com", Role.OWNER), Organization.objects.get(pk=world.org)

    def attempt(work):
        try:
            return work() or "done"
        except Refusal as refusal:
            return refusal.code

    leave = partial(members.remove, org, second.id, actor=person(second.user, Surface.API))
    deactivate = partial(tenants.set_active, world.owner.user, False, actor=person(host.user, Surface.API))
    assert sorted(race(partial(attempt, leave), partial(attempt, deactivate))) == ["done", "last_owner"]
    assert members.active_owners(org.id).count() == 1


def test_the_operator_confirms_or_releases_only_a_claimed_address(world, host):
    honest, squatter = (join(world, invite(world.owner)["token"], email=f"{name}@example.com") for name in "ab")
    assert host.post(f"instance/accounts/{honest.id}/confirm-address/")["email_verified"]
    host.post(f"instance/accounts/{honest.id}/release-address/", status=409, code="address_confirmed")
    stand_in = host.post(f"instance/accounts/{squatter.id}/release-address/")["email"]
    assert User.objects.get(pk=squatter.id).email == stand_in != "b@example.com"
    assert world.add_org("Rightful", "b@example.com").id != squatter.id
    assert world.kinds({"id": squatter.id}) == ["joined", "address_released"]


def test_quotas_refuse_more_and_take_nothing_away(world, host):
    def set_quotas(**given):
        return host.request("PATCH", f"instance/orgs/{world.org}/quotas/", given)["quotas"]

    device, line = world.device, world.owner.enrollment_token()
    assert set_quotas(members=2, devices=1) == {"devices": 1, "members": 2, "model_tokens": None}
    world.nobody.post("enroll/", HandDevice(world).enrolment(line["token"]), status=409, code="quota_reached")
    link = invite(world.owner)
    invite(world.owner, status=409, code="quota_reached")

    assert set_quotas(members=1, devices=0)["devices"] == 0
    assert world.owner.get(f"devices/{device.id}/")["online"]
    accept(world.outsider, link["token"], status=409, code="quota_reached")
    for email in ("new@example.com", world.outsider.user.email):  # A full organization tells no address from another.
        assert try_to_join(world, link["token"], email=email)[1] == "quota_reached"

    submit(host, f"/instance/orgs/{world.org}/", devices="", members=" 10 ", model_tokens="1,000,000")
    assert set_quotas() == {"devices": None, "members": 10, "model_tokens": 1_000_000}
    accept(world.outsider, link["token"])
    world.nobody.post("enroll/", HandDevice(world).enrolment(line["token"]))
