"""`/healthz`: whether this process should be sent requests."""

from django.conf import settings
from django.core import signing
from django.db import DatabaseError, connection
from django.http import HttpRequest, JsonResponse

from apps.core import shutdown
from edge_agent.protocol import RELEASE

# Monitors ask for these by whatever address the process has, which no setting can list.
PROBED_PATHS = ("/healthz", "/metrics")
# `lcxl doctor` sends a signed question in this header, and gets a signed account of how its request arrived.
DOCTOR_HEADER, QUESTION, ANSWER = "X-LCXL-Doctor", "doctor's question", "doctor's answer"


def _account(request: HttpRequest) -> dict[str, str]:
    try:
        nonce = signing.loads(request.headers.get(DOCTOR_HEADER, ""), salt=QUESTION)
    except signing.BadSignature:
        return {}
    seen = {
        "nonce": nonce,
        "release": RELEASE,
        "public_url": settings.PUBLIC_URL,
        "proxy_count": settings.ALLAUTH_TRUSTED_PROXY_COUNT,
        "forwarded_for": request.headers.get("X-Forwarded-For", ""),
    }
    return {"answer": signing.dumps(seen, salt=ANSWER)}


def healthz(request: HttpRequest) -> JsonResponse:
    status = "stopping" if shutdown.announced.is_set() else "ok"
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except DatabaseError:
        status = "database unavailable"
    return JsonResponse({"status": status, **_account(request)}, status=200 if status == "ok" else 503)
