from django.db import models
from django.utils.timezone import now
from django.utils.translation import gettext_lazy as _

from apps.accounts import members
from apps.accounts.access import person
from apps.accounts.models import Organization, User
from apps.audit.actors import Actor, ActorKind, Surface
from apps.core.ids import id_field
from apps.devices.models import Device
from edge_agent.protocol.terms import ConnectionKind

_KINDS = {
    ConnectionKind.DESKTOP: _("Desktop"),
    ConnectionKind.TERMINAL: _("Terminal"),
    ConnectionKind.FILES: _("Files"),
}


def guest_named(name: str, code_id: str = "") -> Actor:
    """It has no user, and so no organization and no right. The mark comes first, so no name passes for a member's."""
    return Actor(ActorKind.GUEST, code_id, f"Guest: {name}", Surface.PORTAL)


class SupportCode(models.Model):
    """One guest's way to one device. It is redeemed once, and the visit ends when it does."""

    class Capability(models.TextChoices):
        VIEW = "view", _("View")
        CONTROL = "control", _("Control")
        TERMINAL = "terminal", _("Terminal")
        FILES = "files", _("Files")

    id = id_field("sup")
    org = models.ForeignKey(Organization, models.PROTECT)
    device = models.ForeignKey(Device, models.PROTECT, related_name="support_codes")
    issuer = models.ForeignKey(User, models.PROTECT)
    digest = models.CharField(max_length=64, unique=True)
    capabilities = models.CharField(max_length=64, help_text="Separated by spaces.")
    created_at = models.DateTimeField(default=now)
    expires_at = models.DateTimeField(db_index=True)
    revoked_at = models.DateTimeField(null=True)
    redeemed_at = models.DateTimeField(null=True)
    guest_name = models.CharField(max_length=100, default="", help_text="As the guest typed it. Nothing proves it.")

    @property
    def audit_label(self) -> str:
        return "support code"

    @property
    def granted(self) -> list[Capability]:
        return [self.Capability(name) for name in self.capabilities.split()]

    @property
    def guest(self) -> Actor:
        return guest_named(self.guest_name, self.id)

    @property
    def state(self) -> str:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at <= now() else "redeemed" if self.redeemed_at else "unused"

    def allows(self, kind: str, view_only: bool) -> bool:
        if kind == ConnectionKind.DESKTOP:
            return self.Capability.CONTROL in self.granted or (view_only and self.Capability.VIEW in self.granted)
        return kind in self.granted


class Connection(models.Model):
    class State(models.TextChoices):
        REQUESTED = "requested", _("Connecting")
        INVITED = "invited", _("Connecting")
        ASKING = "asking", _("Waiting for consent")
        OPEN = "open", _("Open")
        ENDED = "ended", _("Ended")

    id = id_field("con")
    org = models.ForeignKey(Organization, models.PROTECT)
    device = models.ForeignKey(Device, models.PROTECT, related_name="connections")
    user = models.ForeignKey(User, models.PROTECT, null=True)
    support_code = models.ForeignKey(SupportCode, models.PROTECT, null=True, related_name="connections")
    sign_in = models.CharField(max_length=40, help_text="The key of the browser session that it lasts no longer than.")
    kind = models.CharField(max_length=16, choices=[(kind.value, label) for kind, label in _KINDS.items()])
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
        indexes = [models.Index(fields=["device", "state"]), models.Index(fields=["org", "ended_at"])]
        constraints = [
            models.CheckConstraint(
                condition=models.Q(state="ended", lease_until=None)
                | (~models.Q(state="ended") & models.Q(lease_until__isnull=False)),
                name="connection_is_leased_until_it_ends",
            ),
            models.CheckConstraint(
                condition=models.Q(user=None, support_code__isnull=False)
                | models.Q(user__isnull=False, support_code=None),
                name="connection_is_a_members_or_a_guests",
            ),
        ]

    @property
    def audit_label(self) -> str:
        return f"{self.kind} connection"

    @property
    def holder(self) -> Actor:
        if self.support_code:
            return self.support_code.guest
        assert self.user
        return person(self.user, Surface.PORTAL)

    @property
    def who(self) -> str:
        return self.holder.label

    @property
    def ending_topics(self) -> list[str]:
        """Where news that may end it comes sooner than the next check."""
        return [self.id, f"{self.device_id}.readiness", members.topic(self.org_id)]

    @property
    def has_ended(self) -> bool:
        return self.state == self.State.ENDED


def invitation_topic(device_id: str) -> str:
    """Tells the holder of the device's link that a connection is wanted."""
    return f"{device_id}.invitations"
