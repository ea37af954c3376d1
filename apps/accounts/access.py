"""Which organizations an actor belongs to, and as what. Every tenant-scoped query starts here."""

from allauth.mfa.models import Authenticator
from django.contrib.auth import get_user
from django.contrib.sessions.backends.db import SessionStore
from django.db.models import Exists, Q, QuerySet
from django.http import HttpRequest

from apps.accounts.models import ADMINS, AUDIT_READERS, Membership, Organization, Role, User, live_tokens
from apps.audit.actors import Actor, ActorKind, Surface
from apps.audit.models import Event
from apps.core.errors import Forbidden, Missing, find
from apps.core.glance import once_a_glance

_IN_A_BROWSER = (Surface.PORTAL, Surface.API)


def person(user: User, surface: Surface) -> Actor:
    return Actor(ActorKind.USER, user.id, user.email, surface, user_id=user.id)


def signed_in(session_key: str) -> Actor | None:
    """The person of a browser session, for as long as it is signed in."""
    request = HttpRequest()
    request.session = SessionStore(session_key)
    user = get_user(request)
    return person(user, Surface.PORTAL) if isinstance(user, User) else None


def factors() -> QuerySet[Authenticator]:
    """Recovery codes only stand in for a factor. Each session of a person who has one has passed it: see factors.py."""
    found: QuerySet[Authenticator] = Authenticator.objects.exclude(type=Authenticator.Type.RECOVERY_CODES)
    return found


def memberships(actor: Actor) -> QuerySet[Membership]:
    """Read afresh at each use, so an actor that was stored or is held by a socket loses what its person loses.

    A missing second factor keeps only the person out. Their tokens, tasks and shares go on.
    """
    rows = _standing(actor)
    return rows.filter(_factor_is_met(actor)) if actor.is_person and actor.surface in _IN_A_BROWSER else rows


def awaiting_a_factor(actor: Actor) -> QuerySet[Membership]:
    """Those that open once the person has set up a second factor."""
    return _standing(actor).exclude(_factor_is_met(actor)) if actor.is_person else Membership.objects.none()


def _factor_is_met(actor: Actor) -> Q:
    return Q(org__require_two_factor=False) | Q(Exists(factors().filter(user=actor.user_id)))


def _standing(actor: Actor) -> QuerySet[Membership]:
    if actor.user_id is None:
        return Membership.objects.none()
    rows = Membership.objects.filter(user_id=actor.user_id, user__is_active=True, org__suspended_at=None)
    if actor.org_id:
        rows = rows.filter(org_id=actor.org_id)
    if actor.kind == ActorKind.TOKEN:
        rows = rows.filter(org__in=live_tokens().filter(pk=actor.id).values("org"))
    return rows


def organizations(actor: Actor) -> QuerySet[Organization]:
    return Organization.objects.filter(pk__in=roles(actor))


def access_org(actor: Actor, org_id: str) -> Organization:
    try:
        return find(organizations(actor), org_id)
    except Missing:
        if awaiting_a_factor(actor).filter(org=org_id).exists():
            raise Forbidden(
                "This organization requires a second factor. Set one up under Account security.",
                code="two_factor_required",
            ) from None
        raise


@once_a_glance
def roles(actor: Actor) -> dict[str, Role]:
    """By organization. Filtering by these ids is far cheaper than building a subquery into each statement."""
    return {org_id: Role(role) for org_id, role in memberships(actor).values_list("org", "role")}


def role_in(actor: Actor, org_id: str) -> Role | None:
    return roles(actor).get(org_id)


def require_person(actor: Actor, doing: str) -> None:
    if not actor.is_person:
        raise Forbidden(f"Only a signed-in person can {doing}.", code="person_required")


def require_admin(actor: Actor, org_id: str, doing: str) -> None:
    if role_in(actor, org_id) not in ADMINS:
        raise Forbidden(f"Only the organization's owners and admins can {doing}.")


def require_admin_in_person(actor: Actor, org_id: str, doing: str) -> None:
    require_person(actor, doing)
    require_admin(actor, org_id, doing)


def access_audit(actor: Actor, org_id: str) -> QuerySet[Event]:
    if role_in(actor, access_org(actor, org_id).id) not in AUDIT_READERS:
        raise Forbidden("Only the organization's owners, admins and auditors can read the audit log.")
    return Event.objects.filter(org_id=org_id)
