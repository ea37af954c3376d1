"""How each device's agent stands to the one that this Manager serves."""

from enum import StrEnum

from django.db.models import Case, Count, F, OuterRef, Q, QuerySet, Subquery, TextField, Value, When
from django.db.models.fields.json import KT
from django.db.models.functions import Coalesce

from apps.devices import agent_wheel
from apps.devices.models import Device
from apps.updates.models import OPEN, Update
from edge_agent.protocol import RELEASE
from edge_agent.protocol.upkeep import Willingness, release_order


class Standing(StrEnum):
    CURRENT = "current"
    OUTDATED = "outdated"
    NEWER = "newer"
    UNKNOWN = "unknown"  # It has never connected.


def _standing(release: str, build: str, willingness: str) -> Standing:
    if not release:
        return Standing.UNKNOWN
    if release_order(release) != release_order(RELEASE):
        return Standing.OUTDATED if release_order(release) < release_order(RELEASE) else Standing.NEWER
    # An agent that was installed in another way has only its release to go by. One that knows no updates is older.
    return Standing.CURRENT if willingness and build in ("", agent_wheel.sha256()) else Standing.OUTDATED


def willingness_of(device: Device) -> str:
    """Empty for an agent that knows of no updates."""
    readiness = device.readiness
    return readiness.updates.willingness if readiness and readiness.updates else ""


def standing_of(device: Device) -> Standing:
    facts = device.facts
    return _standing(facts.release, facts.build, willingness_of(device)) if facts else Standing.UNKNOWN


def _text(path: str) -> Coalesce:
    return Coalesce(KT(path), Value(""), output_field=TextField())


def agents(org_id: str) -> QuerySet[Device]:
    return Device.objects.filter(org=org_id, revoked_at=None).annotate(
        release=_text("reported_facts__release"),
        build=_text("reported_facts__build"),
        willingness=_text("reported_readiness__updates__willingness"),
    )


class Census:
    """An organization's agents, from one query. Versions are compared here, since no database can."""

    def __init__(self, org_id: str) -> None:
        self.agents = agents(org_id)
        self._is_free = Q(panic_at=None) & ~Q(pk__in=Update.objects.filter(state__in=OPEN).values("device"))
        kinds = self.agents.values_list(F("release"), F("build"), F("willingness")).order_by()
        kinds = kinds.annotate(count=Count("pk"), free=Count("pk", filter=self._is_free))
        self.total = self.outdated = self.updatable = 0
        for release, build, willingness, count, free in kinds:
            self.total += count
            if _standing(release, build, willingness) is Standing.OUTDATED:
                self.outdated += count
                self.updatable += free * (willingness == Willingness.ALLOW)
        order = {release: release_order(release) for release, *_ in kinds if release}
        older = [release for release, numbers in order.items() if numbers < release_order(RELEASE)]
        same = [release for release, numbers in order.items() if numbers == release_order(RELEASE)]
        other_build = Q(willingness="") | ~Q(build__in=("", agent_wheel.sha256()))
        self._is_outdated = Q(release__in=older) | (Q(release__in=same) & other_build)

    def outdated_first(self) -> QuerySet[Device]:
        first = [Case(When(self._is_outdated, then=0), default=1)] if 0 < self.outdated < self.total else []
        return self.agents.order_by(*first, "name", "created_at")

    def updatable_devices(self) -> QuerySet[Device]:
        return self.agents.filter(self._is_outdated, self._is_free, Q(willingness=Willingness.ALLOW))


def last_updates(devices: list[Device]) -> dict[str, Update]:
    """By device. What was asked for in a former organization stays there."""
    latest = Update.objects.filter(device=OuterRef("pk"), org=OuterRef("org")).order_by("-created_at").values("pk")[:1]
    ids = Device.objects.filter(pk__in=[device.id for device in devices]).values(last=Subquery(latest))
    return {update.device_id: update for update in Update.objects.filter(pk__in=ids)}
