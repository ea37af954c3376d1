from django.db import models
from django.utils.timezone import now
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import Organization, User
from apps.core.ids import id_field
from apps.devices.models import Device


class State(models.TextChoices):
    WAITING = "waiting", _("Waiting for the device")
    INSTALLING = "installing", _("Installing")
    UPDATED = "updated", _("Updated")
    REFUSED = "refused", _("Refused")
    ROLLED_BACK = "rolled_back", _("Rolled back")
    FAILED = "failed", _("Failed")
    UNKNOWN = "unknown", _("Outcome unknown")
    CANCELLED = "cancelled", _("Cancelled")


OPEN = (State.WAITING, State.INSTALLING)


class Reason(models.TextChoices):
    # As the device gives them.
    DENIED = "denied", _("The device's settings don't allow updates.")
    LOCKED = "locked", _("The device was locked.")
    BAD_SETTINGS = "bad_settings", _("The device's settings can't be read.")
    UNMANAGED = "unmanaged", _("The agent was not set up by the install line, or can't write to its own program.")
    NOT_NEWER = "not_newer", _("The device already has this version or a later one.")
    STALE = "stale", _("The offer took too long to arrive.")
    BUSY = "busy", _("Someone was connected to the device, or other work was under way that a restart would cut off.")
    NO_DOWNLOAD = "no_download", _("The device could not download the new version. See update.log in its folder.")
    WRONG_DIGEST = "wrong_digest", _("The download was not what the Manager signed, so it was not installed.")
    NOT_INSTALLED = "not_installed", _("The new version could not be installed. See update.log in the agent's folder.")
    INTERRUPTED = "interrupted", _("The agent was stopped before the update had finished.")
    CRASHED = "crashed", _("The new version ended as it started. The agent's log has more.")
    NO_LINK = "no_link", _("The new version did not connect in time.")
    # The Manager's own.
    BY_PERSON = "by_person", _("It was withdrawn before it was sent.")
    OFFLINE = "offline", _("The device did not take it within a week.")
    AUTHORITY_LOST = "authority_lost", _("The device was revoked or moved, or whoever asked is no longer an admin.")
    PANIC = "panic", _("The device's panic switch was on.")
    VERSION_CHANGED = "version_changed", _("The Manager or the agent changed its version while this waited.")
    RESTORED = "restored", _("The Manager was restored from a backup.")
    NEVER_ARRIVED = "never_arrived", _("The link ended before the device had the offer.")
    NO_WORD = "no_word", _("The device has not said how it went.")


class Update(models.Model):
    """One request that one device take the Manager's version of the agent. It is offered once at most."""

    id = id_field("upd")
    org = models.ForeignKey(Organization, models.CASCADE, related_name="+")
    device = models.ForeignKey(Device, models.CASCADE, related_name="+")
    requested_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    from_release = models.CharField(max_length=255)
    release = models.CharField(max_length=40)
    sha256 = models.CharField(max_length=64)
    state = models.CharField(max_length=16, choices=State, default=State.WAITING)
    reason = models.CharField(max_length=40, default="", help_text="A Reason, or a word of a later agent's.")
    link_id = models.CharField(max_length=32, default="", help_text="The link that it was offered on.")
    created_at = models.DateTimeField(default=now)
    due_at = models.DateTimeField(null=True, db_index=True, help_text="When it is given up, while it is open.")
    ended_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["org", "-created_at"]), models.Index(fields=["device", "-created_at"])]
        constraints = [
            models.UniqueConstraint(fields=["device"], condition=models.Q(state__in=OPEN), name="one_open_update")
        ]

    @property
    def audit_label(self) -> str:
        return self.release

    @property
    def is_open(self) -> bool:
        return self.state in OPEN

    @property
    def detail(self) -> str:
        return str(Reason(self.reason).label) if self.reason in Reason.values else ""


def update_topic(device_id: str) -> str:
    """Tells the link's holder that an update waits."""
    return f"{device_id}.update"
