from django.utils.timezone import now

from apps.accounts import members
from apps.accounts.models import WORKERS, Role
from apps.audit.actors import Actor
from apps.connections import lifecycle, support
from apps.connections.access import open_codes
from apps.connections.models import Connection
from apps.core import jobs


@jobs.scan(every_s=5)
def expire_connections() -> None:
    lapsed = Connection.objects.filter(lease_until__lte=now()).values_list("pk", flat=True)
    jobs.each(lapsed[: jobs.BATCH], lifecycle.expire)


@jobs.scan(every_s=5)
def withdraw_support_codes() -> None:
    jobs.each(open_codes().values_list("pk", flat=True), support.withdraw_if_unbacked)


@members.WITHDRAWALS.append
def withdraw_members_codes(org_id: str, user_id: str, role: Role | None, actor: Actor) -> None:
    if role not in WORKERS:
        support.withdraw(open_codes().filter(org=org_id, issuer=user_id), actor=actor)
