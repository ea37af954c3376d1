"""Routes for the operator's monitoring."""

from django.urls import path

from lcxl_site.monitoring.metrics import metrics

urlpatterns = [path("metrics", metrics)]
