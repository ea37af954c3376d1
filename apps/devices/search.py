"""Finding devices."""

from typing import Annotated

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils.timezone import now
from pydantic import BaseModel, Field, StringConstraints

from apps.core.text import one_line
from apps.devices.access import owners_in_place
from apps.devices.models import Device, Tag
from edge_agent.protocol.base import Id, NoNul

MAX_WORDS = 8
_Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=500), NoNul]


class Search(BaseModel):
    q: _Text = Field("", description="Words, each of which is in the name, host name, system, or a tag.")
    group: Id | None = None
    tag: _Text = ""
    owner: Id | None = None
    online: bool | None = None
    orphaned: bool = Field(False, description="Only those whose owner has left, or can no longer own devices.")
    revoked: bool = False

    def narrow(self, devices: QuerySet[Device]) -> QuerySet[Device]:
        found = Q(revoked_at__isnull=not self.revoked)
        for word in self.q.split()[:MAX_WORDS]:
            found &= (
                Q(name__icontains=word)
                | Q(pk__in=Tag.objects.filter(name__contains=word.lower()).values("device"))
                | Q(reported_facts__hostname__icontains=word)
                | Q(reported_facts__os__icontains=word)
            )
        if self.online is not None:
            online = Q(online_until__gt=now())
            found &= online if self.online else ~online
        if self.orphaned:
            found &= ~Q(Exists(owners_in_place().filter(org=OuterRef("org"), user=OuterRef("owner"))))
        exactly = {"groups": self.group, "tags__name": one_line(self.tag).lower(), "owner": self.owner}
        return devices.filter(found, **{name: value for name, value in exactly.items() if value})
