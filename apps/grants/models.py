from django.db import models
from django.utils.timezone import now

from apps.accounts.models import Organization
from apps.core.ids import id_field
from edge_agent.protocol.templates import Template
from edge_agent.protocol.terms import Mode


class Policy(models.Model):
    """An organization with no row has the defaults."""

    org = models.OneToOneField(Organization, models.CASCADE, primary_key=True)
    mode = models.CharField(max_length=16, default=Mode.CONFIRM.value)
    approval_ttl_s = models.PositiveIntegerField(default=120)
    version = models.PositiveIntegerField(default=1, help_text="Rises with each change of what may run.")

    audit_label = "Policy"


class CommandTemplate(models.Model):
    """Never edited: a plan holds a copy of the definition, and is void once that is no longer the current one."""

    id = id_field("tpl")
    org = models.ForeignKey(Organization, models.CASCADE)
    name = models.CharField(max_length=64)
    definition = models.JSONField()
    created_at = models.DateTimeField(default=now)
    removed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["org", "name"], condition=models.Q(removed_at=None), name="one_template_per_name"
            )
        ]

    @property
    def audit_label(self) -> str:
        return self.name

    @property
    def template(self) -> Template:
        return Template.model_validate(self.definition)
