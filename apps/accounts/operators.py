"""Who runs the instance. An operator manages organizations from outside, and has no right inside any."""

from apps.accounts import addresses, members
from apps.accounts.models import INSTANCE, User, open_invitations
from apps.audit import trail
from apps.audit.actors import COMMAND_LINE, Actor
from apps.audit.kinds import Kind
from apps.core.errors import Invalid, Missing


def is_operator(actor: Actor) -> bool:
    return actor.is_person and User.objects.filter(pk=actor.id, is_operator=True, is_active=True).exists()


def require_operator(actor: Actor) -> None:
    if actor != COMMAND_LINE and not is_operator(actor):
        raise Missing


def operator_addresses() -> list[str]:
    return list(User.objects.filter(is_operator=True).order_by("email").values_list("email", flat=True))


def account_of(email: str) -> User:
    """For the command line."""
    try:
        return User.objects.get_by_natural_key(email)
    except User.DoesNotExist:
        raise Invalid(f"nobody has the address {email}") from None


def set_operator(user: User, wanted: bool, *, actor: Actor = COMMAND_LINE) -> None:
    with trail.changing(INSTANCE):
        user.refresh_from_db()
        if user.is_operator == wanted:
            return
        if wanted:
            addresses.require_proved(user)
        else:
            withdraw_word_of(user, actor=actor)
        user.is_operator = wanted
        user.save(update_fields=["is_operator"])
        trail.record(Kind.OPERATOR_SWITCHED, actor=actor, target=user.as_subject(INSTANCE), operator=wanted)


def withdraw_word_of(user: User, *, actor: Actor) -> None:
    """Of one who stops being an operator: their invitations found nothing, and prove no address."""
    theirs = open_invitations().filter(inviter=user)
    members.withdraw_invitations(theirs.filter(founding=True), actor=actor)
    theirs.update(vouched=False)
