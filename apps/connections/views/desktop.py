from django.http import HttpResponse
from django.shortcuts import render

from apps.devices.access import Right, require
from apps.devices.models import Device
from apps.devices.views.detail import frame
from apps.portal.pages import PageRequest, page


@page("GET")
def desktop(request: PageRequest, device: Device) -> HttpResponse:
    require(request.actor, device, Right.DESKTOP)
    return render(request, "connections/desktop.html", frame(request, device, "desktop"))
