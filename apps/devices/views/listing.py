from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.timezone import now

from apps.accounts.access import role_in
from apps.accounts.models import ADMINS, Organization
from apps.assistant.connections import model_settings
from apps.devices.access import visible_devices
from apps.portal.navigation import own_memberships
from apps.portal.pages import PageRequest, page, paged, queried, show

# Watching a device makes it report every 2 s. The rest of a long list moves at the pace of ordinary heartbeats.
WATCHED = 10


@page("GET")
def home(request: PageRequest) -> HttpResponse:
    for member in own_memberships(request, request.actor):
        return _listing(request, member.org)
    return render(request, "account/no_organization.html")


@page("GET")
def devices(request: PageRequest, org: Organization) -> HttpResponse:
    return _listing(request, org)


def _listing(request: PageRequest, org: Organization) -> HttpResponse:
    wanted = queried(request)
    online, current = Q(online_until__gt=now()), Q(revoked_at=None)
    filters = {"online": current & online, "offline": current & ~online, "revoked": ~current}
    rows = visible_devices(request.actor).filter(org=org)
    found = rows.filter(filters.get(wanted.get("show", ""), current), name__icontains=wanted.get("q", "")[:100])
    listed = paged(request, found.order_by("name", "created_at"))
    context = {
        "org": org,
        "page": listed,
        "wanted": wanted,
        "counts": rows.aggregate(
            ever=Count("pk"), current=Count("pk", filter=current), online=Count("pk", filter=filters["online"])
        ),
        "watched": [device.id for device in listed.rows if device.online][:WATCHED],
    }
    if not request.htmx:
        context["needs_model"] = model_settings(org.id) is None and role_in(request.actor, org.id) in ADMINS
    return show(request, "devices/list.html", "devices/_list.html", context)
