"""An organization's tasks."""

from django.http import HttpResponse
from django.shortcuts import render

from apps.accounts.models import Membership
from apps.portal.pages import PageRequest, page


@page("GET")
def tasks(request: PageRequest, org: Membership) -> HttpResponse:
    return render(request, "tasks/list.html")
