"""Who may see a task: whoever may see its device."""

from django.db.models import QuerySet

from apps.audit.actors import Actor
from apps.core.errors import find
from apps.devices.access import devices_filter
from apps.schedules.models import Task


def visible_tasks(actor: Actor) -> QuerySet[Task]:
    rows = Task.objects.filter(devices_filter(actor, through="device__"))
    return rows.exclude(state=Task.State.DELETED).select_related("device")


def access_task(actor: Actor, task_id: str) -> Task:
    return find(visible_tasks(actor), task_id)
