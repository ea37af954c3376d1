"""The instance operator's pages."""

from collections.abc import Callable
from functools import wraps

from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from apps.accounts import invitations, operators, tenants
from apps.accounts.models import INSTANCE, Instance, instance, open_invitations
from apps.accounts.quotas import Quota, QuotaChanges
from apps.accounts.views.counts import gauges, used_by
from apps.accounts.views.members import link_or_nothing
from apps.audit.models import Event
from apps.core.errors import find, parse
from apps.portal.pages import PageRequest, View, go, made_once, page, paged, posted, queried, show, stay
from apps.portal.sentences import tell


def operator_page(*methods: str) -> Callable[[View], View]:
    """To anyone else there is nothing here, whatever the method."""

    def decorate(view: View) -> View:
        guarded = page(*methods)(view)

        @page("GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
        @wraps(view)
        def handle(request: PageRequest, **ids: str) -> HttpResponse:
            operators.require_operator(request.actor)
            return guarded(request, **ids)

        return handle

    return decorate


def _typed_quotas(request: PageRequest) -> dict[str, str | None]:
    """A blank is no limit, and digits may be grouped."""
    typed = {quota.value: request.POST[quota] for quota in Quota if quota in request.POST}
    return {name: "".join(text.replace(",", " ").split()) or None for name, text in typed.items()}


@operator_page("GET", "POST")
def organizations(request: PageRequest) -> HttpResponse:
    if request.method == "POST":
        given = parse(tenants.NewTenant, posted(request, "name", "email", "send_email"))
        link = made_once(
            request,
            given.as_json(),
            lambda: link_or_nothing(request, tenants.create_tenant(given, actor=request.actor)),
        )
        return render(request, "people/_invited.html", {"link": link, "email": given.email})
    wanted = queried(request).get("q", "")[:100]
    listed = paged(request, tenants.tenants(request.actor).filter(name__icontains=wanted).order_by("name", "pk"))
    used = used_by([org.id for org in listed.rows])
    context = {
        "page": listed,
        "rows": [(org, used[org.id][Quota.MEMBERS], gauges(org, used[org.id])) for org in listed.rows],
        "wanted": wanted,
        "has_mail": invitations.has_mail(),
    }
    return show(request, "instance/organizations.html", "instance/_organizations.html", context)


@operator_page("GET", "POST")
def organization(request: PageRequest, tenant_id: str) -> HttpResponse:
    org = find(tenants.tenants(request.actor), tenant_id)
    if request.method == "POST":
        tenants.set_quotas(org, parse(QuotaChanges, _typed_quotas(request)), actor=request.actor)
        return go(request, "instance-org", org.id, saying=_("The quotas are saved."))
    used = used_by([org.id])[org.id]
    context = {
        "tenant": org,
        "gauges": gauges(org, used),
        "awaits_owner": not used[Quota.MEMBERS],
        "invitation": open_invitations().filter(org=org, founding=True).first(),
        "has_mail": invitations.has_mail(),
    }
    return render(request, "instance/organization.html", context)


@operator_page("POST")
def invite_first_owner(request: PageRequest, tenant_id: str) -> HttpResponse:
    org = find(tenants.tenants(request.actor), tenant_id)
    given = parse(tenants.FirstOwner, posted(request, "email", "send_email"))
    link = made_once(
        request,
        given.as_json(),
        lambda: link_or_nothing(request, tenants.invite_first_owner(org, given, actor=request.actor)),
    )
    return render(request, "people/_invited.html", {"link": link, "email": given.email})


@operator_page("POST")
def suspend(request: PageRequest, tenant_id: str) -> HttpResponse:
    tenants.set_suspended(find(tenants.tenants(request.actor), tenant_id), True, actor=request.actor)
    return go(request, "instance-org", tenant_id)


@operator_page("POST")
def resume(request: PageRequest, tenant_id: str) -> HttpResponse:
    tenants.set_suspended(find(tenants.tenants(request.actor), tenant_id), False, actor=request.actor)
    return go(request, "instance-org", tenant_id, saying=_("The suspension is lifted."))


@operator_page("GET")
def accounts(request: PageRequest) -> HttpResponse:
    wanted = queried(request).get("q", "")[:254]
    rows = tenants.accounts(request.actor).filter(email__icontains=wanted).annotate(orgs=Count("memberships"))
    context = {"page": paged(request, rows.order_by("email")), "wanted": wanted}
    return show(request, "instance/accounts.html", "instance/_accounts.html", context)


@operator_page("POST")
def deactivate(request: PageRequest, account_id: str) -> HttpResponse:
    user = find(tenants.accounts(request.actor), account_id)
    tenants.set_active(user, False, actor=request.actor)
    return stay(request, "instance-accounts", saying=_("%(email)s is deactivated.") % {"email": user.email})


@operator_page("POST")
def activate(request: PageRequest, account_id: str) -> HttpResponse:
    user = find(tenants.accounts(request.actor), account_id)
    tenants.set_active(user, True, actor=request.actor)
    return stay(request, "instance-accounts", saying=_("%(email)s can sign in again.") % {"email": user.email})


@operator_page("POST")
def confirm_address(request: PageRequest, account_id: str) -> HttpResponse:
    tenants.confirm_address(find(tenants.accounts(request.actor), account_id), actor=request.actor)
    return stay(request, "instance-accounts", saying=_("The address is confirmed."))


@operator_page("POST")
def release_address(request: PageRequest, account_id: str) -> HttpResponse:
    user = find(tenants.accounts(request.actor), account_id)
    tenants.release_address(user, actor=request.actor)
    said = _("The address is free. Its former account now signs in as %(email)s.") % {"email": user.email}
    return stay(request, "instance-accounts", saying=said)


@operator_page("GET", "POST")
def settings(request: PageRequest) -> HttpResponse:
    if request.method == "POST":
        given = parse(tenants.InstanceChanges, posted(request, "founders"))
        typed = parse(QuotaChanges, _typed_quotas(request))
        tenants.change_instance(given.model_copy(update={"quotas": typed}), actor=request.actor)
        return stay(request, "instance-settings", saying=_("The settings are saved."))
    row = instance()
    context = {"instance": row, "founders": Instance.Founders.choices, "gauges": gauges(row, {})}
    return render(request, "instance/settings.html", context)


@operator_page("GET")
def log(request: PageRequest) -> HttpResponse:
    listed = paged(request, Event.objects.filter(org_id=INSTANCE).order_by("-sequence"))
    return render(request, "instance/log.html", {"page": listed, "told": tell(request.actor, INSTANCE, listed.rows)})
