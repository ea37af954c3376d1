"""Making and withdrawing invitations. None of it looks at whether an address has an account elsewhere."""

from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.utils.timezone import now
from django.utils.translation import gettext as _
from pydantic import Field

from apps.accounts import members, quotas
from apps.accounts.addresses import Email
from apps.accounts.models import Invitation, Membership, Organization, Role, User, open_invitations
from apps.audit import trail
from apps.audit.actors import Actor
from apps.audit.kinds import Kind
from apps.core import jobs, limits, live
from apps.core.errors import Conflict, Invalid, TooMany
from apps.core.ids import new_secret, text_digest
from edge_agent.protocol.base import Strict

MAIL_QUEUED = "invitation_mail_queued"
DAY_S = 86_400
PER_MINUTE, PER_DAY = 30, 200


class NewInvitation(Strict):
    role: members.TypedRole
    email: Email | None = Field(None, description="The only address that can accept it.")
    send_email: bool = Field(False, description="Mail the link to `email`. It is then not in the reply.")
    expires_in_s: int = Field(7 * DAY_S, ge=60, le=30 * DAY_S)


def has_mail() -> bool:
    return bool(settings.EMAIL_HOST)


def path_of(secret: str) -> str:
    return f"/invitations/{secret}/"


def invitations_of(actor: Actor, org: Organization) -> QuerySet[Invitation]:
    members.require_reach(actor, org.id)
    return Invitation.objects.filter(org=org).select_related("inviter")


def invite(org: Organization, given: NewInvitation, *, actor: Actor) -> tuple[Invitation, str | None]:
    """Gives the link's secret, unless it goes by email. It replaces an open invitation to the same address."""
    with trail.changing(org.id):
        members.require_reach(actor, org.id, given.role)
        present = Membership.objects.filter(org=org)
        if given.email:
            if present.filter(user__email=given.email).exists():
                problem = _("%(email)s is a member already.") % {"email": given.email}
                raise Conflict(problem, code="already_member", fields={"email": [problem]})
            earlier = open_invitations().filter(org=org, email=given.email)
            members.require_reach(actor, org.id, *earlier.values_list("role", flat=True))
            members.withdraw_invitations(earlier, actor=actor)
        places = present.count() + open_invitations().filter(org=org).count()
        quotas.require_room(org.id, quotas.Quota.MEMBERS, used=places)
        return _issue(org, given, actor=actor, founding=False)


def invite_founder(org: Organization, email: str, *, send_email: bool, actor: Actor) -> tuple[Invitation, str | None]:
    """For the instance's operator, who has no way into an organization once it has a member."""
    with trail.changing(org.id):
        if Membership.objects.filter(org=org).exists():
            raise Conflict(_("This organization has members, and only they can invite."), code="has_members")
        members.withdraw_invitations(open_invitations().filter(org=org), actor=actor)
        given = NewInvitation(role=Role.OWNER, email=email, send_email=send_email)
        return _issue(org, given, actor=actor, founding=True)


def _issue(org: Organization, given: NewInvitation, *, actor: Actor, founding: bool) -> tuple[Invitation, str | None]:
    if given.send_email and not has_mail():
        problem = _("This Manager has no mail server. Make a link instead, or ask its operator to set LCXL_EMAIL_URL.")
        raise Conflict(problem, code="no_mail_server")
    if given.send_email and not given.email:
        raise Invalid.of({"email": [_("is needed to send an email")]})
    limits.spend("invitations", actor.id, per_minute=PER_MINUTE)
    if Invitation.objects.filter(inviter=actor.id, created_at__gt=now() - timedelta(days=1)).count() >= PER_DAY:
        raise TooMany(_("A person can make %(limit)s invitations in 24 hours.") % {"limit": PER_DAY})
    secret = None if given.send_email else new_secret("inv")
    invitation = Invitation.objects.create(
        org=org,
        inviter_id=actor.id,
        role=given.role,
        email=given.email or "",
        vouched=bool(given.email) and User.objects.filter(pk=actor.id, is_operator=True).exists(),
        founding=founding,
        link_digest=secret and text_digest(secret),
        expires_at=now() + timedelta(seconds=given.expires_in_s),
    )
    trail.record(
        Kind.INVITATION_CREATED, actor=actor, target=invitation, role=given.role, expires_in_s=given.expires_in_s
    )
    if given.send_email:
        queue_mail(invitation, invitation.email)
    live.changed(members.topic(org.id))
    return invitation, secret


def queue_mail(invitation: Invitation, address: str) -> None:
    """Under the organization's lock. The secret of an earlier email stops working, since it proved another mailbox."""
    invitation.mailed_to, invitation.mailed_digest = address, None
    invitation.mail, invitation.mail_problem = Invitation.Mail.QUEUED, ""
    invitation.mails += 1
    invitation.save(update_fields=["mailed_to", "mailed_digest", "mail", "mail_problem", "mails"])
    jobs.wake(MAIL_QUEUED, invitation.id)
    live.changed(members.topic(invitation.org_id))


def revoke(invitation: Invitation, *, actor: Actor) -> None:
    with trail.changing(invitation.org_id):
        members.require_reach(actor, invitation.org_id, invitation.role)
        invitation.refresh_from_db()
        if invitation.accepted_at:
            raise Conflict(_("This invitation has been accepted. Remove the member instead."), code="accepted")
        members.withdraw_invitations(Invitation.objects.filter(pk=invitation.pk), actor=actor)
