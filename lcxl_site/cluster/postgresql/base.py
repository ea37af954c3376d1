"""Django's PostgreSQL backend, with a pool that gets over a server restart in one step."""

from typing import Any

import psycopg
from django.db.backends.postgresql import base
from psycopg_pool import ConnectionPool


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        connection = super().get_new_connection(conn_params)
        if pool := self.pool:
            try:
                ConnectionPool.check_connection(connection)
            except psycopg.OperationalError:
                # The pool's own check would try the other dead connections one by one, doubling its sleep each time.
                pool.drain()
                pool.putconn(connection)
                return super().get_new_connection(conn_params)
        return connection

    def _configure_connection(self, connection: Any) -> bool:
        """Compiling a list page's query to machine code takes PostgreSQL longer than running it."""
        super()._configure_connection(connection)  # type: ignore[misc]
        connection.execute("SET jit = off")
        return True  # There is something to commit.
