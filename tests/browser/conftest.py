import itertools

import pytest

from tests.notifications.conftest import hook  # noqa: F401
from tests.support.browser import chromium, share_session, window

_numbers = itertools.count(1)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def owner(shared_manager):
    """The owner of a new organization."""
    yield shared_manager.create_org(email=f"owner-{next(_numbers)}@example.com")
    for agent in shared_manager.agents:
        agent.close()


@pytest.fixture
def page(browser, owner):
    """Signed in as the owner."""
    with window(browser, owner.manager) as page:
        share_session(page, owner)
        yield page
