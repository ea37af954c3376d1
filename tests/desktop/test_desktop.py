"""The desktop in real Chromium against Xvfb. The tests share one page, and each leaves it connected."""

import re

import psutil
import pytest
from playwright.sync_api import expect

from edge_agent.desktop.messages import PART_CHARS
from tests.desktop.scene import HEIGHT, WIDTH, Scene
from tests.support.browser import DESKTOP, PHONE, logging
from tests.support.scripted_manager import is_gone
from tests.support.stack import eventually
from tests.support.viewer import ask_for

MIDDLE = WIDTH // 2, HEIGHT * 2 // 3


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    with Scene() as scene:
        yield scene.start(tmp_path_factory.mktemp("desktop"))
        assert "Traceback" not in scene.device.output.read_text() + scene.manager.output()


@pytest.fixture(scope="module")
def shared_viewer(scene):
    with scene.viewer() as viewer:
        yield viewer


@pytest.fixture
def viewer(scene, shared_viewer):
    yield shared_viewer.ready(re.compile("Direct|TURN"))
    eventually(lambda: not scene.holds_key() and not scene.holds_button())
    assert not shared_viewer.page.problems


def test_typing_reaches_the_device_and_comes_back_in_the_picture(scene, viewer):
    viewer.ready("Direct").paint()
    assert viewer.received("video")["codec"] == "video/H264"
    expect(viewer.page.locator("#gauges")).to_have_text(re.compile(r"Direct<?\d+ ms\d+ fps[\d.]+ [kM]bit/s"))
    expect(viewer.picture).to_have_css("cursor", re.compile(r'url\("data:image/png'))


@pytest.mark.parametrize("codec", ["VP8", "VP9", "AV1", "H.264"])
def test_each_codec_gives_a_right_picture(viewer, codec):
    viewer.choose("Codec", codec)
    eventually(lambda: viewer.received("video")["codec"] == f"video/{codec.replace('.', '')}")
    viewer.paint()


def test_german_keys_and_an_ime_give_the_same_characters_on_a_us_layout(scene, viewer):
    viewer.focus()
    send = viewer.page.context.new_cdp_session(viewer.page).send
    for key, code in (("z", "KeyY"), ("@", "KeyQ"), ("€", "KeyE"), ("\\", "Minus")):
        altgr = [{"key": "AltGraph", "code": "AltRight"}] * (key != "z")
        for kind, keys in (("keyDown", [*altgr, {"key": key, "code": code, "text": key}]), ("keyUp", altgr)):
            for each in [{"key": key, "code": code}] * (kind == "keyUp") + keys:
                send("Input.dispatchKeyEvent", {"type": kind, **each})
    for typed in ("n", "ni", "ni hao"):
        send("Input.dispatchKeyEvent", {"type": "keyDown", "key": "Process", "windowsVirtualKeyCode": 229})
        send("Input.imeSetComposition", {"text": typed, "selectionStart": len(typed), "selectionEnd": len(typed)})
    send("Input.insertText", {"text": "你好"})
    # As an on-screen keyboard does it, with no key and no composition.
    viewer.page.keyboard.insert_text("é")
    viewer.page.keyboard.press("Enter")
    eventually(lambda: scene.last_line().startswith("z"))
    assert scene.last_line() == "z@€\\你好é"


def test_buttons_wheel_and_special_keys_arrive_and_the_keyboard_has_a_way_out(scene, viewer):
    mouse = viewer.page.mouse
    with scene.watching() as presses:
        for name in ("left", "middle", "right"):
            mouse.click(*viewer.place(*MIDDLE), button=name)
        mouse.wheel(0, 120)
        eventually(lambda: presses() == [1, 2, 3, 5])
        assert scene.pointer() == MIDDLE
        viewer.page.get_by_label("Special keys").click()
        viewer.press("Ctrl+Alt+Delete")
        viewer.page.keyboard.press("Tab")
        viewer.page.keyboard.press("Control+Alt+Home")
        expect(viewer.page.get_by_role("button", name="View only")).to_be_focused()
        eventually(lambda: presses()[4:] == ["Control_L", "Alt_L", "Delete", "Tab", "Control_L", "Alt_L"])


