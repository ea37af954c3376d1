"""Presence, clones, clocks and revocation, with real agents."""

import shutil
import signal

import pytest

from tests.support.stack import Agent, eventually


def copy_of(agent, base):
    copy = Agent(agent.owner, base)
    copy.id = agent.id
    shutil.copytree(agent.folder.path, copy.folder.path)
    agent.manager.agents.append(copy)
    return copy


def test_two_agents_from_one_folder_are_a_clone_and_get_nothing_until_it_is_cleared(owner, spare, tmp_path_factory):
    spare.start().kill()
    copy = copy_of(spare, tmp_path_factory.mktemp("copy"))
    spare.start()
    copy.start()
    eventually(lambda: spare.shown()["clone"])

    held = owner.approve(owner.propose(spare, command="echo x >> f"))
    assert owner.propose(spare, "system_info")["reason"] == "cloned"
    path = f"devices/{spare.id}/clear-clone/"
    assert owner.post(path, status=409)["code"] == "still_cloned"
    copy.kill()
    assert owner.reload(held, wait=1)["state"] == "approved"

    assert not owner.post(path)["clone"]
    assert owner.reload(held, wait=30)["state"] == "succeeded"
    assert ((spare.home / "f").read_text(), (copy.home / "f").exists()) == ("x\n", False)


def test_an_old_socket_that_closes_late_is_no_clone_and_leaves_the_device_online(owner, spare, tmp_path_factory):
    spare.start().kill()
    successor = copy_of(spare, tmp_path_factory.mktemp("successor"))
    spare.start()
    spare.process.send_signal(signal.SIGSTOP)  # Its socket stays open and says nothing, as after a change of network.
    successor.start()
    assert owner.run(spare, "echo x >> f")["state"] == "succeeded"
    spare.kill()
    assert owner.run(spare, "echo x >> f")["state"] == "succeeded"
    assert (spare.shown()["online"], spare.shown()["clone"]) == (True, False)
    assert (successor.home / "f").read_text() == "x\nx\n"


@pytest.mark.parametrize("skew", [600, -600])
def test_a_wrong_clock_is_shown_and_changes_nothing(owner, spare, skew):
    spare.start(f"skew {skew}")
    assert spare.shown()["clock_skew_s"] == pytest.approx(skew, abs=30)
    assert owner.run(spare, "true")["state"] == "succeeded"


def test_enrolling_twice_makes_one_device(owner, spare):
    before = [device["id"] for device in owner.get("devices/")["results"]]
    token = owner.post(f"orgs/{owner.org}/enrollment-tokens/")["token"]
    again = spare.cli("enroll", "--server", spare.manager.url, "--token", token)
    assert (again.returncode, spare.status()["device"]) == (0, spare.id)
    assert [device["id"] for device in owner.get("devices/")["results"]] == before


def test_revoking_closes_the_link_for_good(owner, spare):
    spare.start()
    assert not owner.post(f"devices/{spare.id}/revoke/")["online"]
    assert spare.process.wait(10) != 0
    spare.spawn()
    assert spare.process.wait(30) != 0
    assert spare.output.read_text().count("revoked") >= 2
    assert owner.propose(spare, "system_info")["reason"] == "revoked"
