"""Versions of templates, templates made from commands, and the organization's assistant switch."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.grants import suggestions
from edge_agent.protocol.base import digest_of
from edge_agent.protocol.templates import Script, Template
from edge_agent.protocol.terms import Shell
from tests.support.browser import words_of
from tests.support.fleet import share
from tests.support.model_server import call, say
from tests.support.scheduling import allow_standing, do, next_run, published, state
from tests.support.world import output

FIX = "awk '{print}' \"${HOME}/list\" | tee {out}.txt\necho done"


def path_of(world, row):
    return f"orgs/{world.org}/{'templates' if row['id'].startswith('tpl') else 'template-suggestions'}/{row['id']}/"


def revise(caller, template, argv, *, status=None, code=None, **more):
    body = {"name": template["name"], "argv": argv} | more
    return caller.request("PUT", path_of(caller, template), body, status=status, code=code)


def revert(caller, template, version, **more):
    return caller.post(f"{path_of(caller, template)}revert/", {"version": version}, **more)


def suggest(caller, action, name="fix", **more):
    return caller.do("suggest-template", action, {"name": name, "description": " Mends\r\nit. "}, **more)


def decide(caller, verb, suggestion, body=None, **more):
    return caller.post(f"{path_of(caller, suggestion)}{verb}/", body, **more)


def test_versions_say_who_changed_what_and_going_back_adds_one(world):
    template = world.owner.add_template("greet", ["echo", "hello"])
    params = {"who": {"type": "string"}}
    assert revise(world.admin, template, ["echo", "{who}"], params=params, based_on=1)["version"] == 2
    assert revise(world.admin, template, ["echo", "{who}"], params=params, based_on=1)["version"] == 2
    revise(world.owner, template, ["echo", "late"], based_on=1, status=409, code="stale_version")
    assert "name" in revise(world.owner, template, ["echo"], name="other", status=400)["fields"]
    revise(world.owner, template, ["sh", "-c", "{who}"], params=params, status=400)
    revert(world.owner, template, 7, status=400)
    for caller in (world.operator, world.token):
        revise(caller, template, ["echo", "mine"], status=403)
        revert(caller, template, 1, status=403)
    assert revert(world.owner, template, 1) == template | {"version": 3}

    third, second, first = world.operator.get(f"{path_of(world, template)}versions/")["results"]
    assert (first["author"], first["changes"], first["reverts_to"]) == ("owner@example.com", [], None)
    assert (second["author"], third["reverts_to"]) == ("admin@example.com", 1)
    assert second["changes"] == [
        {"field": "argv", "before": ["echo", "hello"], "after": ["echo", "{who}"]},
        {"field": "params.who", "before": None, "after": {"type": "string"}},
    ]
    assert world.kinds(template) == ["created", "revised", "revised"]
    shown = words_of(world.operator.client.get(f"/orgs/{world.org}/settings/templates/{template['id']}/"))
    assert "- echo hello + echo {who}" in shown
    assert "Go back" not in shown

    world.owner.request("DELETE", path_of(world, template))
    revise(world.owner, template, ["echo", "again"], status=404)


@pytest.mark.parametrize("back_to_the_same_text", [False, True])
def test_nothing_from_an_earlier_version_runs_as_a_later_one(world, back_to_the_same_text):
    allow_standing(world)
    template = world.owner.add_template("greet", ["echo", "hello"])
    task = published(world, {"expires_in_s": 86_400, "uses_per_run": 1}, template="greet")
    waiting, clicked, approved = (world.owner.propose(world.device, template="greet") for _ in range(3))
    world.owner.approve(approved)
    revise(world.admin, template, ["echo", "goodbye"])
    if back_to_the_same_text:
        revert(world.admin, template, 1)

    # Before any background work: the gate checks for itself.
    world.owner.approve(clicked, status=409, code="not_proposed")
    assert world.device.link.dispatches() == []
    assert world.owner.standing(approved) == ("not_started", "plan_changed")
    assert state(world, task) == ("paused", "template_changed")
    assert world.owner.standing(waiting) == ("expired", "plan_changed")
    do(world.owner, "resume", task, status=409, code="template_changed")

    do(world.owner, "publish", task, {})
    (action,) = next_run(world, task)["actions"]
    assert action["state"] == "proposed"
    world.owner.approve(action)
    seal = world.device.link.serve(output())
    assert seal.plan.argv == ["echo", "hello" if back_to_the_same_text else "goodbye"]
    # An agent refuses a field that it doesn't know.
    assert set(seal.plan.as_json()["template"]) == {"name", "description", "argv", "params", "class"}
    assert digest_of(seal.plan.as_json()) == action["digest"]


def test_a_form_that_is_saved_untouched_changes_nothing(world):
    params = {"n": {"type": "integer", "default": 5}, "c": {"type": "choice", "choices": ["a,b", "c"]}}
    template = world.owner.add_template("odd", ["echo", "{n}", "{c}", "two\nlines"], params=params)
    form = {"argv": "echo {n} {c} 'two\r\nlines'", "class": "write", "based_on": 1, "csrfmiddlewaretoken": "c" * 32}
    form |= {"params.n.type": "integer", "params.n.default": "5", "params.c.type": "choice"}
    page = f"/orgs/{world.org}/settings/templates/{template['id']}/"
    for choices, version in (("a,b, c", 1), ("x, y", 2)):
        assert world.owner.client.post(page, form | {"params.c.choices": choices}).status_code == 302
        assert world.owner.get(path_of(world, template))["version"] == version


def test_an_owners_command_becomes_a_template_only_by_an_admins_review(world):
    device = world.operator.add_device("theirs")
    action = world.operator.propose(device, command=FIX, shell="sh", cwd="/srv/my app")
    for caller in (world.admin, world.operator.new_token()):
        suggest(caller, action, status=403)
    suggest(world.operator, action, "disk_free", status=409, code="name_taken")
    suggestion = suggest(world.operator, action, " Fix ", status=201)
    assert (suggestion["name"], suggestion["description"], suggestion["state"]) == ("fix", "Mends it.", "waiting")
    assert suggest(world.operator, action) == suggestion
    suggest(world.operator, action, "other", status=409, code="already_suggested")
    world.admin.propose(device, template="fix", status=400)

    bystander = world.add_member("bystander@example.com", "operator")
    bystander.get(path_of(world, suggestion), status=404)
    assert bystander.get(f"orgs/{world.org}/template-suggestions/")["results"] == []
    for caller, listed in ((world.admin, True), (world.operator, False)):
        assert ("suggests the template fix" in words_of(caller.client.get(f"/orgs/{world.org}/approvals/"))) is listed
    for caller in (world.operator, world.token):
        decide(caller, "accept", suggestion, {"class": "write"}, status=403)
        decide(caller, "decline", suggestion, status=403)
    decide(world.admin, "withdraw", suggestion, status=403)
    assert "class" in decide(world.admin, "accept", suggestion, status=400)["fields"]
    decide(world.admin, "accept", suggestion, {"class": "read", "argv": ["true"]}, status=400)
    decide(world.admin, "accept", suggestion, {"class": "read", "name": "uptime"}, status=409, code="name_taken")
    accepted = decide(world.admin, "accept", suggestion, {"class": "Destructive"})
    assert (accepted["state"], accepted["decided_by"]) == ("accepted", "admin@example.com")
    assert decide(world.admin, "accept", suggestion, {"class": "destructive"}) == accepted
    decide(world.owner, "accept", suggestion, {"class": "read"}, status=409)
    decide(world.owner, "decline", suggestion, status=409, code="not_waiting")

    world.admin.propose(device, template="fix", params={"out": "x"}, status=400)
    use = world.admin.propose(device, template="fix")
    assert (use["risk"], use["plan"]["argv"]) == ("high", ["sh", "-c", "--", f"cd '/srv/my app' || exit\n{FIX}"])
    assert "operator@example.com, can decide" in words_of(world.admin.client.get(f"/actions/{use['id']}/"))
    assert "Only the device's owner" in words_of(world.admin.client.get(f"/actions/{action['id']}/"))
    assert "awk" not in str([event.details for event in world.events()])


def test_a_member_who_may_approve_decides_templates_in_the_inbox_and_nothing_else(world):
    share(world.owner, world.device, world.operator, "approve")
    template, free_form = (
        world.owner.propose(world.device, **given) for given in ({"template": "uptime"}, {"command": "true"})
    )
    inbox = world.operator.client.get(f"/orgs/{world.org}/approvals/").content.decode()
    assert [f"approve-{action['id']}" in inbox for action in (template, free_form)] == [True, False]
    world.operator.approve(free_form, status=404)
    assert world.operator.approve(template)["state"] == "approved"
    # What was decided while the page was open stays on it.
    for since, stays in ((1, True), (10**12 * 9, False)):
        page = world.operator.client.get(f"/orgs/{world.org}/approvals/?since={since}")
        assert (f"card-{template['id']}" in page.content.decode()) is stays
    for name, listed in (("BOX", True), ("bo", True), ("other", False)):
        assert (
            "uptime" in words_of(world.owner.client.get(f"/orgs/{world.org}/actions/?device_name={name}"))
        ) is listed


def test_a_suggestion_can_be_declined_or_withdrawn_and_made_again(world, monkeypatch):
    monkeypatch.setattr(suggestions, "MAX_WAITING_PER_PERSON", 1)
    action = world.owner.propose(world.device, command="true")
    declined = decide(world.admin, "decline", suggest(world.owner, action), {"note": "Too broad."})
    assert (declined["state"], declined["note"]) == ("declined", "Too broad.")
    decide(world.admin, "accept", declined, {"class": "read"}, status=409, code="not_waiting")
    again = suggest(world.owner, action)
    suggest(world.owner, world.owner.propose(world.device, command="false"), "other", status=429)
    assert decide(world.owner, "withdraw", again)["state"] == "withdrawn"
    world.owner.propose(world.device, template="fix", status=400)


def test_what_cannot_be_a_template_is_refused_with_the_cause(world):
    def refused(code, **given):
        return suggest(world.owner, world.owner.propose(world.device, **given), status=409, code=code)["detail"]

    refused("not_free_form", template="uptime")
    refused("blocklist", command="rm -rf /")
    earlier = suggest(world.owner, world.owner.propose(world.device, command="uname -a"))
    world.owner.post(f"orgs/{world.org}/blocklist/rules/", {"pattern": "uname"})
    decide(world.admin, "accept", earlier, {"class": "read"}, status=409, code="blocklist")
    assert "4,096" in refused("does_not_fit", command="echo " + "x" * 4096)
    assert "{=x}" in refused("does_not_fit", command="echo {=x}")


def test_a_command_that_a_model_wrote_is_reviewed_as_one(world, model):
    world.owner.connect_model(model)
    model.script(call("exec", command="echo from-a-model"))
    (action,) = world.owner.ask(world.device, "Mend it.")["actions"]
    suggestion = suggest(world.owner, action)
    assert suggestion["written_by_model"]
    review = f"/orgs/{world.org}/settings/templates/suggestions/{suggestion['id']}/"
    assert "AI-generated" in words_of(world.admin.client.get(review))


@given(st.text("{}$%=ab_ \n", min_size=1, max_size=12), st.sampled_from(Shell))
def test_frozen_text_comes_back_exactly_or_is_refused(text, shell):
    script = Script(shell, text)
    try:
        argv = script.argv()
    except ValueError:
        assert "{=" in text
    else:
        assert Template(name="fix", argv=argv).script == script


def test_frozen_text_runs_in_its_folder_or_not_at_all(tmp_path):
    folder = tmp_path / "it's $(here) {x}"
    argv = Template(name="fix", argv=Script(Shell.SH, "touch made").inside(str(folder)).argv()).render({})
    assert subprocess.run(argv, cwd=tmp_path, capture_output=True).returncode != 0
    folder.mkdir()
    subprocess.run(argv, cwd=tmp_path, check=True)
    assert list(tmp_path.rglob("made")) == [folder / "made"]


def test_the_assistant_switch_stops_the_assistant_and_nothing_else(world, model):
    world.owner.connect_model(model)
    model.script(call("exec", command="true"), call("exec", command="true"), say("Back."))
    first, second = (world.owner.ask(world.device, "Mend it.") for _ in range(2))
    own, task = world.owner.propose(world.device, command="true"), published(world)
    for caller in (world.operator, world.token):
        caller.request("PATCH", f"orgs/{world.org}/policy/", {"assistant_enabled": False}, status=403)
    assert world.admin.set_policy(assistant_enabled=False)["assistant_enabled"] is False

    # Before any background work: the gate checks for itself.
    world.owner.approve(first["actions"][0], status=409)
    assert world.owner.standing(first["actions"][0]) == ("expired", "org_assistant_off")
    ended = world.owner.follow(second)
    assert (ended["state"], ended["actions"][0]["state"]) == ("idle", "expired")
    assert "switched off" in ended["messages"][-1]["text"]
    refusal = world.owner.post(f"conversations/{first['id']}/messages/", {"text": "Hello?"}, status=409)
    assert (refusal["code"], len(model.requests)) == ("assistant_off", 2)
    assert "organization" in refusal["detail"]

    world.owner.approve(own)
    world.device.link.serve(output())
    assert next_run(world, task)["state"] == "waiting"
    world.admin.set_policy(assistant_enabled=True)
    assert world.owner.ask(world.device, "Hello?", first)["messages"][-1]["text"] == "Back."
