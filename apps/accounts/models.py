from typing import ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models
from django.utils.timezone import now
from django.utils.translation import gettext_lazy as _

from apps.core.ids import id_field


class Users(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(email=(username or "").strip().lower())


class User(AbstractBaseUser):
    id = id_field("usr")
    email = models.EmailField(unique=True, help_text="In lower case.")
    is_active = models.BooleanField(default=True)
    created_at = models.DateTimeField(default=now)

    objects: ClassVar[Users] = Users()

    USERNAME_FIELD = "email"


class Organization(models.Model):
    id = id_field("org")
    name = models.CharField(max_length=100)
    require_two_factor = models.BooleanField(default=False)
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


class Membership(models.Model):
    org = models.ForeignKey(Organization, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=16, choices=Role)
    created_at = models.DateTimeField(default=now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["org", "user"], name="one_role_per_member")]


class ApiToken(models.Model):
    """Automation in one organization, with no more rights than the member who made it has at each use."""

    id = id_field("tok")
    org = models.ForeignKey(Organization, models.CASCADE)
    user = models.ForeignKey(User, models.CASCADE)
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=now)
    last_used_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)

    @property
    def audit_label(self) -> str:
        return self.name


def live_tokens() -> models.QuerySet[ApiToken]:
    return ApiToken.objects.filter(revoked_at=None)
