"""Who may see an action: whoever may see its device. One on files holds their text, so only the device's owner may."""

from django.db.models import Q, QuerySet

from apps.actions.models import Action
from apps.actions.states import Reason, State
from apps.audit.actors import Actor
from apps.core.errors import find
from apps.devices.access import devices_filter
from edge_agent.protocol.operations import OPERATIONS
from edge_agent.protocol.terms import ResourceKind

_ON_FILES = [name for name, operation in OPERATIONS.items() if operation.resources is ResourceKind.FOLDER]


def visible_actions(actor: Actor) -> QuerySet[Action]:
    not_private = Q(device__owner=actor.user_id) | ~Q(op__in=_ON_FILES)
    rows = Action.objects.filter(devices_filter(actor, through="device__"), not_private)
    return rows.select_related("device", "approver", "finding")


def access_action(actor: Actor, action_id: str) -> Action:
    return find(visible_actions(actor), action_id)


# An unknown outcome that nobody has looked into. A lost read changed nothing, so it needs nobody.
UNRECONCILED = Q(state=State.UNKNOWN, finding=None) & ~Q(reason=Reason.RESULT_UNAVAILABLE)
