"""What a device fetches before it has an identity. Neither route needs a sign-in, and neither holds a secret."""

from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.http import require_safe

from apps.devices import agent_wheel, installer
from apps.portal.addresses import public_url


@require_safe
def script(request: HttpRequest) -> HttpResponse:
    # As plain text, so that a browser shows it to whoever wants to read it first.
    return HttpResponse(installer.script(public_url(request)), content_type="text/plain; charset=utf-8")


@require_safe
def wheel(request: HttpRequest) -> HttpResponse:
    return HttpResponse(agent_wheel.content(), content_type="application/zip")


urlpatterns = [
    path(installer.SCRIPT_PATH, script, name="install-script"),
    path(installer.WHEEL_PATH, wheel, name="install-wheel"),
]
