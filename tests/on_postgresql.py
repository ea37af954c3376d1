"""A pytest plugin that keeps only the tests that use the database in process, and runs them on PostgreSQL.

pytest -p tests.on_postgresql tests/rules/test_at_most_once.py
"""

import inspect
import os

import pytest

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings_postgresql"

# Locks and constraints, bytes that it can't store, its own SQL, and one real request to every REST route and list page.
_DIFFERING = (
    "tests/backup/test_archive.py",
    "tests/cluster/",
    "tests/console/",
    "tests/manager/test_audit_chain.py",
    "tests/manager/test_bad_input.py",
    "tests/manager/test_openapi.py",
    "tests/people/test_tokens.py",
    "tests/rules/test_retention_is_atomic.py",
    "tests/sharing/test_groups.py",
)


def _uses_database(item):
    return bool({"db", "transactional_db"} & set(item.fixturenames) or item.get_closest_marker("django_db"))


def _may_differ(item):
    return item.nodeid.startswith(_DIFFERING) or "race(" in inspect.getsource(item.function)


def pytest_addoption(parser):
    parser.addoption(
        "--where-it-differs", action="store_true", help="only races, and tests of what SQL may do otherwise"
    )


def pytest_collection_modifyitems(config, items):
    def wanted(item):
        return _uses_database(item) and (not config.option.where_it_differs or _may_differ(item))

    config.hook.pytest_deselected(items=[item for item in items if not wanted(item)])
    items[:] = filter(wanted, items)


@pytest.fixture(scope="session", autouse=True)
def _postgresql_server():
    from django.db import connection

    from tests.support.services import PostgreSQL

    assert connection.vendor == "postgresql"
    with PostgreSQL() as server:
        connection.settings_dict.update(PORT=server.port, PASSWORD=server.password)
        yield
