"""Steering SQLite, which keeps no statistics here and takes any index that fits."""

from typing import Any

from django.db.models import Func


class Unindexed(Func):
    """A column that SQLite may neither search nor sort by. To PostgreSQL it is the plain column."""

    template = "%(expressions)s"

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        return self.as_sql(compiler, connection, template="+%(expressions)s", **context)
