"""The terminal's page in Chromium, through a TLS proxy."""

import hashlib
import re
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.support.browser import DESKTOP, PHONE, button, chromium, logging, sign_in, window
from tests.support.model_server import say
from tests.support.scripted_manager import eventually, pids_in, wait_for
from tests.terminal.rig import EARLIER_LINE, PROMPT, sent_to

AT_PROMPT = re.compile(re.escape(PROMPT.strip()) + r"\s*$")


@pytest.fixture(scope="module")
def page(owner, device, proxy):
    """One terminal, at its prompt, where each test must leave it."""
    with chromium() as browser, window(browser, SimpleNamespace(url=proxy.url), ignore_https_errors=True) as page:
        sign_in(page, owner.email)
        page.goto(f"/devices/{device.id}/terminal/")
        at_prompt(page)
        yield page


def screen(page):
    return page.locator(".xterm-rows")


def shows(page, text):
    # Not `expect`, which looks again only after ever longer pauses.
    page.wait_for_function(
        "(text) => new RegExp(text).test(document.querySelector('[data-ready] .xterm-rows')?.textContent)",
        arg=getattr(text, "pattern", None) or re.escape(text),
    )


def at_prompt(page):
    shows(page, AT_PROMPT)


def enter(page, line):
    page.keyboard.insert_text(line)
    page.keyboard.press("Enter")


def run(page, command, marker="DONE"):
    """On a cleared screen."""
    enter(page, f"printf '\\033c'; {command}; echo {marker[0]}''{marker[1:]}")
    shows(page, re.compile(marker + AT_PROMPT.pattern))


def paste(page, text):
    page.evaluate("(text) => navigator.clipboard.writeText(text)", text)
    page.keyboard.press("Control+Shift+V")


def test_vim_and_top_work_and_a_reload_restores_the_screen_without_answering_old_queries(page, device):
    run(page, "printf '\\033[c\\033[6n'; read -rs -d R", "ANSWERED")
    enter(page, "vim.tiny -u NONE -N notes")
    shows(page, '"notes"')
    page.keyboard.type("i")
    page.keyboard.insert_text("宽字 before")
    shows(page, "宽字 before")
    before = screen(page).inner_text()
    page.reload()
    shows(page, "宽字 before")
    assert screen(page).inner_text() == before
    page.keyboard.type(" after")
    page.keyboard.press("Escape")
    page.keyboard.type(":wq\n")
    shows(page, re.compile("ANSWERED.*" + AT_PROMPT.pattern))
    assert (device.home / "notes").read_text() == "宽字 before after\n"

    run(page, "printf '\\033[H中😀\\033[6n'; read -rs -d R at; echo \"column ${at#*;}\"; rm notes", "WIDE")
    shows(page, "column 5")
    enter(page, "top")
    shows(page, "%CPU")
    page.keyboard.type("q")
    at_prompt(page)


def test_a_full_screen_program_is_drawn_again_when_its_beginning_is_no_longer_kept(page, tmp_path):
    (tmp_path / "program").write_text(
        "draw() { printf '\\033[2J\\033[HTITLE'; }; trap draw WINCH; printf '\\033[?1049h'; draw\n"
        "head -c 700000 /dev/zero; printf ' FLOODED'; until read -t 0.05; do :; done; printf '\\033[?1049l'"
    )
    enter(page, f"bash {tmp_path}/program")
    shows(page, "TITLE FLOODED")
    page.reload()
    shows(page, "TITLE")
    expect(page.locator("#terminal-status")).to_contain_text("Older output was not kept")
    page.keyboard.press("Enter")
    at_prompt(page)
    assert "TITLE" not in screen(page).inner_text()


def test_pastes_and_floods(page, tmp_path):
    text = "".join(f"line {number} 中\n" for number in range(20_000))
    enter(page, f"stty -echo; echo G''O; {wait_for(tmp_path / 'go')}; sha256sum; stty echo")
    shows(page, "GO")
    paste(page, f"\x1b{text}\x03")
    expect(page.locator("#pasting")).to_be_visible()
    (tmp_path / "go").touch()
    page.keyboard.press("Control+d")
    shows(page, re.compile(hashlib.sha256(text.encode()).hexdigest() + ".*" + AT_PROMPT.pattern))

    enter(page, f"sh -c 'echo $$ > {tmp_path}/pid; exec yes flood'")
    pids_in(tmp_path / "pid")
    shows(page, "floodflood")
    paste(page, f"touch {tmp_path}/ran\n" * 5000)
    expect(page.locator("#pasting")).to_be_visible()
    page.keyboard.press("Control+c")
    at_prompt(page)
    run(page, "true", "CALM")
    assert not (tmp_path / "ran").exists()


def test_output_gets_neither_the_clipboard_nor_a_link_and_the_keyboard_gets_out(page):
    page.evaluate("navigator.clipboard.writeText('mine')")
    run(page, "printf '\\033]52;c;ZXZpbA==\\a\\033]8;;https://127.0.0.1/\\aanchor\\033]8;;\\a\\n'", "LINKED")
    page.locator(".xterm-screen").dblclick(position={"x": 20, "y": 8})  # A link would open a dialog, which fails.
    assert page.evaluate("navigator.clipboard.readText()") == "mine"
    page.keyboard.press("Control+Shift+C")
    assert page.evaluate("navigator.clipboard.readText()") == "anchor"
    page.keyboard.press("Control+Shift+X")
    expect(button(page, "Explain selection")).to_be_focused()
    page.locator("#terminal").click()


