from django.db import models
from django.utils.timezone import now
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import Organization, User
from apps.assistant.models import Conversation
from apps.core.ids import id_field
from apps.schedules.models import Task


class Run(models.Model):
    class Trigger(models.TextChoices):
        SCHEDULE = "schedule", _("Scheduled")
        MANUAL = "manual", _("Run by hand")
        GUIDED = "guided", _("Guided run")

    class State(models.TextChoices):
        QUEUED = "queued", _("Not started yet")
        RUNNING = "running", _("Running")
        WAITING = "waiting", _("Waiting for you")
        SUCCEEDED = "succeeded", _("Succeeded")
        FAILED = "failed", _("Failed")
        CANCELLED = "cancelled", _("Cancelled")
        MISSED = "missed", _("Missed")
        UNKNOWN = "unknown", _("Outcome unknown")

    class Reason(models.TextChoices):
        """A fixed list, so that no raw error is ever shown or sent."""

        # Why it has not started, and then why it was missed.
        DEVICE_OFFLINE = "device_offline", _("The device was offline.")
        DEVICE_HELD = "device_held", _("The device was locked, in panic or flagged as a clone.")
        ASSISTANT_OFF = "assistant_off", _("The assistant was switched off for the device or the organization.")
        DEVICES_OFFLINE = "devices_offline", _("Its devices were offline.")
        CONVERSATION_BUSY = "conversation_busy", _("Its conversation was in use.")
        TOO_LATE = "too_late", _("Its window had passed before the Manager could start it.")
        NO_DECISION = "no_decision", _("Nobody decided within the task's window.")
        # Waiting.
        APPROVAL = "awaiting_approval", _("An action is waiting for approval.")
        PERMISSION = "awaiting_permission", _("The assistant is asking for permissions.")
        # Succeeded.
        NOT_ALL_DONE = "not_all_done", _("The assistant finished, but something that it tried did not succeed.")
        NOT_ALL_DEVICES = (
            "not_all_devices",
            _("It succeeded wherever it ran, but some devices were offline or left out."),
        )
        # Failed.
        DEVICES_FAILED = "devices_failed", _("The command did not succeed on every device that it was sent to.")
        COMMAND_FAILED = "command_failed", _("The command ended with an error.")
        TIMED_OUT = "timed_out", _("The command reached its time limit.")
        NOT_STARTED = "not_started", _("The command was refused, and did not start.")
        NO_MODEL = "no_model", _("No model was connected.")
        MODEL_ERROR = "model_error", _("The model could not answer.")
        BUDGET = "token_budget", _("It reached its token budget.")
        MONTHLY_BUDGET = "monthly_budget", _("The month's token budget was used up.")
        ROUNDS = "round_limit", _("The assistant reached its limit of steps.")
        INTERRUPTED = "interrupted", _("The Manager was interrupted. Nothing was repeated.")
        RESULT_UNAVAILABLE = "result_unavailable", _("The result of a read was unavailable.")
        REDACTION = "redaction_failed", _("A result could not be redacted on the device.")
        ACCESS_LOST = "access_lost", _("Its owner no longer had access to the device.")
        POLICY_CHANGED = "policy_changed", _("The organization's policy changed while it waited.")
        SETTLED_LATE = "settled_late", _("It had stopped at an unknown outcome, which the device has since reported.")
        # Cancelled.
        CANCELLED = "cancelled", _("Someone cancelled it.")
        DENIED = "denied", _("Its command was denied.")
        STOPPED = "stopped", _("Its command was stopped while it ran.")
        SUPERSEDED = "superseded", _("A newer message in its conversation took its place.")
        TASK_CHANGED = "task_changed", _("The task was paused, edited or deleted before it started.")
        TRANSFERRED = "device_transferred", _("Its device was transferred.")
        NEVER_STARTED = "never_started", _("It was prepared, and nobody started it.")
        # Unknown.
        UNKNOWN_OUTCOME = "unknown_outcome", _("An action was sent, and it is not known what came of it.")
        RESTORED = (
            "restored",
            _("The Manager was restored from a backup that was made before this run ended. It may have gone on."),
        )
        DAMAGED = "records_damaged", _("Its records don't agree with each other.")

    id = id_field("run")
    org = models.ForeignKey(Organization, models.PROTECT, db_index=False)
    task = models.ForeignKey(Task, models.PROTECT, related_name="runs", db_index=False)
    task_revision = models.PositiveIntegerField()
    trigger = models.CharField(max_length=16, choices=Trigger)
    conversation = models.ForeignKey(Conversation, models.PROTECT, null=True, related_name="runs")
    state = models.CharField(max_length=16, choices=State, default=State.QUEUED)
    reason = models.CharField(max_length=32, default="")
    missed = models.PositiveIntegerField(default=0, help_text="Earlier due times that were folded into this run.")
    tokens = models.PositiveBigIntegerField(default=0)

    requested_at = models.DateTimeField(default=now)
    due_at = models.DateTimeField()
    start_by = models.DateTimeField()
    started_at = models.DateTimeField(null=True)
    cancel_requested_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    attend_at = models.DateTimeField(null=True, help_text="While open: when a scan should next look at it.")
    needs_finding = models.BooleanField(default=False, help_text="It holds its task until a person has looked.")

    class Meta:
        indexes = [
            models.Index(fields=["task", "-requested_at"]),
            models.Index(fields=["org", "-requested_at"]),
            models.Index(fields=["attend_at"], condition=models.Q(attend_at__isnull=False), name="open_runs"),
            models.Index(fields=["org"], condition=models.Q(needs_finding=True), name="runs_that_need_a_finding"),
            models.Index(fields=["ended_at"], condition=models.Q(state="unknown"), name="unknown_runs"),
        ]
        constraints = [
            models.UniqueConstraint(fields=["task"], condition=models.Q(ended_at=None), name="no_overlap"),
            models.UniqueConstraint(
                fields=["task", "due_at"], condition=models.Q(trigger="schedule"), name="one_run_per_due_time"
            ),
        ]

    @property
    def audit_label(self) -> str:
        return f"Run of {self.task.audit_label}"

    @property
    def is_open(self) -> bool:
        return self.ended_at is None

    @property
    def is_guided(self) -> bool:
        return self.trigger == self.Trigger.GUIDED

    @property
    def explanation(self) -> str:
        return str(self.Reason(self.reason).label) if self.reason else ""

    @property
    def path(self) -> str:
        return f"/tasks/{self.task_id}/runs/{self.id}/"

    @property
    def topics(self) -> tuple[str, ...]:
        return self.id, self.task_id, f"{self.org_id}.tasks"


