from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from apps.accounts.models import Organization
from apps.core.errors import parse
from apps.devices import groups
from apps.devices.models import Group
from apps.devices.sharing import visible_shares
from apps.devices.views.listing import selection_choices, table
from apps.devices.views.sharing import sharing_context
from apps.portal.pages import PageRequest, go, made_once, page, paged, posted, queried, show


@page("GET", "POST")
def listing(request: PageRequest, org: Organization) -> HttpResponse:
    if request.method == "POST":
        given = parse(groups.NewGroup, posted(request, "name"))
        made = made_once(request, given.as_json(), lambda: groups.create_group(org, given, actor=request.actor).id)
        return go(request, "group", made)
    listed = paged(request, groups.groups_of(request.actor, org))
    counts = groups.head_counts(request.actor, listed.rows)
    shares = visible_shares(request.actor).filter(group__in=listed.rows).values_list("group")
    holders = dict(shares.annotate(members=Count("member", distinct=True)))
    rows = [(group, *counts[group.id], holders.get(group.id, 0)) for group in listed.rows]
    return show(request, "devices/groups.html", "devices/_groups.html", {"org": org, "page": listed, "rows": rows})


@page("GET")
def detail(request: PageRequest, group: Group) -> HttpResponse:
    context = table(request, group.org, queried(request) | {"group": group.id}) | {"group": group}
    if request.htmx:
        return render(request, "devices/_list.html", context)
    context |= selection_choices(request, group.org) | sharing_context(request, group)
    return render(request, "devices/group.html", context)


@page("POST")
def rename(request: PageRequest, group: Group) -> HttpResponse:
    given = parse(groups.NewGroup, posted(request, "name"))
    groups.change_group(group, groups.GroupChange(name=given.name), actor=request.actor)
    return go(request, "group", group.id)


@page("POST")
def delete(request: PageRequest, group: Group) -> HttpResponse:
    groups.delete_group(group, actor=request.actor)
    return go(request, "groups", group.org_id, saying=_("The group was deleted. Its devices stay."))
