"""Django's last-resort errors, as JSON under /api/ and as a page elsewhere."""

from django.core.exceptions import DisallowedHost, RequestDataTooBig
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from apps.core.errors import Missing
from apps.core.language import translated

TOO_LARGE = gettext_noop("A request is limited to 1 MiB.")


def failure(request: HttpRequest, status: int, code: str, detail: str) -> HttpResponse:
    detail = translated(detail)
    if request.path.startswith("/api/"):
        return JsonResponse({"code": code, "detail": detail, "fields": {}}, status=status)
    # Without the request, so that it renders even where the session or the database is what failed.
    return HttpResponse(render_to_string("failure.html", {"status": status, "detail": detail}), status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        return failure(
            request, 400, "wrong_host", _("The Manager doesn't know this address. Set LCXL_PUBLIC_URL to it.")
        )
    if isinstance(exception, RequestDataTooBig):
        return failure(request, 413, "too_large", TOO_LARGE)
    return failure(request, 400, "invalid", _("The request could not be understood."))


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return failure(request, Missing.status, Missing.code, Missing().detail)


def server_error(request: HttpRequest) -> HttpResponse:
    return failure(request, 500, "server_error", _("Something went wrong in the Manager. Its log has the cause."))
