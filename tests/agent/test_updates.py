"""Real agents and real pip. The install line's test has an update from a real Manager, under a running command."""

import hashlib

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from edge_agent import host, state
from edge_agent.protocol import frames
from tests.support.installed import OLD_BUILD, InstalledDevice, WheelManager, offer, wheel_with
from tests.support.scripted_manager import eventually, is_gone, new_id, wait_for

GOOD = wheel_with()


@pytest.fixture
def installed(tmp_path):
    manager = WheelManager()
    device = InstalledDevice(manager, tmp_path)
    device.enroll()
    device.configure(ceiling="confirm", updates="allow")
    yield device
    device.close()
    manager.close()


def said(readiness):
    last = readiness.updates.last
    return last and (last.update, last.stage, last.why)


def ending(link, wheel=GOOD, **changes):
    """Of an update that ends on the link that it was offered on."""
    update, frame = offer(link, wheel, **changes)
    link.send(frame)

    def ended(beat):
        return (last := said(beat.readiness)) and last[0] == update and last[1] != "installing"

    return said(link.expect(frames.Heartbeat, ended).readiness)[1:]


def is_untouched(device):
    return not device.command.is_symlink() and not list(device.program.glob("releases/*"))


def test_the_device_takes_only_what_it_allows_and_its_manager_signed_for_it(installed):
    manager = installed.manager
    installed.configure()
    link = installed.start()
    assert (link.hello.facts.build, link.readiness.updates.willingness) == (OLD_BUILD, "deny")
    assert ending(link) == ("refused", "denied")
    installed.configure(updates="maybe")
    assert ending(link) == ("refused", "bad_settings")
    installed.configure(updates="allow")
    installed.folder.locked.touch()
    assert ending(link) == ("refused", "locked")
    installed.folder.locked.unlink()
    assert ending(link, release="0.0.9") == ending(link, sha256=OLD_BUILD) == ("refused", "not_newer")
    assert ending(link, not_after_ms=0) == ("refused", "stale")
    refused = new_id("upd")
    with host.exclusive(installed.program / "install.lock"):
        assert ending(link, update=refused) == ("refused", "busy")

    strays = [{"key": Ed25519PrivateKey.generate()}, {"device": new_id("dev")}, {"link": new_id("lnk")}]
    for changes in (*strays, {"update": refused}, {"release": "1/../x"}, {"later": 1}):
        before = installed.folder.update.read_text()
        link.send(offer(link, GOOD, **changes)[1])
        link.round_trip()
        assert installed.folder.update.read_text() == before, changes

    assert ending(link) == ("failed", "no_download")
    manager.wheel = wheel_with(cli="import os")
    assert ending(link) == ("failed", "wrong_digest")
    assert is_untouched(installed)


def test_an_agent_that_was_installed_in_another_way_refuses(device):
    device.configure(updates="allow")
    link = device.start()
    assert (link.readiness.updates.willingness, ending(link)) == ("unmanaged", ("refused", "unmanaged"))


def send(link, wheel):
    link.manager.wheel = wheel
    update, frame = offer(link, wheel)
    link.send(frame)
    return update


def test_a_version_that_does_not_come_up_is_rolled_back_under_a_running_command(installed):
    manager, link = installed.manager, installed.start()
    slow, ledger = link.start(f"{wait_for('go')}; {wait_for('go')}; echo once"), link.hello.ledger
    update = send(link, wheel_with(daemon="raise RuntimeError('broken')"))
    link = manager.next_link()
    assert said(link.hello.readiness) == (update, "rolled_back", "crashed")
    assert (link.hello.facts.build, link.hello.ledger) == (OLD_BUILD, ledger)
    assert (state.read(installed.folder).pid, is_untouched(installed)) == (installed.process.pid, True)
    (installed.home / "go").touch()
    assert link.ending(slow).result["stdout"] == "once\n"


def test_a_version_that_never_links_is_rolled_back(installed):
    link, deaf = installed.start("set edge_agent.updates.trial:LINK_S 1"), wheel_with(link="LINK_PATH = '/install/no'")
    with installed.shares(deaf):
        update = send(link, deaf)
        assert said(installed.manager.next_link().hello.readiness) == (update, "rolled_back", "no_link")
    assert not installed.command.is_symlink()


def test_the_lock_or_a_kill_during_the_trial_leaves_the_old_version(installed):
    manager, link = installed.manager, installed.start("set edge_agent.updates.trial:STEADY_S 60")
    with installed.shares(GOOD):
        update, trial = send(link, GOOD), manager.next_link()
        assert said(trial.hello.readiness) == (update, "trying", "")
        assert trial.hello.facts.build == hashlib.sha256(GOOD).hexdigest()
        installed.folder.locked.touch()
        link = manager.next_link()
        assert said(link.hello.readiness) == (update, "rolled_back", "locked")
        installed.folder.locked.unlink()

        update, trial = send(link, GOOD), manager.next_link()
        child = eventually(lambda: state.read(installed.folder).pid)
        installed.kill()
        eventually(lambda: is_gone(child))
    link = installed.start()
    assert (said(link.hello.readiness), link.hello.facts.build) == ((update, "rolled_back", "interrupted"), OLD_BUILD)


def test_no_switch_cuts_off_a_read(installed):
    link = installed.start("pause edge_agent.evidence:collect", "set edge_agent.updates.updater:QUIET_S 0.1")
    read, installed.manager.wheel = link.dispatch(link.plan("system_info")), GOOD
    with installed.shares(GOOD):
        assert ending(link) == ("refused", "busy")
    update = send(link, GOOD)
    link.expect(frames.Heartbeat, lambda beat: said(beat.readiness) == (update, "installing", ""))
    installed.configure(updates="deny")
    link.expect(frames.Heartbeat, lambda beat: said(beat.readiness) == (update, "refused", "denied"))
    (installed.home / "resume").touch()
    assert (link.ending(read).outcome, is_untouched(installed)) == ("succeeded", True)
