"""The install line may be given a folder that holds other things, even in `releases`."""

import pytest

from edge_agent import removal
from edge_agent.folder import Folder
from edge_agent.program import Program
from edge_agent.service import systemd, unit


@pytest.fixture
def program(tmp_path):
    found = Program(tmp_path, tmp_path / "agent-venv", "a" * 64, "")
    for folder in (found.command.parent, found.release("b" * 64), tmp_path / "releases" / "shop-1.2"):
        folder.mkdir(parents=True)
    return found


def test_an_update_prunes_only_the_agents_versions(program):
    program.prune()
    assert [path.name for path in program.root.glob("releases/*")] == ["shop-1.2"]


def test_uninstall_removes_only_the_agents_versions(program, monkeypatch):
    monkeypatch.setattr(Program, "find", lambda: program)
    assert "The folder stays" in removal._remove_program()
    assert sorted(path.name for path in program.root.rglob("*")) == ["releases", "shop-1.2"]


def test_uninstall_with_the_wrong_folder_leaves_the_program_to_its_service(program, monkeypatch):
    monkeypatch.setattr(Program, "find", lambda: program)
    monkeypatch.setenv("LCXL_SERVICE_DIR", str(program.root))
    service = systemd.Unit(system=True)
    service.path.write_text(unit.text(Folder(program.root / "real"), [str(program.command)], service.variables, "root"))
    said = list(removal.uninstall(Folder(program.root / "wrong"), keep_data=False))
    assert ("Kept the program" in said[-1], program.venv.exists(), service.path.exists()) == (True, True, True)
