"""The command templates that an organization can use: the built-in ones and its own."""

from dataclasses import dataclass

from django.db.models import QuerySet
from django.utils.timezone import now

from apps.accounts.access import require_admin_in_person
from apps.accounts.models import Organization
from apps.audit import trail
from apps.audit.actors import Actor
from apps.audit.kinds import Kind
from apps.core.errors import Conflict
from apps.grants.builtin_templates import BUILT_IN
from apps.grants.models import CommandTemplate
from edge_agent.protocol.base import digest_of
from edge_agent.protocol.templates import Template

MAX_TEMPLATES = 500


@dataclass(frozen=True)
class Listed:
    template: Template
    # None for a built-in one.
    id: str | None = None


def own_templates(org_id: str) -> QuerySet[CommandTemplate]:
    return CommandTemplate.objects.filter(org=org_id, removed_at=None)


def catalogue(org_id: str) -> list[Listed]:
    listed = {name: Listed(template) for name, template in BUILT_IN.items()}
    listed |= {row.name: Listed(row.template, row.id) for row in own_templates(org_id)}
    return [listed[name] for name in sorted(listed)]


def find_template(org_id: str, name: str) -> Template | None:
    # The organization's own comes first, so a built-in one that a later release adds never takes its place.
    own = next(iter(own_templates(org_id).filter(name=name)), None)
    return own.template if own else BUILT_IN.get(name)


def create_template(org: Organization, template: Template, *, actor: Actor) -> CommandTemplate:
    require_admin_in_person(actor, org.id, "add a template")
    with trail.changing(org.id):
        if own_templates(org.id).filter(name=template.name).exists():
            problem = f"There is a template named {template.name} already."
            raise Conflict(problem, code="name_taken", fields={"name": [problem]})
        if own_templates(org.id).count() >= MAX_TEMPLATES:
            raise Conflict(f"An organization can have {MAX_TEMPLATES} templates. Remove one first.", code="too_many")
        row = CommandTemplate.objects.create(org=org, name=template.name, definition=template.as_json())
        trail.record(
            Kind.TEMPLATE_CREATED, actor=actor, target=row, op_class=template.op_class, digest=digest_of(row.definition)
        )
    return row


def remove_template(row: CommandTemplate, *, actor: Actor) -> None:
    require_admin_in_person(actor, row.org_id, "remove a template")
    with trail.changing(row.org_id):
        if own_templates(row.org_id).filter(pk=row.pk).update(removed_at=now()):
            trail.record(Kind.TEMPLATE_REMOVED, actor=actor, target=row)
