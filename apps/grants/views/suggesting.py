"""Suggesting a template from a command, and reviewing the suggestion."""

from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from apps.accounts.models import Organization
from apps.actions.access import visible_actions
from apps.actions.models import Action
from apps.actions.views.cards import command_of
from apps.core.errors import parse
from apps.grants import suggestions
from apps.grants.models import TemplateSuggestion
from apps.grants.views.settings import is_admin
from apps.portal.pages import PageRequest, go, page, posted, show
from edge_agent.protocol.terms import OpClass


@page("GET", "POST")
def suggest(request: PageRequest, action: Action) -> HttpResponse:
    command = command_of(action)
    if request.method == "POST":
        given = parse(suggestions.NewSuggestion, posted(request, "name", "description"))
        return go(request, "suggestion", action.org_id, suggestions.suggest(command, given, actor=request.actor).id)
    suggestions.frozen_argv(command, actor=request.actor)
    earlier = suggestions.visible_suggestions(request.actor).filter(action_id=action.id, org=action.org_id)
    if waiting := earlier.filter(state=TemplateSuggestion.State.WAITING).first():
        return go(request, "suggestion", action.org_id, waiting.id)
    context = {
        "action": action,
        "command": command,
        "script": suggestions.script_of(action.plan),
        "earlier": earlier.order_by("created_at").last(),
    }
    return render(request, "actions/suggest.html", context)


@page("GET")
def review(request: PageRequest, org: Organization, suggestion_id: str) -> HttpResponse:
    suggestion = suggestions.access_suggestion(request.actor, org, suggestion_id)
    context = {
        "org": org,
        "suggestion": suggestion,
        "script": suggestion.template.script,
        "action": visible_actions(request.actor).filter(pk=suggestion.action_id).defer("result").first(),
        "classes": list(OpClass),
        "is_admin": is_admin(request, org),
    }
    return show(request, "settings/suggestion.html", "settings/_suggestion.html", context)


@page("POST")
def accept(request: PageRequest, org: Organization, suggestion_id: str) -> HttpResponse:
    suggestion = suggestions.access_suggestion(request.actor, org, suggestion_id)
    given = parse(suggestions.Acceptance, posted(request, "name", "description", "class"))
    suggestions.accept(suggestion, given, actor=request.actor)
    saying = _("The template %(name)s was added.") % {"name": given.name or suggestion.name}
    return go(request, "templates", org.id, saying=saying)


@page("POST")
def decline(request: PageRequest, org: Organization, suggestion_id: str) -> HttpResponse:
    suggestion = suggestions.access_suggestion(request.actor, org, suggestion_id)
    suggestions.decline(suggestion, parse(suggestions.Declining, posted(request, "note")), actor=request.actor)
    return go(request, "templates", org.id, saying=_("The suggestion was declined."))


@page("POST")
def withdraw(request: PageRequest, org: Organization, suggestion_id: str) -> HttpResponse:
    suggestions.withdraw(suggestions.access_suggestion(request.actor, org, suggestion_id), actor=request.actor)
    return go(request, "templates", org.id, saying=_("The suggestion was withdrawn."))