class RunFinding(models.Model):
    """What a person found out. It is kept apart from the device's receipts, and changes no state."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="finding")
    user = models.ForeignKey(User, models.PROTECT, related_name="+")
    happened = models.BooleanField()
    note = models.TextField()
    created_at = models.DateTimeField(default=now)


class Notice(models.Model):
    """Something that people should hear of. It commits with its cause, and the notifications app sends it on."""

    class Kind(models.TextChoices):
        APPROVAL_WAITING = "approval_waiting", _("Approval waiting")
        FAILED = "failed", _("Run failed")
        MISSED = "missed", _("Run missed")
        UNKNOWN = "unknown", _("Outcome unknown")
        RECOVERED = "recovered", _("Task recovered")
        PAUSED = "paused", _("Task paused")

    id = id_field("ntc")
    org = models.ForeignKey(Organization, models.CASCADE)
    task = models.ForeignKey(Task, models.CASCADE, related_name="+")
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="notices")
    kind = models.CharField(max_length=24, choices=Kind)
    about_id = models.CharField(max_length=32, default="", help_text="The action or request that is waiting.")
    reason = models.CharField(max_length=32, default="")
    explanation = models.CharField(max_length=200, default="")
    for_admins = models.BooleanField(default=False, help_text="The task's owner can't act on it.")
    created_at = models.DateTimeField(default=now)
    sent_on = models.BooleanField(default=False)

    class Meta:
        indexes = [models.Index(fields=["created_at"], condition=models.Q(sent_on=False), name="unsent_notices")]
        constraints = [models.UniqueConstraint(fields=["run", "kind", "about_id"], name="one_notice_per_cause")]