def test_touch_taps_drags_and_scrolls_at_phone_width(scene, viewer):
    viewer.page.set_viewport_size(PHONE)
    assert viewer.page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    send, (x, y) = viewer.page.context.new_cdp_session(viewer.page).send, viewer.place(*MIDDLE)

    def touch(kind, *points):
        fingers = [{"x": x + dx, "y": y + dy, "id": number} for number, (dx, dy) in enumerate(points)]
        send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": fingers})

    # Held back, so that a slow machine doesn't turn each touch into a long press.
    viewer.page.evaluate("window.realTimeout = setTimeout; window.setTimeout = (f, ms) => realTimeout(f, ms * 60); 0")
    with scene.watching() as presses:
        touch("Start", (0, 0))
        touch("End")
        touch("Start", (0, 0))
        touch("Move", (40, 0))
        eventually(lambda: scene.holds_button() and scene.pointer()[0] > MIDDLE[0] + 60)
        touch("End")
        touch("Start", (0, 0), (30, 0))
        touch("Move", (0, -50), (30, -50))
        touch("End")
        viewer.page.evaluate("window.setTimeout = realTimeout; 0")
        touch("Start", (0, 0))
        eventually(lambda: presses()[-1] == 3)
        touch("End")
        assert presses() == [1, 1, 5, 3]
    viewer.page.set_viewport_size(DESKTOP)


def test_another_monitor_changes_the_picture_and_where_clicks_land(scene, viewer):
    scene.display.run("xrandr", "--setmonitor", "*left", "499/90x450/90+0+0", "screen")
    scene.display.run("xrandr", "--setmonitor", "right", "301/80x201/50+499+200", "none")
    viewer.choose("Monitor", "right (301 × 201)")  # noqa: RUF001
    viewer.choose("Size", "Actual size")
    eventually(lambda: viewer.received("video")["frameWidth"] == 302)
    eventually(lambda: round(viewer.picture.bounding_box()["width"]) == 301)
    viewer.choose("Size", "Fit the window")
    viewer.page.mouse.move(*viewer.place(300, 100, size=(301, 201)))
    eventually(lambda: scene.pointer() == (799, 300))
    for name in ("right", "left"):
        scene.display.run("xrandr", "--delmonitor", name)
    expect(viewer.page.locator("#desktop-resolution")).to_contain_text(str(WIDTH))
    viewer.press("Full screen")
    eventually(lambda: viewer.picture.bounding_box()["width"] == DESKTOP["width"])
    viewer.paint()
    viewer.page.evaluate("document.exitFullscreen()")


def test_the_clipboard_goes_both_ways(scene, viewer):
    page, long = viewer.page, "x" * (PART_CHARS - 1) + '😀 "Grüße"\n' + "many words " * 9000
    viewer.focus()
    scene.copy(long)
    eventually(lambda: page.evaluate("navigator.clipboard.readText()") == long)

    page.evaluate("(text) => navigator.clipboard.writeText(text)", long.upper())
    with scene.watching() as presses:
        page.keyboard.press("Control+v")
        eventually(lambda: presses() == ["Control_L", "v"])
    assert scene.clipboard() == long.upper()

    scene.copy("short")
    expect(page.locator("#clipboard-text")).to_have_value("short")
    viewer.press("Clipboard")
    page.get_by_label("Text copied on the device").fill("by hand")
    viewer.press("Send to the device")
    viewer.focus()
    eventually(lambda: scene.clipboard() == "by hand")
    page.evaluate("navigator.clipboard.writeText('')")


def test_the_clipboard_is_sent_unasked_only_while_it_is_shared_with_this_device(scene, viewer):
    def after_copying(text):
        viewer.page.evaluate("(text) => navigator.clipboard.writeText(text)", text)
        viewer.page.evaluate("document.activeElement.blur(); dispatchEvent(new Event('blur'))")
        viewer.paint()
        return scene.clipboard()

    for shared in (False, True, False):
        viewer.press("Clipboard")
        viewer.page.get_by_label("Share my clipboard").set_checked(shared)
        viewer.press("Close")
        assert (after_copying(f"shared: {shared}") == f"shared: {shared}") is shared
    viewer.page.evaluate("navigator.clipboard.writeText('')")


