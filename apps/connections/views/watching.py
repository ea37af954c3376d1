"""Everyone who is connected to an organization's devices."""

from django.http import HttpResponse

from apps.accounts.access import require_admin
from apps.accounts.models import Organization
from apps.connections import endings
from apps.connections.access import visible_connections
from apps.portal.pages import PageRequest, page, paged, show

RECENT = 10


@page("GET")
def live_connections(request: PageRequest, org: Organization) -> HttpResponse:
    require_admin(request.actor, org.id, "see everyone's connections")
    rows = visible_connections(request.actor).filter(org=org)
    ended = rows.filter(ended_at__isnull=False, opened_at__isnull=False).order_by("-ended_at")[:RECENT]
    context = {
        "org": org,
        "page": paged(request, rows.filter(lease_until__isnull=False).order_by("-created_at")),
        "recent": [(row, endings.told(row)["explanation"]) for row in ended],
    }
    return show(request, "connections/list.html", "connections/_list.html", context)
