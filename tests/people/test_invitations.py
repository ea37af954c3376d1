from functools import partial

import pytest
from django.core.mail import EmailMessage
from django.db import connection

from apps.accounts import addresses, invitations, joining, operators
from apps.accounts.models import Invitation, Membership, User
from apps.core.errors import Conflict, Refusal
from tests.support.browser import words_of
from tests.support.people import accept, instance_operator, invite, join, token_in, try_to_join
from tests.support.stack import PASSWORD
from tests.support.world import Caller, race, stored

NEW = "new@example.com"


def test_a_link_works_once_and_only_its_digest_is_kept(world):
    made = invite(world.admin, "viewer")
    token = made["token"]
    assert made["url"] == f"http://testserver/invitations/{token}/"
    assert token not in f"{stored()} {world.owner.get(f'orgs/{world.org}/invitations/')}"
    accept(world.operator, token, status=409, code="already_member")
    for mistake in ({"email": NEW, "password": "short"}, {}):
        assert try_to_join(world, token, **mistake)[1] == "invalid"
    for email in ("nonsense", '"a\x07"@example.com', "adm\u0131n@example.com"):
        assert try_to_join(world, token, email=email)[1] == "invalid"

    newcomer = join(world, token, email=" New@Example.com ")
    shown = newcomer.get(f"orgs/{world.org}/members/{newcomer.id}/")
    assert (shown["email"], shown["role"], shown["email_verified"]) == (NEW, "viewer", False)
    assert world.events(kind="member.joined")[0].details == {"role": "viewer", "invited_by": "admin@example.com"}
    accept(world.outsider, token, status=404)
    assert world.nobody.client.get(f"/invitations/{token}/").status_code == 404
    world.owner.post(f"orgs/{world.org}/invitations/{made['id']}/revoke/", status=409, code="accepted")


def test_of_those_who_hold_one_link_one_joins(world):
    token = invite(world.owner)["token"]

    def sign_up(number):
        try:
            return joining.sign_up(token, joining.Newcomer(email=f"{number}@example.com", password=PASSWORD)) and "in"
        except Refusal as refusal:
            return refusal.code

    assert sorted(race(*(partial(sign_up, number) for number in range(3)))) == ["in", "not_found", "not_found"]
    assert User.objects.count() == Membership.objects.count() == 2


def test_who_may_invite_and_how_an_invitation_ends(world):
    owner, admin, outsider = world.owner, world.admin, world.outsider
    invite(world.token, status=403, code="person_required")
    invite(world.operator, status=403, code="forbidden")
    invite(admin, "owner", status=403, code="owner_required")
    invite(admin, email="OWNER@example.com", status=409, code="already_member")
    invite(admin, email=NEW, send_email=True, status=409, code="no_mail_server")

    replaced = invite(owner, "owner", email=outsider.user.email)
    invite(admin, email=outsider.user.email, status=403, code="owner_required")
    admin.post(f"orgs/{world.org}/invitations/{replaced['id']}/revoke/", status=403, code="owner_required")
    expired, revoked = invite(owner, email=outsider.user.email, expires_in_s=60), invite(owner)
    assert admin.post(f"orgs/{world.org}/invitations/{revoked['id']}/revoke/")["state"] == "revoked"
    orphaned = invite(admin)
    world.remove_member(admin)
    accept(outsider.new_token(), expired["token"], status=403, code="person_required")
    world.travel(61)
    for made in (replaced, expired, revoked, orphaned):
        accept(outsider, made["token"], status=404)


def test_invitations_are_rationed(world, monkeypatch, time_machine):
    time_machine.move_to("2030-01-01 12:00:00+00:00", tick=False)
    owner = Caller(world, world.org, world.owner.user)
    monkeypatch.setattr(invitations, "PER_MINUTE", 2)
    monkeypatch.setattr(invitations, "PER_DAY", 3)
    invite(owner), invite(owner)
    invite(owner, status=429, code="rate_limited")
    time_machine.shift(60)
    invite(owner)
    invite(owner, status=429, code="too_many")


def test_an_invitation_opens_no_account_that_was_there_before(world, mail):
    victim, before = world.outsider.user, stored()["User"]
    invite(world.owner, email=victim.email, send_email=True)
    world.work()
    vouched = invite(instance_operator(world), email=victim.email)["token"]
    for token in (token_in(mail[0]), vouched):
        visitor, refusal = try_to_join(world, token, password="another long password", release="true")
        assert refusal == "address_unavailable"
        visitor.get("me/", status=401)
        accept(world.operator, token, status=403, code="other_address")
        assert try_to_join(world, token, email=NEW)[1] == "invalid"
    assert all(row in stored()["User"] for row in before)
    assert accept(world.outsider, token_in(mail[0]))["state"] == "accepted"


def test_the_mailed_link_goes_once_to_the_mailbox_alone_and_proves_it(world, mail, monkeypatch, settings):
    settings.LOCAL_URL, send = "http://127.0.0.1:9000", EmailMessage.send  # And not the request's host.
    monkeypatch.setattr(
        EmailMessage, "send", lambda self: pytest.fail("In a transaction") if connection.in_atomic_block else send(self)
    )
    assert invite(world.owner, send_email=True, status=400)["fields"] == {"email": ["is needed to send an email"]}
    body, key = {"role": "admin", "email": NEW, "send_email": True}, {"Idempotency-Key": "one"}
    made = world.owner.post(f"orgs/{world.org}/invitations/", body, **key)
    assert world.owner.post(f"orgs/{world.org}/invitations/", body, **key) == made
    assert (made["url"], made["token"], made["mail"], mail) == (None, None, "queued", [])
    world.scan()
    (message,) = mail
    assert (message.to, message.subject) == ([NEW], "[LCXL] Join Acme")
    assert f"http://127.0.0.1:9000/invitations/{token_in(message)}/" in message.body
    assert token_in(message) not in str(stored())
    assert world.owner.get(f"orgs/{world.org}/invitations/")["results"][0]["mail"] == "sent"
    assert addresses.is_verified(join(world, token_in(message)).user)


