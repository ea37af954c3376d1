"""Routes for programs. Users' scripts depend on each of them, so none may change or go."""

from django.urls import include, path
from drf_spectacular.views import SpectacularAPIView

from apps.actions import api as actions
from apps.assistant import api as assistant
from apps.connections import api as connections
from apps.devices.api import devices
from apps.grants import api as grants
from apps.notifications import api as notifications
from apps.portal import converters, health  # noqa: F401
from apps.runs import api as runs
from apps.schedules import api as schedules

v1 = [
    path("orgs/<id:org_id>/enrollment-tokens/", devices.EnrollmentTokens.as_view()),
    path("orgs/<id:org_id>/enrollment-tokens/<id:token_id>/revoke/", devices.RevokeEnrollmentToken.as_view()),
    path("orgs/<id:org_id>/model/", assistant.Model.as_view()),
    path("orgs/<id:org_id>/model/test/", assistant.TestModel.as_view()),
    path("orgs/<id:org_id>/channels/", notifications.Channels.as_view()),
    path("orgs/<id:org_id>/channels/<id:channel_id>/", notifications.OneChannel.as_view()),
    path("orgs/<id:org_id>/channels/<id:channel_id>/test/", notifications.TestChannel.as_view()),
    path("enroll/", devices.Enroll.as_view()),
    path("devices/", devices.Devices.as_view()),
    path("devices/<id:device_id>/", devices.OneDevice.as_view()),
    path("devices/<id:device_id>/revoke/", devices.Revoke.as_view()),
    path("devices/<id:device_id>/clear-clone/", devices.ClearClone.as_view()),
    path("devices/<id:device_id>/panic/", devices.Panic.as_view()),
    path("devices/<id:device_id>/resume/", devices.Resume.as_view()),
    path("devices/<id:device_id>/actions/", actions.Propose.as_view()),
    path("devices/<id:device_id>/conversations/", assistant.Conversations.as_view()),
    path("devices/<id:device_id>/connections/", connections.Connect.as_view()),
    path("connections/", connections.Connections.as_view()),
    path("connections/<id:connection_id>/", connections.OneConnection.as_view()),
    path("connections/<id:connection_id>/close/", connections.Close.as_view()),
    path("operations/", actions.Operations.as_view()),
    path("actions/", actions.Actions.as_view()),
    path("actions/<id:action_id>/", actions.OneAction.as_view()),
    path("actions/<id:action_id>/approve/", actions.Approve.as_view()),
    path("actions/<id:action_id>/deny/", actions.Deny.as_view()),
    path("actions/<id:action_id>/stop/", actions.Stop.as_view()),
    path("actions/<id:action_id>/propose-again/", actions.ProposeAgain.as_view()),
    path("actions/<id:action_id>/ask/", actions.AskAgain.as_view()),
    path("actions/<id:action_id>/reconcile/", actions.Reconcile.as_view()),
    path("conversations/<id:conversation_id>/", assistant.OneConversation.as_view()),
    path("conversations/<id:conversation_id>/messages/", assistant.Messages.as_view()),
    path("conversations/<id:conversation_id>/cancel/", assistant.Cancel.as_view()),
    path("permission-requests/", grants.PermissionRequests.as_view()),
    path("permission-requests/<id:request_id>/", grants.OnePermissionRequest.as_view()),
    path("permission-requests/<id:request_id>/decision/", grants.Decide.as_view()),
    path("grants/", grants.Grants.as_view()),
    path("grants/<id:grant_id>/revoke/", grants.RevokeGrant.as_view()),
    path("schedules/preview/", schedules.Preview.as_view()),
    path("tasks/", schedules.Tasks.as_view()),
    path("tasks/<id:task_id>/", schedules.OneTask.as_view()),
    path("tasks/<id:task_id>/review/", schedules.ShowReview.as_view()),
    path("tasks/<id:task_id>/publish/", schedules.Publish.as_view()),
    path("tasks/<id:task_id>/pause/", schedules.Pause.as_view()),
    path("tasks/<id:task_id>/resume/", schedules.Resume.as_view()),
    path("tasks/<id:task_id>/run/", runs.RunNow.as_view()),
    path("tasks/<id:task_id>/guided-runs/", runs.GuidedRuns.as_view()),
    path("tasks/<id:task_id>/runs/", runs.TaskRuns.as_view()),
    path("runs/<id:run_id>/", runs.OneRun.as_view()),
    path("runs/<id:run_id>/start/", runs.Start.as_view()),
    path("runs/<id:run_id>/cancel/", runs.Cancel.as_view()),
    path("runs/<id:run_id>/ask/", runs.AskAgain.as_view()),
    path("runs/<id:run_id>/reconcile/", runs.Reconcile.as_view()),
]

urlpatterns = [
    path("api/v1/", include(v1)),
    path("api/schema/", SpectacularAPIView.as_view(), name="api-schema"),
    path("healthz", health.healthz),
]
