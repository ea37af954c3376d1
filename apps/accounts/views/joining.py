"""The page behind an invitation's link, which needs no sign-in."""

from allauth.account.utils import perform_login
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from apps.accounts import joining
from apps.accounts.access import person
from apps.accounts.models import ROLE_MEANINGS, Membership, Role, User
from apps.audit.actors import Surface
from apps.core import limits
from apps.core.errors import Missing, Refusal, parse
from apps.portal.navigation import CHOSEN_ORG
from apps.portal.pages import PageRequest, go, posted, refused, show

TRIES_PER_MINUTE = 20


def invitation(request: PageRequest, token: str) -> HttpResponse:
    try:
        ticket = joining.ticket_of(token)
        return _use(request, token, ticket) if request.method == "POST" else _show(request, token, ticket)
    except Missing:
        if request.htmx:  # It ended while the page was open.
            return go(request, "invitation", token)
        return render(request, "people/invitation_gone.html", status=404)
    except Refusal as refusal:
        return refused(request, refusal)


def _show(request: PageRequest, token: str, ticket: joining.Ticket) -> HttpResponse:
    offer, account = ticket.invitation, joining.account_behind(ticket)
    user = request.user if isinstance(request.user, User) else None
    context = {
        "token": token,
        "ticket": ticket,
        "invitation": offer,
        "meaning": ROLE_MEANINGS[Role(offer.role)],
        "is_member": user and Membership.objects.filter(org=offer.org_id, user=user).exists(),
        "has_account": account is not None,
        "may_release": account and joining.may_release(account),
    }
    return show(request, "people/invitation.html", "people/_invitation_mail.html", context)


def _use(request: PageRequest, token: str, ticket: joining.Ticket) -> HttpResponse:
    limits.spend("tries", ticket.invitation.id, per_minute=TRIES_PER_MINUTE)
    if isinstance(request.user, User):
        joining.accept(token, actor=person(request.user, Surface.PORTAL))
        onward = "home"
    else:
        given = parse(joining.Newcomer, posted(request, "email", "password"))
        if ticket.needs_mail:
            joining.ask_for_mail(token, given)
            return go(request, "invitation", token)
        user = joining.sign_up(token, given, release="release" in request.POST)[1]
        onward = perform_login(request, user, redirect_url="/").url
    org = ticket.invitation.org
    request.session[CHOSEN_ORG] = org.id
    return go(request, onward, saying=_("You have joined %(org)s.") % {"org": org.name})
