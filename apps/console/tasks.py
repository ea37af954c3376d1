from apps.console import retention
from apps.console.models import Retention
from apps.core import jobs

RETENTION_DUE = "retention due"


@jobs.job(RETENTION_DUE)
def delete_old_records(org_id: str) -> None:
    retention.apply(org_id)


@jobs.scan(every_s=300)
def find_old_records() -> None:
    """The deleting is left to jobs, since a slow scan would hold up the others."""
    off = dict.fromkeys(retention.RetentionChange.model_fields)
    for org_id in Retention.objects.exclude(**off).values_list("pk", flat=True):
        jobs.wake(RETENTION_DUE, org_id)
