"""Whatever went wrong, as a code and a plain message."""

import json
import logging
import re
import socket
import ssl
from collections.abc import Iterator
from traceback import format_tb

import httpx2

from apps.assistant.providers.replies import ended_early, too_large
from apps.assistant.providers.types import Connection, ErrorCode, Protocol, ProviderError
from apps.core.outbound import AddressRefused, ResponseTooLarge

logger = logging.getLogger(__name__)

MAX_QUOTE_LENGTH = 300

_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "exceed_context_size_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "rate_limit_error": 429,
}
_QUOTA = re.compile(r"insufficient[_ ](quota|balance)|credit balance|billing_error|usage limits")
_TOO_LONG = re.compile(r"context[_ ](length|size|window|limit)|prompt is too long|request_too_large")
_NO_MODEL = re.compile(
    r"model_not_found|not_found_error model:|\bmodel\b.{0,220}\bnot (found|exist)|(invalid|unknown) model"
    r"|supported api model names"
)


class Refusal(Exception):
    """Any answer but a stream. `kind` and `detail` are empty unless it has the shape of a model API's error."""

    def __init__(self, status: int, error: object, retry_after: float | None = None) -> None:
        super().__init__(status)
        self.status = status
        self.retry_after = retry_after
        self.kind = self.detail = ""
        if isinstance(error, dict):
            error = error.get("error", error)
        if isinstance(error, dict) and isinstance(error.get("message"), str) and isinstance(error.get("type"), str):
            self.kind = f"{error.get('code') or ''} {error['type']}"[:200]
            self.detail = error["message"][:4000]

    @classmethod
    def from_response(cls, status: int, body: bytes, retry_after: str) -> "Refusal":
        try:
            parsed = json.loads(body)
        except (ValueError, RecursionError):
            parsed = None
        wrapped = parsed if isinstance(parsed, dict) and "error" in parsed else None
        return cls(status, wrapped, float(retry_after) if re.fullmatch(r"[0-9]{1,6}(\.[0-9]+)?", retry_after) else None)

    @classmethod
    def from_event(cls, error: object) -> "Refusal":
        """An error in the middle of a stream, which has no status of its own."""
        refusal = cls(500, error)
        refusal.status = _STATUS_OF_TYPE.get(refusal.kind.rpartition(" ")[2], 500)
        return refusal


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """The SDKs wrap whatever the HTTP client raises."""
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def refusal_in(error: BaseException) -> Refusal | None:
    return next((cause for cause in causes(error) if isinstance(cause, Refusal)), None)


def explain(error: Exception, connection: Connection) -> ProviderError:
    if isinstance(error, ProviderError):
        return error
    chain = list(causes(error))

    def caused_by(*kinds: type[BaseException]) -> BaseException | None:
        return next((cause for cause in chain if isinstance(cause, kinds)), None)

    host = httpx2.URL(connection.base_url).netloc.decode()
    if refusal := refusal_in(error):
        return _refused(refusal, connection)
    if refused := caused_by(AddressRefused):
        return ProviderError(ErrorCode.ADDRESS_REFUSED, f"The Manager may not connect to {host}. {refused}")
    if caused_by(ResponseTooLarge):
        return too_large()
    if caused_by(httpx2.ConnectTimeout):
        # Some plain HTTP servers, llama.cpp among them, meet a TLS greeting with silence.
        return ProviderError(
            ErrorCode.UNREACHABLE,
            f"{host} did not answer. Check the address, whether it takes http:// or https://, and any firewall.",
        )
    if caused_by(httpx2.TimeoutException):
        return timed_out()
    if caused_by(ssl.SSLCertVerificationError):
        return ProviderError(
            ErrorCode.TLS,
            f"The certificate of {host} is expired, is for another name, or is not trusted by the Manager's machine.",
        )
    if caused_by(httpx2.ConnectError):
        if caused_by(ssl.SSLError):
            return ProviderError(ErrorCode.TLS, f"{host} did not set up TLS. If it serves plain HTTP, use http://.")
        if caused_by(socket.gaierror):
            return ProviderError(ErrorCode.UNREACHABLE, f"The host name of {host} was not found. Check its spelling.")
        return ProviderError(
            ErrorCode.UNREACHABLE,
            f"Nothing is listening at {host}, as seen from the Manager. Check the address, and that the server runs.",
        )
    if caused_by(httpx2.TransportError):
        return ended_early()
    # The error's own text may quote the conversation.
    logger.warning("Unreadable model reply: %s\n%s", type(error).__name__, "".join(format_tb(error.__traceback__)))
    return ProviderError(
        ErrorCode.BAD_REPLY, f"The answer could not be read as {_api(connection)}. Check the protocol and the address."
    )


