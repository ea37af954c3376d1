"""The assistant beside a real terminal, with a scripted model."""

import html
import json
import re
from concurrent.futures import ThreadPoolExecutor

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from edge_agent.identity import Identity, key_from
from edge_agent.protocol.signatures import Purpose, sign
from tests.support.model_server import call, error, reply, say
from tests.support.scripted_manager import new_id
from tests.terminal.rig import post_form, sent_to, terminal

SECRET = "hunter2-Very-Secret"


def refusal(response):
    return response.status_code, response.json()["code"]


def calls(shell):
    return [event for event in shell.owner.events({"id": shell.id}) if event["kind"] == "model.called"]


def test_with_no_model_it_says_so(shell, device):
    assert "No model is connected" in shell.owner.http.get(f"/devices/{device.id}/terminal/").text
    assert refusal(shell.post("answer", shell.redact(question="Why?"))) == (409, "no_model")


def test_only_this_page_allows_inline_styles(owner, device):
    policies = [
        owner.http.get(f"/devices/{device.id}/{tab}").headers["Content-Security-Policy"] for tab in ("", "terminal/")
    ]
    plain, relaxed = ({*policy.replace(";", "").split()} for policy in policies)
    assert relaxed - plain == {"'unsafe-inline'"}
    assert re.findall(r"([\w-]+) [^;]*'unsafe-inline'", policies[1]) == ["style-src"]


