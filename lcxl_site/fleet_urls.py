"""Routes of fleet runs."""

from django.urls import URLPattern, include, path

from apps.fleet import api
from apps.portal import converters  # noqa: F401

v1 = [
    path("orgs/<id:org_id>/fleet-runs/", api.FleetRuns.as_view()),
    path("fleet-runs/<id:fleet_run_id>/", api.OneFleetRun.as_view()),
    path("fleet-runs/<id:fleet_run_id>/targets/", api.Targets.as_view()),
    path("fleet-runs/<id:fleet_run_id>/outputs/", api.Outputs.as_view()),
    path("fleet-runs/<id:fleet_run_id>/approve/", api.Approve.as_view()),
    path("fleet-runs/<id:fleet_run_id>/deny/", api.Deny.as_view()),
    path("fleet-runs/<id:fleet_run_id>/stop/", api.Stop.as_view()),
    path("fleet-runs/<id:fleet_run_id>/retry/", api.Retry.as_view()),
]
pages: list[URLPattern] = []

urlpatterns = [path("api/v1/", include(v1)), *pages]
