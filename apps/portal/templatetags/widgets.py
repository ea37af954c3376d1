"""Tags for the pieces that pages share. Every template has them."""

import json
import secrets
from functools import cache
from typing import Any

from django import template
from django.conf import settings
from django.forms.utils import flatatt
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from django.utils.timezone import now

from apps.accounts.access import awaiting_a_factor, person
from apps.accounts.models import User
from apps.accounts.organizations import setup_token
from apps.audit.actors import Surface
from apps.portal import navigation

register = template.Library()


@cache
def _icons() -> dict[str, str]:
    drawings = json.loads((settings.FILES_DIR / "static" / "vendor" / "tabler-icons.json").read_bytes())
    return {name: json.dumps(shapes) for name, shapes in drawings.items()}


@cache
def _icon(name: str) -> SafeString:
    shapes = "".join(f"<{tag}{flatatt(attributes)}/>" for tag, attributes in json.loads(_icons()[name]))
    return mark_safe(f'<svg class="glyph" viewBox="0 0 24 24" aria-hidden="true">{shapes}</svg>')


@register.simple_tag
def icon(name: str) -> SafeString:
    return _icon(name)


@register.simple_tag
def posts(route: str, *arguments: str) -> SafeString:
    """The attributes of a form or button that posts to this route."""
    return format_html('hx-post="{}" hx-sync="this:drop"', reverse(route, args=arguments))


@register.simple_tag
def once_key() -> SafeString:
    return format_html('<input type="hidden" name="key" value="{}" data-once>', secrets.token_urlsafe(16))


@register.simple_tag
def gauge(percent: float, label: str) -> SafeString:
    return format_html(
        '<meter min="0" max="100" low="80" high="92" optimum="0" value="{}" aria-label="{}"></meter>', percent, label
    )


@register.simple_tag
def server_time() -> str:
    return now().isoformat(timespec="milliseconds")


@register.simple_tag
def awaits_set_up() -> bool:
    return setup_token() is not None


@register.simple_tag
def shell_of(request: HttpRequest) -> dict[str, Any]:
    """What the frame around a signed-in page shows."""
    assert isinstance(request.user, User)
    actor = person(request.user, Surface.PORTAL)
    members = navigation.own_memberships(request, actor)
    shut = [member.org for member in awaiting_a_factor(actor).select_related("org")]
    if not members:
        return {"shut": shut}
    org = members[0].org
    held = navigation.standing(members[0].role)
    return {
        "org": org,
        "others": [member.org for member in members[1:]],
        "shut": shut,
        "main": navigation.links(navigation.MAIN, org.id, held),
        "settings": navigation.links(navigation.SETTINGS, org.id, held),
        "is_admin": navigation.ADMIN in held,
        "is_worker": navigation.WORKER in held,
        "section": navigation.section_of(request),
    }
