"""The pages of a device's desktop, terminal and files."""

from django.urls import path

from apps.connections.views import closing, desktop, files, terminal
from apps.portal import converters  # noqa: F401

urlpatterns = [
    path("devices/<id:device_id>/desktop/", desktop.desktop, name="desktop"),
    path("devices/<id:device_id>/terminal/", terminal.terminal, name="terminal"),
    path("devices/<id:device_id>/files/", files.files, name="files"),
    path("connections/<id:connection_id>/close/", closing.close, name="close-connection"),
]
