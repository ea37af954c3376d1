"""One run: its page, and the buttons on it."""

from typing import Any

from django.http import HttpResponse
from django.utils.translation import gettext as _

from apps.actions.access import visible_actions
from apps.actions.reconciliation import FindingInput
from apps.actions.states import State
from apps.actions.views.cards import cards_of
from apps.assistant.access import visible_conversations
from apps.assistant.connections import model_settings
from apps.assistant.views.threads import thread_context
from apps.core.errors import Missing, parse
from apps.fleet.access import counts_of, visible_fleet_runs
from apps.fleet.views.tallies import tallies
from apps.portal.pages import PageRequest, go, page, posted, queried, show, stay
from apps.runs import controls, review, starting
from apps.runs.models import Run
from apps.runs.views.reviewing import modes
from apps.schedules import lifecycle
from apps.schedules.access import task_rights


def detail(request: PageRequest, task_id: str, run_id: str) -> HttpResponse:
    """The task is not loaded by its id, since a run outlives it."""
    return _detail(request, run_id=run_id, of_task=task_id)


@page("GET")
def _detail(request: PageRequest, run: Run, of_task: str) -> HttpResponse:
    if run.task_id != of_task:
        raise Missing
    task = run.task
    actions = visible_actions(request.actor).filter(run_id=run.id).order_by("created_at")
    context: dict[str, Any] = {
        "run": run,
        "task": task,
        "may": {right.name.lower(): True for right in task_rights(request.actor, task)},
        "model": model_settings(run.org_id),
        "unknown": [action for action in actions.filter(state=State.UNKNOWN) if not action.is_read],
        "unfit": task.published_at and lifecycle.unfit(task),
    }
    if conversation := visible_conversations(request.actor).filter(pk=run.conversation_id).first():
        earlier = "earlier" in queried(request)
        context |= thread_context(request.actor, conversation, run_id=run.id, earlier=earlier)
        context["rehearsing"] = conversation.guided_run_id == run.id
    else:
        context["cards"] = cards_of(request.actor, actions)
    if task.on_group and (fleet_run := visible_fleet_runs(request.actor).filter(run_id=run.id).first()):
        counts = counts_of(request.actor, [fleet_run])[fleet_run.id]
        context |= {"fleet_run": fleet_run, "total": sum(counts.values()), "tallies": tallies(fleet_run, counts)}
    if run.is_guided and run.started_at and not run.is_open:
        context |= {"summary": review.summary_of(run), "is_latest": review.rehearsal_of(task) == run}
    elif run.is_guided and run.state == Run.State.QUEUED:
        context |= modes(task) | {"hindrance": starting.hindrance(run)}
    return show(request, "runs/detail.html", "runs/_detail.html", context)


@page("POST")
def start(request: PageRequest, run: Run) -> HttpResponse:
    controls.start_guided_run(run, actor=request.actor)
    return go(request, run.path)


@page("POST")
def cancel(request: PageRequest, run: Run) -> HttpResponse:
    controls.cancel(run, actor=request.actor)
    return stay(request, run.path)


@page("POST")
def ask_again(request: PageRequest, run: Run) -> HttpResponse:
    controls.ask_again(run, actor=request.actor)
    if run.task.device and run.task.device.online:
        saying = _("The device is being asked. If it knows the ending, this page will change.")
    else:
        saying = _("The device will be asked once it is online. If it knows the ending, this page will change.")
    return stay(request, run.path, saying=saying)


@page("POST")
def reconcile(request: PageRequest, run: Run) -> HttpResponse:
    controls.reconcile(run, parse(FindingInput, posted(request, "happened", "note")), actor=request.actor)
    return stay(request, run.path)
