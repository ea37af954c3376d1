"""How others reach this Manager."""

from django.conf import settings
from django.http import HttpRequest


def public_url(request: HttpRequest) -> str:
    """With no trailing slash."""
    return settings.PUBLIC_URL or f"{request.scheme}://{request.get_host()}"
