"""How much of its quotas each organization uses. These numbers are all that the instance's operator learns of one."""

from typing import Any

from django.db.models import Count, QuerySet

from apps.accounts.models import Membership
from apps.accounts.quotas import Quota
from apps.assistant.usage import spent_this_month
from apps.devices.models import Device


def _counted(rows: QuerySet[Any], org_ids: list[str]) -> dict[str, int]:
    return dict(rows.filter(org__in=org_ids).order_by().values_list("org").annotate(Count("pk")))


def used_by(org_ids: list[str]) -> dict[str, dict[str, int]]:
    counts = {
        Quota.DEVICES: _counted(Device.objects.filter(revoked_at=None), org_ids),
        Quota.MEMBERS: _counted(Membership.objects.all(), org_ids),
        Quota.MODEL_TOKENS: spent_this_month(org_ids),
    }
    return {org_id: {quota.value: counts[quota].get(org_id, 0) for quota in Quota} for org_id in org_ids}
