"""The HTTP client that an SDK is given, and what keeps the SDK's own habits off the wire."""

import logging
import threading

import httpx2

from apps.assistant.providers.failures import Refusal
from apps.assistant.providers.types import Connection, ErrorCode, ProviderError
from apps.core import outbound

TIMEOUT = httpx2.Timeout(connect=10, write=60, read=600, pool=10)
MAX_ERROR_BYTES = 64 * 1024
# An SDK that is given no key looks for one in the environment. The real key is set below, out of its sight.
PLACEHOLDER_KEY = "unused"

# These log request bodies, and the environment can turn them up. A filter outlasts any change of level.
for _sdk in ("openai", "anthropic"):
    for _module in ("_base_client", "_response"):
        logging.getLogger(f"{_sdk}.{_module}").addFilter(lambda record: False)


def client(connection: Connection, headers: dict[str, str], abandoned: threading.Event) -> httpx2.Client:
    key = connection.api_key.strip()
    if not (key.isascii() and key.isprintable()):
        raise ProviderError(ErrorCode.BAD_KEY, "The API key contains a character that no key has. Copy it again.")

    def set_headers(request: httpx2.Request) -> None:
        # The SDKs add headers from the environment, and no option turns that off.
        request.headers = httpx2.Headers(
            {
                "Host": request.url.netloc.decode(),
                "User-Agent": "lcxl-manager",
                "Accept": "application/json",
                "Accept-Encoding": "identity",
                "Content-Type": "application/json",
                "Content-Length": str(len(request.read())),
                **({"Authorization": f"Bearer {key}"} if key else {}),
                **headers,
            }
        )

    http = outbound.client(allow_private=connection.allow_private, timeout=TIMEOUT, abandoned=abandoned)
    http.event_hooks = {"request": [set_headers], "response": [_expect_stream]}
    return http


def _expect_stream(response: httpx2.Response) -> None:
    if response.status_code == 200 and response.headers.get("Content-Type", "").lower().startswith("text/event-stream"):
        return
    body = next(response.iter_bytes(MAX_ERROR_BYTES), b"")
    raise Refusal.from_response(response.status_code, body, response.headers.get("Retry-After", ""))
