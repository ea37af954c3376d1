"""Routes of groups, shares and transfers."""

from django.urls import include, path

from apps.devices.api import groups as groups_api
from apps.devices.api import sharing as sharing_api
from apps.devices.views import groups, selection, sharing
from apps.portal import converters  # noqa: F401

v1 = [
    path("orgs/<id:org_id>/groups/", groups_api.Groups.as_view()),
    path("groups/<id:group_id>/", groups_api.OneGroup.as_view()),
    path("groups/<id:group_id>/shares/", sharing_api.GroupShares.as_view()),
    path("devices/<id:device_id>/shares/", sharing_api.DeviceShares.as_view()),
    path("devices/<id:device_id>/transfer/", sharing_api.TransferDevice.as_view()),
    path("orgs/<id:org_id>/shares/", sharing_api.Shares.as_view()),
    path("shares/<id:share_id>/revoke/", sharing_api.RevokeShare.as_view()),
]

urlpatterns = [
    path("api/v1/", include(v1)),
    path("orgs/<id:org_id>/devices/groups/", groups.listing, name="groups"),
    path("orgs/<id:org_id>/devices/selection/group/", selection.regroup, name="regroup-devices"),
    path("orgs/<id:org_id>/devices/selection/tags/", selection.retag, name="retag-devices"),
    path("orgs/<id:org_id>/devices/selection/transfer/", selection.transfer, name="transfer-devices"),
    path("groups/<id:group_id>/", groups.detail, name="group"),
    path("groups/<id:group_id>/rename/", groups.rename, name="rename-group"),
    path("groups/<id:group_id>/delete/", groups.delete, name="delete-group"),
    path("groups/<id:group_id>/shares/", sharing.of_group, name="group-shares"),
    path("devices/<id:device_id>/access/", sharing.of_device, name="device-access"),
    path("shares/<id:share_id>/revoke/", sharing.revoke, name="revoke-share"),
]
