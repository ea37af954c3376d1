import re
import sqlite3
import time
from contextlib import closing

import pytest
import time_machine

from edge_agent.errors import AgentError
from edge_agent.ledger import KEEP_RESULTS_S, Ledger, Work
from edge_agent.protocol.frames import Ending
from tests.support.scripted_manager import new_id

DEVICE, ACTION, DIGEST = new_id("dev"), new_id("act"), "0" * 64
DONE = Ending(outcome="succeeded", result={"stdout": "text"})


@pytest.fixture
def path(tmp_path):
    return tmp_path / "ledger.sqlite3"


def used(path):
    with closing(Ledger(path, DEVICE)) as ledger:
        ledger.accept(action := new_id("act"), DIGEST, Work.COMMAND)
        ledger.end(action, DONE)
        return ledger.id


def test_identity_and_sequence_last(path):
    first = used(path)
    assert re.fullmatch(r"led_[\w-]{22}", first)
    with closing(Ledger(path, DEVICE)) as ledger:
        assert (ledger.id, ledger.sequence) == (first, 2)


def test_nothing_overwrites_a_row(path):
    with closing(Ledger(path, DEVICE)) as ledger:
        ledger.accept(ACTION, DIGEST, Work.COMMAND)
        ledger.acknowledge(ACTION)
        ledger.bury([ACTION], Ending(outcome="not_started"))
        assert ledger.open_actions() == {ACTION: Work.COMMAND}
        ledger.end(ACTION, DONE)
        ledger.end(ACTION, Ending(outcome="unknown"))
        with pytest.raises(sqlite3.IntegrityError):
            ledger.accept(ACTION, DIGEST, Work.COMMAND)
        assert (ledger.report(ACTION).ending, ledger.sequence) == (DONE, 2)


@pytest.mark.parametrize("fate", ["deleted", "emptied", "garbage", "older copy", "other device"])
def test_a_ledger_that_is_not_the_same_gets_a_new_identity(path, fate):
    first = used(path)
    older = path.read_bytes()
    used(path)
    if fate == "deleted":
        path.unlink()
    elif fate != "other device":
        path.write_bytes({"emptied": b"", "garbage": b"junk" * 5000, "older copy": older}[fate])
    with closing(Ledger(path, new_id("dev") if fate == "other device" else DEVICE)) as ledger:
        assert (ledger.id != first, ledger.sequence) == (True, 0)


def test_a_newer_schema_is_left_alone(path):
    used(path)
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(AgentError, match="newer lcxl-agent"):
        Ledger(path, DEVICE)


def test_only_results_acknowledged_long_ago_are_dropped(path):
    unacknowledged = new_id("act")
    with closing(Ledger(path, DEVICE)) as ledger:
        for action in (ACTION, unacknowledged):
            ledger.accept(action, DIGEST, Work.COMMAND)
            ledger.end(action, DONE)
        ledger.acknowledge(ACTION)
        ledger.drop_old_results()
        assert ledger.report(ACTION).ending == DONE
        with time_machine.travel(time.time() + KEEP_RESULTS_S + 1):
            ledger.drop_old_results()
        assert ledger.report(ACTION).ending == Ending(outcome="succeeded")
        assert ledger.report(unacknowledged).ending == DONE


def test_a_ledger_deleted_under_a_running_agent_is_noticed(manager, device, link):
    link.run("true")
    device.folder.ledger.unlink()
    following = manager.next_link()
    assert (following.hello.ledger != link.hello.ledger, following.hello.sequence) == (True, 0)
    assert following.run("true").outcome == "succeeded"