def test_an_email_that_fails_says_so_and_a_withdrawn_one_stays_home(world, mail, monkeypatch):
    made = invite(world.owner, email="late@example.com", send_email=True)
    world.owner.post(f"orgs/{world.org}/invitations/{made['id']}/revoke/")
    unwritable = invite(world.owner, email=f"a@{'ü' * 63}.com", send_email=True)
    world.work()
    assert mail == []
    assert Invitation.objects.get(pk=unwritable["id"]).mail == "failed"

    def refuse(self):
        raise ConnectionRefusedError

    monkeypatch.setattr(EmailMessage, "send", refuse)
    invite(world.owner, email=NEW, send_email=True)
    world.work()
    page = words_of(world.owner.client.get(f"/orgs/{world.org}/settings/members/"))
    assert f"{NEW} Not sent Invited by owner@example.com. The mail server could not be reached" in page


def test_with_mail_the_holder_of_a_link_neither_claims_an_address_nor_learns_of_an_account(world, mail):
    token, taken, seen = invite(world.owner)["token"], world.outsider.user.email, []
    for email in (taken, NEW):
        visitor, refusal = try_to_join(world, token, email=email)
        world.work()
        seen.append((refusal, words_of(visitor.client.get(f"/invitations/{token}/")).replace(email, "ADDRESS")))
    assert seen[0] == seen[1]
    assert "An email was sent to ADDRESS" in seen[0][1]
    with pytest.raises(Refusal, match="Confirm your address"):
        joining.sign_up(token, joining.Newcomer(email=NEW, password=PASSWORD))
    assert User.objects.count() == 2

    # The email to one mailbox proves no other, also while the next one is still queued.
    try_to_join(world, token, email="boss@example.com")
    assert world.nobody.client.get(f"/invitations/{token_in(mail[1])}/").status_code == 404
    assert [try_to_join(world, token, email=NEW)[1] for _ in range(3)] == [None, None, "too_many"]
    world.work()
    assert addresses.is_verified(join(world, token_in(mail[-1])).user)


def test_without_mail_trying_addresses_is_audited_and_rationed(world):
    token, taken = invite(world.owner)["token"], world.outsider.user.email
    assert try_to_join(world, token, email=taken, password="short")[1] == "invalid"
    assert {try_to_join(world, token, email=taken)[1] for _ in range(5)} == {"address_unavailable"}
    assert len(world.events(kind="invitation.refused")) == 5
    another = invite(world.owner)["token"]
    assert {try_to_join(world, another, email=email)[1] for email in (taken, NEW)} == {"too_many"}
    world.travel(86_401)
    join(world, another, email=NEW)


def test_a_claimed_address_gets_nothing_and_yields_to_its_mailbox(world, settings, mailoutbox):
    squatter = join(world, invite(world.outsider, email=NEW)["token"])
    with pytest.raises(Conflict, match="Nobody has proved"):
        world.add_org("Granted", NEW)
    with pytest.raises(Conflict, match="Nobody has proved"):
        operators.set_operator(squatter.user, True)
    assert try_to_join(world, invite(world.owner, email=NEW)["token"], release="true")[1] == "address_unavailable"

    settings.EMAIL_HOST = "127.0.0.1"
    invite(world.owner, email=NEW, send_email=True)
    world.work()
    token = token_in(mailoutbox[0])
    assert [org["name"] for org in squatter.get("me/")["orgs"]] == ["Other"]
    assert "I never made that account" in words_of(world.nobody.client.get(f"/invitations/{token}/"))
    assert try_to_join(world, token)[1] == "address_unavailable"
    User.objects.filter(pk=squatter.id).update(is_active=False)
    assert try_to_join(world, token, release="true")[1] == "address_unavailable"
    User.objects.filter(pk=squatter.id).update(is_active=True)

    rightful = join(world, token, release="true").get("me/")
    assert (rightful["email"], [org["name"] for org in rightful["orgs"]]) == (NEW, ["Acme"])
    former = squatter.get("me/")
    assert former["email"].endswith("@released.invalid")
    assert [org["name"] for org in former["orgs"]] == ["Other"]


def test_an_address_is_proved_by_mail_or_an_operators_word_and_not_by_a_link(world, settings, mailoutbox):
    host = instance_operator(world)
    assert addresses.is_verified(join(world, invite(host, email="named@example.com")["token"]).user)
    typed = join(world, invite(host)["token"], email=NEW)
    accept(typed, invite(world.outsider, email=NEW)["token"])
    assert not addresses.is_verified(typed.user)

    settings.EMAIL_HOST = "127.0.0.1"
    invite(world.owner, email=NEW, send_email=True)
    world.work()
    accept(typed, token_in(mailoutbox[0]))
    assert addresses.is_verified(typed.user)

    made = invite(host, email="later@example.com")
    operators.set_operator(host.user, False)
    assert not Invitation.objects.get(pk=made["id"]).vouched
