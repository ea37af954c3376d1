"""The first week of someone who looks after customers' machines with a technician, from the portal alone."""

import csv
import json
import re
import shlex

import psutil
from playwright.sync_api import expect

from edge_agent import joining
from tests.support.browser import button, copied, fits_a_phone, follow, logging, submit, window
from tests.support.factors import totp
from tests.support.scripted_manager import Device, eventually, pids_in
from tests.support.stack import PASSWORD

BOSS, TECHNICIAN = "boss@example.com", "technician@example.com"


def test_the_first_week(browser, fresh_manager, tmp_path):
    manager = fresh_manager.start()
    with window(browser, manager) as boss, window(browser, manager) as technician:
        found_two_customers(boss, manager)
        invite(boss, technician)
        require_two_factors(boss, technician)
        machines = enrol_a_group(boss, manager)
        share_the_group(boss, technician)
        run_with_one_offline(boss, technician, machines)
        remove_in_mid_connection(boss, technician, machines["till-1"])
        export_one_customers_audit(boss)
        tag_and_hand_on(boss)
    assert manager.cli("verify-audit").returncode == 0
    assert "Traceback" not in manager.output()


def settings(page, name):
    follow(page, "Settings")
    follow(page, name, page.get_by_role("navigation", name="Settings"))


def found_two_customers(boss, manager):
    boss.goto(manager.setup_link())
    for label, text in {"Email": BOSS, "Password": PASSWORD, "Organization": "Dentist"}.items():
        boss.get_by_label(label).fill(text)
    submit(boss, "Create account")
    boss.get_by_title("Switch organization").click()
    follow(boss, "All organizations")
    boss.get_by_label("New organization").fill("Bakery")
    submit(boss, "Create organization")
    expect(boss.locator("#switcher summary")).to_have_text("Bakery")


def invite(boss, technician):
    settings(boss, "Members")
    button(boss, "Make a link").click()
    technician.goto(copied(boss, boss.locator("#new-token")))
    technician.get_by_label("Email").fill(TECHNICIAN)
    technician.get_by_label("Password").fill(PASSWORD)
    submit(technician, "Create account")
    expect(boss.get_by_role("row", name=TECHNICIAN)).to_contain_text("Operator")
    technician.goto("about:blank")


def set_up_an_app(page):
    follow(page, "Set up an app")
    page.get_by_label("Code", exact=True).fill(totp(page.locator("#totp-key code").inner_text().replace(" ", "")))
    submit(page, "Turn on")
    follow(page, "Continue")


def require_two_factors(boss, technician):
    settings(boss, "Sign-in")
    follow(boss, "Set up your own first")
    set_up_an_app(boss)
    boss.goto("/")
    settings(boss, "Sign-in")
    button(boss, "Require it").click()
    button(boss.get_by_role("dialog"), "Require it").click()
    expect(button(boss, "Stop requiring it")).to_be_visible()

    technician.goto("/")
    assert technician.request.get("/api/v1/orgs/").json()["results"] == []
    set_up_an_app(technician)
    expect(boss.get_by_text("Every member has a second factor.")).to_be_visible()


def enrol_a_group(boss, manager):
    follow(boss, "Devices")
    follow(boss, "Groups")
    button(boss, "New group").click()
    boss.get_by_label("Name").fill("Tills")
    submit(boss, "Make the group")
    group = boss.url
    follow(boss, "Add device")
    boss.get_by_label("Number of devices").fill("3")
    boss.get_by_label("Run approved commands").check()
    button(boss, "Make the install line").click()
    *_, flag, _, token = shlex.split(copied(boss, boss.locator("#install")))
    assert flag == "--allow-commands"
    machines = {}
    for name in ("till-1", "till-2", "till-3"):
        (base := manager.base / name).mkdir()
        machine = machines[name] = Device(manager, base)
        manager.agents.append(machine)
        joining.enroll(machine.folder, manager.url, token, name=name, force=False, allow_plain=False)
        machine.configure(ceiling="confirm", terminal="allow")
        machine.spawn()
    expect(boss.get_by_text("has joined and is online")).to_have_count(3)
    boss.goto(group)
    return machines


def share_the_group(boss, technician):
    technician.goto("/")
    expect(technician.get_by_text("No devices yet")).to_be_visible()
    button(boss, "Share").click()
    dialog = boss.get_by_role("dialog")
    for capability in ("Control", "Terminal"):
        dialog.get_by_role("checkbox", name=re.compile(f"^{capability}")).check()
    button(dialog, "Share").click()
    expect(boss.get_by_role("row", name=TECHNICIAN)).to_contain_text(re.compile("View.*Control.*Terminal"))
    fits_a_phone(boss)
    expect(technician.get_by_text("3 devices, 3 online")).to_be_visible()


