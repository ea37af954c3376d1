"""A guest and a member with a share at a real device, in Chromium, and how each is put out."""

import re

import pytest
from playwright.sync_api import expect

from tests.desktop.scene import SPY, Scene, Viewer
from tests.support.browser import button, fits_a_phone, follow, share_session, submit, window
from tests.support.files_page import FilesPage
from tests.support.scripted_manager import is_gone
from tests.support.stack import eventually
from tests.support.viewer import ask_for, attached, connected
from tests.transfers.test_downloads import LARGE, is_cut, stalled

PROMISED_S = 5
STREAM_IS_SHUT = "channel.readyState === 'closed'"


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    with Scene() as scene:
        scene.start(tmp_path_factory.mktemp("visits"))
        scene.shelf = tmp_path_factory.mktemp("shelf")
        scene.device.configure(desktop="allow", terminal="allow", files="allow", read_roots=[str(scene.shelf)])
        eventually(lambda: scene.device.shown()["readiness"]["connections"]["files"] == "allow")
        yield scene
        assert "Traceback" not in scene.device.output.read_text() + scene.manager.output()


def test_a_guest_watches_types_and_downloads_until_an_admin_revokes_the_code(scene):
    (scene.shelf / "notes.txt").write_text("for the guest")
    with window(scene.browser, scene.manager) as host, window(scene.browser, scene.manager) as guest:
        share_session(host, scene.owner)
        host.goto(f"/devices/{scene.device.id}/access/")
        host.get_by_label("Use the terminal").check()
        host.get_by_label("Transfer files").check()
        button(host, "Make a code").click()
        guest.goto("/accounts/login/")
        follow(guest, "support code")
        guest.get_by_label("Support code").fill(host.locator("#new-code code").inner_text().lower().replace("-", " "))
        guest.get_by_label("Your name").fill("Sam")
        submit(guest, "Connect")
        expect(host.locator("#support-codes")).to_contain_text("Sam")
        fits_a_phone(host)

        eventually(Viewer(scene, guest).pixel)
        expect(guest.locator("#desktop-keys")).to_be_disabled()
        expect(button(guest, "Take control")).to_be_hidden()
        follow(guest, "Files")
        guest.get_by_role("link", name=str(scene.shelf)).click()
        with guest.expect_download() as download:
            guest.get_by_text("notes.txt").click()
        assert download.value.failure() is None
        follow(guest, "Terminal")
        expect(guest.locator("#terminal[data-ready]")).to_be_visible()
        guest.keyboard.type("echo $((6 * 7))x\n")
        expect(guest.locator("#terminal")).to_contain_text("42x")
        fits_a_phone(guest)

        host.goto(f"/orgs/{scene.owner.org}/connections/")
        row = host.locator("#live tr", has_text="Terminal")
        fits_a_phone(host)
        button(row, "Disconnect").click()
        expect(guest.locator("#connection")).to_contain_text("The connection was closed.")
        button(guest, "Connect again").click()
        expect(row).to_contain_text("Open")
        running = [process.pid for process in scene.processes()]
        button(row, "Revoke code").click()
        eventually(lambda: all(map(is_gone, running)), PROMISED_S)
        expect(guest.locator("#connection")).to_contain_text("The support code has expired, or was revoked.")
        expect(host.get_by_text("Nobody is connected")).to_be_visible()
    used = [event for event in scene.owner.events() if event["kind"] == "connection.used"]
    assert [(each["actor_label"], each["details"]["outcome"]) for each in used] == [
        ("Guest: Sam", "started"),
        ("Guest: Sam", "succeeded"),
    ]


def test_removing_a_member_ends_their_terminal_desktop_and_download_together(scene):
    owner, device = scene.owner, scene.device
    member = scene.manager.create_org("Their own", "member@example.com")
    invitation = owner.post(f"orgs/{owner.org}/invitations/", {"role": "operator"})
    member.http.post(f"/invitations/{invitation['token']}/", headers={"X-CSRFToken": member.http.cookies["csrftoken"]})
    member_id = member.get("me/")["id"]
    owner.post(f"devices/{device.id}/shares/", {"member": member_id, "capabilities": ["control", "terminal", "files"]})
    with (large := scene.shelf / "large").open("wb") as file:
        file.truncate(LARGE)
    with (
        window(scene.browser, scene.manager) as page,
        connected(member, device, "terminal") as terminal,
        attached(member, ask_for(member, device, "files")["id"]) as files,
    ):
        files.until("paired")
        page.add_init_script(SPY)
        share_session(page, member)
        page.goto(f"/devices/{device.id}/desktop/")
        Viewer(scene, page).ready(re.compile("Direct|TURN"))
        # This browser neither hangs up when it is told to, nor leaves the page.
        page.evaluate("peers.at(-1).close = () => {}; 0")
        page.route("**/*", lambda request: request.fulfill(status=204))
        with stalled(FilesPage(member, files), large) as (_, rest):
            running = [process.pid for process in scene.processes()]
            assert len(scene.peers()) == 3
            owner.request("DELETE", f"orgs/{owner.org}/members/{member_id}/")
            live = "connections/?live=true"
            eventually(lambda: page.evaluate(STREAM_IS_SHUT) and not owner.get(live)["results"], PROMISED_S)
            assert terminal.until("ended")["reason"] == "access_lost"
            assert is_cut(rest)
        eventually(lambda: all(map(is_gone, running)))  # The one for files may tidy up for a while after the cut.
        page.goto("about:blank")
        page.problems[:] = [line for line in page.problems if "/ws/" not in line]
