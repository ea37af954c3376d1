"""A conversation is its owner's alone, and only while they own its device."""

from django.db.models import QuerySet

from apps.accounts.access import roles
from apps.assistant.models import Conversation
from apps.audit.actors import Actor
from apps.core.errors import find


def visible_conversations(actor: Actor) -> QuerySet[Conversation]:
    orgs = roles(actor)
    return Conversation.objects.filter(
        owner=actor.user_id, device__owner=actor.user_id, org__in=orgs, device__org__in=orgs
    ).select_related("device")


def access_conversation(actor: Actor, conversation_id: str) -> Conversation:
    return find(visible_conversations(actor), conversation_id)
