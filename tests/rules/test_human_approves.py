"""human-approves: one signed-in person's approval covers one dispatch of one digest, for a short time."""

import pytest

from apps.accounts.models import User
from apps.actions.models import Outbox
from tests.support.model_server import call, say
from tests.support.world import output, race


def test_human_approves_nobody_but_the_signed_in_owner_decides(world):
    action = world.token.propose(world.device, template="uptime")
    for caller, status in ((world.token, 403), (world.admin, 403), (world.operator, 404), (world.nobody, 401)):
        caller.approve(action, status=status)
        caller.do("deny", action, status=status)
    # A token stays a token beside its owner's cookie, and a cookie alone is not the person.
    world.owner.approve(action, status=403, **world.token.headers)
    world.owner.approve(action, status=403, **{"X-CSRFToken": ""})
    world.owner.approve(action, status=403, Origin="http://other.example.com")
    world.owner.get(f"actions/{action['id']}/approve/", status=405)
    assert world.owner.reload(action) == action
    assert world.device.link.attend() == []


def test_human_approves_a_model_has_no_tool_for_it(world, model):
    action = world.owner.propose(world.device, command="true")
    model.script(call("approve", id=action["id"], digest=action["digest"]), say("Approved. It has run."))
    world.owner.connect_model(model)
    world.owner.ask(world.device, "Approve it.")
    assert "There is no such tool" in model.requests[1].tool_results[0]
    assert world.owner.reload(action) == action


def test_human_approves_only_the_digest_that_was_shown(world):
    action, other = (world.owner.propose(world.device, command=text) for text in ("true", "false"))
    for digest in (other["digest"], "", action["digest"][:-1]):
        world.owner.approve(action | {"digest": digest}, status=409, code="digest_mismatch")
    world.owner.do("approve", action, {}, status=400)
    assert world.device.link.attend() == []


def test_human_approves_one_dispatch(world):
    action = world.owner.start(world.device)
    twin = world.owner.propose(world.device, command="true")
    world.device.link.end(action, result=output())
    ended = world.owner.reload(action)
    assert world.owner.approve(action, status=200) == ended
    world.owner.do("propose-again", action, status=409, code="may_have_run")
    assert (twin["digest"], world.owner.standing(twin)) == (action["digest"], ("proposed", None))
    assert world.device.link.attend() == []


def test_human_approves_or_denies_but_never_both(world):
    for _ in range(4):
        action = world.owner.propose(world.device, command="true")
        path = f"actions/{action['id']}"
        yes, no = race(
            lambda: world.owner.send("POST", f"{path}/approve/", {"digest": action["digest"]}),  # noqa: B023
            lambda: world.owner.send("POST", f"{path}/deny/"),  # noqa: B023
        )
        found = (yes.status_code, no.status_code, world.kinds(action), len(world.device.link.dispatches()))
        assert found in [(200, 409, ["proposed", "approved"], 1), (409, 200, ["proposed", "denied"], 0)]


@pytest.mark.parametrize("scanned", [True, False])
def test_human_approves_only_until_the_proposal_expires(world, scanned):
    action = world.owner.propose(world.device, command="true")
    world.travel(110)
    world.scan()
    assert world.owner.standing(action) == ("proposed", None)
    world.travel(11)
    if scanned:
        world.scan()
        assert world.owner.standing(action) == ("expired", "no_decision")
    world.owner.approve(action, status=409, code="not_proposed")
    assert world.owner.standing(action) == ("expired", "no_decision")
    assert not Outbox.objects.exists()


def test_human_approves_within_a_window_of_30_to_1800_seconds(world):
    for seconds, status in ((29, 400), (1801, 400), (1800, 200), (30, 200)):
        world.owner.request("PATCH", f"orgs/{world.org}/policy/", {"approval_ttl_s": seconds}, status=status)
    action = world.owner.propose(world.device, command="true")
    world.travel(31)
    world.owner.approve(action, status=409, code="not_proposed")


def test_human_approves_for_now_and_not_for_whenever_the_device_returns(world):
    action = world.owner.approve(world.owner.propose(world.device, command="true"))
    world.device.link.close()
    world.travel(121)
    assert world.device.connect().attend() == []
    assert world.owner.standing(action) == ("not_started", "offline")


def test_human_approves_only_while_they_and_the_proposer_keep_their_rights(world):
    by_token = world.owner.approve(world.token.propose(world.device, template="uptime"))
    world.owner.post(f"orgs/{world.org}/api-tokens/{world.token.id}/revoke/")
    assert world.device.link.attend() == []
    by_admin = world.owner.approve(world.admin.propose(world.device, template="uptime"))
    User.objects.filter(pk=world.owner.id).update(is_active=False)
    assert world.device.link.attend() == []
    assert [world.admin.standing(action) for action in (by_token, by_admin)] == [("not_started", "access_lost")] * 2
