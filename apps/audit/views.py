from collections import defaultdict
from zoneinfo import ZoneInfo

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.http import urlencode
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.accounts.access import access_audit
from apps.accounts.models import Organization
from apps.audit.actors import Actor, ActorKind
from apps.audit.kinds import AREAS, kinds_in
from apps.audit.models import Event
from apps.console import chains, events, exports
from apps.core.errors import Invalid, Missing, parse
from apps.core.language import translated
from apps.devices.access import visible_devices, visible_groups
from apps.portal.pages import PAGE_SIZE, PageRequest, page, paged, queried, show
from apps.portal.sentences import tell
from apps.portal.streams import Attachment

SUGGESTIONS = 20
MAX_GROUPS = 500
MAX_STEPS = 200
_FIELDS = {
    "kind": gettext_lazy("Event"),
    "person": gettext_lazy("Person"),
    "by": gettext_lazy("By"),
    "device": gettext_lazy("Device"),
    "device_name": gettext_lazy("Device"),
    "group": gettext_lazy("Group"),
    "since": gettext_lazy("From"),
    "until": gettext_lazy("Until"),
}


def _position(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() and len(text) < 18 else None


@page("GET")
def log(request: PageRequest, org: Organization) -> HttpResponse:
    access_audit(request.actor, org.id)
    asked = queried(request)
    wanted = {name: value for name, value in asked.items() if name in events.EventFilter.model_fields}
    if not {"since", "until"} & set(wanted):
        wanted.pop("tz", None)
    given, listed, problems = events.EventFilter(), events.Window([], None, None), []
    try:
        given = parse(events.EventFilter, wanted)
        rows = events.search(request.actor, org.id, given)
        listed = events.window(
            rows, PAGE_SIZE, before=_position(asked.get("before")), after=_position(asked.get("after"))
        )
    except Invalid as refusal:
        problems = [(_FIELDS.get(name, name), translated(said[0])) for name, said in refusal.fields.items()]
    devices = visible_devices(request.actor).filter(org=org)
    members = org.memberships.filter(user__email__contains=wanted.get("person", "").lower())
    context = {
        "org": org,
        "window": listed,
        "events": tell(request.actor, org.id, listed.rows),
        "problems": problems,
        "wanted": wanted,
        "filters": urlencode(wanted),
        "people": members.order_by("user__email").values_list("user__email", flat=True)[:SUGGESTIONS],
        "device_names": devices.filter(name__icontains=wanted.get("device_name", ""))
        .order_by("name")
        .values_list("name", flat=True)
        .distinct()[:SUGGESTIONS],
    }
    if not request.htmx:
        groups = visible_groups(request.actor).filter(org=org).order_by("name").values_list("pk", "name")
        context |= {
            "areas": [(area, label, kinds_in(area)) for area, (label, _words) in AREAS.items()],
            "period": _period(given),
            "actors": ActorKind.choices,
            "groups": _with_chosen(groups, wanted.get("group")),
            "device": devices.filter(pk=wanted["device"]).first() if "device" in wanted else None,
        }
    return show(request, "audit/log.html", "audit/_log.html", context)


def _period(given: events.EventFilter) -> dict[str, str]:
    """As the form's fields take it, however the address gave it."""
    moments = {"since": given.since, "until": given.until}
    local = {name: at.astimezone(ZoneInfo(given.tz)).replace(tzinfo=None) for name, at in moments.items() if at}
    return {name: at.isoformat(timespec="seconds" if at.second else "minutes") for name, at in local.items()} | {
        "tz": given.tz
    }


def _with_chosen(groups: QuerySet, chosen: str | None) -> list[tuple[str, str]]:  # type: ignore[type-arg]
    """A filter that is in force is always shown, so that it can be taken off."""
    listed = dict(groups[:MAX_GROUPS])
    if chosen and chosen not in listed:
        listed[chosen] = dict(groups.filter(pk=chosen)).get(chosen, _("A deleted group"))
    return list(listed.items())


@page("GET")
def chain(request: PageRequest, org: Organization) -> HttpResponse:
    access_audit(request.actor, org.id)
    target = queried(request).get("of", "")
    own = events.events_of(org.id, [target])
    course = chains.course_of(own.filter(kind__in=chains.MILESTONES))
    if target and not course.request:
        raise Missing
    parent = events.parent_of(course.request) if course.request else ""
    steps = list(events.events_of(org.id, [target, parent or target])[: MAX_STEPS + 1])
    parts = paged(request, events.parts_of(org.id, target).order_by("sequence"))
    of_part: dict[str, list[Event]] = defaultdict(list)
    for event in events.events_of(org.id, [first.target_id for first in parts.rows]):
        of_part[event.target_id].append(event)
    latest = [chains.course_of(listed).ending or listed[-1] for listed in of_part.values()]
    milestones = [event for event in (course.request, course.decision, course.ending) if event]
    told = {each.event: each for each in tell(request.actor, org.id, [*steps, *latest, *milestones], chain=target)}
    context = {
        "org": org,
        "target": target,
        "course": course,
        "request_told": course.request and told[course.request],
        "decision": course.decision and told[course.decision],
        "ending": course.ending and told[course.ending],
        "steps": [told[event] for event in steps[:MAX_STEPS]],
        "more": len(steps) > MAX_STEPS,
        "changed": [event.sequence for event in told if event.hash != event.computed_hash()],
        "page": parts,
        "parts": [told[event] for event in latest],
    }
    return show(request, "audit/chain.html", "audit/_chain.html", context)


@page("GET")  # type: ignore[arg-type]
def export(request: PageRequest, org: Organization) -> HttpResponseBase:
    access_audit(request.actor, org.id)
    return exported(request, org, parse(exports.ExportRequest, queried(request)), request.actor)


def exported(request: HttpRequest, org: Organization, wanted: exports.ExportRequest, actor: Actor) -> HttpResponseBase:
    if request.method == "HEAD":  # Nothing leaves, so nothing is audited.
        return HttpResponse(content_type=exports.CONTENT_TYPES[wanted.format])
    made = exports.begin(org, wanted, actor=actor, sign_in=request.session.session_key)
    response = Attachment(made.pieces, made.name, made.content_type)
    response["X-Event-Count"] = made.count
    return response
