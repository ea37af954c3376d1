"""The distribution, installed outside the checkout. uv only makes it quick: the build and the files are the same."""

import io
import re
import sys
import zipfile

import httpx2
import pytest
import uv

from apps.devices.installer import WHEEL_PATH
from edge_agent.protocol import RELEASE
from tests.browser.story import tell_the_story
from tests.packaging.tree import copy_tree, run
from tests.support.stack import ROOT, Manager

UV = uv.find_uv_bin()
pytestmark = pytest.mark.timeout(600)  # The first run downloads every dependency.


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    return copy_tree(tmp_path_factory.mktemp("tree"))


@pytest.fixture(scope="module")
def wheel(tree, tmp_path_factory):
    """Built from the sdist, on a machine with no npm."""
    out = tmp_path_factory.mktemp("dist")
    run("env", f"PATH={out}", UV, "build", "--python", sys.executable, "--out-dir", out, tree)
    assert (out / f"lcxl_manager-{RELEASE}.tar.gz").exists()
    return out / f"lcxl_manager-{RELEASE}-py3-none-any.whl"


@pytest.fixture(scope="module")
def git_url(tree):
    git = ["git", "-c", "user.name=Owner", "-c", "user.email=owner@example.com", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-verify", "-m", "Everything"]):
        run(*git, *arguments, cwd=tree)
    return f"git+{tree.as_uri()}"


def install(source, folder):
    run(UV, "venv", "--python", sys.executable, folder)
    run(UV, "pip", "install", "--python", folder, "--constraint", ROOT / "requirements" / "lock.txt", source)
    return folder


@pytest.fixture(scope="module")
def venv(wheel, tmp_path_factory):
    return install(wheel, tmp_path_factory.mktemp("venv"))


@pytest.fixture
def installed(venv, tmp_path):
    """A Manager that can't see the checkout, not yet started."""
    manager = Manager(tmp_path, program=[venv / "bin" / "lcxl"], migrates=True, PYTHONPATH="")
    yield manager
    manager.close()
    assert "Traceback" not in manager.output()


def test_the_wheel_holds_the_product_and_nothing_else(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    tops = {name.partition("/")[0] for name in names}
    assert tops == {"apps", "edge_agent", "lcxl_site", f"lcxl_manager-{RELEASE}.dist-info"}
    assert not [name for name in names if "node_modules" in name or name.endswith(".pyc")]


def test_an_install_from_git_is_the_wheel_byte_for_byte(wheel, venv, git_url, tmp_path):
    from_wheel, from_git = (next(each.glob("lib/*/site-packages")) for each in (venv, install(git_url, tmp_path)))
    with zipfile.ZipFile(wheel) as built:
        names = [name for name in built.namelist() if not name.endswith("/RECORD")]
        assert [name for name in names if (from_git / name).read_bytes() != built.read(name)] == []
    assert {each.name for each in from_git.glob("*.dist-info")} == {
        each.name for each in from_wheel.glob("*.dist-info")
    }


def test_a_new_user_goes_from_the_printed_link_to_an_audited_command(installed, tree):
    tell_the_story(installed)
    with httpx2.Client(base_url=installed.url, trust_env=False) as http:
        for path in (tree / "static").rglob("*.*"):
            assert http.get(f"/{path.relative_to(tree)}").content == path.read_bytes()
        assert "密码" in http.get("/accounts/login/", headers={"Accept-Language": "zh-CN"}).text
        assert "\\u5df2\\u590d\\u5236" in http.get("/language/catalog.js?language=zh-hans").text
        linked = re.findall(r'"(/static/[^"]+)"', http.get("/api/docs/").raise_for_status().text)
        assert any("/vendor/" in path for path in linked)
        assert [path for path in linked if http.get(path).status_code != 200] == []
        agent_wheel = zipfile.ZipFile(io.BytesIO(http.get(f"/{WHEEL_PATH}").content))
        code = {name for name in agent_wheel.namelist() if ".dist-info/" not in name}
        sources = {path for path in (tree / "edge_agent").rglob("*.*") if path.name != "ruff.toml"}
        assert code == {path.relative_to(tree).as_posix() for path in sources}
