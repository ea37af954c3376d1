from django.db import models
from django.utils.timezone import now

from apps.accounts.models import Organization, User
from apps.core.ids import id_field
from apps.devices.models import Device
from edge_agent.protocol.terms import ConnectionKind


class Connection(models.Model):
    class State(models.TextChoices):
        REQUESTED = "requested", "Connecting"
        INVITED = "invited", "Connecting"
        ASKING = "asking", "Waiting for consent"
        OPEN = "open", "Open"
        ENDED = "ended", "Ended"

    id = id_field("con")
    org = models.ForeignKey(Organization, models.PROTECT)
    device = models.ForeignKey(Device, models.PROTECT, related_name="connections")
    user = models.ForeignKey(User, models.PROTECT)
    sign_in = models.CharField(max_length=40, help_text="The key of the browser session that it lasts no longer than.")
    kind = models.CharField(max_length=16, choices=[(kind.value, kind.title()) for kind in ConnectionKind])
    session = models.CharField(max_length=255, default="", help_text="The device's desktop session.")
    view_only = models.BooleanField(default=False)
    state = models.CharField(max_length=16, choices=State, default=State.REQUESTED)
    reason = models.CharField(max_length=40, default="")
    detail = models.CharField(max_length=255, default="", help_text="In the device's words.")
    notes = models.PositiveBigIntegerField(default=0, help_text="The number of the last note that was audited.")
    created_at = models.DateTimeField(default=now)
    opened_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    lease_until = models.DateTimeField(null=True, db_index=True, help_text="Null once it has ended.")

    class Meta:
        indexes = [models.Index(fields=["device", "state"])]
        constraints = [
            models.CheckConstraint(
                condition=models.Q(state="ended", lease_until=None)
                | (~models.Q(state="ended") & models.Q(lease_until__isnull=False)),
                name="connection_is_leased_until_it_ends",
            )
        ]

    @property
    def audit_label(self) -> str:
        return f"{self.kind} connection"

    @property
    def has_ended(self) -> bool:
        return self.state == self.State.ENDED


def invitation_topic(device_id: str) -> str:
    """Tells the holder of the device's link that a connection is wanted."""
    return f"{device_id}.invitations"
