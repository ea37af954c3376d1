import pytest
from hypothesis import settings

from tests.support.model_server import ModelServer
from tests.support.stack import Manager

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def fresh_manager(tmp_path):
    """A Manager process of the test's own, not yet started."""
    manager = Manager(tmp_path)
    yield manager
    manager.close()


@pytest.fixture(scope="module")
def shared_manager(tmp_path_factory):
    """One running Manager for a module's tests. None may kill it."""
    manager = Manager(tmp_path_factory.mktemp("shared")).start()
    yield manager
    manager.close()
    assert "Traceback" not in manager.output()


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server
    assert not server.rejections
