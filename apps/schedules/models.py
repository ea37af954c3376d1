from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from django.db import models
from django.utils.formats import date_format
from django.utils.timezone import now
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext

from apps.accounts.models import Organization, User
from apps.assistant.models import Conversation
from apps.audit.actors import Actor, ActorKind, Surface
from apps.core.ids import id_field
from apps.devices.models import Device, Group
from apps.schedules import timing


class Task(models.Model):
    class Kind(models.TextChoices):
        AUTOMATION = "automation", _("Automation")
        CONTINUATION = "continuation", _("Follow-up")
        TEMPLATE = "template", _("Template command")

    class State(models.TextChoices):
        DRAFT = "draft", _("Draft")
        ACTIVE = "active", _("Scheduled")
        PAUSED = "paused", _("Paused")
        COMPLETED = "completed", _("No more times")
        DELETED = "deleted", _("Deleted")

    class Reason(models.TextChoices):
        """Why it is paused."""

        BY_PERSON = "by_person", _("Someone paused it.")
        FAILURES = "repeated_failures", _("It failed several times in a row.")
        UNKNOWN_OUTCOME = "unknown_outcome", _("A run's outcome was unknown.")
        GUIDED_RUN = "guided_run_interrupted", _("A guided run was cut short after it had used tools.")
        OWNER_INACTIVE = "owner_deactivated", _("Its owner's account was deactivated.")
        ACCESS_LOST = "access_lost", _("Its owner no longer has access to the device.")
        DEVICE_REVOKED = "device_revoked", _("Its device was revoked.")
        TRANSFERRED = "device_transferred", _("Its device was transferred.")
        GROUP_DELETED = "group_deleted", _("Its group was deleted.")
        GROUP_EMPTY = "group_empty", _("Its group has no devices.")
        POLICY_CHANGED = "policy_changed", _("The organization's policy changed. Review it and publish it again.")
        TEMPLATE_CHANGED = "template_changed", _("Its template was changed or removed. Review it and publish it again.")
        MODEL_CHANGED = "model_changed", _("The model's provider changed. Review it and publish it again.")
        RESTORED = (
            "restored",
            _("The Manager was restored from a backup. Check that the task is still wanted, then resume it."),
        )
        DAMAGED = "records_damaged", _("Its schedule can't be read. Edit it.")

    id = id_field("task")
    org = models.ForeignKey(Organization, models.PROTECT, db_index=False)
    # With no device it is a task on a group, which may since have been deleted.
    device = models.ForeignKey(Device, models.PROTECT, null=True, related_name="tasks")
    group = models.ForeignKey(Group, models.SET_NULL, null=True, related_name="tasks")
    rollout = models.JSONField(default=dict, help_text="On a group: the limits of each fleet run.")
    owner = models.ForeignKey(User, models.PROTECT, related_name="+")
    name = models.CharField(max_length=100)
    kind = models.CharField(max_length=16, choices=Kind)
    prompt = models.TextField(default="")
    conversation = models.ForeignKey(Conversation, models.PROTECT, null=True, related_name="tasks")
    template = models.CharField(max_length=64, default="")
    params = models.JSONField(default=dict)
    proposed_by_model = models.CharField(max_length=200, default="", help_text="Set where a model wrote the prompt.")
    revision = models.PositiveIntegerField(default=1, help_text="Rises when the prompt, target or template is edited.")

    cron = models.CharField(max_length=200, default="")
    at = models.DateTimeField(null=True)
    timezone = models.CharField(max_length=64)
    window_s = models.PositiveIntegerField(help_text="How long a run waits for its device, and then for a person.")
    token_budget = models.PositiveBigIntegerField(help_text="For each run.")

    state = models.CharField(max_length=16, choices=State, default=State.DRAFT)
    reason = models.CharField(max_length=32, default="")
    published_at = models.DateTimeField(null=True, help_text="Null unless this revision is published.")
    published_under = models.JSONField(null=True, help_text="The policy, template and model that were reviewed.")
    next_due_at = models.DateTimeField(null=True)
    last_due_at = models.DateTimeField(null=True, help_text="No time up to this one falls due again.")
    failures = models.PositiveIntegerField(default=0, help_text="In a row.")
    troubled = models.BooleanField(
        default=False, help_text="The last run that counted failed, was missed or is unknown."
    )
    created_at = models.DateTimeField(default=now)

    class Meta:
        indexes = [
            models.Index(fields=["org", "-created_at"]),
            models.Index(fields=["next_due_at"], condition=models.Q(next_due_at__isnull=False), name="due_tasks"),
        ]
        constraints = [
            models.CheckConstraint(
                condition=models.Q(next_due_at=None) | models.Q(state="active", published_at__isnull=False),
                name="only_published_tasks_fall_due",
            ),
            models.CheckConstraint(
                condition=models.Q(device__isnull=False, group=None) | models.Q(device=None, kind="template"),
                name="only_template_tasks_are_on_groups",
            ),
        ]

    @property
    def audit_label(self) -> str:
        return "Follow-up" if self.proposed_by_model else self.name

    @property
    def actor(self) -> Actor:
        return Actor(ActorKind.TASK, self.id, self.audit_label, Surface.SCHEDULE, self.owner_id, self.org_id)

    @property
    def on_group(self) -> bool:
        return self.device_id is None

    @property
    def sole_device(self) -> Device:
        """For code that is never reached by a task on a group."""
        assert self.device
        return self.device

    @property
    def target_name(self) -> str:
        target = self.device or self.group
        return target.name if target else str(_("a deleted group"))

    @property
    def window(self) -> timedelta:
        return timedelta(seconds=self.window_s)

    @property
    def command(self) -> dict[str, Any]:
        return {"template": self.template, "params": self.params}

    @property
    def explanation(self) -> str:
        if self.on_group and self.reason == self.Reason.ACCESS_LOST:
            return str(_("Its owner no longer has access to any device of its group."))
        return str(self.Reason(self.reason).label) if self.reason else ""

    @property
    def schedule_is_readable(self) -> bool:
        return bool(self.cron or self.at) and timing.is_readable(self.cron, self.timezone)

    @property
    def schedule_in_words(self) -> str:
        if not self.schedule_is_readable:
            return str(self.Reason.DAMAGED.label)
        if self.at:
            local = self.at.astimezone(ZoneInfo(self.timezone))
            values = {
                "date": date_format(local, pgettext("Django's date format", "d M Y")),
                "time": f"{local:%H:%M}",
                "zone": self.timezone,
            }
            return _("Once, on %(date)s at %(time)s (%(zone)s)") % values
        return f"{timing.in_words(self.cron)} ({self.timezone})"

    @property
    def topics(self) -> tuple[str, ...]:
        return self.id, f"{self.org_id}.tasks", *filter(None, [self.conversation_id])

    def falls_due_at(self, moment: datetime) -> bool:
        """By the schedule as it is now, which may have been edited since."""
        if self.at:
            return moment == self.at
        # From well before, so that a change of the clocks is met as the scan met it.
        return timing.fold(self.cron, self.timezone, moment - timedelta(hours=2), moment)[0] == moment

    def times_after(self, moment: datetime, count: int = 10) -> list[datetime]:
        """A single time stays due until it has had its run, however late that is."""
        if self.at:
            return [] if self.last_due_at and self.last_due_at >= self.at else [self.at]
        return timing.next_times(self.cron, self.timezone, max(moment, self.last_due_at or moment), count)
