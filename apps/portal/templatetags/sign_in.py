from typing import Any

from django import template
from django.conf import settings
from django.http import HttpRequest

from apps.accounts.factor_adapter import passkeys_work
from apps.portal.sign_in.provider import configured

register = template.Library()


@register.simple_tag
def ways_in(request: HttpRequest) -> dict[str, Any]:
    """What this Manager offers besides a password."""
    provider = configured()
    return {
        "provider": provider and provider["name"],
        "passkeys": passkeys_work(request),
        "mail": bool(settings.EMAIL_HOST),
    }
