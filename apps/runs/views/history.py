"""Lists of runs."""

from typing import Any

from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.http import HttpResponse

from apps.accounts.models import Organization
from apps.core.errors import Row
from apps.devices.access import visible_devices
from apps.portal.pages import PageRequest, page, paged, queried, show
from apps.runs.access import visible_runs
from apps.runs.models import Run
from apps.schedules.models import Task

STRIP = 10


@page("GET")
def runs(request: PageRequest, org: Organization) -> HttpResponse:
    rows = filtered(request, visible_runs(request.actor).filter(org=org), device="task__device", state="state")
    context = {
        "page": paged(request, rows.defer("task__prompt").order_by("-requested_at")),
        "states": Run.State.choices,
    }
    return show(request, "runs/list.html", "runs/_list.html", context | filters(request, org))


def filtered(request: PageRequest, rows: QuerySet[Row], **lookups: str) -> QuerySet[Row]:
    wanted = queried(request)
    return rows.filter(
        **{
            lookup: wanted[name].lower() if name == "state" else wanted[name]
            for name, lookup in lookups.items()
            if name in wanted
        }
    )


def filters(request: PageRequest, org: Organization) -> dict[str, Any]:
    """Offers only the devices that have a task, which among thousands are few."""
    wanted, with_tasks = queried(request), Task.objects.filter(org=org).values("device")
    devices = visible_devices(request.actor).filter(Q(pk__in=with_tasks) | Q(pk=wanted.get("device")), org=org)
    return {"org": org, "wanted": wanted, "devices": devices.order_by("name").values_list("id", "name")}


def with_strip_start(tasks: QuerySet[Task]) -> QuerySet[Task]:
    """So that `recent_runs` reads a few rows of the index for each task, however long its history is."""
    newest = Run.objects.filter(task=OuterRef("pk")).order_by("-requested_at").values("requested_at")
    return tasks.annotate(strip_start=Subquery(newest[STRIP - 1 : STRIP]))


def recent_runs(tasks: list[Task]) -> list[tuple[Task, list[Run]]]:
    """Each task with its last few runs, oldest first."""
    wanted = Q(pk__in=[])
    for task in tasks:
        start = vars(task)["strip_start"]
        wanted |= Q(task=task, requested_at__gte=start) if start else Q(task=task)
    by_task: dict[str, list[Run]] = {task.id: [] for task in tasks}
    for run in Run.objects.filter(wanted).order_by("requested_at"):
        by_task[run.task_id].append(run)
    return [(task, by_task[task.id][-STRIP:]) for task in tasks]
