import pytest

from tests.support.services import PostgreSQL, Redis


@pytest.fixture(scope="module")
def postgresql():
    with PostgreSQL() as server:
        yield server


@pytest.fixture(scope="module")
def redis():
    with Redis() as server:
        yield server