def run_with_one_offline(boss, technician, machines):
    template = {"name": "mark", "argv": ["sh", "-c", "echo once >> witness"]}
    org = next(each["id"] for each in boss.request.get("/api/v1/orgs/").json()["results"] if each["name"] == "Bakery")
    csrf = next(cookie["value"] for cookie in boss.context.cookies() if cookie["name"] == "csrftoken")
    assert boss.request.post(f"/api/v1/orgs/{org}/templates/", data=template, headers={"X-CSRFToken": csrf}).ok
    machines["till-3"].kill()
    expect(technician.get_by_text("3 devices, 2 online")).to_be_visible()

    follow(technician, "Tills")
    follow(technician, "Run on this group")
    technician.get_by_label("Template or read").select_option(label="mark")
    submit(technician, "Review the run")
    expect(technician.locator("#will-wait")).to_contain_text("till-3")
    expect(button(technician, "Approve")).to_have_count(0)

    follow(boss, "Approvals")
    follow(boss, "Review")
    expect(boss.locator("#will-run")).to_contain_text(re.compile("till-1.*till-2", re.S))
    assert not any((machine.home / "witness").exists() for machine in machines.values())
    button(boss, "Approve").click()
    rows = technician.locator("[id^=target-]")
    expect(rows.filter(has_text="Succeeded")).to_have_count(2)
    expect(rows.filter(has_text="till-3")).to_contain_text("Waiting for the device")
    fits_a_phone(technician)
    machines["till-3"].spawn()
    expect(rows.filter(has_text="Succeeded")).to_have_count(3)
    assert [(machine.home / "witness").read_text() for machine in machines.values()] == ["once\n"] * 3


def remove_in_mid_connection(boss, technician, machine):
    follow(technician, "Devices")
    follow(technician, "till-1")
    follow(technician, "Terminal")
    expect(technician.locator("[data-ready] .xterm-rows")).to_contain_text(re.compile(r"[$#]"))
    technician.keyboard.insert_text("echo $$ > shell")
    technician.keyboard.press("Enter")
    (shell,) = pids_in(machine.home / "shell")
    follow(boss, "Connections")
    expect(boss.get_by_role("row", name=TECHNICIAN)).to_contain_text("till-1")

    settings(boss, "Members")
    follow(boss, TECHNICIAN)
    with logging(technician, "Failed to load resource.* 404 |WebSocket connection .* failed"):
        button(boss, "Remove member").click()
        button(boss.get_by_role("dialog"), "Remove member").click()
        expect(boss.get_by_text(f"{TECHNICIAN} is no longer a member.")).to_be_visible()
        eventually(lambda: not psutil.pid_exists(shell))
        expect(technician.get_by_text("There is nothing here")).to_be_visible()


def export_one_customers_audit(boss):
    follow(boss, "Audit log")
    files = {}
    for name in ("CSV", "JSON Lines"):
        with boss.expect_download() as download:
            boss.get_by_role("link", name=name).click()
        files[name] = download.value.path().read_text(encoding="utf-8-sig")
    rows = list(csv.DictReader(files["CSV"].splitlines()))
    assert [int(row["sequence"]) for row in rows] == list(range(1, len(rows) + 1))
    events = [json.loads(line) for line in files["JSON Lines"].splitlines()]
    assert [event["hash"] for event in events[: len(rows)]] == [row["hash"] for row in rows]
    story = iter(event["kind"] for event in events)
    in_order = "member.joined org.two_factor_switched device.enrolled share.given fleet_run.approved action.succeeded"
    assert all(kind in story for kind in [*in_order.split(), "connection.opened", "member.removed", "connection.ended"])
    assert "Dentist" not in str(files)
    assert "witness" not in str(files)


def tag_and_hand_on(boss):
    follow(boss, "Devices")
    boss.get_by_label("Tick all on this page").check()
    button(boss, "Tag").click()
    boss.get_by_label("Tags, with commas between").fill("Front desk")
    boss.keyboard.press("Enter")
    expect(boss.get_by_role("link", name="front desk")).to_have_count(3)
    follow(boss, "till-3")
    follow(boss, "Access")
    fits_a_phone(boss)
    button(boss, "Transfer").click()
    boss.get_by_label("New owner").select_option(label=BOSS)
    with boss.expect_navigation():
        button(boss.get_by_role("dialog"), "Transfer").click()
    boss.get_by_title("Switch organization").click()
    submit(boss, "Dentist")
    expect(boss.get_by_text("1 device, 1 online")).to_be_visible()