def test_a_viewer_cannot_answer_the_devices_question(scene, viewer):
    made = ask_for(scene.owner, scene.device, "terminal")
    box = eventually(lambda: scene.display.windows().get("LCXL question"))
    viewer.page.mouse.click(*viewer.place(box.x + box.width - 50, box.y + box.height - 35))
    expect(viewer.page.get_by_role("alert")).to_contain_text("is being asked about a connection")
    viewer.press("Dismiss")
    assert scene.owner.get(f"connections/{made['id']}/")["state"] == "asking"
    scene.owner.post(f"connections/{made['id']}/close/")
    eventually(lambda: len(scene.peers()) == 1)
    viewer.paint()


def test_view_only_does_not_take_up_a_connection_that_is_in_control(scene, viewer):
    viewer.page.goto(f"{viewer.page.url}?view-only")
    expect(viewer.holder).to_have_text("Nobody is in control")
    assert [each["view_only"] for each in scene.owner.get("connections/?live=true")["results"]] == [True]
    viewer.press("Take control")
    assert "view-only" not in viewer.ready().page.url


def test_sound_plays_only_while_the_device_allows_it(scene, viewer):
    viewer.press("Sound")
    expect(viewer.page.get_by_role("alert")).to_contain_text("config set allow_audio true")
    viewer.press("Dismiss")
    scene.device.configure(desktop="allow", allow_audio=True)
    noise = scene.display.start("pacat", "--raw", "--latency-msec=100", "/dev/urandom", env=scene.sound)
    sound = viewer.page.locator("#desktop-sound")
    expect(sound).to_have_attribute("data-state", "off")
    sound.click()
    eventually(lambda: viewer.received("audio").get("totalAudioEnergy", 0) > 0.001)
    assert viewer.received("audio")["codec"] == "audio/opus"
    scene.device.configure(desktop="allow")
    expect(sound).to_have_attribute("aria-pressed", "false")
    eventually(lambda: not scene.workers()[0].children())
    scene.display.stop(noise)


def hold(scene, viewer):
    viewer.focus()
    viewer.page.keyboard.down("Alt")
    viewer.page.mouse.down()
    eventually(lambda: scene.holds_key() and scene.holds_button())


def let_go_of_all(scene, viewer):
    """The device must have done so before the browser does."""
    eventually(lambda: not scene.holds_key() and not scene.holds_button())
    viewer.page.keyboard.up("Alt")
    viewer.page.mouse.up()


def test_alt_and_the_button_are_released_when_the_window_loses_focus(scene, viewer):
    hold(scene, viewer)
    # Playwright makes every page believe that it has the focus.
    viewer.page.evaluate("dispatchEvent(new Event('blur'))")
    let_go_of_all(scene, viewer)


def test_a_killed_worker_is_replaced_on_the_same_connection_and_leaves_no_key_held(scene, viewer):
    connections = viewer.page.evaluate("peers.length")
    hold(scene, viewer)
    scene.workers()[0].kill()
    let_go_of_all(scene, viewer)
    viewer.paint()
    assert viewer.page.evaluate("[peers.length, peers.at(-1).connectionState]") == [connections, "connected"]


def test_one_of_two_viewers_is_in_control(scene, viewer):
    def gains():
        return sum(event["details"].get("what") == "control" for event in scene.owner.events())

    before, colour = gains(), viewer.paint()
    with scene.viewer() as second:
        expect(second.holder).to_have_text("owner@example.com is in control")
        expect(second.path).to_have_text("Direct")
        eventually(lambda: second.shows(colour))
        second.page.evaluate("heard = []; channel.addEventListener('message', ({ data }) => heard.push(data))")
        scene.copy("for the one in control")
        expect(viewer.page.locator("#clipboard-text")).to_have_value("for the one in control")
        second.forge({"type": "text", "text": "intruder"}, {"type": "clipboard", "text": "intruder"})
        assert scene.clipboard() == "for the one in control"
        assert "for the one" not in second.page.evaluate("heard.join()")

        hold(scene, viewer)
        second.press("Take control")
        let_go_of_all(scene, viewer)
        expect(viewer.holder).to_have_text("owner@example.com is in control")
        viewer.forge({"type": "text", "text": "too late"})
        colour = second.ready().paint()
        eventually(lambda: viewer.shows(colour))
        second.press("Disconnect")
        expect(viewer.holder).to_have_text("Nobody is in control")
    viewer.press("Take control")
    eventually(lambda: gains() == before + 2)


