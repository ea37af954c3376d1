"""Gives each request an id, a line in the log and a place in the latency histogram."""

import logging
import math
import re
import secrets
import time

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase

from apps.portal.health import PROBED_PATHS
from apps.portal.middleware import Handler
from lcxl_site.monitoring.board import board
from lcxl_site.monitoring.logs import current_request

log = logging.getLogger(__name__)

BUCKETS_S = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, math.inf)
MICROSECONDS = "us"
_METHODS = {"GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"}


def _route(request: HttpRequest) -> str:
    """The pattern and never the path, which holds ids and may hold a secret."""
    if match := request.resolver_match:
        return "/" + re.sub(r"\(\?P<(\w+)>[^)]*\)|<(?:\w+:)?(\w+)>", r"{\1\2}", match.route).strip("^$")
    return "static" if request.path.startswith(settings.STATIC_URL) else "unmatched"


def _count(request: HttpRequest, method: str, route: str, status: int, seconds: float) -> None:
    """Each count's name is its series and its labels, with tabs between."""
    counts = {f"replies\t{method}\t{route}\t{status}": 1}
    if not (request.path.startswith("/api/") and re.search(r"(^|&)wait=", request.META.get("QUERY_STRING", ""))):
        bucket = next(bound for bound in BUCKETS_S if seconds <= bound)
        counts[f"latency\t{method}\t{route}\t{bucket}"] = 1
        counts[f"latency\t{method}\t{route}\t{MICROSECONDS}"] = round(seconds * 1e6)
    board().add(counts)


def observed(inner: Handler) -> Handler:
    def handle(request: HttpRequest) -> HttpResponseBase:
        given = request.META.get("HTTP_X_REQUEST_ID", "")
        request_id = given if re.fullmatch(r"[A-Za-z0-9-]{8,64}", given) else secrets.token_hex(16)
        request.id = request_id  # type: ignore[attr-defined]
        entered, began = current_request.set(request), time.monotonic()
        try:
            response = inner(request)
            response["X-Request-ID"] = request_id
            seconds, route, status = time.monotonic() - began, _route(request), response.status_code
            method = request.method if request.method in _METHODS else "OTHER"
            _count(request, method, route, status, seconds)
            fields = {"method": method, "route": route, "status": status, "duration_ms": round(seconds * 1000, 1)}
            routine = status < 400 and (route == "static" or route in PROBED_PATHS)
            level = logging.DEBUG if routine else logging.INFO
            log.log(level, "%s %s %d in %.1f ms", *fields.values(), extra=fields)
            return response
        finally:
            current_request.reset(entered)

    return handle
