"""Routes of what an organization has on record: its overview, audit log and usage."""

from django.urls import URLPattern, include, path

from apps.audit import api as audit_api
from apps.audit import views as audit
from apps.console import api as console_api
from apps.console.views import overview, retention, usage
from apps.portal import converters  # noqa: F401

v1: list[URLPattern] = [
    path("orgs/<id:org_id>/audit/", audit_api.Events.as_view()),
    path("orgs/<id:org_id>/audit/export/", audit_api.Export.as_view()),
    path("orgs/<id:org_id>/budgets/", console_api.Budgets.as_view()),
    path("orgs/<id:org_id>/overview/", console_api.Overview.as_view()),
    path("orgs/<id:org_id>/retention/", console_api.RetentionSettings.as_view()),
    path("orgs/<id:org_id>/retention/preview/", console_api.RetentionPreview.as_view()),
    path("orgs/<id:org_id>/usage/", console_api.Usage.as_view()),
]
pages: list[URLPattern] = [
    path("orgs/<id:org_id>/audit/", audit.log, name="audit"),
    path("orgs/<id:org_id>/audit/chain/", audit.chain, name="audit-chain"),
    path("orgs/<id:org_id>/audit/export/", audit.export, name="audit-export"),
    path("orgs/<id:org_id>/overview/", overview.overview, name="overview"),
    path("orgs/<id:org_id>/settings/retention/", retention.settings, name="retention"),
    path("orgs/<id:org_id>/settings/retention/preview/", retention.preview, name="retention-preview"),
    path("orgs/<id:org_id>/settings/usage/", usage.report, name="usage"),
    path("orgs/<id:org_id>/settings/usage/budgets/", usage.set_budgets, name="budgets"),
]

urlpatterns = [path("api/v1/", include(v1)), *pages]
