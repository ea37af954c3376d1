"""Making a template from a free-form command: the device's owner suggests it, and an admin reviews it."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated

from django.db.models import Q, QuerySet
from django.utils.timezone import now
from django.utils.translation import gettext as _
from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from apps.accounts.access import require_admin_in_person, require_person, roles
from apps.accounts.models import ADMINS, Organization
from apps.audit import trail
from apps.audit.actors import Actor
from apps.audit.kinds import Kind
from apps.blocklist import rules
from apps.core import live
from apps.core.errors import Conflict, Forbidden, TooMany, find
from apps.core.text import one_line
from apps.devices.access import Right, rights
from apps.devices.models import Device
from apps.grants import templates
from apps.grants.models import TemplateSuggestion
from edge_agent.protocol import blocklist
from edge_agent.protocol.base import NoNul, Strict, digest_of, lowered
from edge_agent.protocol.commands import TemplateName
from edge_agent.protocol.plans import Plan
from edge_agent.protocol.templates import Script, Template
from edge_agent.protocol.terms import OpClass, Shell

MAX_WAITING_PER_PERSON = 20

State = TemplateSuggestion.State
Description = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300), NoNul, AfterValidator(one_line)
]


class NewSuggestion(Strict):
    name: TemplateName
    description: Description = Field(description="What it does and when to use it.")


class Acceptance(Strict):
    op_class: Annotated[OpClass, BeforeValidator(lowered)] = Field(alias="class")
    name: TemplateName | None = Field(None, description="In place of the suggested one.")
    description: Description | None = Field(None, description="In place of the suggested one.")


class Declining(Strict):
    note: Annotated[str, StringConstraints(max_length=300), NoNul, AfterValidator(one_line)] = Field(
        "", description="Shown to whoever suggested it."
    )


@dataclass(frozen=True)
class Command:
    """What is needed of an action, which belongs to a higher app."""

    action_id: str
    device: Device
    plan: Plan
    # Set where a model wrote it.
    written_at: datetime | None = None
    written_by_model: str = ""


def visible_suggestions(actor: Actor) -> QuerySet[TemplateSuggestion]:
    """Until it is accepted, the text is known only to its author and the admins."""
    held = roles(actor)
    reviewed = [org_id for org_id, role in held.items() if role in ADMINS]
    rows = TemplateSuggestion.objects.filter(Q(org__in=reviewed) | Q(author=actor.user_id), org__in=held)
    return rows.select_related("author", "decided_by")


def access_suggestion(actor: Actor, org: Organization, suggestion_id: str) -> TemplateSuggestion:
    return find(visible_suggestions(actor).filter(org=org), suggestion_id)


def waiting_suggestions(actor: Actor, org_id: str) -> QuerySet[TemplateSuggestion]:
    """Those that this person can review, oldest first."""
    if roles(actor).get(org_id) not in ADMINS:
        return TemplateSuggestion.objects.none()
    rows = TemplateSuggestion.objects.filter(org=org_id, state=State.WAITING)
    return rows.select_related("author").order_by("created_at")


def script_of(plan: Plan) -> Script:
    return Script(Shell(plan.input["shell"]), plan.input["command"]).inside(plan.cwd)


def frozen_argv(command: Command, *, actor: Actor) -> list[str]:
    """The argv of a template that runs the same text, or a refusal that says why there can be none."""
    plan = command.plan
    if not actor.is_person or Right.FREE_FORM not in rights(actor, command.device):
        raise Forbidden("Only the device's owner, signed in, can suggest a template from this command.")
    if plan.basis != "free_form":
        raise Conflict(_("Only a free-form command can be made into a template."), code="not_free_form")
    try:
        argv = script_of(plan).argv()
    except ValueError as error:
        raise Conflict(_("The command %(problem)s.") % {"problem": error}, code="does_not_fit") from None
    _refuse_blocked(rules.blocked_by(command.device.org_id, plan))
    return argv


def _refuse_blocked(match: blocklist.Match | None) -> None:
    if match:
        raise Conflict(_("The command is on the blocklist. %(why)s") % {"why": match.explanation}, code="blocklist")


def _refuse_taken(org_id: str, name: str) -> None:
    # A built-in name too: whoever runs `disk_free` must not get someone's script in its place.
    if templates.find_template(org_id, name):
        raise templates.name_taken(name)


def suggest(command: Command, given: NewSuggestion, *, actor: Actor) -> TemplateSuggestion:
    """The same suggestion again, while it waits, is the same suggestion."""
    org_id = command.device.org_id
    with trail.changing(org_id):
        device = find(Device.objects.filter(org=org_id), command.device.pk)
        argv = frozen_argv(replace(command, device=device), actor=actor)
        waiting = TemplateSuggestion.objects.filter(org=org_id, state=State.WAITING)
        if same := waiting.filter(action_id=command.action_id).first():
            if (same.name, same.description, same.author_id) == (given.name, given.description, actor.id):
                return same
            raise Conflict(_("This command is waiting for review already."), code="already_suggested")
        _refuse_taken(org_id, given.name)
        if waiting.filter(author=actor.id).count() >= MAX_WAITING_PER_PERSON:
            problem = _("You have %(limit)s suggestions waiting for review. Withdraw one first.")
            raise TooMany(problem % {"limit": MAX_WAITING_PER_PERSON})
        suggestion = TemplateSuggestion.objects.create(
            org_id=org_id,
            action_id=command.action_id,
            author_id=actor.id,
            name=given.name,
            description=given.description,
            argv=argv,
            written_at=command.written_at,
            written_by_model=command.written_by_model,
        )
        trail.record(
            Kind.TEMPLATE_SUGGESTED,
            actor=actor,
            target=suggestion,
            device_id=device.id,
            action=command.action_id,
            digest=digest_of(argv),
        )
        live.changed(*suggestion.topics)
    return suggestion


def _for_decision(suggestion: TemplateSuggestion, to: State) -> TemplateSuggestion:
    """As it stands under the lock: still waiting, or decided this way already."""
    suggestion = TemplateSuggestion.objects.get(pk=suggestion.pk)
    if suggestion.state not in (State.WAITING, to):
        problem = _("This suggestion is no longer waiting: %(state)s.")
        raise Conflict(problem % {"state": suggestion.get_state_display()}, code="not_waiting")
    return suggestion


def _close(suggestion: TemplateSuggestion, to: State, actor: Actor) -> None:
    suggestion.state, suggestion.decided_by_id, suggestion.decided_at = to, actor.id, now()
    suggestion.save()
    live.changed(*suggestion.topics)


def accept(suggestion: TemplateSuggestion, given: Acceptance, *, actor: Actor) -> TemplateSuggestion:
    """The text is never the reviewer's to give, so what is accepted is what was shown."""
    require_admin_in_person(actor, suggestion.org_id, "review a suggested template")
    template = Template.model_validate(suggestion.template.as_json() | given.as_json())
    with trail.changing(suggestion.org_id):
        suggestion = _for_decision(suggestion, State.ACCEPTED)
        if suggestion.state == State.ACCEPTED:
            if suggestion.made and suggestion.made.versions.get(number=1).template == template:
                return suggestion
            raise Conflict(_("This suggestion was accepted already, in another form."), code="not_waiting")
        _refuse_blocked(blocklist.check_argv(template.render({}), rules=rules.rules_of(suggestion.org_id)))
        _refuse_taken(suggestion.org_id, template.name)
        suggestion.made = templates.create_template(suggestion.org, template, actor=actor, suggestion=suggestion.id)
        _close(suggestion, State.ACCEPTED, actor)
    return suggestion


def decline(suggestion: TemplateSuggestion, given: Declining, *, actor: Actor) -> TemplateSuggestion:
    require_admin_in_person(actor, suggestion.org_id, "review a suggested template")
    return _drop(suggestion, State.DECLINED, given.note, actor)


def withdraw(suggestion: TemplateSuggestion, *, actor: Actor) -> TemplateSuggestion:
    require_person(actor, "withdraw a suggested template")
    if suggestion.author_id != actor.id:
        raise Forbidden(_("Only whoever suggested a template can withdraw it."))
    return _drop(suggestion, State.WITHDRAWN, "", actor)


def _drop(suggestion: TemplateSuggestion, to: State, note: str, actor: Actor) -> TemplateSuggestion:
    with trail.changing(suggestion.org_id):
        suggestion = _for_decision(suggestion, to)
        if suggestion.state == State.WAITING:
            suggestion.note = note
            _close(suggestion, to, actor)
            trail.record(Kind.TEMPLATE_DECLINED, actor=actor, target=suggestion, outcome=to)
    return suggestion
