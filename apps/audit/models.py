from datetime import UTC

from django.db import models

from apps.audit.actors import ActorKind, Surface
from apps.audit.kinds import kinds
from apps.core.ids import id_field
from edge_agent.protocol.base import digest_of

GENESIS = "0" * 64


class Chain(models.Model):
    """The newest link of one organization's chain. Its row lock also orders that organization's changes."""

    org_id = models.CharField(primary_key=True, max_length=32)
    length = models.PositiveBigIntegerField(default=0)
    head = models.CharField(max_length=64, default=GENESIS)


class Event(models.Model):
    """Metadata only. It holds ids and labels, not foreign keys, so that it outlives what it describes."""

    id = id_field("evt")
    org_id = models.CharField(max_length=32)
    sequence = models.PositiveBigIntegerField()
    at = models.DateTimeField()
    kind = models.CharField(max_length=48, choices=kinds)
    actor_kind = models.CharField(max_length=16, choices=ActorKind)
    actor_id = models.CharField(max_length=32)
    actor_label = models.CharField(max_length=300)
    user_id = models.CharField(max_length=32)
    surface = models.CharField(max_length=16, choices=Surface)
    target_id = models.CharField(max_length=32)
    target_label = models.CharField(max_length=300)
    device_id = models.CharField(max_length=32)
    details = models.JSONField()
    previous = models.CharField(max_length=64)
    hash = models.CharField(max_length=64)

    # Fixed for good: stored hashes cover exactly these, and the time.
    HASHED = (
        "id",
        "org_id",
        "sequence",
        "kind",
        "actor_kind",
        "actor_id",
        "actor_label",
        "user_id",
        "surface",
        "target_id",
        "target_label",
        "device_id",
        "details",
        "previous",
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["org_id", "sequence"], name="one_event_per_position")]
        indexes = [models.Index(fields=["target_id"]), models.Index(fields=["org_id", "device_id", "sequence"])]

    def computed_hash(self) -> str:
        at = self.at.astimezone(UTC).isoformat(timespec="microseconds")
        return digest_of({"at": at, **{name: getattr(self, name) for name in self.HASHED}})
