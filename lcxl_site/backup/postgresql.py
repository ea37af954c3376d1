"""The PostgreSQL database that a restore goes into. It is filled in a schema of its own, and swapped in one commit."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

import psycopg
from django.apps import apps
from django.conf import settings
from django.core.management import CommandError
from django.db import connection
from psycopg.sql import SQL, Identifier

from lcxl_site.cluster import startup

STAGE = "lcxl_restoring"
# The server takes a moment to notice that a process has gone.
_PATIENCE_S = 2
_OTHERS = """
    SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
    AND application_name IN ('lcxl', current_setting('application_name'))
"""


def aim_at_stage() -> None:
    """Before Django's first connection, which then sees no other schema."""
    options = settings.DATABASES["default"]["OPTIONS"]
    del options["pool"]
    options["options"] = f"{options['options']} -c search_path={STAGE} -c idle_in_transaction_session_timeout=0"


class Database:
    def __init__(self, session: startup.Session, stamp: str) -> None:
        self._session, self.aside = session, f"lcxl_before_{stamp.lower()}"
        self._home: str = self._value("SELECT current_schema()")
        if not self._home:
            raise CommandError("LCXL_DATABASE_URL: this user has no schema to make tables in.")

    def _value(self, query: str) -> Any:
        return next(iter(self._session.execute(query)))[0]

    def _tables(self, schema: str) -> list[str]:
        rows = self._session.execute("SELECT tablename FROM pg_tables WHERE schemaname = %s", [schema])
        return [name for (name,) in rows]

    def require_stopped(self) -> None:
        deadline = time.monotonic() + _PATIENCE_S
        while count := self._value(_OTHERS):
            if time.monotonic() > deadline:
                raise CommandError(
                    f"a Manager is using this database ({count} connections). "
                    "Stop every `lcxl serve`, `lcxl worker` and `lcxl beat` first."
                )
            time.sleep(0.1)

    def has_data(self) -> bool:
        return "accounts_user" in self._tables(self._home) and bool(self._value("SELECT count(*) FROM accounts_user"))

    def drop_stage(self) -> None:
        self._session.execute(f"DROP SCHEMA IF EXISTS {STAGE} CASCADE")

    @contextlib.contextmanager
    def staging(self) -> Iterator[None]:
        self.drop_stage()  # Of a restore that was killed.
        self._session.execute(f"CREATE SCHEMA {STAGE}")
        try:
            yield
        finally:
            connection.close()
            with contextlib.suppress(psycopg.Error):
                self.drop_stage()

    def swap(self) -> None:
        """Tables of other programs stay where they are."""
        prefixes = tuple(f"{app.label}_" for app in apps.get_app_configs())
        new, present = self._tables(STAGE), self._tables(self._home)
        with self._session.transaction():
            self._session.execute("SET LOCAL lock_timeout = '30s'")
            if self.has_data():
                self._session.execute(SQL("CREATE SCHEMA {}").format(Identifier(self.aside)))
                # By prefix too, for the tables that another release has and this one hasn't.
                ours = [name for name in present if name in new or name.startswith(prefixes)]
                self._move(ours, self._home, self.aside)
            elif unused := [Identifier(self._home, name) for name in present if name in new]:
                self._session.execute(SQL("DROP TABLE {}").format(SQL(", ").join(unused)))
            self._move(new, STAGE, self._home)

    def _move(self, tables: list[str], source: str, to: str) -> None:
        for name in tables:
            self._session.execute(SQL("ALTER TABLE {} SET SCHEMA {}").format(Identifier(source, name), Identifier(to)))


@contextlib.contextmanager
def claimed(stamp: str) -> Iterator[Database]:
    """A process that starts meanwhile waits for its turn."""
    try:
        with startup.turn(patient=False) as session:
            database = Database(session, stamp)
            database.require_stopped()
            yield database
    except psycopg.Error as error:
        raise CommandError(f"PostgreSQL refused the restore: {' '.join(str(error).split())}") from None
