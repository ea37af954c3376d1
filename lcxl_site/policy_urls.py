"""Routes of an organization's policy and templates."""

from django.urls import URLPattern, include, path

from apps.grants import api
from apps.grants.views import settings, suggesting, templates
from apps.portal import converters  # noqa: F401

_TEMPLATE = "orgs/<id:org_id>/templates/<id:template_id>/"
_SUGGESTION = "orgs/<id:org_id>/template-suggestions/<id:suggestion_id>/"
_TEMPLATE_PAGE = "orgs/<id:org_id>/settings/templates/<id:template_id>/"
_SUGGESTION_PAGE = "orgs/<id:org_id>/settings/templates/suggestions/<id:suggestion_id>/"

v1: list[URLPattern] = [
    path("orgs/<id:org_id>/policy/", api.Policy.as_view()),
    path("orgs/<id:org_id>/templates/", api.Templates.as_view()),
    path(_TEMPLATE, api.OneTemplate.as_view()),
    path(f"{_TEMPLATE}versions/", api.TemplateVersions.as_view()),
    path(f"{_TEMPLATE}revert/", api.RevertTemplate.as_view()),
    path("actions/<id:action_id>/suggest-template/", api.SuggestTemplate.as_view()),
    path("orgs/<id:org_id>/template-suggestions/", api.Suggestions.as_view()),
    path(_SUGGESTION, api.OneSuggestion.as_view()),
    path(f"{_SUGGESTION}accept/", api.AcceptSuggestion.as_view()),
    path(f"{_SUGGESTION}decline/", api.DeclineSuggestion.as_view()),
    path(f"{_SUGGESTION}withdraw/", api.WithdrawSuggestion.as_view()),
]
pages: list[URLPattern] = [
    path("orgs/<id:org_id>/settings/", settings.settings, name="settings"),
    path("orgs/<id:org_id>/settings/policy/", settings.org_policy, name="policy"),
    path("orgs/<id:org_id>/settings/templates/", templates.listing, name="templates"),
    path(_TEMPLATE_PAGE, templates.detail, name="template"),
    path(f"{_TEMPLATE_PAGE}revert/", templates.revert, name="revert-template"),
    path(f"{_TEMPLATE_PAGE}remove/", templates.remove, name="remove-template"),
    path("actions/<id:action_id>/suggest-template/", suggesting.suggest, name="suggest-template"),
    path(_SUGGESTION_PAGE, suggesting.review, name="suggestion"),
    path(f"{_SUGGESTION_PAGE}accept/", suggesting.accept, name="accept-suggestion"),
    path(f"{_SUGGESTION_PAGE}decline/", suggesting.decline, name="decline-suggestion"),
    path(f"{_SUGGESTION_PAGE}withdraw/", suggesting.withdraw, name="withdraw-suggestion"),
]

urlpatterns = [path("api/v1/", include(v1)), *pages]
