from datetime import UTC
from typing import Any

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
    # Clocks get set back, and a cluster's differ. These say how far the order of times may be from the chain's.
    latest_s = models.BigIntegerField(default=0, db_default=0, help_text="The latest time of any event, as Unix time.")
    slip_s = models.BigIntegerField(default=0, db_default=0, help_text="The most that an event's time was behind it.")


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
        # The columns after `sequence` let any mix of filters be answered from one index, without reading rows.
        indexes = [
            models.Index(fields=["target_id"]),
            models.Index(
                fields=["org_id", "device_id", "sequence", "kind", "actor_kind", "user_id"], name="events_by_device"
            ),
            models.Index(
                fields=["org_id", "user_id", "sequence", "kind", "actor_kind", "device_id"], name="events_by_person"
            ),
            models.Index(fields=["org_id", "kind", "sequence", "actor_kind", "device_id"], name="events_by_kind"),
            models.Index(fields=["org_id", "actor_kind", "sequence", "kind", "device_id"], name="events_by_actor"),
            models.Index(fields=["org_id", "at"], name="events_by_time"),
        ]

    def as_hashed(self) -> dict[str, Any]:
        at = self.at.astimezone(UTC).isoformat(timespec="microseconds")
        return {"at": at, **{name: getattr(self, name) for name in self.HASHED}}

    def computed_hash(self) -> str:
        return digest_of(self.as_hashed())
