"""Giving and revoking grants."""

from datetime import datetime

from django.db.models import Q, QuerySet
from django.utils.timezone import now

from apps.audit import trail
from apps.audit.actors import Actor
from apps.audit.kinds import Kind
from apps.core import jobs, live
from apps.devices.access import Right, require
from apps.grants.models import Grant, Policy
from apps.grants.uses import in_force
from edge_agent.protocol.base import digest_of

# With the organization's id.
GRANTS_REVOKED = "grants revoked"


def give(grant: Grant, *, actor: Actor) -> Grant:
    grant.save(force_insert=True)
    trail.record(
        Kind.GRANT_GIVEN,
        actor=actor,
        target=grant,
        device_id=grant.device_id,
        holder=grant.holder_id,
        resources=len(grant.resources),
        scope_digest=digest_of([grant.resources, grant.standing]),
        exports=", ".join(grant.exports),
        uses=grant.uses,
        expires_at=grant.expires_at.isoformat() if grant.expires_at else None,
        standing=bool(grant.standing),
    )
    live.changed(*grant.topics)
    return grant


def copy_for_run(task_id: str, run_id: str, policy: Policy, *, until: datetime) -> list[Grant]:
    """The run's own share of the task's ceiling: no wider, and lasting no longer."""
    return Grant.objects.bulk_create(
        Grant(
            org_id=ceiling.org_id,
            device_id=ceiling.device_id,
            owner_id=ceiling.owner_id,
            holder_id=run_id,
            copy_of=ceiling,
            operations=ceiling.operations,
            resources=ceiling.resources,
            exports=ceiling.exports,
            standing=ceiling.standing,
            uses=ceiling.uses,
            policy_version=ceiling.policy_version,
            expires_at=min(ceiling.expires_at or until, until),
        )
        for ceiling in in_force(policy).filter(holder_id=task_id)
    )


def revoke_grant(grant: Grant, *, actor: Actor) -> None:
    require(actor, grant.device, Right.STOP)
    with trail.changing(grant.org_id):
        revoke_all(Grant.objects.filter(pk=grant.pk), actor=actor)


def revoke_all(grants: QuerySet[Grant], *, actor: Actor) -> None:
    """A run's copy ends with the grant that it was made from. A repeat keeps the first time and adds no event."""
    for grant in grants.filter(revoked_at=None):
        Grant.objects.filter(Q(pk=grant.pk) | Q(copy_of=grant), revoked_at=None).update(revoked_at=now())
        trail.record(Kind.GRANT_REVOKED, actor=actor, target=grant, device_id=grant.device_id)
        live.changed(*grant.topics)
        jobs.wake(GRANTS_REVOKED, grant.org_id)


def end_for_run(run_id: str, org_id: str) -> None:
    if Grant.objects.filter(holder_id=run_id, revoked_at=None).update(revoked_at=now()):
        live.changed(f"{org_id}.grants")
