"""The portal's menus. A new part of the product is one more line in one of these tables."""

from collections.abc import Collection
from dataclasses import dataclass

from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest
from django.urls import reverse

from apps.accounts.access import memberships
from apps.accounts.models import ADMINS, AUDIT_READERS, WORKERS, Membership
from apps.actions.access import UNRECONCILED, to_decide
from apps.actions.models import Action
from apps.actions.states import State
from apps.audit.actors import Actor
from apps.devices.access import Right
from apps.grants.access import visible_requests
from apps.grants.models import PermissionRequest
from apps.schedules.access import visible_tasks
from apps.schedules.models import Task

CHOSEN_ORG = "org"
ADMIN, WORKER, AUDIT_READER = "admin", "worker", "audit reader"
NEEDS_A_PERSON = Q(state=State.PROPOSED) | UNRECONCILED


@dataclass(frozen=True)
class Entry:
    label: str
    icon: str
    route: str
    # What the viewer must hold for the entry to be listed. The page behind it checks for itself.
    needs: str = ""


MAIN = (
    Entry("Devices", "server-2", "devices"),
    Entry("Approvals", "inbox", "approvals"),
    Entry("Tasks", "calendar-time", "tasks"),
    Entry("Grants", "key", "grants"),
    Entry("Actions", "history", "actions"),
    Entry("Audit log", "notebook", "audit", AUDIT_READER),
    Entry("Settings", "settings", "settings"),
)
DEVICE_TABS = (
    Entry("Overview", "activity", "device"),
    Entry("Assistant", "sparkles", "assistant", Right.ASSISTANT),
    Entry("Desktop", "device-desktop", "desktop", Right.WATCH),
    Entry("Terminal", "terminal-2", "terminal", Right.TERMINAL),
    Entry("Files", "folder", "files", Right.FILES),
    Entry("Inspect", "list-search", "inspect", Right.READ),
    Entry("Run", "player-play", "run", Right.TEMPLATE),
    Entry("Access", "users", "device-access"),
)
SETTINGS = (
    Entry("Model", "sparkles", "model", ADMIN),
    Entry("Policy", "shield-check", "policy"),
    Entry("Templates", "template", "templates"),
    Entry("Notifications", "bell", "notifications", ADMIN),
    Entry("API tokens", "key", "api-tokens"),
)


def standing(role: str) -> list[str]:
    classes = {ADMIN: ADMINS, WORKER: WORKERS, AUDIT_READER: AUDIT_READERS}
    return [name for name, roles in classes.items() if role in roles]


def links(entries: tuple[Entry, ...], row_id: str, held: Collection[str]) -> list[tuple[Entry, str]]:
    return [(entry, reverse(entry.route, args=[row_id])) for entry in entries if not entry.needs or entry.needs in held]


def section_of(request: HttpRequest) -> str:
    """The main entry that a page belongs under, which its route names by the first word that is one."""
    route = request.resolver_match.route if request.resolver_match else ""
    words = route.replace("conversations", "devices").replace("groups", "devices").split("/") if route else ["devices"]
    return next((word for word in words if any(entry.route == word for entry in MAIN)), "")


def own_memberships(request: HttpRequest, actor: Actor) -> list[Membership]:
    """First the one that the page is about, or else the one that was last chosen."""
    wanted = getattr(request, "org_id", None) or request.session.get(CHOSEN_ORG)
    rows = memberships(actor).select_related("org").order_by("created_at")
    return sorted(rows, key=lambda member: member.org_id != wanted)


def inbox(actor: Actor, org_id: str) -> QuerySet[Action]:
    return to_decide(actor).filter(org=org_id)


def paused_tasks(actor: Actor, org_id: str) -> QuerySet[Task]:
    """Those that the Manager paused, which someone must look at."""
    return visible_tasks(actor).filter(org=org_id, state=Task.State.PAUSED).exclude(reason=Task.Reason.BY_PERSON)


def inbox_count(actor: Actor, org_id: str) -> int:
    waiting = inbox(actor, org_id).filter(state__in=(State.PROPOSED, State.UNKNOWN))
    count: int = waiting.aggregate(count=Count("pk", filter=NEEDS_A_PERSON))["count"]
    requests = visible_requests(actor).filter(
        org=org_id, state=PermissionRequest.State.PENDING, device__owner=actor.user_id
    )
    # An unknown outcome is counted once, as its action.
    return count + requests.count() + paused_tasks(actor, org_id).exclude(reason=Task.Reason.UNKNOWN_OUTCOME).count()
