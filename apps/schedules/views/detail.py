"""One task: its page, and the buttons on it."""

from django.http import HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _

from apps.grants.access import visible_grants
from apps.portal.pages import PageRequest, go, made_once, page, paged, show, stay
from apps.runs import controls, publishing
from apps.runs.access import visible_runs
from apps.runs.views.reviewing import modes, reviewed
from apps.schedules import lifecycle
from apps.schedules.access import task_rights
from apps.schedules.models import Task
from apps.schedules.views.forms import next_times

_NEEDS_A_REVIEW = (Task.Reason.POLICY_CHANGED, Task.Reason.TEMPLATE_CHANGED, Task.Reason.MODEL_CHANGED)


@page("GET")
def detail(request: PageRequest, task: Task) -> HttpResponse:
    runs = visible_runs(request.actor).filter(org=task.org_id, task=task)
    grants = list(visible_grants(request.actor).filter(holder_id=task.id, revoked_at=None).order_by("created_at"))
    unfit = lifecycle.unfit(task) if task.published_at else None
    context = {
        "task": task,
        "may": {right.name.lower(): True for right in task_rights(request.actor, task)},
        "page": paged(request, runs.defer("task__prompt").order_by("-requested_at")),
        "open_run": runs.filter(ended_at=None).first(),
        "question": runs.filter(needs_finding=True).first(),
        "unfit": unfit,
        "needs_review": unfit in _NEEDS_A_REVIEW,
        "ceiling": [grant for grant in grants if not grant.standing],
        "standing": [grant for grant in grants if grant.standing],
        "in_advance": [grant for grant in grants if vars(grant)["live"]],
        "times": next_times(task),
    }
    return show(request, "tasks/detail.html", "tasks/_detail.html", context | reviewed(task) | modes(task))


@page("POST")
def pause(request: PageRequest, task: Task) -> HttpResponse:
    publishing.pause(task, actor=request.actor)
    return stay(request, "task", task.id)


@page("POST")
def resume(request: PageRequest, task: Task) -> HttpResponse:
    publishing.resume(task, actor=request.actor)
    return stay(request, "task", task.id)


@page("POST")
def delete(request: PageRequest, task: Task) -> HttpResponse:
    controls.delete_task(task, actor=request.actor)
    on_its_page = (request.htmx.current_url_abs_path or "").startswith(reverse("task", args=[task.id]))
    if on_its_page:
        return go(request, "tasks", task.org_id, saying=_("The task was deleted. Its runs stay in the history."))
    return stay(request, "tasks", task.org_id)


@page("POST")
def run_now(request: PageRequest, task: Task) -> HttpResponse:
    run_id = made_once(request, "", lambda: controls.run_now(task, actor=request.actor).id)
    return go(request, "task-run", task.id, run_id)


@page("POST")
def prepare_guided_run(request: PageRequest, task: Task) -> HttpResponse:
    return go(request, "task-run", task.id, controls.prepare_guided_run(task, actor=request.actor).id)
