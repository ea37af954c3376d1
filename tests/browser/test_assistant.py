from playwright.sync_api import expect

from tests.support.browser import PHONE, button, follow
from tests.support.model_server import call, error, say

HOSTILE = "<img src=x onerror=alert(1)><script>alert(2)</script>"


def test_writing_cancelling_and_going_on_after_an_error(page, owner, model):
    device = owner.add_device()
    owner.connect_model(model)
    slow = say("It may be the logs, or not.").held("It may be")
    model.script(slow, error(400, "The request was refused."), say("All is well."))
    page.goto(f"/devices/{device.id}/assistant/")
    box = page.get_by_label("Message")
    page.keyboard.type("first line")
    page.keyboard.press("Shift+Enter")
    page.keyboard.type("second line")
    page.keyboard.press("Enter")
    expect(page.locator(".draft")).to_contain_text("It may be")
    assert model.requests[0].user_texts[-1].endswith("first line\nsecond line")

    box.fill("typed meanwhile")
    button(page, "Cancel").click()
    expect(page.locator(".answer").filter(has_text="It may be")).to_contain_text("Unfinished")
    expect(page.locator(".notice")).to_have_text("Manager: Cancelled.")
    button(page, "Send").dblclick(delay=80)
    expect(page.locator(".notice").last).to_contain_text("The model could not answer")
    expect(box).to_have_value("")

    box.fill("again")
    box.press("Enter")
    expect(page.get_by_text("All is well.")).to_be_visible()
    expect(page.locator(".said")).to_have_text(["first line second line", "typed meanwhile", "again"])
    follow(page, "New conversation")
    expect(page.get_by_role("navigation", name="Conversations").get_by_role("link")).to_have_count(1)


def test_on_a_phone_a_new_proposal_is_shown_from_its_command(page, owner, model):
    device = owner.add_device()
    owner.connect_model(model)
    proposing = call("exec", command="true").held()
    model.script(proposing)
    page.set_viewport_size(PHONE)
    page.goto(f"/conversations/{owner.ask(device, 'Do nothing.', wait=0)['id']}/")
    proposing.release()
    expect(page.locator(".command")).to_be_in_viewport(ratio=1)


def test_hostile_names_output_and_markdown_stay_text(page, owner, model):
    device = owner.add_device()
    owner.request("PATCH", f"devices/{device.id}/", {"name": HOSTILE})
    owner.connect_model(model)
    markdown = f"{HOSTILE}\n\n![pixel]({model.url}/pixel.png) [click](javascript:alert(3)) **end**"
    model.script(call("exec", command=f"echo '{HOSTILE}' # \u202edesrever"), say(markdown))
    page.goto("/")
    follow(page, HOSTILE)
    follow(page, "Assistant")
    page.get_by_label("Message").fill(HOSTILE)
    page.keyboard.press("Enter")
    expect(page.locator(".command mark")).to_have_text("<U+202E>")
    button(page, "Approve").click()
    expect(page.get_by_label("Output", exact=True)).to_have_text(HOSTILE)
    expect(page.locator(".prose strong")).to_have_text("end")
    expect(page.locator(".prose").last).to_contain_text(HOSTILE)
    expect(page.locator("main img, main script, main a[href^=javascript]")).to_have_count(0)
    button(page, "Panic").click()
    expect(page.get_by_role("dialog")).to_contain_text(HOSTILE)
