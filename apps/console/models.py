from django.db import models

from apps.accounts.models import Organization


class Retention(models.Model):
    """For how many days what has ended is kept. Null, or no row, is for good."""

    org = models.OneToOneField(Organization, models.CASCADE, primary_key=True, related_name="+")
    conversations_days = models.PositiveIntegerField(null=True)
    actions_days = models.PositiveIntegerField(null=True)
    runs_days = models.PositiveIntegerField(null=True)
    connections_days = models.PositiveIntegerField(null=True)
