import pytest
from django.db import IntegrityError
from django.db.utils import ConnectionHandler

from lcxl_site import settings
from lcxl_site.sqlite import base


@pytest.fixture
def connect(tmp_path, django_db_blocker):
    """Gives a new connection each time, as a new request's thread would get."""
    database = settings.DATABASES["default"] | {"ENGINE": "lcxl_site.sqlite", "NAME": tmp_path / "db"}
    database["OPTIONS"] = {"transaction_mode": "IMMEDIATE", "timeout": 1}
    with django_db_blocker.unblock():
        yield lambda: ConnectionHandler({"default": database})["default"]


def begin(connection):
    connection.set_autocommit(False, force_begin_transaction_with_broken_autocommit=True)


def test_a_closed_connection_is_used_again(connect):
    first, second = connect(), connect()
    first.ensure_connection()
    raw = first.connection
    first.close()
    second.ensure_connection()
    assert second.connection is raw


def test_a_connection_closed_in_a_transaction_is_rolled_back_and_not_used_again(connect):
    first = connect()
    first.cursor().execute("CREATE TABLE t (n)")
    begin(first)
    first.cursor().execute("INSERT INTO t VALUES (1)")
    first.close()
    assert not base._writing.locked()
    assert connect().cursor().execute("SELECT count(*) FROM t").fetchone() == (0,)


def test_the_next_writer_gets_its_turn_after_a_commit_that_fails(connect):
    connection = connect()
    connection.cursor().execute("CREATE TABLE t (n PRIMARY KEY, m REFERENCES t DEFERRABLE INITIALLY DEFERRED)")
    begin(connection)
    connection.cursor().execute("INSERT INTO t VALUES (1, 2)")
    with pytest.raises(IntegrityError):
        connection.commit()
    assert base._writing.locked()
    connection.rollback()
    assert not base._writing.locked()
