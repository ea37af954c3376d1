"""Who may see a run: whoever may see its task. Its conversation stays its owner's alone."""

from django.db.models import QuerySet

from apps.audit.actors import Actor
from apps.core.errors import find
from apps.runs.models import Run
from apps.schedules.access import tasks_filter


def visible_runs(actor: Actor) -> QuerySet[Run]:
    """Those of deleted tasks too."""
    rows = Run.objects.filter(tasks_filter(actor, through="task__"))
    return rows.select_related("task__device", "task__group", "finding")


def access_run(actor: Actor, run_id: str) -> Run:
    return find(visible_runs(actor), run_id)