def timed_out() -> ProviderError:
    return ProviderError(
        ErrorCode.TIMEOUT, "The model took too long to answer. A local model may still be loading: try again."
    )


def _api(connection: Connection) -> str:
    return "the Anthropic API" if connection.protocol == Protocol.ANTHROPIC else "an OpenAI-compatible API"


def _refused(refusal: Refusal, connection: Connection) -> ProviderError:
    status, said = refusal.status, f"{refusal.kind} {refusal.detail}".lower()
    quote = f" The provider said: {_quotable(refusal.detail, connection.api_key)}" if refusal.detail else ""
    if status == 401:
        if not connection.api_key.strip():
            return ProviderError(ErrorCode.BAD_KEY, "The provider asks for an API key. Enter one.")
        return ProviderError(ErrorCode.BAD_KEY, "The provider did not accept the API key. Enter it again.")
    if status == 402 or _QUOTA.search(said):
        return ProviderError(ErrorCode.QUOTA, "The account at the provider is out of credit. Check its billing page.")
    if status == 429:
        return ProviderError(ErrorCode.RATE_LIMITED, f"The provider is limiting requests. Wait and try again.{quote}")
    if status == 413 or _TOO_LONG.search(said):
        return ProviderError(
            ErrorCode.TOO_LONG,
            "The conversation is too long for the model. Start a new one, or give the model a larger context.",
        )
    if _NO_MODEL.search(said):
        model = _quotable(connection.model, connection.api_key)
        return ProviderError(
            ErrorCode.NO_MODEL, f"The provider has no model named “{model}”, or the key may not use it. Check the name."
        )
    if status >= 500 and status != 501:
        return ProviderError(
            ErrorCode.OVERLOADED, f"The provider is busy or failing (HTTP {status}). Try again shortly.{quote}"
        )
    if status == 408:
        return timed_out()
    if 300 <= status < 400:
        return ProviderError(
            ErrorCode.NOT_FOUND,
            "The address redirects, and redirects are not followed. Enter the final address, perhaps with https://.",
        )
    if status in (404, 405, 501):
        return ProviderError(ErrorCode.NOT_FOUND, f"{_not_there(connection)}{quote}")
    if status < 300:
        return ProviderError(ErrorCode.BAD_REPLY, f"The answer was not a stream. {_not_there(connection)}{quote}")
    if status == 403:
        return ProviderError(ErrorCode.BAD_KEY, f"The provider refused access. Check what the API key may use.{quote}")
    advice = quote or " Check the address and the protocol."
    return ProviderError(ErrorCode.REJECTED, f"The provider refused the request (HTTP {status}).{advice}")


def _not_there(connection: Connection) -> str:
    other = "the OpenAI-compatible" if connection.protocol == Protocol.ANTHROPIC else "the Anthropic"
    if connection.protocol == Protocol.OPENAI and not connection.base_url.endswith("/v1"):
        advice = "Add /v1 to its end"
    else:
        advice = "Check it"
    return f"The address does not lead to {_api(connection)}. {advice}, or try {other} protocol."


def _quotable(text: str, key: str) -> str:
    """One short line. Providers echo keys whole, cut or masked, so any word that shares a run with the key goes."""
    key = key.strip()
    run = min(len(key), 8)
    runs = {key[start : start + run] for start in range(len(key) - run + 1)} if key else set()
    text = "".join(char if char.isprintable() else " " for char in (text.replace(key, "***") if key else text))
    words = ("[hidden]" if "***" in word or any(piece in word for piece in runs) else word for word in text.split())
    line = " ".join(words)
    return line if len(line) <= MAX_QUOTE_LENGTH else f"{line[:MAX_QUOTE_LENGTH]}…"
