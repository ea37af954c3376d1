"""Devices that gave the same output, as one group each."""

from dataclasses import dataclass

from django.db.models import Count, F, Min, QuerySet, Window
from django.db.models.functions import RowNumber

from apps.actions.models import Action
from apps.fleet.models import Target

NAMED = 5


@dataclass(frozen=True)
class Output:
    digest: str
    count: int
    # The first few of its targets, and the action of the first.
    targets: list[Target]
    action: Action


def grouped(targets: QuerySet[Target], start: int, stop: int) -> list[Output]:
    """The largest groups first, in three queries."""
    answered = targets.exclude(output="").exclude(action=None)
    sizes = answered.values_list("output").annotate(count=Count("pk"), first=Min("position"))
    counts = {digest: count for digest, count, _ in sizes.order_by("-count", "first")[start:stop]}
    ranked = answered.filter(output__in=counts).annotate(
        rank=Window(RowNumber(), partition_by=F("output"), order_by="position")
    )
    named: dict[str, list[Target]] = {}
    for target in ranked.filter(rank__lte=NAMED).select_related("device").order_by("position"):
        named.setdefault(target.output, []).append(target)
    actions = Action.objects.in_bulk([some[0].action_id for some in named.values()])
    return [
        Output(digest, count, named[digest], actions[named[digest][0].action_id])
        for digest, count in counts.items()
        if digest in named
    ]