def test_a_dropped_link_releases_the_keys_and_falls_back_to_the_manager(scene, viewer):
    hold(scene, viewer)
    with scene.network.udp_blocked():
        let_go_of_all(scene, viewer)
        viewer.ready("Through the Manager").paint()
        expect(viewer.page.get_by_text("so the picture goes through the Manager")).to_be_visible()
    viewer.ready("Direct").paint()


def test_without_udp_from_the_start_it_goes_through_the_manager(scene, viewer):
    with scene.network.udp_blocked():
        viewer.page.reload()
        viewer.ready("Through the Manager").paint()
        assert viewer.page.locator("#stage").get_attribute("data-shows") == "canvas"
    viewer.page.reload()


def test_a_reload_with_the_direct_path_blocked_goes_through_coturn_and_asks_nobody(scene, viewer):
    peers = scene.peers()
    scene.device.configure(desktop="ask")
    with scene.network.direct_path_blocked():
        viewer.page.reload()
        viewer.ready("TURN relay").paint()
    scene.device.configure(desktop="allow")
    assert scene.peers() == peers


def test_a_route_that_closes_is_made_again_with_fresh_turn_credentials(scene, viewer):
    viewer.page.evaluate("{ const now = Date.now; Date.now = () => now() + 600_000; channel.close(); }")
    usernames = "peers.map((peer) => peer.getConfiguration().iceServers.at(-1).username)"
    eventually(lambda: len(set(viewer.page.evaluate(usernames))) > 1)
    viewer.ready("Direct").paint()


def test_the_stream_goes_on_while_the_manager_restarts(scene, viewer):
    box, connections = viewer.page.locator("#connection"), viewer.page.evaluate("peers.length")
    with logging(viewer.page, "WebSocket connection|ERR_CONNECTION"):
        scene.manager.kill()
        expect(box).to_have_attribute("data-state", "reconnecting")
        viewer.paint()
        scene.manager.start()
        expect(box).to_have_attribute("data-state", "open")
        expect(viewer.page.locator("#reconnecting")).to_be_hidden()
    assert viewer.page.evaluate("peers.length") == connections


def test_a_browser_with_neither_route_is_told_what_is_missing(scene):
    with scene.viewer(query="?view-only", script="delete window.VideoDecoder; window.RTCPeerConnection = null") as old:
        expect(old.page.get_by_role("alert")).to_contain_text("needs WebCodecs, which browsers offer only over HTTPS")
        assert scene.owner.get("connections/")["results"][0]["view_only"]
        old.press("Disconnect")
        expect(old.page.get_by_text("You disconnected.")).to_be_visible()


def test_twenty_connections_each_get_a_picture_and_leave_nothing_behind(scene, viewer):
    colour, daemon, sizes = viewer.paint(), psutil.Process(scene.device.process.pid), []
    for _ in range(20):
        viewer.press("Disconnect")
        assert viewer.pixel() is None
        viewer.press("Connect again")
        eventually(lambda: viewer.shows(colour))
        sizes.append((daemon.memory_info().rss, daemon.num_fds()))
    eventually(lambda: len(scene.processes()) == 3)  # The peer, its worker and the sign.
    assert sizes[-1][0] - sizes[4][0] < 2 << 20
    assert sizes[-1][1] - sizes[4][1] < 5
    assert viewer.page.evaluate("peers.filter((peer) => peer.signalingState !== 'closed').length") == 1


def test_removing_the_member_ends_the_stream_at_the_agent(scene, viewer):
    hold(scene, viewer)
    running = [process.pid for process in scene.processes()]
    # This browser doesn't hang up when it is told to.
    viewer.page.evaluate("peers.at(-1).close = () => {}; 0")
    # Its other sockets and requests are refused from now on.
    viewer.page.route("**/*", lambda request: request.fulfill(status=204))
    scene.manager.remove_members(scene.owner.org)
    expect(viewer.page.locator("#connection")).to_contain_text("lost access")
    eventually(lambda: all(map(is_gone, running)))
    eventually(lambda: viewer.page.evaluate("channel.readyState") == "closed")
    let_go_of_all(scene, viewer)
    viewer.page.goto("about:blank")
    viewer.page.problems[:] = [line for line in viewer.page.problems if "/ws/" not in line]
