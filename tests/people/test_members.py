from functools import partial

from allauth.mfa.models import Authenticator
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.accounts import members
from apps.accounts.access import person
from apps.accounts.models import Membership, Organization, Role, User
from apps.audit.actors import Surface
from apps.core.errors import Refusal
from tests.support.browser import words_of
from tests.support.people import accept, invite, remove, set_role
from tests.support.world import HandDevice, race


def test_admins_manage_members_and_only_owners_make_or_touch_owners(world):
    owner, admin, operator = world.owner, world.admin, world.operator
    set_role(world.token, operator, "viewer", status=403, code="person_required")
    remove(world.token, owner, status=403, code="person_required")
    set_role(operator, operator, "admin", status=403, code="forbidden")
    remove(operator, admin, status=403, code="forbidden")
    for member, role in ((admin, "owner"), (operator, "owner"), (owner, "viewer")):
        set_role(admin, member, role, status=403, code="owner_required")
    remove(admin, owner, status=403, code="owner_required")
    assert "role" in set_role(admin, operator, "boss", status=400)["fields"]
    set_role(admin, world.outsider, "viewer", status=404)

    assert set_role(admin, operator, " Auditor ")["role"] == "auditor"
    set_role(admin, operator, "auditor")
    (changed,) = world.events(kind="member.role_changed")
    assert (changed.target_id, changed.details) == (operator.id, {"role": "auditor", "former_role": "operator"})
    remove(operator, operator, status=204)
    operator.get(f"orgs/{world.org}/", status=404)


def test_the_last_active_owner_stays(world):
    owner, admin = world.owner, world.admin
    set_role(owner, admin, "owner")
    User.objects.filter(pk=admin.id).update(is_active=False)
    set_role(owner, owner, "admin", status=409, code="last_owner")
    remove(owner, owner, status=409, code="last_owner")
    User.objects.filter(pk=admin.id).update(is_active=True)
    remove(owner, owner)
    remove(admin, admin, status=409, code="last_owner")


def test_of_owners_who_all_leave_at_once_one_stays(world):
    owners = [world.owner, *(world.add_member(f"{number}@example.com", Role.OWNER) for number in range(3))]
    org = Organization.objects.get(pk=world.org)

    def leave(owner):
        try:
            return members.remove(org, owner.id, actor=person(owner.user, Surface.API)) or "left"
        except Refusal as refusal:
            return refusal.code

    assert sorted(race(*(partial(leave, owner) for owner in owners))) == ["last_owner", "left", "left", "left"]
    assert Membership.objects.filter(org=org, role=Role.OWNER).count() == 1


def test_what_a_removed_member_handed_out_does_not_come_back_with_them(world):
    owner, admin = world.owner, world.admin
    device, token, line, link = admin.add_device(), admin.new_token(), admin.enrollment_token(), invite(admin)
    task = admin.post("tasks/", {"device": device.id, "name": "Check", "cron": "0 3 * * *", "template": "uptime"})
    admin.post(f"tasks/{task['id']}/publish/")
    others = world.token, invite(owner)
    page = owner.client.get(f"/orgs/{world.org}/settings/members/{admin.id}/").content.decode()
    assert "The device that they own stays enrolled, and an owner or admin can transfer it." in page

    remove(owner, admin)
    world.work()
    assert owner.get(f"tasks/{task['id']}/")["state"] == "paused"
    assert owner.get(f"devices/{device.id}/")["owner"] == admin.id

    accept(admin, invite(owner, "admin")["token"])
    token.get("me/", status=401)
    world.nobody.post("enroll/", HandDevice(world).enrolment(line["token"]), status=403, code="token_revoked")
    accept(world.outsider, link["token"], status=404)
    others[0].get("me/")
    accept(world.outsider, others[1]["token"])


def test_a_demotion_ends_what_the_new_role_could_not_hand_out(world):
    owner, second = world.owner, world.add_member("second@example.com", Role.OWNER)
    token, line = second.new_token(), second.enrollment_token(uses=2)
    for_owner, for_viewer = invite(second, "owner"), invite(second, "viewer")

    def states():
        listed = {row["id"]: row["state"] for row in owner.get(f"orgs/{world.org}/invitations/")["results"]}
        return listed[for_owner["id"]], listed[for_viewer["id"]]

    set_role(owner, second, "admin")
    assert states() == ("revoked", "open")
    world.nobody.post("enroll/", HandDevice(world).enrolment(line["token"]))
    token.get(f"orgs/{world.org}/audit/")
    set_role(owner, second, "viewer")
    token.get(f"orgs/{world.org}/audit/", status=403)
    set_role(owner, second, "owner")
    assert states() == ("revoked", "revoked")
    world.nobody.post("enroll/", HandDevice(world).enrolment(line["token"]), status=403, code="token_revoked")


def test_second_factors_and_invitations_are_shown_only_to_those_who_oversee(world):
    Authenticator.objects.create(user=world.admin.user, type="totp", data={})
    Authenticator.objects.create(user=world.operator.user, type="recovery_codes", data={})
    invite(world.owner, email="invited@example.com")
    path, page = f"orgs/{world.org}/members/", f"/orgs/{world.org}/settings/members/"
    assert [row["two_factor"] for row in world.owner.get(path)["results"]] == [False, True, False]
    assert [row["two_factor"] for row in world.operator.get(path)["results"]] == [None] * 3
    for text in ("Second factor", "invited@example.com", "Invite someone"):
        assert text in words_of(world.owner.client.get(page))
        assert text not in words_of(world.operator.client.get(page))
    assert world.operator.client.get(f"{page}{world.admin.id}/").status_code == 403
    world.operator.get(f"orgs/{world.org}/invitations/", status=403)


def test_the_members_lists_make_a_fixed_number_of_queries(world):
    def queries():
        invite(world.owner)
        with CaptureQueriesContext(connection) as made:
            world.owner.get(f"orgs/{world.org}/members/")
            assert world.owner.client.get(f"/orgs/{world.org}/settings/members/").status_code == 200
        return len(made)

    few = queries()
    for number in range(3):
        world.add_member(f"{number}@example.com", Role.OPERATOR)
    assert queries() == few
