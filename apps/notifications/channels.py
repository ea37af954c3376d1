"""Where an organization's notifications go."""

import base64
import secrets
from typing import Annotated, Self

from django.conf import settings
from django.db.models import QuerySet
from pydantic import AnyHttpUrl, BeforeValidator, Field, UrlConstraints, model_validator

from apps.accounts.access import access_org, require_admin, require_admin_in_person
from apps.accounts.addresses import Email
from apps.accounts.models import Organization
from apps.audit import trail
from apps.audit.actors import Actor
from apps.audit.kinds import Kind
from apps.core import keys, limits
from apps.core.errors import Conflict
from apps.core.ids import new_id
from apps.notifications import messages, senders
from apps.notifications.models import Channel
from apps.runs.models import Notice
from edge_agent.protocol.base import Strict, lowered

MAX_CHANNELS = 20
TESTS_PER_MINUTE = 10


class NewChannel(Strict):
    email: Email | None = None
    url: Annotated[AnyHttpUrl, UrlConstraints(max_length=2000)] | None = Field(None, description="Of a webhook.")
    events: list[Annotated[Notice.Kind, BeforeValidator(lowered)]] = Field(
        list(Notice.Kind), min_length=1, max_length=20
    )

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.email) == bool(self.url):
            raise ValueError("give either email or url")
        return self


def access_channels(actor: Actor, org_id: str) -> QuerySet[Channel]:
    require_admin(actor, access_org(actor, org_id).id, "see notification channels")
    return Channel.objects.filter(org=org_id)


def add_channel(org: Organization, given: NewChannel, *, actor: Actor) -> tuple[Channel, str | None]:
    """With a webhook's signing secret, which is shown this once."""
    require_admin_in_person(actor, org.id, "add a notification channel")
    channel, secret = Channel(org=org, events=sorted(set(given.events))), None
    if given.url:
        secret = senders.SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
        channel.kind, channel.address = Channel.Kind.WEBHOOK, (given.url.host or "")[:300]
        channel.encrypted_url, channel.encrypted_secret = keys.encrypt(str(given.url)), keys.encrypt(secret)
    elif settings.EMAIL_HOST:
        channel.kind, channel.address = Channel.Kind.EMAIL, given.email or ""
    else:
        raise Conflict(senders.NO_MAIL_SERVER, code="no_mail_server")
    with trail.changing(org.id):
        if Channel.objects.filter(org=org).count() >= MAX_CHANNELS:
            raise Conflict(f"An organization can have {MAX_CHANNELS} channels. Remove one first.", code="too_many")
        channel.save(force_insert=True)
        trail.record(Kind.CHANNEL_ADDED, actor=actor, target=channel, channel_kind=channel.kind)
    return channel, secret


def remove_channel(channel: Channel, *, actor: Actor) -> None:
    require_admin_in_person(actor, channel.org_id, "remove a notification channel")
    with trail.changing(channel.org_id):
        if Channel.objects.filter(pk=channel.pk).delete()[0]:
            trail.record(Kind.CHANNEL_REMOVED, actor=actor, target=channel)


def try_channel(channel: Channel, *, actor: Actor) -> str | None:
    """Send a test message now. Gives what went wrong, if anything did."""
    require_admin_in_person(actor, channel.org_id, "test a notification channel")
    limits.spend("channel tests", actor.id, per_minute=TESTS_PER_MINUTE)
    try:
        senders.send(new_id("msg"), messages.for_a_test(channel.org), channel.address, channel)
        problem = None
    except senders.NotDelivered as error:
        problem = str(error)
    with trail.changing(channel.org_id):
        trail.record(Kind.CHANNEL_TESTED, actor=actor, target=channel, delivered=problem is None)
    return problem
