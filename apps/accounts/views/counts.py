"""How much of its quotas each organization uses. These numbers are all that the instance's operator learns of one."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Count, QuerySet
from django.utils.translation import gettext as _

from apps.accounts.models import Membership, Quotas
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


@dataclass(frozen=True)
class Gauge:
    name: str
    label: str
    used: int
    limit: int | None


def gauges(row: Quotas, used: dict[str, int]) -> list[Gauge]:
    labels = {Quota.DEVICES: _("Devices"), Quota.MEMBERS: _("Members"), Quota.MODEL_TOKENS: _("Model tokens a month")}
    return [Gauge(quota, labels[quota], used.get(quota, 0), getattr(row, quota.column)) for quota in Quota]
