from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy

from apps.devices.access import Right, require
from apps.devices.models import Device
from apps.devices.views.detail import frame
from apps.portal.pages import PageRequest, page

# Keys that the viewer's own system would keep, or that a phone lacks, by their KeyboardEvent codes.
SPECIAL_KEYS = [
    ("Ctrl+Alt+Delete", "ControlLeft AltLeft Delete"),
    ("Alt+Tab", "AltLeft Tab"),
    ("Alt+F4", "AltLeft F4"),
    ("Super", "MetaLeft"),
    ("Print Screen", "PrintScreen"),
    ("Ctrl+Alt+Home", "ControlLeft AltLeft Home"),
    ("Escape", "Escape"),
    ("Tab", "Tab"),
    (gettext_lazy("Up"), "ArrowUp"),
    (gettext_lazy("Down"), "ArrowDown"),
    (gettext_lazy("Left"), "ArrowLeft"),
    (gettext_lazy("Right"), "ArrowRight"),
]
# Named in the page, so that the browser needs no round trip for each level of imports.
_OWN = ("clipboard", "direct", "gauges", "keyboard", "link", "mouse", "relayed", "screen", "toolbar", "touch")
MODULES = ["js/connection.js", "js/pipe.js", *(f"js/desktop/{name}.js" for name in _OWN)]


def context(device: Device, *, watch_only: bool) -> dict[str, Any]:
    sessions = device.readiness.sessions if device.readiness else []
    return {"sessions": sessions, "special_keys": SPECIAL_KEYS, "modules": MODULES, "watch_only": watch_only}


@page("GET")
def desktop(request: PageRequest, device: Device) -> HttpResponse:
    require(request.actor, device, Right.WATCH)
    around = frame(request, device, "desktop")
    watch_only = Right.DESKTOP not in around["may"]
    return render(request, "connections/desktop.html", around | context(device, watch_only=watch_only))
