"""Passkeys and single sign-on in Chromium, under the portal's CSP. A passkey needs a name, so this is at localhost."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import button, chromium, fits_a_phone, follow, sign_in, submit, window
from tests.support.factors import totp
from tests.support.identity_provider import identity_provider
from tests.support.stack import PASSWORD

KEY = {"protocol": "ctap2", "transport": "internal", "hasResidentKey": True, "hasUserVerification": True}


@pytest.fixture
def provider():
    with identity_provider() as provider:
        yield provider


def sign_out(page):
    page.goto("/accounts/logout/")
    submit(page, "Sign out")


def test_a_person_protects_their_account_and_signs_in_each_way(fresh_manager, provider):
    manager = fresh_manager
    manager.url = f"http://localhost:{manager.port}"
    manager.env |= provider.settings | {"LCXL_PUBLIC_URL": manager.url}
    owner = manager.start().create_org()
    with chromium() as browser, window(browser, manager) as page:
        send = page.context.new_cdp_session(page).send
        send("WebAuthn.enable")
        key = send("WebAuthn.addVirtualAuthenticator", {"options": KEY | {"isUserVerified": False}})
        sign_in(page, owner.email)
        page.goto(f"/orgs/{owner.org}/settings/sign-in/")
        follow(page, "Set up your own first")
        follow(page, "Add a passkey")
        page.get_by_label("Name").fill("<b>Laptop")
        button(page, "Add passkey").click()
        expect(page.get_by_role("alert")).to_contain_text("No passkey was given")
        send("WebAuthn.setUserVerified", key | {"isUserVerified": True})
        submit(page, "Add passkey")
        expect(page.locator("#recovery-codes li")).to_have_count(10)
        owner.get("me/", status=401)
        follow(page, "Account security", page.locator("main"))
        follow(page, "Set up an app")
        fits_a_phone(page)
        page.get_by_label("Code", exact=True).fill(totp(page.locator("#totp-key code").inner_text()))
        submit(page, "Turn on")
        expect(page.get_by_role("heading", name="<b>Laptop")).to_be_visible()
        fits_a_phone(page)
        page.goto("/accounts/confirm/passkey/")
        submit(page, "Use a passkey")
        page.goto(f"/orgs/{owner.org}/settings/sign-in/")
        button(page, "Require it").click()
        expect(button(page, "Stop requiring it")).to_be_visible()

        inside = f"{manager.url}/orgs/{owner.org}/connections/"
        sign_out(page)
        page.goto(inside)
        submit(page, "Use a passkey")
        expect(page).to_have_url(inside)

        sign_out(page)
        provider.knows("ann", email=owner.email, email_verified=True)
        page.route("https://**", lambda request: request.fulfill(content_type="text/css"))  # The provider's styles.
        page.goto(inside)
        assert not page.problems
        button(page, "Continue with Acme ID").click()
        page.get_by_placeholder("sub").fill("ann")
        submit(page, "Authorize")
        expect(page.get_by_role("heading", name="One more step")).to_be_visible()
        page.problems[:] = [line for line in page.problems if provider.url not in line and "pico" not in line]
        submit(page, "Use a passkey")
        expect(page).to_have_url(inside)

        page.goto("/accounts/logout/")
        assert "Removed 2" in manager.cli("reset-two-factor", f" {owner.email.upper()} ").stdout
        sign_in(page, owner.email, PASSWORD)
        expect(page.get_by_role("alert")).to_contain_text("Acme requires a second factor")
    assert "Traceback" not in manager.output()
