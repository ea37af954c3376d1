from dataclasses import dataclass
from typing import ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models
from django.utils.timezone import now
from django.utils.translation import gettext_lazy as _

from apps.audit.actors import Actor, ActorKind, Surface
from apps.core.ids import id_field

# The audit chain of what belongs to no organization. Its lock comes before any organization's, and is held by whatever
# makes an account, makes it a member or deactivates it.
INSTANCE = "instance"


@dataclass(frozen=True)
class Subject:
    """The target of an event, where no one row is."""

    pk: str
    org_id: str
    audit_label: str


class Users(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(email=(username or "").strip().lower())


class User(AbstractBaseUser):
    id = id_field("usr")
    email = models.EmailField(unique=True, help_text="In lower case.")
    is_active = models.BooleanField(default=True)
    is_operator = models.BooleanField(default=False, help_text="Of the instance. It gives no right in an organization.")
    sign_in_epoch = models.PositiveIntegerField(default=0, help_text="Raising it ends every browser session.")
    created_at = models.DateTimeField(default=now)

    objects: ClassVar[Users] = Users()

    USERNAME_FIELD = "email"

    def _get_session_auth_hash(self, secret: str | None = None) -> str:
        digest: str = super()._get_session_auth_hash(secret)  # type: ignore[misc]
        return f"{digest}:{self.sign_in_epoch}" if self.sign_in_epoch else digest

    def as_subject(self, org_id: str) -> Subject:
        return Subject(self.id, org_id, self.email)


class Quotas(models.Model):
    """Null is no limit."""

    max_devices = models.PositiveIntegerField(null=True)
    max_members = models.PositiveIntegerField(null=True)
    max_model_tokens = models.PositiveBigIntegerField(null=True, help_text="In a calendar month, by UTC.")

    class Meta:
        abstract = True


class Instance(Quotas):
    """At most one row. Its quotas are those that a new organization starts with."""

    class Founders(models.TextChoices):
        OPERATORS = "operators", _("Only instance operators")
        OWNERS = "owners", _("Also those who own an organization")
        EVERYONE = "everyone", _("Every member of an organization")

    id = models.CharField(primary_key=True, max_length=32, default=INSTANCE, editable=False)
    founders = models.CharField(max_length=16, choices=Founders, default=Founders.OPERATORS)

    org_id = INSTANCE
    audit_label = "Instance"


def instance() -> Instance:
    return Instance.objects.first() or Instance()


class Organization(Quotas):
    id = id_field("org")
    name = models.CharField(max_length=100)
    require_two_factor = models.BooleanField(default=False)
    suspended_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(default=now)

    @property
    def org_id(self) -> str:
        return self.id

    @property
    def audit_label(self) -> str:
        return self.name


class Role(models.TextChoices):
    OWNER = "owner", _("Owner")
    ADMIN = "admin", _("Admin")
    OPERATOR = "operator", _("Operator")
    VIEWER = "viewer", _("Viewer")
    AUDITOR = "auditor", _("Auditor")


ADMINS = (Role.OWNER, Role.ADMIN)
# Those who can own a device, and do all that a share allows.
WORKERS = (*ADMINS, Role.OPERATOR)
AUDIT_READERS = (*ADMINS, Role.AUDITOR)
ROLE_MEANINGS = {
    Role.OWNER: _("Does all that an admin does, and makes or removes owners."),
    Role.ADMIN: _("Manages members and settings. Reads from every device, and proposes templates on it."),
    Role.OPERATOR: _("Enrols devices, and works on their own and on those that are shared with them."),
    Role.VIEWER: _("Sees which devices there are, and watches those that are shared with them. Changes nothing."),
    Role.AUDITOR: _("Reads the audit log, and sees which devices there are. Changes nothing."),
}


class Membership(models.Model):
    org = models.ForeignKey(Organization, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=16, choices=Role)
    created_at = models.DateTimeField(default=now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["org", "user"], name="one_role_per_member")]


class Invitation(models.Model):
    """One place in an organization, for whoever holds one of its secrets.

    The link's secret is handed to the inviter. The mailed one is known to nobody but the mailbox, which it proves.
    """

    class State(models.TextChoices):
        OPEN = "open"
        ACCEPTED = "accepted"
        REVOKED = "revoked"
        EXPIRED = "expired"

    class Mail(models.TextChoices):
        QUEUED = "queued", _("Waiting to be sent")
        SENDING = "sending", _("Sending, not yet confirmed")
        SENT = "sent", _("Sent by email")
        FAILED = "failed", _("Not sent")

    id = id_field("inv")
    org = models.ForeignKey(Organization, models.CASCADE, related_name="invitations")
    inviter = models.ForeignKey(User, models.CASCADE, related_name="+")
    role = models.CharField(max_length=16, choices=Role)
    email = models.EmailField(default="", help_text="The only address that can accept it. Empty for any.")
    vouched = models.BooleanField(default=False, help_text="An instance operator named the address.")
    founding = models.BooleanField(default=False, help_text="For the first owner of an organization with no members.")
    link_digest = models.CharField(max_length=64, null=True, blank=True, unique=True)
    mailed_digest = models.CharField(max_length=64, null=True, blank=True, unique=True)
    mailed_to = models.EmailField(default="")
    mail = models.CharField(max_length=16, choices=Mail, default="", db_index=True)
    mail_problem = models.CharField(max_length=300, default="")
    mails = models.PositiveSmallIntegerField(default=0, help_text="How many were asked for.")
    created_at = models.DateTimeField(default=now)
    expires_at = models.DateTimeField()
    accepted_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)

    @property
    def audit_label(self) -> str:
        return self.email or "Link"

    @property
    def state(self) -> "Invitation.State":
        if self.accepted_at:
            return self.State.ACCEPTED
        if self.revoked_at:
            return self.State.REVOKED
        return self.State.OPEN if self.expires_at > now() else self.State.EXPIRED


def open_invitations() -> models.QuerySet[Invitation]:
    return Invitation.objects.filter(accepted_at=None, revoked_at=None, expires_at__gt=now())


class ApiToken(models.Model):
    """Automation in one organization, with no more rights than the member who made it has at each use."""

    id = id_field("tok")
    org = models.ForeignKey(Organization, models.CASCADE)
    user = models.ForeignKey(User, models.CASCADE)
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    scopes = models.JSONField(null=True, help_text="Null for all that any token may do.")
    created_at = models.DateTimeField(default=now)
    expires_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)

    @property
    def audit_label(self) -> str:
        return self.name

    @property
    def actor(self) -> Actor:
        return Actor(ActorKind.TOKEN, self.id, self.name, Surface.API, user_id=self.user_id, org_id=self.org_id)

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= now()
