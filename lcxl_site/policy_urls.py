"""Routes of an organization's policy and templates."""

from django.urls import URLPattern, include, path

from apps.grants import api
from apps.grants.views import settings
from apps.portal import converters  # noqa: F401

v1: list[URLPattern] = [
    path("orgs/<id:org_id>/policy/", api.Policy.as_view()),
    path("orgs/<id:org_id>/templates/", api.Templates.as_view()),
    path("orgs/<id:org_id>/templates/<id:template_id>/", api.OneTemplate.as_view()),
]
pages: list[URLPattern] = [
    path("orgs/<id:org_id>/settings/", settings.settings, name="settings"),
    path("orgs/<id:org_id>/settings/policy/", settings.org_policy, name="policy"),
    path("orgs/<id:org_id>/settings/templates/", settings.org_templates, name="templates"),
    path(
        "orgs/<id:org_id>/settings/templates/<id:template_id>/remove/", settings.remove_template, name="remove-template"
    ),
]

urlpatterns = [path("api/v1/", include(v1)), *pages]
