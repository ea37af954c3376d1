"""Making a thing once, however often its request arrives."""

from collections.abc import Callable
from datetime import timedelta

from django.db import transaction

from apps.audit.actors import Actor
from apps.core import keys
from apps.core.errors import Conflict, Invalid
from apps.core.ids import text_digest
from apps.portal.models import IdempotencyKey
from edge_agent.protocol.base import digest_of

KEPT_FOR = timedelta(hours=24)
MAX_KEY_CHARS = 255


def once(actor: Actor, key: str, request: object, create: Callable[[], str]) -> str:
    """What `create` returned the first time that this actor used this key. With no key, it is simply called.

    The key commits with what was made, so a request that was refused or cut short can be tried again.
    """
    key = key.strip()
    if not key:
        return create()
    if len(key) > MAX_KEY_CHARS:
        raise Invalid(f"An Idempotency-Key is limited to {MAX_KEY_CHARS} characters.")
    digest = digest_of(request)
    with transaction.atomic():
        row, new = IdempotencyKey.objects.get_or_create(
            actor_id=actor.id, key=text_digest(key), defaults={"request_digest": digest}
        )
        if new:
            row.outcome = keys.encrypt(create())
            row.save(update_fields=["outcome"])
        elif row.request_digest != digest:
            raise Conflict("This Idempotency-Key was used for a different request.", code="idempotency_conflict")
    return keys.decrypt(row.outcome)