def test_redact_first_and_audit_is_metadata(shell, device, model):
    key = Identity.require(device.folder).private_key
    usage = {"prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 60}}
    model.script(reply("A peculiar answer.", usage=usage))
    signed = shell.redact(
        question=f"Is password={SECRET} peculiar?",
        before=f"DB_PASSWORD={SECRET[:4]}",
        text=f"{SECRET[4:]}\nkey {key}\n",
    )
    page = shell.post("answer", signed).text

    sent = sent_to(model)
    assert (sent["question"], sent["folder"]) == ("Is password=[REDACTED] peculiar?", str(device.home))
    assert re.fullmatch(r"\[REDACTED\]\nkey \[REDACTED\]=?", sent["terminal_text"])
    assert not model.requests[0].tools
    assert re.search(r"AI-generated.*scripted-model.*<time.*A peculiar answer", page, re.S)
    details = calls(shell)[-1]["details"]
    assert [details[f"{kind}_tokens"] for kind in ("fresh_input", "cache_read", "output")] == [40, 60, 7]
    assert (details["use"], details["model"], details["outcome"]) == ("answer", "scripted-model", "ok")
    recorded = json.dumps(shell.owner.events()) + shell.owner.manager.output() + device.output.read_text()
    assert not [word for word in ("peculiar", SECRET[4:], model.api_key) if word in recorded]
    assert model.api_key not in page


def test_redact_first_text_that_the_device_did_not_sign_for_this_reaches_no_model(shell, device, model):
    signed, key = shell.redact(text="fine"), key_from(Identity.require(device.folder).private_key)
    excerpt = signed["excerpt"]
    for change in (
        {"excerpt": excerpt.replace("fine", SECRET)},
        {"signature": sign(Ed25519PrivateKey.generate(), Purpose.REDACTED, shell.id, excerpt)},
        {"signature": sign(key, Purpose.REDACTED, new_id("con"), excerpt)},
        {"signature": sign(key, Purpose.JOIN, shell.id, excerpt)},
    ):
        assert refusal(shell.post("answer", signed | change)) == (403, "not_redacted")
    assert refusal(shell.post("completion", signed)) == (400, "invalid")
    assert refusal(shell.post("answer", signed | {"signature": ""})) == (400, "invalid")
    assert refusal(shell.post("answer", shell.redact(text=" \n"))) == (400, "invalid")
    assert not model.requests


def test_nothing_is_completed_while_typing_is_hidden(shell):
    shell.begin("read -s -p 'Word> '")
    shell.expect("Word> ")
    assert shell.redact("completion", text="abc") == {
        "type": "redacted",
        "id": 1,
        "problem": "What is being typed is hidden.",
    }
    shell.type("\r")
    shell.prompt()


def test_a_suggestion_is_inert_and_run_only_proposes_its_exact_text(shell, device, model):
    owner, command = shell.owner, "echo '<evil a=\"b\">' >> made\necho  \u202etwo"
    text = f"<evil>![x](http://127.0.0.1/x)\n\n```sh\n{command}\n```"
    model.script(reply(text, [call("exec", command="touch called")]))
    page = shell.post("answer", shell.redact(question="How?")).text
    assert "<evil" not in page
    assert "<img" not in page
    assert "U+202E" in page
    assert not owner.get(f"actions/?device={device.id}&state=proposed")["results"]

    fields = {name: html.unescape(value) for name, value in re.findall(r'name="(\w+)" value="([^"]*)"', page)}
    cards = [post_form(owner, f"/devices/{device.id}/terminal/run/", fields).text for _ in range(2)]
    [action] = owner.get(f"actions/?device={device.id}&state=proposed")["results"]
    assert all(f"approve-{action['id']}" in card for card in cards)
    assert (action["risk"], action["plan"]["argv"][-1]) == ("critical", command)
    assert shell.run("ls") == ""
    owner.post(f"actions/{action['id']}/deny/")
    again = owner.post(f"actions/{action['id']}/propose-again/")
    assert (
        f"approve-{again['id']}"
        in owner.http.get(f"/actions/{action['id']}/card/", headers={"HX-Request": "true"}).text
    )
    assert (again["suggested_by_model"], again["suggested_at"]) == ("scripted-model", action["suggested_at"])
    for path in (f"/orgs/{owner.org}/approvals/", f"/actions/{again['id']}/"):
        assert re.search(r"AI-generated</span><span>scripted-model", owner.http.get(path).text)
    nameless = post_form(owner, f"/devices/{device.id}/terminal/run/", {"command": "true"}).text
    assert "AI-generated</span><span>Model not recorded" in nameless
    owner.post(f"actions/{re.search(r'approve-(act_.{22})', nameless)[1]}/deny/")
    assert owner.approve(again, wait=30)["state"] == "succeeded"
    assert shell.run("cat made; rm made") == '<evil a="b">\n'


def test_a_completion_is_marked_as_ai_and_is_one_line(shell, model):
    model.script(say("git status\nreboot"))
    got = shell.post("completion", shell.redact("completion", before="ready$ ", text="git st")).json()
    assert got.pop("created_at")
    assert got == {"text": "atus", "ai_generated": True, "model": "scripted-model"}
    assert sent_to(model)["terminal_text"] == "git st"


def test_its_tokens_count_against_the_budget(shell, model):
    owner = shell.owner
    model.script(reply("Enough.", usage={"prompt_tokens": 100, "completion_tokens": 7}))
    assert shell.post("answer", shell.redact(question="Why?")).is_success
    owner.request("PATCH", f"orgs/{owner.org}/budgets/", {"total": 100})
    try:
        assert "budget" in shell.post("answer", shell.redact(question="And?")).json()["detail"]
    finally:
        owner.request("PATCH", f"orgs/{owner.org}/budgets/", {"total": None})
    assert len(model.requests) == 1


def test_a_failure_is_told_and_audited(shell, model):
    model.script(error(400, "No such thing."))
    assert refusal(shell.post("answer", shell.redact(question="Why?"))) == (409, "provider_error")
    assert calls(shell)[-1]["details"]["outcome"] == "rejected"


def test_the_devices_switch_stops_a_call_under_way_and_refuses_the_next(shell, device, model):
    signed, held = shell.redact(question="Why?"), say("Too late.").held()
    model.script(held)
    try:
        with ThreadPoolExecutor() as pool:
            asking = pool.submit(shell.post, "answer", signed)
            held.wait_reached()
            shell.owner.request("PATCH", f"devices/{device.id}/", {"assistant_enabled": False})
            assert refusal(asking.result()) == (409, "assistant_off")
        assert refusal(shell.post("answer", signed)) == (409, "assistant_off")
        assert (
            "switched off for this device. The terminal" in shell.owner.http.get(f"/devices/{device.id}/terminal/").text
        )
    finally:
        shell.owner.request("PATCH", f"devices/{device.id}/", {"assistant_enabled": True})
    assert (len(model.requests), calls(shell)[-1]["details"]["outcome"]) == (1, "cancelled")


def test_an_ended_connection_asks_no_model(device, model):
    with terminal(device) as shell, shell.attach():
        signed = shell.redact(question="Why?")
    assert refusal(shell.post("answer", signed)) == (409, "not_open")
    assert not model.requests
