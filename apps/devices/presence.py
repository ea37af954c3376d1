"""Links, their leases, and telling a reconnect from a clone.

An agent holds one link at a time. So when a second one opens, the older socket is either dead or a copy's. It is
probed, and silence retires it. If it answers, the newer one is probed too, since a hello can be handled late, after
its socket was given up. Two answers mark a clone. No new work is sent to the device until one link is left.
"""

import time
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import F, Max, QuerySet
from django.utils.timezone import now

from apps.audit import trail
from apps.audit.kinds import Kind
from apps.core import keys, live
from apps.core.text import storable
from apps.devices.models import Device, Link, link_topic
from edge_agent.protocol import VERSIONS
from edge_agent.protocol.frames import LEASE_S, Heartbeat, Hello, Readiness, Refused
from edge_agent.protocol.signatures import Purpose, verify

PROBE_S = 3
REVOKED = Refused(code="revoked", detail="This device was revoked. Enrol it again to use it.")
_MAX_SKEW_S = 10**11


def live_links(device_id: str) -> QuerySet[Link]:
    return Link.objects.filter(device=device_id, lease_until__gt=now())


def open_link(hello: Hello, nonce: str) -> Link | Refused:
    device = Device.objects.filter(pk=hello.device).first()
    if device is None or not verify(
        device.public_key, hello.signature, Purpose.HELLO, keys.public_key(), nonce, device.id
    ):
        return Refused(code="bad_credential", detail="This Manager doesn't know the device, or its key is wrong.")
    if not set(hello.versions) & set(VERSIONS):
        return Refused(code="version", detail=f"This Manager speaks link protocol {', '.join(map(str, VERSIONS))}.")
    with trail.changing(device.org_id):
        device.refresh_from_db()
        if device.revoked_at:
            return REVOKED
        if device.ledger_id and (hello.ledger != device.ledger_id or hello.sequence < device.ledger_sequence):
            device.ledger_epoch += 1
            trail.record(
                Kind.DEVICE_LEDGER_REPLACED,
                actor=device.actor,
                target=device,
                device_id=device.id,
                rolled_back=hello.ledger == device.ledger_id,
            )
        _audit_policy(device, hello.readiness)
        seen = _seen(hello)
        Device.objects.filter(pk=device.pk).update(
            reported_facts=hello.facts.model_dump(mode="json"),
            reported_readiness=hello.readiness.model_dump(mode="json"),
            ledger_id=hello.ledger,
            ledger_sequence=hello.sequence,
            ledger_epoch=device.ledger_epoch,
            **seen,
        )
        live.changed(link_topic(device.id), f"{device.id}.readiness", *device.topics)
        return Link.objects.create(
            device=device, lease_until=seen["online_until"], ledger_id=hello.ledger, ledger_epoch=device.ledger_epoch
        )


def _seen(frame: Hello | Heartbeat) -> dict[str, Any]:
    return {
        "reported_health": storable(frame.health.model_dump(mode="json")),
        "clock_skew_s": round(max(-_MAX_SKEW_S, min(_MAX_SKEW_S, frame.time - time.time()))),
        "last_seen_at": now(),
        "online_until": now() + timedelta(seconds=LEASE_S),
    }


def _audit_policy(device: Device, new: Readiness) -> None:
    old = device.readiness
    if old and (old.ceiling, old.locked) != (new.ceiling, new.locked):
        trail.record(
            Kind.DEVICE_POLICY_CHANGED,
            actor=device.actor,
            target=device,
            device_id=device.id,
            ceiling=new.ceiling,
            locked=new.locked,
        )


def renew(link: Link, beat: Heartbeat) -> bool:
    """False once the link has been retired, or its device revoked."""
    seen = _seen(beat)
    with transaction.atomic():
        # The device's row first, as everywhere, so that this can't deadlock with a link that is closing.
        enrolled = Device.objects.filter(pk=link.device_id, revoked_at=None).update(**seen)
        if not enrolled or not Link.objects.filter(pk=link.pk).update(lease_until=seen["online_until"]):
            transaction.set_rollback(True)
            return False
        live.changed(*link.device.topics)
    return True


def update_readiness(link: Link, readiness: Readiness) -> None:
    with trail.changing(link.device.org_id):
        device = Device.objects.get(pk=link.device_id)
        _audit_policy(device, readiness)
        Device.objects.filter(pk=device.pk).update(reported_readiness=readiness.model_dump(mode="json"))
        live.changed(f"{device.id}.readiness", *device.topics)


def note_sequence(link: Link, sequence: int) -> None:
    Device.objects.filter(pk=link.device_id, ledger_epoch=link.ledger_epoch, ledger_sequence__lt=sequence).update(
        ledger_sequence=sequence
    )


def note_alive(link: Link, beside: str) -> None:
    """The link has answered a probe that was sent while that other link was open."""
    with trail.changing(link.device.org_id):
        if not Link.objects.filter(pk=beside, alive_beside=link.id).exists():
            Link.objects.filter(pk=link.pk).update(alive_beside=beside)
            live.changed(link_topic(link.device_id))
            return
        # Either copy's ledger lacks what the other ran, so neither's "never started" is proof any more.
        if Device.objects.filter(pk=link.device_id, cloned_at=None).update(
            cloned_at=now(), ledger_epoch=F("ledger_epoch") + 1
        ):
            device = Device.objects.get(pk=link.device_id)
            trail.record(Kind.DEVICE_CLONED, actor=device.actor, target=device, device_id=device.id)
            live.changed(*device.topics)


def retire_older_links(link: Link) -> None:
    """Once the older links have had their time to answer a probe."""
    older = Link.objects.filter(opened_at__lt=link.opened_at, device__cloned_at=None)
    _drop(link.device, older.exclude(alive_beside=link.id))


def close_link(link: Link) -> None:
    _drop(link.device, Link.objects.filter(pk=link.pk))


def expire_links(device_id: str) -> None:
    _drop(Device.objects.get(pk=device_id), Link.objects.filter(lease_until__lte=now()))


def _drop(device: Device, links: QuerySet[Link]) -> None:
    with trail.changing(device.org_id):
        Device.objects.select_for_update().only("id").get(pk=device.pk)
        if links.filter(device=device).delete()[0]:
            latest = device.links.aggregate(latest=Max("lease_until"))["latest"]
            Device.objects.filter(pk=device.pk).update(online_until=latest)
            live.changed(link_topic(device.id), *device.topics)
