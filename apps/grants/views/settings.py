import shlex
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render

from apps.accounts.access import role_in
from apps.accounts.models import ADMINS, Organization
from apps.core.errors import Invalid, find, parse
from apps.grants import policy, templates
from apps.grants.models import CommandTemplate
from apps.portal.pages import PageRequest, go, made_once, page, posted, posted_under
from edge_agent.protocol.templates import Template
from edge_agent.protocol.terms import OpClass


def _is_admin(request: PageRequest, org: Organization) -> bool:
    return role_in(request.actor, org.id) in ADMINS


@page("GET")
def settings(request: PageRequest, org: Organization) -> HttpResponse:
    return go(request, "model" if _is_admin(request, org) else "policy", org.id)


@page("GET", "POST")
def org_policy(request: PageRequest, org: Organization) -> HttpResponse:
    if request.method == "POST":
        given = parse(policy.PolicyChange, posted(request, "mode", "approval_ttl_s"))
        policy.change_policy(org, given, actor=request.actor)
        return go(request, "policy", org.id, saying="The policy was saved.")
    context = {"org": org, "policy": policy.policy_of(org.id), "is_admin": _is_admin(request, org)}
    return render(request, "settings/policy.html", context)


@page("GET", "POST")
def org_templates(request: PageRequest, org: Organization) -> HttpResponse:
    if request.method == "POST":
        given = parse(Template, _definition(request))
        made_once(request, given.as_json(), lambda: templates.create_template(org, given, actor=request.actor).id)
        return go(request, "templates", org.id, saying=f"The template {given.name} was added.")
    listed = templates.catalogue(org.id)
    context = {
        "org": org,
        "own": [each for each in listed if each.id],
        "built_in": [each for each in listed if not each.id],
        "classes": list(OpClass),
        "is_admin": _is_admin(request, org),
    }
    return render(request, "settings/templates.html", context)


def _definition(request: PageRequest) -> dict[str, Any]:
    """From a command line, and from fields named `params.<name>.<option>`."""
    try:
        argv = shlex.split(request.POST.get("argv", ""))
    except ValueError:
        raise Invalid.of({"argv": ["has a quote that is never closed, or ends in a backslash"]}) from None
    params: dict[str, dict[str, Any]] = {}
    for field, value in posted_under(request, "params.").items():
        name, _, option = field.partition(".")
        choices = [choice for choice in value.split(",") if choice.strip()]
        params.setdefault(name, {})[option] = choices if option == "choices" else value.strip()
    return posted(request, "name", "description", "class") | {"argv": argv, "params": params}


@page("POST")
def remove_template(request: PageRequest, org: Organization, template_id: str) -> HttpResponse:
    row = find(CommandTemplate.objects.filter(org=org), template_id)
    templates.remove_template(row, actor=request.actor)
    return go(request, "templates", org.id, saying=f"The template {row.name} was removed.")
