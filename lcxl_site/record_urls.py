"""Routes of what an organization has on record: its overview, audit log and usage."""

from django.urls import URLPattern, include, path

from apps.audit import api as audit_api
from apps.audit import views as audit
from apps.portal import converters  # noqa: F401

v1: list[URLPattern] = [
    path("orgs/<id:org_id>/audit/", audit_api.Events.as_view()),
    path("orgs/<id:org_id>/audit/export/", audit_api.Export.as_view()),
]
pages: list[URLPattern] = [
    path("orgs/<id:org_id>/audit/", audit.log, name="audit"),
    path("orgs/<id:org_id>/audit/chain/", audit.chain, name="audit-chain"),
    path("orgs/<id:org_id>/audit/export/", audit.export, name="audit-export"),
]

urlpatterns = [path("api/v1/", include(v1)), *pages]
