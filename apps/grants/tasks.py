from django.db.models import F, Q, QuerySet
from django.utils.timezone import now

from apps.core import jobs
from apps.grants import requests
from apps.grants.models import PermissionRequest
from apps.grants.policy import POLICY_CHANGED


def _pending() -> "QuerySet[PermissionRequest, str]":
    return PermissionRequest.objects.filter(state=PermissionRequest.State.PENDING).values_list("pk", flat=True)


@jobs.scan(every_s=2)
def expire_requests() -> None:
    void = (
        Q(expires_at__lte=now()) | Q(device__revoked_at__isnull=False) | Q(policy_version__lt=F("org__policy__version"))
    )
    jobs.each(_pending().filter(void)[: jobs.BATCH], requests.expire)


@jobs.job(POLICY_CHANGED)
def void_requests(org_id: str) -> None:
    jobs.each(_pending().filter(org=org_id), requests.expire)
