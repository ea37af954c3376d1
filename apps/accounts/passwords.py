"""Setting passwords, and auditing what happens to an account."""

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction

from apps.accounts.access import person
from apps.accounts.models import Organization, User
from apps.audit import trail
from apps.audit.actors import COMMAND_LINE, Actor, Surface
from apps.audit.kinds import Kind
from apps.core.errors import Invalid


def record_everywhere(kind: Kind, user: User, *, actor: Actor | None = None, **details: trail.Detail) -> None:
    """An account belongs to no one organization, so each of its organizations hears of it."""
    member = person(user, Surface.PORTAL)
    orgs = Organization.objects.filter(memberships__user=user)  # Also those that the person can't open just now.
    for org in orgs.order_by("pk"):  # One order, for a caller that keeps all the locks.
        with trail.changing(org.id):
            trail.record(kind, actor=actor or member, target=org, **details)


def give_password(user: User, password: str) -> None:
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise Invalid.of({"password": error.messages}) from None
    user.set_password(password)


def reset_password(user: User, password: str) -> None:
    """By the operator. It also signs the user out everywhere."""
    give_password(user, password)
    with transaction.atomic():
        record_everywhere(Kind.PASSWORD_CHANGED, user, actor=COMMAND_LINE, user_email=user.email)
        user.save(update_fields=["password"])
