"""Routes of the pages about tasks and runs."""

from django.urls import path

from apps.portal import converters  # noqa: F401
from apps.schedules.views import listing

urlpatterns = [path("orgs/<id:org_id>/tasks/", listing.tasks, name="tasks")]
