"""The pages of a device's desktop, terminal and files."""

from django.urls import path

from apps.assistant.views import at_terminal
from apps.connections.views import closing, desktop, files, terminal
from apps.portal import converters  # noqa: F401

urlpatterns = [
    path("devices/<id:device_id>/desktop/", desktop.desktop, name="desktop"),
    path("devices/<id:device_id>/terminal/", terminal.terminal, name="terminal"),
    path("devices/<id:device_id>/terminal/run/", at_terminal.run, name="terminal-run"),
    path("actions/<id:action_id>/card/", at_terminal.card, name="terminal-card"),
    path("connections/<id:connection_id>/answer/", at_terminal.answer, name="terminal-answer"),
    path("connections/<id:connection_id>/completion/", at_terminal.completion, name="terminal-completion"),
    path("devices/<id:device_id>/files/", files.files, name="files"),
    path("connections/<id:connection_id>/downloads/<id:line>/", files.download, name="download"),
    path("connections/<id:connection_id>/close/", closing.close, name="close-connection"),
]
