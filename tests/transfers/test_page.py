"""The files page, in Chromium."""

import os
import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, button, chromium, share_session, window
from tests.support.files_page import sha256

HOSTILE = '<img src=x onerror="alert(1)">\n\u202e' + os.fsdecode(b"\xff") + ".txt"
SPELLED = '<img src=x onerror="alert(1)"><U+000A><U+202E><0xFF>.txt'


@pytest.fixture(scope="module")
def page(owner):
    with chromium() as browser, window(browser, owner.manager) as page:
        share_session(page, owner)
        yield page


def rows(page):
    return page.locator("#entries .name")


def transfer(page, name):
    return page.locator("#transfers li", has_text=name)


def drop(page, *paths):
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": 400, "y": 400, "data": data})


def test_from_no_folder_to_browsing_and_tidying_by_keyboard(page, device, root):
    (root / "sub #1").mkdir()
    for name, content in {HOSTILE: "hostile", "b10": "1234567890", "b9": "", ".hidden": ""}.items():
        (root / "sub #1" / name).write_text(content)
    device.configure(files="allow")
    page.goto(f"/devices/{device.id}/files/")
    expect(page.get_by_text("This device has opened no folder")).to_be_visible()
    page.get_by_label("Folder on the device").fill(str(root))
    line = page.locator("[data-setting=write_roots] code").get_attribute("data-text")
    subprocess.run(line, shell=True, env=device.env, check=True, timeout=60)
    page.get_by_role("link", name=str(root)).click()
    expect(rows(page)).to_be_focused()
    page.keyboard.press("Enter")
    expect(rows(page)).to_have_text([SPELLED, "b9", "b10"])
    page.reload()
    button(page, "Size").click()
    page.get_by_label("Hidden files").check()
    expect(rows(page)).to_have_text(["b10", SPELLED, ".hidden", "b9"])

    page.get_by_label("Filter by name").fill("IMG")
    page.keyboard.press("ArrowDown")
    with page.expect_download() as started:
        page.keyboard.press("Enter")
    assert started.value.path().read_text() == "hostile"
    expect(transfer(page, SPELLED)).to_contain_text(sha256(b"hostile"))
    page.keyboard.press("F2")
    field = page.locator("#files-name input")
    field.fill("b9")
    page.keyboard.press("Enter")
    expect(page.locator("#files-name")).to_contain_text("there already")
    field.fill(f"x{SPELLED}")
    page.keyboard.press("Enter")
    expect(rows(page)).to_have_text([f"x{SPELLED}"])
    assert (root / "sub #1" / f"x{HOSTILE}").exists()
    page.keyboard.press("Delete")
    button(page, "Move to trash").click()
    expect(page.get_by_text("No name here contains that.")).to_be_visible()
    assert not (root / "sub #1" / f"x{HOSTILE}").exists()

    page.go_back()
    expect(rows(page)).to_have_text(["sub #1"])
    button(page, "New folder").click()
    page.keyboard.type("made\n")
    expect(rows(page)).to_have_text(["made", "sub #1"])
    device.configure(files="allow", read_roots=[str(root)])
    expect(page.locator("#read-only")).to_be_visible()
    expect(page.get_by_role("button", name=re.compile("Upload|New folder|Rename|trash"))).to_have_count(0)
    assert not page.problems


def test_uploads_by_drop_and_by_button_and_a_cancelled_download(page, device, root, tmp_path):
    (tmp_path / "tree" / "empty").mkdir(parents=True)
    (tmp_path / "tree" / "inner.txt").write_text("inner")
    (tmp_path / "data.bin").write_bytes(content := os.urandom(3 << 20))
    (root / "data.bin").write_text("old")
    (root / "large").write_text("old")
    with (tmp_path / "large").open("wb") as file:
        file.truncate(2 << 30)
    page.goto(f"/devices/{device.id}/files/#{root}")
    expect(rows(page)).to_have_text(["data.bin", "large"])

    drop(page, tmp_path / "data.bin", tmp_path / "tree")
    button(page, "Skip").click()
    expect(transfer(page, "tree")).to_contain_text("Uploaded 1 file")
    assert [(root / name).read_text() for name in ("data.bin", "tree/inner.txt")] == ["old", "inner"]
    assert (root / "tree" / "empty").is_dir()
    button(transfer(page, "data.bin"), "Retry").click()
    button(page, "Replace").click()
    expect(transfer(page, "data.bin")).to_contain_text(sha256(content))
    assert (root / "data.bin").read_bytes() == content

    with page.expect_file_chooser() as chooser:
        button(page, "Upload files").click()
    chooser.value.set_files(tmp_path / "large")
    button(page, "Replace").click()
    expect(transfer(page, "large")).to_contain_text(re.compile(r"of 2\.0 GiB · .*/s"))
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    button(transfer(page, "large"), "Cancel").click()
    expect(transfer(page, "large")).to_contain_text("cancelled")
    assert ((root / "large").read_text(), len(list(root.iterdir()))) == ("old", 3)

    button(page, "Clear finished").click()
    (tmp_path / "large").replace(root / "large")
    with page.expect_download() as started:
        button(page, "large").click()
    button(transfer(page, "large"), "Cancel").click()
    assert started.value.failure()
    expect(transfer(page, "large")).to_contain_text("cancelled")
