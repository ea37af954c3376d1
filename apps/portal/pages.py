"""The base of every page: who is asking, what the address names, and how a refusal is answered."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, Generic

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed, HttpResponseRedirect, JsonResponse
from django.shortcuts import render, resolve_url
from django_htmx.http import HttpResponseClientRedirect, trigger_client_event
from django_htmx.middleware import HtmxDetails

from apps.accounts.access import access_org, awaiting_a_factor, person
from apps.accounts.models import User
from apps.actions.access import access_action
from apps.assistant.access import access_conversation
from apps.audit.actors import Actor, Surface
from apps.connections.access import access_connection
from apps.core.errors import Refusal, Row
from apps.core.glance import glance
from apps.devices.access import access_device, access_group
from apps.fleet.access import access_fleet_run
from apps.grants.access import access_grant, access_request
from apps.portal.failures import failure
from apps.portal.idempotency import once
from apps.runs.access import access_run
from apps.schedules.access import access_task

PAGE_SIZE = 50
View = Callable[..., HttpResponse]

_LOADERS: dict[str, Callable[[Actor, str], Any]] = {
    "org_id": access_org,
    "device_id": access_device,
    "group_id": access_group,
    "action_id": access_action,
    "conversation_id": access_conversation,
    "connection_id": access_connection,
    "request_id": access_request,
    "grant_id": access_grant,
    "task_id": access_task,
    "run_id": access_run,
    "fleet_run_id": access_fleet_run,
}


class PageRequest(HttpRequest):
    actor: Actor
    htmx: HtmxDetails
    # The organization that the address belongs to, where it names one.
    org_id: str


def page(*methods: str) -> Callable[[View], View]:
    """A view for a signed-in person. For a `device_id` in its route it gets the `device`, and so on.

    For a `request_id` it gets the permission request as `asked`.
    """
    allowed = {*methods, "HEAD"} if "GET" in methods else set(methods)

    def decorate(view: View) -> View:
        @wraps(view)
        def handle(request: PageRequest, **ids: str) -> HttpResponse:
            if not isinstance(request.user, User):
                return _to_sign_in(request)
            request.actor = person(request.user, Surface.PORTAL)
            try:
                with glance() if request.method in ("GET", "HEAD") else nullcontext():
                    arguments = _load(request, ids)
                    if request.method not in allowed:
                        return HttpResponseNotAllowed(sorted(allowed))
                    return view(request, **arguments)
            except Refusal as refusal:
                if _awaits_a_factor(request.actor, ids):
                    return go(request, "mfa_index")
                return refused(request, refusal)

        return handle

    return decorate


def _load(request: PageRequest, ids: dict[str, str]) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    for name, value in ids.items():
        if name in _LOADERS:
            row = arguments["asked" if name == "request_id" else name.removesuffix("_id")] = _LOADERS[name](
                request.actor, value
            )
            request.org_id = row.org_id
        else:
            arguments[name] = value
    return arguments


def _awaits_a_factor(actor: Actor, ids: dict[str, str]) -> bool:
    """Whether the address is in one of the person's organizations that is shut only for want of a second factor."""
    shut = list(awaiting_a_factor(actor).values_list("org", flat=True))
    named = [(_LOADERS[name], value) for name, value in ids.items() if shut and name in _LOADERS]
    try:
        return any(load(replace(actor, surface=Surface.SYSTEM), value).org_id in shut for load, value in named)
    except Refusal:
        return False


def _to_sign_in(request: PageRequest) -> HttpResponse:
    if request.htmx:
        return HttpResponseClientRedirect(redirect_to_login(request.htmx.current_url_abs_path or "/").url)
    return redirect_to_login(request.get_full_path() if request.method == "GET" else "/")


def refused(request: PageRequest, refusal: Refusal) -> HttpResponse:
    """forms.js writes the problems beside their fields. No form is drawn again, so nothing typed is lost or echoed."""
    if request.htmx:
        return JsonResponse(refusal.shown(), status=refusal.status)
    return failure(request, refusal.status, refusal.code, refusal.shown()["detail"])


def show(request: PageRequest, whole: str, fragment: str, context: dict[str, Any]) -> HttpResponse:
    """A page, or only its live part for a script that asks for the same address."""
    return render(request, fragment if request.htmx else whole, context)


def go(request: PageRequest, to: str, *arguments: str, saying: str = "") -> HttpResponse:
    """After a change: on to another page."""
    if saying:
        messages.success(request, saying)
    url = resolve_url(to, *arguments)
    return HttpResponseClientRedirect(url) if request.htmx else HttpResponseRedirect(url)


def stay(request: PageRequest, otherwise: str, *arguments: str, saying: str = "") -> HttpResponse:
    """After a change that the open page will show by itself."""
    if not request.htmx:
        return go(request, otherwise, *arguments, saying=saying)
    response = HttpResponse(status=204)
    return trigger_client_event(response, "say", {"text": saying}) if saying else response


def posted(request: HttpRequest, *names: str) -> dict[str, Any]:
    """These fields of the form. One that was left blank counts as not given."""
    return {name: value for name in names if (value := request.POST.get(name, "")).strip()}


def posted_under(request: HttpRequest, prefix: str) -> dict[str, Any]:
    """The fields whose names begin so, by the rest of their names."""
    found = posted(request, *(name for name in request.POST if name.startswith(prefix)))
    return {name.removeprefix(prefix): value for name, value in found.items()}


def queried(request: HttpRequest) -> dict[str, str]:
    return {name: value for name in request.GET if (value := request.GET.get(name, "").replace("\0", "").strip())}


def made_once(request: PageRequest, given: object, create: Callable[[], str]) -> str:
    return once(request.actor, request.POST.get("key", ""), [request.path, given], create)


@dataclass(frozen=True)
class Paged(Generic[Row]):
    rows: list[Row]
    number: int
    more: bool


def paged(request: HttpRequest, rows: QuerySet[Row]) -> Paged[Row]:
    """Without a count, which a live page would ask of a long table again and again."""
    asked = request.GET.get("page", "").strip()
    number = max(int(asked), 1) if asked.isdecimal() and len(asked) < 7 else 1
    found = list(rows[(number - 1) * PAGE_SIZE : number * PAGE_SIZE + 1])
    return Paged(found[:PAGE_SIZE], number, len(found) > PAGE_SIZE)
