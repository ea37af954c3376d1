from contextlib import closing

import psutil
import pytest

from edge_agent.errors import AgentError
from tests.support.scripted_manager import eventually
from tests.support.stack import Person


@pytest.fixture(scope="module")
def owner(shared_manager):
    shared_manager.create_org()
    owner = Person(shared_manager, "owner@example.com")
    with closing(owner.http):
        yield owner


def test_a_proposal_warms_the_agent_before_anyone_approves(owner):
    device = owner.add_device()
    daemon = psutil.Process(device.process.pid)
    assert owner.propose(device, "network_ports")["state"] == "succeeded"
    eventually(lambda: not daemon.children())
    proposal = owner.propose(device, command="true")
    eventually(daemon.children)
    assert owner.approve(proposal, wait=30)["state"] == "succeeded"


def test_an_edit_waits_for_approval_and_is_bound_to_what_was_read(owner, tmp_path):
    device = owner.add_device(write_roots=[str(tmp_path)])
    (path := tmp_path / "f").write_text("a b")
    version = owner.propose(device, "read_file", path=str(path))["result"]["version"]
    first, second = (
        owner.propose(device, "edit_file", path=str(path), version=version, old_text=old, new_text="x") for old in "ab"
    )
    assert (first["state"], path.read_text()) == ("proposed", "a b")
    assert owner.approve(first, wait=30)["state"] == "succeeded"
    late = owner.approve(second, wait=30)
    assert (late["state"], late["reason"], path.read_text()) == ("failed", "file_changed", "x b")


def test_a_join_without_force_leaves_no_device_and_spends_no_token(owner, device):
    before = len(owner.get("devices/")["results"])
    token = owner.post(f"orgs/{owner.org}/enrollment-tokens/", {"uses": 1})["token"]
    with pytest.raises(AgentError, match=r"another Manager.*--force"):
        device.enroll(owner.manager.url, token)
    assert len(owner.get("devices/")["results"]) == before
    device.enroll(owner.manager.url, token, force=True)
    assert len(owner.get("devices/")["results"]) == before + 1
