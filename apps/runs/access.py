"""Who may see a run: whoever may see its task's device. Its conversation stays its owner's alone."""

from django.db.models import QuerySet

from apps.audit.actors import Actor
from apps.core.errors import find
from apps.devices.access import devices_filter
from apps.runs.models import Run


def visible_runs(actor: Actor) -> QuerySet[Run]:
    """Those of deleted tasks too."""
    rows = Run.objects.filter(devices_filter(actor, through="task__device__"))
    return rows.select_related("task__device", "finding")


def access_run(actor: Actor, run_id: str) -> Run:
    return find(visible_runs(actor), run_id)
