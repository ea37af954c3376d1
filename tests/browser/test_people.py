"""People join, change and go, on a Manager with a real mail server."""

import re
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller
from playwright.sync_api import expect

from tests.support.browser import button, copied, fits_a_phone, follow, logging, refused, submit, window
from tests.support.stack import PASSWORD, eventually, free_port


@pytest.fixture
def letters(fresh_manager):
    """Starts the Manager. Gives the link in each email, by its address."""
    links = {}

    class Handler:
        async def handle_DATA(self, server, session, envelope):
            text = message_from_bytes(envelope.content, policy=policy.default).get_content()
            links[envelope.rcpt_tos[0]] = re.search(r"http\S+", text)[0]
            return "250 OK"

    server = Controller(Handler(), hostname="127.0.0.1", port=free_port())
    server.start()
    fresh_manager.env["LCXL_EMAIL_URL"] = f"smtp://127.0.0.1:{server.port}"
    fresh_manager.start()
    yield links
    server.stop()


def confirm(page, name):
    button(page, name).click()
    button(page.get_by_role("dialog"), name).click()


def test_people_join_change_and_go(browser, fresh_manager, letters):
    with window(browser, fresh_manager) as page, window(browser, fresh_manager) as guest:
        page.goto(fresh_manager.setup_link())
        for label, text in {"Email": "owner@example.com", "Password": PASSWORD, "Organization": "Acme"}.items():
            page.get_by_label(label).fill(text)
        submit(page, "Create account")
        follow(page, "Settings")
        follow(page, "Members")
        button(page, "Make a link").click()
        link = copied(page, page.locator("#new-token"))
        expect(page.locator("#invitations")).to_contain_text("Whoever has the link")
        fits_a_phone(page)

        guest.goto(link)
        guest.get_by_label("Email").fill("Tech@example.com")
        submit(guest, "Send me the email")
        expect(guest.get_by_text("An email was sent to tech@example.com")).to_be_visible()
        fits_a_phone(guest)
        guest.goto(letters["tech@example.com"])
        guest.get_by_label("Password").fill("short")
        with refused(guest):
            button(guest, "Create account").click()
            expect(guest.get_by_role("alert")).to_contain_text("too short")
        guest.get_by_label("Password").fill(PASSWORD)
        submit(guest, "Create account")
        expect(guest.get_by_text("You have joined Acme.")).to_be_visible()

        expect(page.locator("#invitations")).to_have_count(0)
        follow(page, "tech@example.com")
        fits_a_phone(page)
        page.get_by_role("radio", name="Viewer").check()
        submit(page, "Change role")
        expect(page.get_by_role("row", name="tech@example.com")).to_contain_text("Viewer")
        follow(page, "tech@example.com")
        follow(guest, "Settings")
        follow(guest, "Members")
        with logging(guest, "Failed to load resource.* 404 "):
            confirm(page, "Remove member")
            expect(guest.get_by_text("There is nothing here")).to_be_visible()
        expect(page.get_by_text("tech@example.com is no longer a member.")).to_be_visible()

        page.get_by_title("Switch organization").click()
        follow(page, "Instance")
        page.get_by_text("New organization for someone else").click()
        page.get_by_label("Name", exact=True).fill("Customer")
        page.get_by_label("Owner's email").fill("tech@example.com")
        letters.clear()
        button(page, "Send email").click()
        expect(page.get_by_role("row", name="Customer")).to_contain_text("No owner yet")
        fits_a_phone(page)

        guest.goto(eventually(lambda: letters.get("tech@example.com")))
        submit(guest, "Use another account")
        follow(guest, "Sign in to accept")
        guest.get_by_label("Email").fill("tech@example.com")
        guest.get_by_label("Password").fill(PASSWORD)
        submit(guest, "Sign in")
        submit(guest, "Accept invitation")
        expect(guest.get_by_text("You have joined Customer.")).to_be_visible()

        follow(page, "Customer")
        page.get_by_label("Devices").fill("25")
        submit(page, "Save")
        guest.goto("about:blank")
        confirm(page, "Suspend")
        expect(button(page, "Lift suspension")).to_be_visible()
        fits_a_phone(page)
        guest.goto("/orgs/")
        expect(guest.get_by_role("row", name="Customer")).to_contain_text("Suspended")

        follow(page, "Accounts")
        page.get_by_label("Change tech@example.com").click()
        confirm(page, "Deactivate")
        expect(page.get_by_role("row", name="tech@example.com")).to_contain_text("Deactivated")
        fits_a_phone(page)

        page.goto("/orgs/")
        page.get_by_label("New organization").fill("Lab")
        submit(page, "Create organization")
        follow(page, "Settings")
        follow(page, "Organization")
        page.get_by_label("Name").fill("Home lab")
        submit(page, "Save")
        expect(page.get_by_role("banner")).to_contain_text("Home lab")
        fits_a_phone(page)
    assert "Traceback" not in fresh_manager.output()
