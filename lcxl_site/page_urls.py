"""Routes for people."""

from django.urls import include, path
from django.views.generic import TemplateView

from apps.actions.views import detail as action
from apps.actions.views import lists as actions
from apps.assistant.views import connecting, talking
from apps.devices.views import adding, listing, working
from apps.devices.views import detail as device
from apps.grants.views import granting
from apps.notifications import views as notifications
from apps.portal import converters  # noqa: F401

of_org = [
    path("devices/", listing.devices, name="devices"),
    path("devices/add/", adding.add_device, name="add-device"),
    path("devices/add/<id:token_id>/", adding.arrivals, name="arrivals"),
    path("devices/add/<id:token_id>/revoke/", adding.revoke_token, name="revoke-enrollment-token"),
    path("approvals/", actions.approvals, name="approvals"),
    path("approvals/count/", actions.approvals_count, name="approvals-count"),
    path("actions/", actions.history, name="actions"),
    path("grants/", granting.grants, name="grants"),
    path("settings/model/", connecting.model, name="model"),
    path("settings/model/test/", connecting.try_model, name="try-model"),
    path("settings/model/disconnect/", connecting.disconnect, name="disconnect-model"),
    path("settings/notifications/", notifications.listing, name="notifications"),
    path("settings/notifications/<id:channel_id>/test/", notifications.try_channel, name="try-channel"),
    path("settings/notifications/<id:channel_id>/remove/", notifications.remove, name="remove-channel"),
]
of_device = [
    path("", device.overview, name="device"),
    path("header/", device.header, name="device-header"),
    path("change/", device.change, name="change-device"),
    path("revoke/", device.revoke, name="revoke-device"),
    path("clear-clone/", device.clear_clone, name="clear-clone"),
    path("panic/", device.panic, name="panic"),
    path("resume/", device.resume, name="resume"),
    path("inspect/", working.inspect, name="inspect"),
    path("run/", working.run, name="run"),
    path("run/fields/", working.template_fields, name="template-fields"),
    path("assistant/", talking.new, name="assistant"),
]
of_action = [
    path("", action.detail, name="action"),
    path("reading/", action.reading, name="reading"),
    path("output/", action.output, name="output"),
    path("approve/", action.approve, name="approve"),
    path("deny/", action.deny, name="deny"),
    path("stop/", action.stop, name="stop"),
    path("propose-again/", action.propose_again, name="propose-again"),
    path("ask/", action.ask_again, name="ask-again"),
    path("reconcile/", action.reconcile, name="reconcile"),
]
of_conversation = [
    path("", talking.thread, name="conversation"),
    path("draft/", talking.draft, name="draft"),
    path("cancel/", talking.cancel, name="cancel-turn"),
]

urlpatterns = [
    path("", listing.home, name="home"),
    path("api/docs/", TemplateView.as_view(template_name="api_docs.html"), name="api-docs"),
    path("orgs/<id:org_id>/", include(of_org)),
    path("devices/<id:device_id>/", include(of_device)),
    path("actions/<id:action_id>/", include(of_action)),
    path("conversations/<id:conversation_id>/", include(of_conversation)),
    path("permission-requests/<id:request_id>/decide/", granting.decide, name="decide"),
    path("grants/<id:grant_id>/revoke/", granting.revoke, name="revoke-grant"),
]
