from django.db import models
from django.utils.timezone import now

from apps.accounts.models import Organization, User
from apps.core.ids import id_field
from edge_agent.protocol.blocklist import Rule
from edge_agent.protocol.upkeep import NO_RULES


class Blocklist(models.Model):
    """Where an organization's rules stand. One that never had a rule has no row."""

    org = models.OneToOneField(Organization, models.CASCADE, primary_key=True, related_name="blocklist")
    revision = models.PositiveIntegerField(default=0, help_text="Rises with each rule that is added or removed.")
    digest = models.CharField(max_length=64, default=NO_RULES, help_text="Of the rules, as a device reports it.")


class BlockRule(models.Model):
    id = id_field("blk")
    org = models.ForeignKey(Organization, models.CASCADE, related_name="+")
    pattern = models.CharField(max_length=200)
    reason = models.CharField(max_length=200, default="")
    revision = models.PositiveIntegerField(help_text="The one that added it, which also gives the rules their order.")
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(default=now)

    class Meta:
        ordering = ["revision"]
        constraints = [models.UniqueConstraint(fields=["org", "revision"], name="one_rule_for_a_revision")]

    @property
    def rule(self) -> Rule:
        return Rule(pattern=self.pattern, reason=self.reason)

    @property
    def audit_label(self) -> str:
        """Only the program, since the log holds no command text."""
        return self.rule.program
