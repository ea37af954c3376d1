"""The pages of a device's desktop, terminal and files, and support codes."""

from django.urls import path

from apps.assistant.views import at_terminal
from apps.connections.api import support
from apps.connections.views import closing, codes, desktop, files, guest, terminal, watching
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
    path("orgs/<id:org_id>/connections/", watching.live_connections, name="live-connections"),
    path("devices/<id:device_id>/support-codes/", codes.codes, name="support-codes"),
    path("devices/<id:device_id>/support-codes/<id:code_id>/revoke/", codes.revoke, name="revoke-support-code"),
    path("api/v1/devices/<id:device_id>/support-codes/", support.SupportCodes.as_view()),
    path("api/v1/devices/<id:device_id>/support-codes/<id:code_id>/revoke/", support.RevokeSupportCode.as_view()),
    path("support/", guest.entrance, name="support"),
    path("support/desktop/", guest.desktop, name="guest-desktop"),
    path("support/terminal/", guest.terminal, name="guest-terminal"),
    path("support/files/", guest.files, name="guest-files"),
    path("support/leave/", guest.leave, name="guest-leave"),
]
