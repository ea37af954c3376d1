"""The database and Redis."""

import shutil
import time
from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor
from redis import AuthenticationError, Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from lcxl_site.cluster import startup
from lcxl_site.doctor.findings import PATIENCE_S, Finding, cause, failed, ok, unused, warning

MIN_FREE_BYTES = 500 << 20
MAX_SKEW_S = 5


def _postgresql() -> Iterator[Finding]:
    with startup.connect(patient=False) as session:
        if (encoding := session.info.parameter_status("server_encoding")) != "UTF8":
            yield failed(f"Its encoding is {encoding}.", "Make a database with ENCODING 'UTF8', and use that.")
        row: Any = session.execute("SELECT extract(epoch FROM clock_timestamp())::float8").fetchone()
        if (skew := abs(time.time() - row[0])) > MAX_SKEW_S:
            yield warning(f"Its clock and this machine's differ by {skew:.0f} s.", "Run NTP on every machine.")


def _migrations(name: str) -> Finding:
    executor = MigrationExecutor(connection)
    loader = executor.loader
    newer = [
        key for key in loader.applied_migrations if key not in loader.graph.nodes and key[0] in loader.migrated_apps
    ]
    if newer:
        return failed(f"{name} was migrated by a newer release.", "Install that release, or restore an older backup.")
    if plan := executor.migration_plan(loader.graph.leaf_nodes()):
        return failed(f"{name} lacks {len(plan)} migration(s).", "Start this release's `lcxl serve`, which migrates.")
    return ok(f"{name} answers, and is migrated.")


def database() -> Iterator[Finding]:
    try:
        if settings.CLUSTER:
            yield from _postgresql()
        elif (free := shutil.disk_usage(settings.DATA_DIR).free) < MIN_FREE_BYTES:
            yield warning(f"The disk of {settings.DATA_DIR} has {free >> 20} MiB free.", "Make room on it.")
        yield _migrations("PostgreSQL" if settings.CLUSTER else f"SQLite in {settings.DATA_DIR}")
    except (DatabaseError, ImproperlyConfigured) as error:
        mend = "Start PostgreSQL, and check the host, user, password and database in LCXL_DATABASE_URL."
        yield failed(f"{cause(error)}.", mend if settings.CLUSTER else "Restore a backup, with `lcxl restore`.")


def redis() -> Iterator[Finding]:
    if not settings.CLUSTER:
        yield unused("A Manager of one process needs none.")
        return
    patience: dict[str, Any] = {"socket_timeout": PATIENCE_S, "socket_connect_timeout": PATIENCE_S}
    try:
        with Redis.from_url(settings.REDIS_URL, retry=Retry(NoBackoff(), 0), **patience) as client:
            client.set("lcxl:doctor", "", ex=1)
            client.publish("lcxl.doctor", "")
    except AuthenticationError:
        yield failed("Redis refused the password.", "Put Redis's `requirepass` in LCXL_REDIS_URL, percent-encoded.")
    except RedisError as error:
        mend = "Start Redis, and check LCXL_REDIS_URL: it must name a primary with free memory, not a replica."
        yield failed(f"{cause(error)}.", mend)
    else:
        yield ok("Redis answers, stores and publishes.")
