"""A fleet run from its form to its retry: Chromium, real agents, and a Manager that is killed on the way."""

import sys

from playwright.sync_api import expect

from tests.support.browser import button, chromium, fits_a_phone, share_session, submit, window
from tests.support.stack import eventually

# Appends a line, and waits until it is released.
SCRIPT = """import pathlib, sys, time
base = pathlib.Path(sys.argv[1])
with (base / "runs").open("a") as file:
    file.write("x\\n")
while not (base / "release").exists():
    time.sleep(0.02)
print("patched")
"""


def test_a_run_reaches_each_device_once_through_a_kill_and_an_absence(fresh_manager, tmp_path):
    manager = fresh_manager.start()
    owner = manager.create_org()
    agents = [owner.add_device(start=False) for _ in range(3)]
    for agent in agents:
        agent.spawn()
    eventually(lambda: all(agent.shown()["online"] for agent in agents))
    away = agents[0]
    away.close()
    eventually(lambda: not away.shown()["online"])
    runs, script = tmp_path / "runs", tmp_path / "patch.py"
    script.write_text(SCRIPT)
    owner.post(f"orgs/{owner.org}/templates/", {"name": "patch", "argv": [sys.executable, str(script), str(tmp_path)]})

    with chromium() as browser, window(browser, manager) as page:
        share_session(page, owner)
        page.goto(f"/orgs/{owner.org}/fleet-runs/new/?" + "&".join(f"device={agent.id}" for agent in agents))
        page.get_by_label("Template or read").select_option("patch")
        expect(page.get_by_label("Canary")).to_have_value("1")
        fits_a_phone(page)
        submit(page, "Review the run")
        expect(page.locator("#will-run li")).to_have_count(2)
        expect(page.locator("#will-wait li")).to_have_count(1)
        expect(page.locator(".command")).to_contain_text(str(script))
        fits_a_phone(page)
        expect(button(page, "Approve")).not_to_be_focused()
        sent = []
        page.on("request", lambda request: request.method == "POST" and sent.append(request.url))
        button(page, "Approve").press("Enter")
        page.evaluate("new Promise(requestAnimationFrame)")
        assert not sent
        button(page, "Approve").click()
        eventually(runs.exists)
        expect(page.locator("#tally-queued")).to_have_text("Waiting for its turn 1")

        address = page.url
        page.goto("about:blank")
        manager.kill()
        (tmp_path / "release").touch()
        manager.start()
        page.goto(address)
        expect(page.locator("#tally-succeeded")).to_have_text("Succeeded 2")
        expect(page.locator(f"#target-{away.id}")).to_contain_text("Waiting for the device")
        away.spawn()
        expect(page.locator(".fleet-state")).to_have_text("Succeeded")
        expect(page.locator(".output")).to_contain_text(["3 devices"])
        assert runs.read_text() == "x\n" * 3
        fits_a_phone(page)

        page.locator(f"#pick-{away.id}").check()
        submit(page, "Retry the ticked devices")
        expect(page.locator("#will-run li")).to_have_count(1)
        button(page, "Deny").click()
        expect(page.locator(".fleet-state")).to_have_text("Denied")
    assert "Traceback" not in manager.output()
