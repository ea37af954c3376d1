"""audit-is-metadata: events say who did what to which, never with what words, and commit with their change."""

import pytest

from apps.accounts.passwords import reset_password
from apps.audit import trail
from apps.audit.actors import SYSTEM
from apps.audit.kinds import Kind
from apps.devices.models import Device
from edge_agent.protocol import frames
from tests.support.granting import with_logs_granted
from tests.support.model_server import call, error, reply, say
from tests.support.stack import PASSWORD
from tests.support.world import logs, output, stored

WORDS = "private-words"


def test_audit_is_metadata_with_no_prompt_command_or_output(world, model):
    owner, device = world.owner, world.device
    model.script(
        reply(WORDS, [call("recent_logs", contains=WORDS), call("exec", command=f"echo {WORDS}", cwd=f"/{WORDS}")]),
        call(WORDS),
        say(WORDS),
        error(400, WORDS),
    )
    owner.connect_model(model)
    conversation = owner.ask(device, WORDS, with_logs_granted(world))
    device.link.serve(logs(WORDS))
    command = owner.approve(owner.follow(conversation)["actions"][1])
    device.link.dispatches()
    device.link.take(frames.Output(action=command["id"], offset=0, text=WORDS))
    owner.do("stop", command, {"reason": WORDS})
    device.link.end(command, "unknown", reason="lost_track", detail=WORDS)
    owner.do("reconcile", command, {"happened": True, "note": WORDS})
    device.link.end(command, result=output(WORDS))
    device.link.end(command, "failed", output(WORDS, 1), detail=WORDS)
    world.work()
    owner.ask(device, WORDS, conversation)
    owner.add_template("greet", ["echo", WORDS, "{host}"], params={"host": {"type": "string", "pattern": "[a-z-]+"}})
    owner.propose(device, template="greet", params={"host": WORDS})
    assert owner.propose(device, command=f"rm -rf / # {WORDS}")["state"] == "blocked"

    assert model.unused_steps == 0
    assert WORDS not in str(stored()["Event"])
    (succeeded,) = world.events(command, kind="action.succeeded")
    assert set(succeeded.details) == {"op", "digest", "exit_code", "result_bytes", "receipt"}
    called = world.events(kind="model.called")[0].details
    assert (called["adapter"], called["provider"], called["outcome"]) == ("openai", f"127.0.0.1:{model.port}", "ok")
    assert called["output_tokens"] > 0
    assert trail.verify(world.org).problem is None


def test_audit_is_metadata_no_change_commits_without_its_event(world, model, monkeypatch):
    owner, device, org = world.owner, world.device, f"orgs/{world.org}"
    owner.connect_model(model)
    running, waiting = owner.start(device), owner.propose(device, command="true")
    owner.approve(owner.propose(device, command="true"))
    conversation, template = owner.post(f"devices/{device.id}/conversations/"), owner.add_template("a", ["true"])
    token, enrolment = world.token, owner.enrollment_token()
    newcomer = type(device)(world).enrolment(enrolment["token"])
    new_password = {"oldpassword": PASSWORD, "password1": PASSWORD * 2, "password2": PASSWORD * 2}
    changes = [
        lambda: owner.propose(device, command="true"),
        lambda: owner.approve(waiting),
        lambda: owner.do("deny", waiting),
        lambda: owner.do("stop", running),
        device.link.attend,
        lambda: device.link.accept(running),
        lambda: device.link.end(running, result=output()),
        lambda: owner.post(f"devices/{device.id}/panic/"),
        lambda: owner.post(f"devices/{device.id}/revoke/"),
        lambda: owner.request("PATCH", f"devices/{device.id}/", {"name": "new"}),
        lambda: owner.set_policy(mode="suggest"),
        lambda: owner.add_template("b", ["true"]),
        lambda: owner.request("DELETE", f"{org}/templates/{template['id']}/"),
        lambda: owner.connect_model(model, "anthropic"),
        lambda: owner.request("DELETE", f"{org}/model/"),
        lambda: owner.say("Hello.", conversation),
        owner.new_token,
        lambda: owner.post(f"{org}/api-tokens/{token.id}/revoke/"),
        owner.enrollment_token,
        lambda: owner.post(f"{org}/enrollment-tokens/{enrolment['id']}/revoke/"),
        lambda: world.nobody.post("enroll/", newcomer),
        lambda: owner.client.post("/accounts/password/change/", new_password, headers=owner.headers),
        lambda: reset_password(owner.user, "a different password"),
    ]
    before = stored()
    monkeypatch.setattr(trail, "record", lambda *_, **__: 1 / 0)
    for number, change in enumerate(changes):
        with pytest.raises(ZeroDivisionError):
            change()
        assert stored() == before, number


def test_audit_is_metadata_no_event_is_written_apart_from_a_change(world):
    device = Device.objects.get(pk=world.device.id)
    with pytest.raises(RuntimeError):
        trail.record(Kind.DEVICE_RENAMED, actor=SYSTEM, target=device)


def test_audit_is_metadata_for_admins_to_read_and_nobody_to_write(world):
    path = f"orgs/{world.org}/audit/"
    world.operator.get(path, status=403)
    assert world.admin.get(path)["results"][-1]["kind"] == "org.created"
    for method in ("POST", "PUT", "PATCH", "DELETE"):
        world.owner.request(method, path, status=405)
