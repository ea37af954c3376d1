"""API tokens. Only a digest is stored, so a token is shown once."""

from datetime import timedelta

from django.db.models import QuerySet
from django.utils.timezone import now

from apps.accounts.access import memberships, require_person, role_in
from apps.accounts.models import ADMINS, ApiToken, Organization
from apps.audit import trail
from apps.audit.actors import Actor, ActorKind, Surface
from apps.audit.kinds import Kind
from apps.core.ids import new_secret, text_digest
from apps.core.text import Name
from edge_agent.protocol.base import Strict


class NewApiToken(Strict):
    name: Name


def api_tokens(actor: Actor, org: Organization) -> QuerySet[ApiToken]:
    rows = ApiToken.objects.filter(org=org).select_related("user")
    return rows if role_in(actor, org.id) in ADMINS else rows.filter(user=actor.user_id)


def create_api_token(org: Organization, given: NewApiToken, *, actor: Actor) -> tuple[ApiToken, str]:
    require_person(actor, "make an API token")
    secret = new_secret("api")
    with trail.changing(org.id):
        token = ApiToken.objects.create(org=org, user_id=actor.id, name=given.name, digest=text_digest(secret))
        trail.record(Kind.API_TOKEN_CREATED, actor=actor, target=token)
    return token, secret


def revoke_api_token(token: ApiToken, *, actor: Actor) -> None:
    require_person(actor, "revoke an API token")
    with trail.changing(token.org_id):
        if ApiToken.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=now()):
            trail.record(Kind.API_TOKEN_REVOKED, actor=actor, target=token)


def token_actor(secret: str) -> Actor | None:
    token = ApiToken.objects.filter(digest=text_digest(secret)).first()
    if token is None:
        return None
    actor = Actor(ActorKind.TOKEN, token.id, token.name, Surface.API, user_id=token.user_id, org_id=token.org_id)
    if not memberships(actor).exists():
        return None
    if token.last_used_at is None or token.last_used_at < now() - timedelta(minutes=1):
        ApiToken.objects.filter(pk=token.pk).update(last_used_at=now())
    return actor
