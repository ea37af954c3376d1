"""The console on a real Manager: its pages in Chromium, and an export on the wire."""

import csv
import sqlite3
from contextlib import closing

import httpx2
import pytest
from playwright.sync_api import expect

from tests.support.browser import button, chromium, fits_a_phone, follow, refused, share_session, submit, window
from tests.support.model_server import reply


def test_an_owner_goes_from_the_overview_to_an_export_a_budget_and_retention(shared_manager, model):
    owner = shared_manager.create_org()
    device, base = owner.add_device(), f"/orgs/{owner.org}"
    name = device.shown()["name"]
    with chromium() as browser, window(browser, shared_manager, timezone_id="Asia/Shanghai") as page:
        share_session(page, owner)
        page.goto(f"{base}/overview/")
        expect(page.get_by_text("All clear")).to_be_visible()
        action = owner.propose(device, command="true")
        expect(page.locator("#decisions")).to_contain_text("Free-form command")
        fits_a_phone(page)
        owner.approve(action, wait=60)
        expect(page.get_by_text("All clear")).to_be_visible()

        page.goto(f"{base}/audit/")
        page.get_by_label("Event", exact=True).select_option("actions")
        page.get_by_label("Device", exact=True).fill(name.upper())
        page.get_by_label("From").fill("2020-01-01T08:00")
        expect(page.locator("#export-csv[href*='since=']")).to_be_visible()
        expect(page.locator(".event")).to_have_count(5)
        with page.expect_download() as download:
            page.get_by_role("link", name="Export CSV").click()
        rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
        assert [row["kind"] for row in rows] == [event["kind"] for event in owner.events(action)]
        assert owner.events()[-1]["details"]["filter_since"] == "2020-01-01T00:00:00Z"
        fits_a_phone(page)
        page.locator(".event summary .glyph").first.click()
        follow(page, "From request to ending")
        expect(page.locator(".course li")).to_contain_text(["asked for", "approved", "succeeded"])
        fits_a_phone(page)

        page.goto(f"{base}/settings/usage/")
        owner.connect_model(model)
        model.script(reply("Hello.", usage={"prompt_tokens": 1500, "completion_tokens": 500}))
        owner.ask(device, "Hello.")
        expect(page.locator(".plot rect.output")).to_be_visible()
        page.get_by_label("For each person").fill("lots")
        with refused(page):
            button(page, "Save").click()
            expect(page.get_by_role("alert")).to_contain_text("a number of tokens")
        page.get_by_label("For each person").fill("2k")
        submit(page, "Save")
        expect(page.locator("#usage")).to_contain_text("2,000 of 2,000 tokens")
        assert "You have used your budget" in owner.ask(device, "Again.")["messages"][-1]["text"]
        fits_a_phone(page)

        with closing(sqlite3.connect(shared_manager.data / "manager.sqlite3", timeout=30)) as database, database:
            database.execute("UPDATE actions_action SET created_at = '2020-01-01', ended_at = '2020-01-01'")
        page.goto(f"{base}/settings/retention/")
        expect(page.locator("#preview")).to_contain_text("nothing would be deleted")
        page.locator("#actions_days").fill("90")
        expect(page.locator("#preview dd")).to_have_text("1")
        fits_a_phone(page)
        button(page, "Save").click()
        button(page.get_by_role("dialog"), "Save").click()
        expect(page.get_by_text("Retention was saved.")).to_be_visible()
        assert owner.get(f"orgs/{owner.org}/retention/")["actions_days"] == 90


def test_an_export_waits_for_its_reader_and_is_cut_when_they_are_removed(shared_manager):
    owner, count = shared_manager.create_org(email="reader@example.com"), 4000
    with closing(sqlite3.connect(shared_manager.data / "manager.sqlite3", timeout=30)) as database, database:
        # Far more than sockets hold, so the Manager can't have sent it all when the reader pauses.
        columns = [column[1] for column in database.execute("PRAGMA table_info(audit_event)")]
        changed = {"id": "'evt_' || n", "sequence": "n + 100", "target_label": "hex(zeroblob(4000))"}
        database.execute(
            f"WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count}) "
            f"INSERT INTO audit_event SELECT {', '.join(changed.get(name, name) for name in columns)} "
            "FROM audit_event, numbers WHERE org_id = ? AND sequence = 1",
            [owner.org],
        )
        database.execute("UPDATE audit_chain SET length = ? WHERE org_id = ?", [count + 100, owner.org])
    taken = []
    with owner.http.stream("GET", f"/api/v1/orgs/{owner.org}/audit/export/?format=jsonl") as response:
        lines = response.iter_lines()
        assert next(lines)
        owner.post(f"orgs/{owner.org}/api-tokens/", {"name": "made while the export waits"})
        shared_manager.remove_members(owner.org)
        with pytest.raises(httpx2.TransportError):
            taken.extend(map(len, lines))
    assert len(taken) < count / 2 < int(response.headers["X-Event-Count"])
