"""An organization's fleet runs."""

from django.http import HttpResponse

from apps.accounts.access import role_in
from apps.accounts.models import Organization, Role
from apps.fleet.access import counts_of, visible_fleet_runs
from apps.fleet.states import State
from apps.fleet.views.tallies import tallies
from apps.portal.pages import PageRequest, page, paged, queried, show


@page("GET")
def fleet_runs(request: PageRequest, org: Organization) -> HttpResponse:
    wanted = queried(request)
    rows = visible_fleet_runs(request.actor).filter(org=org).select_related("user")
    rows = rows.filter(**{name: wanted[name] for name in ("state", "group") if name in wanted})
    listed = paged(request, rows.order_by("-created_at"))
    counts = counts_of(request.actor, listed.rows)
    context = {
        "org": org,
        "page": listed,
        "rows": [(run, sum(counts[run.id].values()), tallies(run, counts[run.id])) for run in listed.rows],
        "wanted": wanted,
        "states": State.choices,
        "groups": org.groups.order_by("name").values_list("id", "name"),
        "may_ask": role_in(request.actor, org.id) != Role.AUDITOR,
    }
    return show(request, "fleet/list.html", "fleet/_list.html", context)
