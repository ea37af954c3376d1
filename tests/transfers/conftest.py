import itertools

import pytest

from tests.support.files_page import files_page
from tests.support.stack import Manager

_numbers = itertools.count()


@pytest.fixture(scope="session")
def owner(tmp_path_factory):
    manager = Manager(tmp_path_factory.mktemp("transfers")).start()
    yield manager.create_org()
    manager.close()
    assert "Traceback" not in manager.output()
    assert not [agent for agent in manager.agents if "Traceback" in agent.output.read_text()]


@pytest.fixture(scope="session")
def device(owner):
    return owner.add_device(files="allow")


@pytest.fixture
def root(device):
    """A writable folder of the test's own. `shelf` beside it is only readable, and `outside` is neither."""
    base = device.home / f"case-{next(_numbers)}"
    for name in ("root", "shelf", "outside"):
        (base / name).mkdir(parents=True)
    device.configure(files="allow", write_roots=[str(base / "root")], read_roots=[str(base / "shelf")])
    return base / "root"


@pytest.fixture(scope="module")
def files(owner, device):
    """One connection for all the tests that leave it open."""
    with files_page(owner, device) as page:
        yield page
