from django.http import HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apps.accounts.models import Organization
from apps.core.errors import find
from apps.devices import agent_wheel
from apps.devices.models import Device
from apps.portal.pages import PageRequest, page, paged, show, stay
from apps.updates import lifecycle, showing, versions
from edge_agent.protocol import RELEASE


@page("GET", "POST")
def agents(request: PageRequest, org: Organization) -> HttpResponse:
    lifecycle.access_updates(request.actor, org.id)
    if request.method == "POST":
        count = len(lifecycle.request_all(org, actor=request.actor))
        asked = ngettext("%(count)s device was asked to update.", "%(count)s devices were asked to update.", count)
        return stay(request, "agents", org.id, saying=asked % {"count": count})
    census = versions.Census(org.id)
    listed = paged(request, census.outdated_first())
    context = {
        "org": org,
        "release": RELEASE,
        "build": agent_wheel.sha256(),
        "census": census,
        "updatable": min(census.updatable, lifecycle.MAX_AT_ONCE),
        "page": listed,
        "agents": showing.agents(listed.rows),
        "is_admin": True,
    }
    return show(request, "updates/agents.html", "updates/_agents.html", context)


@page("POST")
def update(request: PageRequest, device: Device) -> HttpResponse:
    lifecycle.request_update(device, actor=request.actor)
    return stay(request, "agents", device.org_id)


@page("POST")
def cancel(request: PageRequest, org: Organization, update_id: str) -> HttpResponse:
    lifecycle.cancel(find(lifecycle.access_updates(request.actor, org.id), update_id), actor=request.actor)
    return stay(request, "agents", org.id, saying=_("The update was cancelled."))
