"""kill -9 at each step from approval to receipt. The witness file says how often the command really ran."""

import signal

import httpx2
import pytest

from tests.support.model_server import call, say
from tests.support.scripted_manager import pids_in, wait_for
from tests.support.stack import Manager, eventually

RAN, NEVER_RECEIVED = ("succeeded", None, 1), ("not_started", "never_received", 0)
MANAGER_CRASHES = {
    "commit before action.approved": ("proposed", None, 0),
    "commit after action.approved": RAN,
    "commit before action.dispatched": RAN,
    "commit after action.dispatched": NEVER_RECEIVED,
    "send before dispatch": NEVER_RECEIVED,
    "send after dispatch": RAN,
    "commit before action.accepted": RAN,
    "commit after action.accepted": RAN,
    "commit before action.succeeded": RAN,
    "commit after action.succeeded": RAN,
    "send before ack": RAN,
    "send after ack": RAN,
}
AGENT_CRASHES = {
    "before edge_agent.ledger:Ledger.accept": NEVER_RECEIVED,
    "after edge_agent.ledger:Ledger.accept": ("not_started", "cannot_start", 0),
    "after edge_agent.runs:ForkServer.hand_over": RAN,
    "before edge_agent.ledger:Ledger.end": RAN,
    "after edge_agent.ledger:Ledger.end": RAN,
    "before edge_agent.ledger:Ledger.acknowledge": RAN,
    "after edge_agent.ledger:Ledger.acknowledge": RAN,
}


@pytest.fixture(scope="module")
def doomed(tmp_path_factory):
    """The agent of a Manager that is there to be killed. It retries quickly, so that no test waits on a back-off."""
    manager = Manager(tmp_path_factory.mktemp("doomed"))
    manager.start(faults=["armed"])
    agent = manager.create_org().add_device(start=False)
    yield agent.start("set edge_agent.link:MAX_BACKOFF_S 0.1")
    manager.close()
    assert "Traceback" not in manager.output()


def come_back(agent):
    assert agent.manager.process.wait(30) == -signal.SIGKILL
    agent.manager.start(faults=["armed"])
    eventually(lambda: agent.shown()["online"])


def check(agent, action, witness, expected):
    owner = agent.owner
    ended = owner.reload(action, wait=30)
    # A command behind it shows that the link has caught up, so a second run would have begun by now.
    assert owner.run(agent, "true")["state"] == "succeeded"
    assert (ended["state"], ended["reason"], witness.read_text().count("x")) == expected
    assert owner.reload(action) == ended
    kinds = [event["kind"] for event in owner.events(action)]
    assert (len(kinds), kinds[-1]) == (len(set(kinds)), f"action.{ended['state']}")
    if expected == RAN:
        assert ended["result"]["stdout"] == "done\n"


@pytest.fixture
def witness(tmp_path):
    (tmp_path / "witness").touch()
    return tmp_path / "witness"


@pytest.mark.parametrize("moment", MANAGER_CRASHES)
def test_the_manager_is_killed(doomed, witness, moment):
    action = doomed.owner.propose(doomed, command=f"echo x >> {witness}; echo done")
    doomed.manager.arm(moment)
    try:
        doomed.owner.approve(action)
    except httpx2.TransportError:
        assert doomed.manager.process.wait(30) == -signal.SIGKILL
    come_back(doomed)
    check(doomed, action, witness, MANAGER_CRASHES[moment])
    doomed.owner.approve(action, wait=30)  # Whoever lost the reply clicks again.
    assert witness.read_text().count("x") == (MANAGER_CRASHES[moment] != NEVER_RECEIVED)


@pytest.mark.parametrize("moment", AGENT_CRASHES)
def test_the_agent_is_killed(owner, spare, witness, moment):
    spare.start(f"kill {moment}")
    action = owner.approve(owner.propose(spare, command=f"echo x >> {witness}; echo done"))
    assert spare.process.wait(30) == -signal.SIGKILL
    check(spare.start(), action, witness, AGENT_CRASHES[moment])


def test_the_real_receipt_arrives_when_the_manager_is_killed_midway(doomed, witness, tmp_path):
    command = f"echo $$ > pid; {wait_for('go')}; echo x >> witness; echo done"
    action = doomed.owner.approve(doomed.owner.propose(doomed, command=command, cwd=str(tmp_path)))
    pids_in(tmp_path / "pid")
    doomed.manager.kill()
    come_back(doomed)
    doomed.owner.until(action, "accepted")
    (tmp_path / "go").touch()
    check(doomed, action, witness, RAN)


def test_a_waiting_turn_survives_and_one_in_mid_answer_ends_with_a_notice(doomed, model, witness):
    owner, answer = doomed.owner, say("Half an answer, and the rest.").held(after="Half an answer")
    model.script(call("exec", command=f"echo x >> {witness}; echo done"), answer, say("Here again."), say("It ran."))
    owner.connect_model(model)
    waiting = owner.ask(doomed, "Run it.")
    streaming = owner.ask(doomed, "Tell me.", wait=0)
    eventually(lambda: (owner.get(f"conversations/{streaming['id']}/")["draft"] or {}).get("text") == "Half an answer")
    doomed.manager.kill()
    come_back(doomed)

    broken = owner.get(f"conversations/{streaming['id']}/?wait=10")
    *_, partial, notice = broken["messages"]
    assert (broken["state"], partial["unfinished"], notice["kind"]) == ("idle", True, "interrupted")
    assert len(model.requests) == 2
    assert owner.ask(doomed, "Again?", streaming)["messages"][-1]["text"] == "Here again."

    assert owner.get(f"conversations/{waiting['id']}/") == waiting
    check(doomed, owner.approve(waiting["actions"][0]), witness, RAN)
    assert owner.get(f"conversations/{waiting['id']}/?wait=30")["messages"][-1]["text"] == "It ran."
    assert doomed.manager.cli("verify-audit").returncode == 0
