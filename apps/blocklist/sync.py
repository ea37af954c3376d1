"""Bringing each device's copy of the rules in line.

A device takes only a revision above the one that it holds, and reports the digest of its rules. The digest says whether
it is in line, and the revision that it is sent is raised past its own. So a device that comes from another
organization, or that is ahead of a restored Manager, takes the present rules, and what one device reports changes
nothing for the others.
"""

from dataclasses import dataclass

from django.db.models import Count, F, Q, QuerySet, TextField, Value
from django.db.models.fields.json import KT
from django.db.models.functions import Coalesce
from django.utils.timezone import now

from apps.blocklist.models import Blocklist
from apps.blocklist.rules import rules_of
from apps.core import keys
from apps.devices.models import Device, Link
from edge_agent.protocol.base import canonical
from edge_agent.protocol.blocklist.patterns import digest_of_rules
from edge_agent.protocol.frames import Rules
from edge_agent.protocol.signatures import Purpose, sign
from edge_agent.protocol.upkeep import MAX_REVISION, NO_RULES, HeldRules, RuleSet


class Sync:
    """For one link."""

    def __init__(self, link: Link) -> None:
        self._link, self._sent = link, HeldRules()

    def frames(self, held: HeldRules | None, org_id: str, revision: int | None, digest: str | None) -> list[Rules]:
        """`held` is None for an agent that knows of no such rules. The rest is the device's organization's, now."""
        if held is None:
            return []
        latest = max(held, self._sent, key=lambda each: each.revision)
        if latest.digest == (digest or NO_RULES) or latest.revision == MAX_REVISION:
            return []
        rules, revision = rules_of(org_id), max(revision or 0, latest.revision + 1)
        self._sent = HeldRules(revision=revision, digest=digest_of_rules(rules))
        signed = RuleSet(device=self._link.device_id, link=self._link.id, revision=revision, rules=rules)
        text = canonical(signed.as_json()).decode()
        return [Rules(seal=text, signature=sign(keys.signing_key(), Purpose.RULES, text))]


def _devices() -> QuerySet[Device]:
    return Device.objects.filter(revoked_at=None).alias(
        held=Coalesce(KT("reported_readiness__blocklist__digest"), Value(""), output_field=TextField()),
        wanted=Coalesce("org__blocklist__digest", Value(NO_RULES), output_field=TextField()),
    )


_CURRENT = Q(held=F("wanted"))
_UNABLE = Q(held="", reported_readiness__isnull=False)


def lagging() -> QuerySet[Device]:
    """Those that could take the present rules now, and have not."""
    return _devices().filter(~_CURRENT, ~Q(held=""), online_until__gt=now())


def without_the_rules(org_id: str) -> QuerySet[Device]:
    return _devices().filter(~_CURRENT, org=org_id)


@dataclass(frozen=True)
class Spread:
    revision: int
    devices: int
    current: int
    unable: int

    @property
    def behind(self) -> int:
        return self.devices - self.current - self.unable


def spread(org_id: str) -> Spread:
    revision = Blocklist.objects.filter(org=org_id).values_list("revision", flat=True).first()
    counted = {"devices": Count("pk"), "current": Count("pk", filter=_CURRENT), "unable": Count("pk", filter=_UNABLE)}
    rows = _devices().filter(org=org_id).annotate(held=F("held"), wanted=F("wanted"))
    return Spread(revision=revision or 0, **rows.aggregate(**counted))
