from django.http import HttpResponse
from django.shortcuts import render

from apps.devices.access import Right, require
from apps.devices.models import Device
from apps.devices.views.detail import frame
from apps.portal.pages import PageRequest, page


@page("GET")
def files(request: PageRequest, device: Device) -> HttpResponse:
    require(request.actor, device, Right.FILES)
    return render(request, "connections/files.html", frame(request, device, "files"))
