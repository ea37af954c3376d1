"""Using an invitation.

An invitation never changes an account's password, and never signs anyone in to an account that was there before.
Where the Manager can send mail, a new account needs proof of its address, so the holder of a link can neither claim an
address nor learn whether it has an account. Where it can't, a taken address has to be refused, and that is rationed.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated

from django.db.models import Q
from django.utils.timezone import now
from django.utils.translation import gettext as _
from pydantic import StringConstraints

from apps.accounts import addresses, invitations, members, quotas
from apps.accounts.access import person
from apps.accounts.models import INSTANCE, Invitation, Membership, Organization, Role, User, open_invitations
from apps.accounts.passwords import give_password
from apps.audit import trail
from apps.audit.actors import Actor, ActorKind, Surface
from apps.audit.kinds import Kind
from apps.audit.models import Event
from apps.core.errors import Conflict, Forbidden, Invalid, Missing, TooMany, parse
from apps.core.ids import text_digest
from edge_agent.protocol.base import Strict

MAILS_PER_INVITATION = 5
TAKEN_ADDRESSES_PER_DAY = 5


class Newcomer(Strict):
    email: addresses.Email | None = None
    password: Annotated[str, StringConstraints(max_length=1024)] = ""


@dataclass(frozen=True)
class Ticket:
    """An open invitation, and which of its secrets was shown."""

    invitation: Invitation
    by_mail: bool

    @property
    def email(self) -> str:
        """The one address that it is for, if there is one."""
        return self.invitation.mailed_to if self.by_mail else self.invitation.email

    @property
    def proves_address(self) -> bool:
        return self.by_mail or (self.invitation.vouched and self.invitation.inviter.is_operator)

    @property
    def needs_mail(self) -> bool:
        return invitations.has_mail() and not self.proves_address


def ticket_of(secret: str) -> Ticket:
    digest = text_digest(secret)
    rows = open_invitations().filter(Q(link_digest=digest) | Q(mailed_digest=digest), org__suspended_at=None)
    invitation = rows.select_related("org", "inviter").first()
    if invitation is None or not _still_backed(invitation):
        raise Missing
    return Ticket(invitation, by_mail=invitation.mailed_digest == digest)


def _still_backed(invitation: Invitation) -> bool:
    present = Membership.objects.filter(org=invitation.org_id)
    if not invitation.inviter.is_active:
        return False
    if invitation.founding:
        return invitation.inviter.is_operator and not present.exists()
    inviter = present.filter(user=invitation.inviter).first()
    return inviter is not None and invitation.role in members.roles_in_reach(Role(inviter.role))


def account_behind(ticket: Ticket) -> User | None:
    """Only for the holder of the mailbox, who may know."""
    return User.objects.filter(email=ticket.email).first() if ticket.by_mail else None


def may_release(user: User) -> bool:
    """Not from a deactivated account, whose holder would otherwise simply start again."""
    return user.is_active and addresses.is_only_claimed(user)


@contextlib.contextmanager
def _using(secret: str) -> Iterator[Ticket]:
    with trail.changing(INSTANCE):
        seen = ticket_of(secret)
        # The address's own organizations may hear that it was proved or released. All locks are taken in one order.
        theirs = Membership.objects.filter(user__email=seen.email).values("org")
        involved = Organization.objects.filter(Q(pk=seen.invitation.org_id) | Q(pk__in=theirs)).order_by("pk")
        for org_id in involved.values_list("pk", flat=True):
            with trail.changing(org_id):
                pass
        with trail.changing(seen.invitation.org_id):
            yield ticket_of(secret)


def _address(ticket: Ticket, given: Newcomer) -> str:
    if ticket.email and given.email not in (None, ticket.email):
        raise Invalid.of({"email": [_("is not the address that was invited")]})
    if not (email := ticket.email or given.email):
        raise Invalid.of({"email": [_("is needed")]})
    return email


def _admit(ticket: Ticket, user: User, actor: Actor) -> None:
    invitation = ticket.invitation
    Invitation.objects.filter(pk=invitation.pk).update(accepted_at=now())
    members.add(invitation.org_id, user, Role(invitation.role), actor=actor, invited_by=invitation.inviter.email)


def accept(secret: str, *, actor: Actor) -> Invitation:
    """As the person who is signed in."""
    members.require_in_person(actor)
    with _using(secret) as ticket:
        user = User.objects.filter(pk=actor.id, is_active=True).first()
        if user is None or ticket.email not in ("", user.email):
            raise Forbidden(_("This invitation is for another address."), code="other_address")
        if Membership.objects.filter(org=ticket.invitation.org_id, user=user).exists():
            raise Conflict(_("You are a member already."), code="already_member")
        _admit(ticket, user, actor)
        if ticket.proves_address:
            addresses.confirm(user, actor=actor)
    return ticket.invitation


def ask_for_mail(secret: str, given: Newcomer) -> str:
    """Sends a link that proves the address, the same whether or not it has an account. Gives the address."""
    with _using(secret) as ticket:
        if not ticket.needs_mail:
            raise Conflict(_("This invitation needs no email. Reload the page."))
        if ticket.invitation.mails >= MAILS_PER_INVITATION:
            raise TooMany(_("This invitation has sent all the emails that it may. Ask for a new one."))
        email = _address(ticket, given)
        invitations.queue_mail(ticket.invitation, email)
    return email


def sign_up(secret: str, given: Newcomer, *, release: bool = False) -> tuple[Invitation, User]:
    """With `release`, the holder of a mailbox takes its address from an account that only claimed it."""
    user = User(email=_address(ticket_of(secret), given))
    give_password(user, given.password)  # Hashing is slow, so it comes before the locks.
    return _join_as_new(secret, user, proved_elsewhere=False, release=release), user


def sign_up_without_password(secret: str, email: str) -> tuple[Invitation, User]:
    """For an address that the instance's identity provider has verified."""
    user = User(email=_address(ticket_of(secret), parse(Newcomer, {"email": email})))
    user.set_unusable_password()
    return _join_as_new(secret, user, proved_elsewhere=True, release=False), user


