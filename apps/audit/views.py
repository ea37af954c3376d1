from django.http import HttpResponse

from apps.accounts.access import access_audit
from apps.accounts.models import Organization
from apps.audit.actors import ActorKind
from apps.audit.kinds import Kind
from apps.devices.access import visible_devices
from apps.portal.pages import PageRequest, page, paged, queried, show
from apps.portal.sentences import told

_COLUMNS = {"kind": "kind", "device": "device_id", "by": "actor_kind", "target": "target_id"}


@page("GET")
def log(request: PageRequest, org: Organization) -> HttpResponse:
    wanted = queried(request)
    lookups = {column: wanted[name] for name, column in _COLUMNS.items() if name in wanted}
    listed = paged(request, access_audit(request.actor, org.id).filter(**lookups).order_by("-sequence"))
    devices = visible_devices(request.actor).filter(org=org).order_by("name").values_list("id", "name")
    owners = {event.details.get("owner") for event in listed.rows}
    names = dict(devices.filter(pk__in={event.device_id for event in listed.rows}))
    names |= dict(org.memberships.filter(user__in=owners).values_list("user", "user__email"))
    context = {
        "org": org,
        "page": listed,
        "events": [told(event, names) for event in listed.rows],
        "wanted": wanted,
        "devices": devices,
        "kinds": Kind.choices,
        "actors": ActorKind.choices,
    }
    return show(request, "audit/log.html", "audit/_log.html", context)
