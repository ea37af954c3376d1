"""One device: its overview, the frame around its tabs, and what a person changes about it."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from apps.actions import stops
from apps.actions.access import visible_actions
from apps.actions.checks import effective_mode
from apps.connections.access import visible_connections
from apps.core.errors import parse
from apps.core.text import visible
from apps.devices import upkeep
from apps.devices.access import rights
from apps.devices.models import Device
from apps.devices.tags import typed_tags
from apps.grants.policy import policy_of
from apps.portal.navigation import DEVICE_TABS, links
from apps.portal.pages import PageRequest, go, page, posted, show, stay

NOTABLE_SKEW_S = 30
RECENT_ACTIONS = 8


def frame(request: PageRequest, device: Device, tab: str) -> dict[str, Any]:
    """The context of devices/frame.html, which each tab extends."""
    held = rights(request.actor, device)
    return {
        "device": device,
        "may": {right.name.lower(): device.revoked_at is None for right in held},
        "tabs": links(DEVICE_TABS, device.id, held),
        "tab": tab,
        "unlock_line": upkeep.agent_line(device, "unlock"),
    }


@page("GET")
def header(request: PageRequest, device: Device) -> HttpResponse:
    return render(request, "devices/_header.html", frame(request, device, ""))


@page("GET")
def overview(request: PageRequest, device: Device) -> HttpResponse:
    policy = policy_of(device.org_id)
    recent = visible_actions(request.actor).filter(device=device).select_related("user").defer("result")
    context = {
        "policy": policy,
        "mode": effective_mode(device, policy),
        "raise_line": upkeep.agent_line(device, "config", "set", "ceiling", "confirm"),
        "skewed": abs(device.clock_skew_s) >= NOTABLE_SKEW_S,
        "connections": visible_connections(request.actor).filter(device=device).exclude(lease_until=None),
        "actions": recent.order_by("-created_at")[:RECENT_ACTIONS],
    }
    return show(request, "devices/overview.html", "devices/_overview.html", frame(request, device, "device") | context)


@page("POST")
def change(request: PageRequest, device: Device) -> HttpResponse:
    given = posted(request, "name", "assistant_enabled")
    if "tags" in request.POST:
        given["tags"] = typed_tags(request.POST["tags"])
    upkeep.change_device(device, parse(upkeep.DeviceChange, given), actor=request.actor)
    return stay(request, "device", device.id)


@page("POST")
def revoke(request: PageRequest, device: Device) -> HttpResponse:
    upkeep.revoke(device, actor=request.actor)
    return go(request, "devices", device.org_id, saying=_("%(name)s was revoked.") % {"name": visible(device.name)})


@page("POST")
def clear_clone(request: PageRequest, device: Device) -> HttpResponse:
    upkeep.clear_clone(device, actor=request.actor)
    return stay(request, "device", device.id)


@page("POST")
def panic(request: PageRequest, device: Device) -> HttpResponse:
    stops.panic(device, actor=request.actor)
    return stay(request, "device", device.id)


@page("POST")
def resume(request: PageRequest, device: Device) -> HttpResponse:
    stops.resume(device, actor=request.actor)
    return stay(request, "device", device.id)
