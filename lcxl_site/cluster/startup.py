"""What a process makes sure of before it uses the cluster's database."""

import contextlib
import hashlib
import sys
import time
from collections.abc import Iterator
from typing import Any

import psycopg
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from psycopg.conninfo import make_conninfo

LOCK = int.from_bytes(b"lcxl")
_RETRY_S = 0.5
Session = psycopg.Connection[Any]


def migrate(*, patient: bool) -> None:
    with _turn(patient=patient) as session:
        _check_keys(session)
        call_command("migrate", verbosity=0)


def await_migrations() -> None:
    needed, told = set(MigrationLoader(None).graph.leaf_nodes()), False
    while True:
        with _turn(patient=True) as session:
            if needed <= set(MigrationRecorder(connection).applied_migrations()):
                _check_keys(session)
                return
        told = told or _tell("Waiting for `lcxl serve` to migrate the database.")
        time.sleep(_RETRY_S)


def _tell(news: str) -> bool:
    print(news, file=sys.stderr, flush=True)
    return True


@contextlib.contextmanager
def _turn(*, patient: bool) -> Iterator[Session]:
    """One process at a time. The lock goes with its session, however the process ends."""
    with _connect(patient=patient) as session:
        if (encoding := session.info.parameter_status("server_encoding")) != "UTF8":
            raise ImproperlyConfigured(f"LCXL_DATABASE_URL: the database's encoding is {encoding}, and must be UTF8")
        session.execute("SELECT pg_advisory_lock(%s)", [LOCK])
        try:
            yield session
        finally:
            connection.close()


def _connect(*, patient: bool) -> Session:
    """Outside the pool, which would hide the cause behind a time-out."""
    address, told = make_conninfo(**settings.POSTGRESQL), False
    while True:
        # Asked first: a server that is up and still refuses won't change its mind.
        is_up = psycopg.pq.PGconn.ping(address.encode()) not in (psycopg.pq.Ping.NO_RESPONSE, psycopg.pq.Ping.REJECT)
        try:
            return psycopg.connect(address, autocommit=True)
        except psycopg.Error as error:
            cause = " ".join(str(error).split())
            if is_up or not patient:
                raise ImproperlyConfigured(f"LCXL_DATABASE_URL: {cause}") from None
            told = told or _tell(f"Waiting for PostgreSQL (LCXL_DATABASE_URL): {cause}")
        time.sleep(_RETRY_S)


def _check_keys(session: Session) -> None:
    """The database keeps a digest of each newest key. A file with a new first line above that key moves it on."""
    held = {
        "django": [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS],
        "encryption": settings.ENCRYPTION_KEYS,
        "signing": [settings.SIGNING_SEED.hex()],
    }
    digests = {name: [hashlib.sha256(f"{name} {key}".encode()).hexdigest() for key in held[name]] for name in held}
    session.execute("CREATE TABLE IF NOT EXISTS lcxl_key_digest (name text PRIMARY KEY, digest text NOT NULL)")
    known = dict(session.execute("SELECT name, digest FROM lcxl_key_digest").fetchall())
    if wrong := [f"{name}.key" for name in digests if name in known and known[name] not in digests[name]]:
        raise ImproperlyConfigured(
            f"the keys in {settings.DATA_DIR / 'keys'} are not those that this database is used with "
            f"({', '.join(wrong)}). Every process of a cluster needs the same keys folder: share it or copy it, "
            "and check LCXL_DATA_DIR."
        )
    with session.transaction():
        for name, (newest, *_) in digests.items():
            session.execute(
                "INSERT INTO lcxl_key_digest VALUES (%s, %s) ON CONFLICT (name) DO UPDATE SET digest = excluded.digest",
                [name, newest],
            )
