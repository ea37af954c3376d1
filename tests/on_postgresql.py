"""A pytest plugin that keeps only the tests that use the database in process, and runs them on PostgreSQL.

pytest -p tests.on_postgresql tests/rules/test_at_most_once.py
"""

import os

import pytest

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings_postgresql"


def _uses_database(item):
    return bool({"db", "transactional_db"} & set(item.fixturenames) or item.get_closest_marker("django_db"))


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not _uses_database(item)])
    items[:] = filter(_uses_database, items)


@pytest.fixture(scope="session", autouse=True)
def _postgresql_server():
    from django.db import connection

    from tests.support.services import PostgreSQL

    assert connection.vendor == "postgresql"
    with PostgreSQL() as server:
        connection.settings_dict.update(PORT=server.port, PASSWORD=server.password)
        yield
