from collections.abc import Callable

from django.http import HttpRequest, HttpResponseBase
from django.urls import is_valid_path

Handler = Callable[[HttpRequest], HttpResponseBase]


def either_slash(inner: Handler) -> Handler:
    """Serve a route with or without its last slash. A redirect would lose the body of a POST."""

    def handle(request: HttpRequest) -> HttpResponseBase:
        path = request.path_info
        other = path.removesuffix("/") if path.endswith("/") else f"{path}/"
        if not is_valid_path(path) and is_valid_path(other):
            request.path = request.path_info = other
        return inner(request)

    return handle


def never_stored(inner: Handler) -> Handler:
    """Pages and replies hold tokens and command output, which no cache should keep."""

    def handle(request: HttpRequest) -> HttpResponseBase:
        response = inner(request)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return handle
