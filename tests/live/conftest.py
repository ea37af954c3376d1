import pytest

from tests.support.stack import Manager


@pytest.fixture(scope="session")
def running(tmp_path_factory):
    """One Manager for all the tests that leave it alive."""
    manager = Manager(tmp_path_factory.mktemp("live")).start()
    yield manager
    manager.close()
    assert "Traceback" not in manager.output()


@pytest.fixture(scope="session")
def owner(running):
    return running.create_org()


@pytest.fixture(scope="session")
def box(owner):
    """One agent for all the tests that leave it as they found it."""
    return owner.add_device()


@pytest.fixture
def spare(owner):
    """An agent of the test's own, enrolled and not yet started."""
    agent = owner.add_device(start=False)
    yield agent
    agent.close()
