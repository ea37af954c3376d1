"""The two URLs, and the settings that follow from them. No error here repeats a URL: it may hold a password."""

from typing import Any
from urllib.parse import parse_qsl, urlsplit

from django.core.exceptions import ImproperlyConfigured

from lcxl_site import environment as env

# libpq's names. The URL's query overrides each.
_DATABASE_DEFAULTS = {
    "application_name": "lcxl",
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": "20000",
    # A process that freezes or loses its network must not keep an organization's lock.
    "options": "-c idle_in_transaction_session_timeout=60s",
}


def _check_shape(text: str, schemes: tuple[str, ...], example: str) -> None:
    try:
        url = urlsplit(text)
        # An unescaped / ? # or @ in a password would turn the rest of it into a name that errors show.
        sound = url.port != 0 and "#" not in text and text.count("@") == url.netloc.count("@") <= 1
    except ValueError:
        sound = False
    if not sound or url.scheme not in schemes or "://" not in text:
        raise ValueError(f"must look like {example}, with any / ? # % or @ in the password percent-encoded")


def _lower_scheme(text: str) -> str:
    scheme, mark, rest = text.partition("://")
    return scheme.lower() + mark + rest


def database_url(text: str) -> dict[str, Any]:
    """As libpq's connection parameters."""
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict

    _check_shape(text, ("postgresql", "postgres"), "postgresql://user:password@host:5432/database")
    try:
        given = conninfo_to_dict(_lower_scheme(text))
    except (ProgrammingError, UnicodeError):
        raise ValueError("has a bad percent-encoding, or a parameter that PostgreSQL doesn't know") from None
    if not (name := str(given.get("dbname", "")).rstrip("/")):
        raise ValueError("must name a database, as in postgresql://user:password@host:5432/database")
    return _DATABASE_DEFAULTS | given | {"dbname": name}


def redis_url(text: str) -> str:
    from redis import ConnectionPool, RedisError

    _check_shape(text, ("redis", "rediss"), "redis://:password@host:6379/0")
    url = urlsplit(text)
    number = url.path.strip("/") or "0"
    if not url.hostname or not (number.isascii() and number.isdecimal()):
        raise ValueError("must have a host, and a number as its database, as in redis://:password@host:6379/0")
    # Celery reads a query in its own way, so only what all three clients can be given is let through.
    if any(not name.startswith("ssl_") for name, _ in parse_qsl(url.query)):
        raise ValueError("takes no parameters but those for TLS, such as ssl_ca_certs")
    clean = url._replace(path=f"/{number}").geturl()
    try:
        ConnectionPool.from_url(clean).make_connection()  # Checks the query, and dials nothing.
    except (RedisError, TypeError, ValueError):
        raise ValueError("has a parameter that the Redis client doesn't accept") from None
    return clean


def urls() -> tuple[dict[str, Any], str]:
    """Both empty in embedded mode."""
    none: dict[str, Any] = {}
    parameters = env.setting("LCXL_DATABASE_URL", database_url, none)
    redis = env.setting("LCXL_REDIS_URL", redis_url, "")
    if bool(parameters) != bool(redis):
        missing = "LCXL_REDIS_URL" if parameters else "LCXL_DATABASE_URL"
        raise ImproperlyConfigured(f"{missing}: not set. Cluster mode needs both URLs, and embedded mode neither.")
    return parameters, redis


def _at_least_two(text: str) -> int:
    if (number := env.count(text)) < 2:
        raise ValueError("must be 2 or more")
    return number


def job_threads() -> int:
    return env.setting("LCXL_JOB_THREADS", _at_least_two, 64)


def database(parameters: dict[str, Any]) -> dict[str, Any]:
    rest = dict(parameters)
    fields = {"NAME": "dbname", "USER": "user", "PASSWORD": "password", "HOST": "host", "PORT": "port"}
    named = {field: rest.pop(parameter, "") for field, parameter in fields.items()}
    pool = {
        "min_size": 2,
        "max_size": env.setting("LCXL_DATABASE_POOL", _at_least_two, 16),
        "timeout": 10,
        # The pool doubles its pause between attempts until this runs out, so a long one would outlast the outage.
        "reconnect_timeout": 3,
    }
    return {"ENGINE": "lcxl_site.cluster.postgresql", **named, "OPTIONS": {**rest, "pool": pool}}


def channel_layer(url: str) -> dict[str, Any]:
    return {"BACKEND": "lcxl_site.cluster.layer.ClusterLayer", "CONFIG": {"hosts": [url], "prefix": "lcxl."}}


def cache(url: str) -> dict[str, Any]:
    return {"BACKEND": "lcxl_site.cluster.cache.CounterCache", "LOCATION": url, "KEY_PREFIX": "lcxl"}
