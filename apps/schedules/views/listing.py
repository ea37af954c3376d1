"""An organization's tasks."""

from django.http import HttpResponse

from apps.accounts.models import Organization
from apps.portal.pages import PageRequest, page, paged, show
from apps.runs.views.history import filtered, filters, recent_runs, with_strip_start
from apps.schedules.access import visible_tasks
from apps.schedules.models import Task

_STATES = [(state, label) for state, label in Task.State.choices if state != Task.State.DELETED]


@page("GET")
def tasks(request: PageRequest, org: Organization) -> HttpResponse:
    rows = filtered(
        request, visible_tasks(request.actor).filter(org=org), device="device", group="group", state="state"
    )
    listed = paged(request, with_strip_start(rows).defer("prompt").order_by("name", "created_at"))
    context = {"page": listed, "rows": recent_runs(listed.rows), "states": _STATES}
    return show(request, "tasks/list.html", "tasks/_list.html", context | filters(request, org))
