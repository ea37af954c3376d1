"""Making organizations and their first people."""

import secrets
from typing import Annotated

from allauth.account.models import EmailAddress
from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from pydantic import AfterValidator, StringConstraints

from apps.accounts.models import Membership, Organization, Role, User
from apps.accounts.passwords import give_password
from apps.audit import trail
from apps.audit.actors import Actor, ActorKind, Surface
from apps.audit.kinds import Kind
from apps.core.errors import Missing
from apps.core.ids import text_digest
from apps.core.text import Name
from edge_agent.protocol.base import Strict


def _email(text: str) -> str:
    try:
        validate_email(text)
    except ValidationError:
        raise ValueError("is not an email address") from None
    return text


Email = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, max_length=254), AfterValidator(_email)]


class NewOrganization(Strict):
    name: Name
    email: Email
    password: Annotated[str, StringConstraints(max_length=1024)] = ""


def create_organization(given: NewOrganization, *, actor: Actor) -> tuple[Organization, User]:
    """The password is used only where the owner is new."""
    org = Organization(name=given.name)
    user = User.objects.filter(email=given.email).first() or User(email=given.email)
    if user._state.adding:
        give_password(user, given.password)
    with trail.changing(org.id):
        if user._state.adding:
            user.save(force_insert=True)
            EmailAddress.objects.create(user=user, email=user.email, primary=True, verified=True)
        org.save(force_insert=True)
        Membership.objects.create(org=org, user=user, role=Role.OWNER)
        trail.record(Kind.ORG_CREATED, actor=actor, target=org, owner=user.id)
    return org, user


def setup_token() -> str | None:
    """The secret in the set-up link. There is none once anyone has an account."""
    return None if User.objects.exists() else text_digest(f"set-up {settings.SECRET_KEY}")[:32]


def check_setup_token(token: str) -> None:
    expected = setup_token()
    if not expected or not secrets.compare_digest(token.encode(), expected.encode()):
        raise Missing


def set_up(token: str, given: NewOrganization) -> User:
    with trail.changing("set-up"):  # Of two people who hold the link, one wins.
        check_setup_token(token)
        founder = Actor(ActorKind.USER, "", given.email, Surface.PORTAL)
        return create_organization(given, actor=founder)[1]
