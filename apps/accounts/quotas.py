"""The limits that the instance's operator sets for an organization. Lowering one takes nothing away."""

from enum import StrEnum
from typing import Annotated

from django.utils.translation import gettext_lazy
from pydantic import Field

from apps.accounts.models import Organization, Quotas
from apps.core.errors import Conflict
from edge_agent.protocol.base import Strict


class Quota(StrEnum):
    DEVICES = "devices"
    MEMBERS = "members"
    MODEL_TOKENS = "model_tokens"

    @property
    def column(self) -> str:
        return f"max_{self}"


_REACHED = {
    Quota.DEVICES: gettext_lazy(
        "This organization's quota of devices, %(limit)s, is used up. Revoke one, or ask the instance's operator."
    ),
    Quota.MEMBERS: gettext_lazy(
        "This organization's quota of members, %(limit)s, is used up. Open invitations count. "
        "The instance's operator can raise it."
    ),
    Quota.MODEL_TOKENS: gettext_lazy(
        "This organization's quota of model tokens, %(limit)s a month, is used up. "
        "The instance's operator can raise it."
    ),
}


class QuotaChanges(Strict):
    """Null lifts a limit. One that is left out stays."""

    devices: Annotated[int, Field(ge=0, le=10**9)] | None = None
    members: Annotated[int, Field(ge=1, le=10**9)] | None = None
    model_tokens: Annotated[int, Field(ge=0, le=10**15)] | None = None

    def apply_to(self, row: Quotas) -> list[str]:
        """Gives the columns that now differ."""
        given = {Quota(name).column: value for name, value in self.model_dump(exclude_unset=True).items()}
        changed = [column for column, value in given.items() if getattr(row, column) != value]
        for column in changed:
            setattr(row, column, given[column])
        return changed


def limits(row: Quotas) -> dict[str, int | None]:
    return {quota.value: getattr(row, quota.column) for quota in Quota}


def limit_of(org_id: str, quota: Quota) -> int | None:
    limit: int | None = Organization.objects.filter(pk=org_id).values_list(quota.column, flat=True).first()
    return limit


def require_room(org_id: str, quota: Quota, *, used: int, adding: int = 1) -> None:
    """Count and call under the organization's lock, or two may take the last place."""
    limit = limit_of(org_id, quota)
    if limit is not None and used + adding > limit:
        raise Conflict(str(_REACHED[quota]) % {"limit": f"{limit:,}"}, code="quota_reached")