def _join_as_new(secret: str, user: User, *, proved_elsewhere: bool, release: bool) -> Invitation:
    actor = person(user, Surface.PORTAL)
    with _using(secret) as ticket:
        invitation, proved = ticket.invitation, ticket.proves_address or proved_elsewhere
        if ticket.needs_mail and not proved:
            raise Forbidden(_("Confirm your address by email first. Reload the page."), code="confirm_by_mail")
        # Every other refusal comes first, so that trying an address always either joins or is counted.
        quotas.require_room(invitation.org_id, quotas.Quota.MEMBERS, used=invitation.org.memberships.count())
        if not proved:
            _ration(invitation)
        holder = User.objects.filter(email=user.email).first()
        if holder and release and ticket.by_mail and may_release(holder):
            addresses.release(holder, actor=actor)
            holder = None
        if holder is None:
            addresses.create_account(user, verified=proved)
            _admit(ticket, user, actor)
            return invitation
        guest = Actor(ActorKind.GUEST, invitation.id, "Holder of an invitation", Surface.PORTAL)
        trail.record(Kind.INVITATION_REFUSED, actor=guest, target=invitation, email=user.email)
    raise Conflict(
        _("No new account can be made for this address. Sign in if you have one, or ask the instance's operator."),
        code="address_unavailable",
    )


def _ration(invitation: Invitation) -> None:
    refusals = Event.objects.filter(
        org_id=invitation.org_id, kind=Kind.INVITATION_REFUSED, at__gt=now() - timedelta(days=1)
    )
    if refusals.count() >= TAKEN_ADDRESSES_PER_DAY:
        raise TooMany(_("Too many addresses were tried with this organization's invitations. Try again tomorrow."))