def test_completion_from_history_needs_no_model_and_never_holds_hidden_typing(page):
    ghost = page.locator("#ghost")
    expect(page.locator("#helper")).to_contain_text("No model is connected")
    page.keyboard.type("echo fr")
    expect(ghost).to_have_text(EARLIER_LINE.removeprefix("echo fr"), use_inner_text=True)
    page.keyboard.press("ArrowRight")
    page.keyboard.type(" twice; read -s -p '> ' word; echo $word")
    shows(page, "echo $word")
    page.keyboard.press("Enter")
    shows(page, re.compile(r"twice>\s*$"))
    page.keyboard.type("echo from-hidden\n")
    shows(page, re.compile("from-hidden" + AT_PROMPT.pattern))
    page.reload()
    at_prompt(page)
    page.keyboard.type("echo from-")
    expect(ghost).to_contain_text("the-history-file twice; read")
    expect(ghost.get_by_text("AI-generated")).to_be_hidden()
    assert "from-" not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")
    page.keyboard.press("Control+u")


def test_a_secret_that_vim_wraps_or_that_follows_a_full_row_reaches_no_model(page, device, model):
    model.script(say("First."), say("Second."))
    (device.home / "wrapped").write_text(f"API_TOKEN={'9f3c1a7be2d4' * 20}\nSHOWN\n")
    page.reload()
    at_prompt(page)
    enter(page, "clear; vim -u NONE -N -n -c 'set number' wrapped")
    shows(page, "SHOWN")
    button(page, "Explain screen").click()
    expect(page.locator("#helper")).to_contain_text("First.")
    assert re.match(r"\s+1 API_TOKEN=(\[REDACTED]\s*)+2 SHOWN", sent_to(model)["terminal_text"])
    page.locator("#terminal").click()
    enter(page, ":q!")
    at_prompt(page)
    run(page, "printf '%0*d\\nrequirepass hunter%d\\n' $COLUMNS 0 22", "hunter22")
    button(page, "Explain screen").click()
    expect(page.locator("#helper")).to_contain_text("Second.")
    assert "0\nrequirepass [REDACTED]\n" in sent_to(model)["terminal_text"]


def test_the_assistant_explains_half_a_secret_proposes_and_completes(page, device, model):
    model.script(say("Try:\n```sh\ntouch suggested\n```"), say("uptime --pretty"))
    page.reload()
    at_prompt(page)
    run(page, "printf 'DB_PASSWORD=hunter2-%0150d-tail\\n' 0", "SHOWN")
    page.locator(".xterm-screen").dblclick(position={"x": 20, "y": 26})
    box = page.locator(".xterm-screen").bounding_box()
    page.mouse.move(box["x"] + 100, box["y"] + 26)
    page.mouse.down()
    page.mouse.move(box["x"] + 200, box["y"] + 44)
    page.mouse.up()
    button(page, "Explain selection").click()
    button(page.locator("#helper"), "Run").click()
    assert sent_to(model)["terminal_text"] == "[REDACTED]\nSHOWN"
    expect(page.locator("#helper")).to_contain_text("This assistant is an AI")
    expect(button(page, "Approve")).to_be_visible()
    assert not (device.home / "suggested").exists()
    button(page, "Approve").click()
    expect(page.locator("#helper .action")).to_contain_text("Succeeded")
    (device.home / "suggested").unlink()
    assert "suggested" not in screen(page).inner_text()

    page.get_by_label("AI completion").check()
    page.locator("#terminal").click()
    page.keyboard.insert_text("upti")
    expect(page.locator("#ghost")).to_have_text("me --pretty AI-generated", use_inner_text=True)
    page.keyboard.press("ArrowRight")
    shows(page, re.compile(r"uptime --pretty\s*$"))
    page.get_by_label("AI completion").uncheck()
    page.locator("#terminal").click()
    page.keyboard.press("Control+u")


def test_on_a_phone_it_has_the_keys_that_are_missing_and_it_follows_the_theme(page):
    page.set_viewport_size(PHONE)
    button(page, "Assistant").click()
    page.locator("#terminal").click()
    enter(page, "printf '\\033c'; echo columns $(( $(stty size | cut -d' ' -f2) < 60 )); cat -vT")
    shows(page, "columns 1")
    for name in ("Esc", "Tab", "Up"):
        button(page, name).click()
    page.keyboard.press("Enter")
    shows(page, "^[^I^[[A")
    button(page, "Ctrl").click()
    page.keyboard.type("c")
    at_prompt(page)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert page.evaluate("document.documentElement.scrollHeight") == PHONE["height"]
    page.emulate_media(color_scheme="dark")
    expect(screen(page)).to_have_css("color", "rgb(230, 231, 234)")
    page.set_viewport_size(DESKTOP)


def test_it_outlives_a_restart_of_the_manager_and_shows_the_exit(page, owner, device, tmp_path):
    enter(page, f"printf '\\033c'; echo BE''FORE; {wait_for(tmp_path / 'down')}; echo MEAN''WHILE")
    shows(page, "BEFORE")
    with logging(page, "WebSocket connection|Failed to load resource"):
        owner.manager.kill()
        links = device.output.read_text().count("Connected to")
        (tmp_path / "down").touch()
        expect(page.locator("#connection")).to_have_attribute("data-state", "reconnecting")
        enter(page, f"echo once >> {tmp_path}/typed; exit 3")
        owner.manager.start()
        expect(page.locator("#connection")).to_contain_text("The shell exited with code 3.")
    expect(screen(page)).to_contain_text(re.compile("^BEFORE.*MEANWHILE"))
    assert (tmp_path / "typed").read_text() == "once\n"

    eventually(lambda: device.output.read_text().count("Connected to") > links)
    button(page, "Connect again").click()
    shows(page, re.compile("^" + AT_PROMPT.pattern))
    button(page, "Disconnect").click()
