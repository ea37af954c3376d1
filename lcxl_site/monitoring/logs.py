"""The log, as text or as JSON. Both formats name the request that a line is about, and hide secrets in addresses."""

import logging
import re
from contextvars import ContextVar
from typing import Any

from pythonjsonlogger.json import JsonFormatter

LEVELS = ("DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL")
HIDDEN = "[hidden]"
# Set by `lcxl_site.monitoring.requests`.
current_request: ContextVar[Any] = ContextVar("current_request", default=None)

_ID = r"[a-z]{1,8}_[\w-]{22}(?![\w-])"
_SECRETS = re.compile(
    r"""
      (?<=/) (?!ID) [\w:=-]{24,} (?![\w:=-]|\.[a-z]) # A long part of a path, but no row's id and no file's name.
    | (?<=[/\w]\?) [\w-]+=[^\s'"]*                   # A query.
    | (?<=://) [^\s/@]+ (?=@)                        # A user and password in an address.
    | \blcxl_[a-z]+_[\w-]{43}                        # A bearer secret.
    """.replace("ID", _ID),
    re.VERBOSE | re.ASCII,
)
# The only ones that a JSON line takes from a record. Libraries attach whole requests and a task's arguments.
_FIELDS = ("method", "route", "status", "duration_ms")


def level(text: str) -> str:
    if (name := {"WARN": "WARNING"}.get(text.upper(), text.upper())) not in LEVELS:
        raise ValueError(f"must be one of {', '.join(LEVELS).lower()}")
    return name


def format_name(text: str) -> str:
    if text.lower() not in ("text", "json"):
        raise ValueError("must be text or json")
    return text.lower()


def _request_of(record: logging.LogRecord) -> Any:
    return current_request.get() or getattr(record, "request", None)


def _cleaned(text: str, request: Any) -> str:
    """Also hides whatever the request's own route takes that is no id, however short it is."""
    if match := getattr(request, "resolver_match", None):
        secrets = [str(value) for value in match.kwargs.values() if not re.fullmatch(_ID, str(value))]
        path = request.path
        for secret in filter(None, secrets):
            path = path.replace(secret, HIDDEN)
        text = text.replace(request.path, path)
    return _SECRETS.sub(HIDDEN, text)


class Text(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s%(about)s: %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        request = _request_of(record)
        record.about = f" [{request.id}]" if hasattr(request, "id") else ""
        return _cleaned(super().format(record), request)


class Json(JsonFormatter):
    def __init__(self) -> None:
        super().__init__(timestamp="time")

    def add_fields(self, log_data: dict[str, Any], record: logging.LogRecord, message_dict: dict[str, Any]) -> None:
        stock: dict[str, Any] = {}
        super().add_fields(stock, record, message_dict)
        request = _request_of(record)
        log_data.update(time=stock["time"], level=record.levelname, logger=record.name)
        log_data["message"] = _cleaned(record.getMessage(), request)
        if hasattr(request, "id"):
            log_data["request_id"] = request.id
        log_data.update({name: stock[name] for name in _FIELDS if name in stock})
        if stock.get("exc_info"):
            log_data["exception"] = _cleaned(stock["exc_info"], request)


def configuration(chosen_format: str, chosen_level: str) -> dict[str, Any]:
    """Only the Manager's own code goes below warnings: there, libraries log prompts, queries and webhook addresses."""

    def at_least(floor: str) -> dict[str, str]:
        return {"level": max(floor, chosen_level, key=LEVELS.index)}

    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"chosen": {"()": Json if chosen_format == "json" else Text}},
        "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "chosen"}},
        "root": {"handlers": ["console"], **at_least("WARNING")},
        "loggers": {
            "apps": at_least("DEBUG"),
            "lcxl_site": at_least("DEBUG"),
            "django": at_least("WARNING"),
            "django.request": at_least("ERROR"),
            # The reply names the cause, and anyone who can reach the port could fill the log with these.
            "django.security.DisallowedHost": at_least("CRITICAL"),
        },
    }
