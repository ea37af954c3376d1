"""Commands from REST to a real process and back."""

import json
from concurrent.futures import ThreadPoolExecutor

import psutil

from tests.support.scripted_manager import is_gone, pids_in, wait_for
from tests.support.stack import eventually


def test_a_command_runs_once_approved_and_leaves_its_whole_trail(owner, box, tmp_path):
    action = owner.propose(box, command="echo x >> f; echo out; echo err >&2; exit 3", cwd=str(tmp_path))
    assert owner.propose(box, "system_info")["state"] == "succeeded"
    assert not (tmp_path / "f").exists()
    ended = owner.approve(action, wait=30)
    assert (ended["state"], (tmp_path / "f").read_text()) == ("failed", "x\n")
    assert [ended["result"][name] for name in ("exit_code", "stdout", "stderr")] == [3, "out\n", "err\n"]
    kinds = [event["kind"].removeprefix("action.") for event in owner.events(action)]
    assert kinds == ["proposed", "approved", "dispatched", "accepted", "failed"]


def test_the_time_limit_ends_the_whole_tree_and_keeps_earlier_output(owner, box, tmp_path):
    command = "echo early; setsid sleep 300 & echo $! >> pids; sleep 300 & echo $! >> pids; wait"
    ended = owner.run(box, command, cwd=str(tmp_path), timeout_s=2)
    assert (ended["state"], ended["result"]["stdout"]) == ("timed_out", "early\n")
    assert all(map(is_gone, pids_in(tmp_path / "pids", 2)))


def test_stop_ends_the_whole_tree(owner, box, tmp_path):
    command = "echo early; setsid sleep 300 & echo $! >> pids; echo $$ >> pids; wait"
    action = owner.approve(owner.propose(box, command=command, cwd=str(tmp_path)))
    tree = pids_in(tmp_path / "pids", 2)
    ended = owner.post(f"actions/{action['id']}/stop/?wait=30")
    assert (ended["state"], ended["result"]["stdout"]) == ("stopped", "early\n")
    assert all(map(is_gone, tree))


def test_bad_bytes_are_visibly_replaced(owner, box):
    ended = owner.run(box, r"printf 'a\377\000b'")
    assert (ended["state"], ended["result"]["stdout"]) == ("succeeded", "a\ufffd\ufffdb")


def test_200_mb_of_output_keeps_head_and_tail_and_the_link(owner, box, running):
    manager = psutil.Process(running.process.pid)
    before = manager.memory_info().rss
    action = owner.propose(box, command="echo first; yes 'a line of output' | head -c 200000000; echo; echo last")
    result = owner.approve(action, wait=80)["result"]
    assert (result["exit_code"], result["truncated"]) == (0, True)
    assert (result["stdout"][:6], result["stdout"][-5:]) == ("first\n", "last\n")
    assert len(json.dumps(result)) < 100_000
    assert manager.memory_info().rss - before < 100 << 20
    assert box.output.read_text().count("Connected") == 1


def test_a_double_click_on_run_and_on_approve_is_one_action_and_one_dispatch(owner, box, tmp_path):
    body = {"op": "exec", "input": {"command": "echo x >> f", "cwd": str(tmp_path)}}
    with ThreadPoolExecutor(4) as clicks:
        key = {"Idempotency-Key": "one click"}
        made = list(clicks.map(lambda _: owner.post(f"devices/{box.id}/actions/", body, **key), range(4)))
        ended = list(clicks.map(lambda action: owner.approve(action, wait=30), made))
    assert {(action["id"], action["state"]) for action in ended} == {(made[0]["id"], "succeeded")}
    assert [event["kind"] for event in owner.events(made[0])].count("action.dispatched") == 1
    assert (tmp_path / "f").read_text() == "x\n"


def test_a_parameter_is_never_an_option_or_shell_text(owner, box, tmp_path):
    for name, argv in (("branches", ["git", "branch", "--list", "{pattern}"]), ("show", ["echo", "{pattern}"])):
        params = {"pattern": {"type": "string", "pattern": ".+"}}
        owner.post(f"orgs/{owner.org}/templates/", {"name": name, "argv": argv, "params": params})
    option = {"op": "exec", "input": {"template": "branches", "params": {"pattern": "-D"}}}
    assert list(owner.post(f"devices/{box.id}/actions/", option, status=400)["fields"]) == ["input.params.pattern"]

    text = f"a; touch {tmp_path}/marker $(id)"
    ended = owner.approve(owner.propose(box, template="show", params={"pattern": text}), wait=30)
    assert (ended["result"]["stdout"], list(tmp_path.iterdir())) == (f"{text}\n", [])


def test_panic_stops_what_runs_and_refuses_more_until_resumed(owner, box, tmp_path):
    action = owner.approve(owner.propose(box, command="echo $$ > pid; sleep 300", cwd=str(tmp_path)))
    (pid,) = pids_in(tmp_path / "pid")
    owner.post(f"devices/{box.id}/panic/")
    try:
        assert (owner.reload(action, wait=30)["state"], is_gone(pid)) == ("stopped", True)
        assert owner.propose(box, "system_info")["reason"] == "panic"
    finally:
        owner.post(f"devices/{box.id}/resume/")
    assert owner.run(box, "true")["state"] == "succeeded"


def test_the_devices_lock_stops_what_runs_and_only_the_device_lifts_it(owner, spare):
    spare.start()
    action = owner.approve(owner.propose(spare, command="sleep 300"))
    owner.until(action, "accepted")
    assert spare.cli("lock").returncode == 0
    assert owner.reload(action, wait=30)["state"] == "stopped"
    eventually(lambda: spare.shown()["locked"])
    owner.post(f"devices/{spare.id}/resume/")
    assert owner.propose(spare, command="true")["reason"] == "locked"
    assert spare.cli("unlock").returncode == 0
    eventually(lambda: not spare.shown()["locked"])
    assert owner.run(spare, "true")["state"] == "succeeded"


def test_the_real_receipt_arrives_when_the_agent_is_killed_midway(owner, spare):
    spare.start()
    action = owner.approve(owner.propose(spare, command=f"echo $$ > pid; {wait_for('go')}; echo x >> f; echo done"))
    pids_in(spare.home / "pid")
    owner.until(action, "accepted")
    spare.kill()
    eventually(lambda: not spare.shown()["online"])
    (spare.home / "go").touch()
    assert owner.reload(action)["state"] == "accepted"
    spare.start()
    assert owner.reload(action, wait=30)["result"]["stdout"] == "done\n"
    assert (spare.home / "f").read_text() == "x\n"


def test_a_wiped_ledger_gives_unknown_and_panic_still_ends_the_command(owner, spare):
    spare.start("kill after edge_agent.runs:ForkServer.hand_over")
    action = owner.approve(owner.propose(spare, command="echo x >> f; echo $$ > pid; sleep 300"))
    spare.process.wait(30)
    (pid,) = pids_in(spare.home / "pid")
    spare.folder.ledger.unlink()
    spare.start()
    ended = owner.reload(action, wait=30)
    assert (ended["state"], ended["reason"]) == ("unknown", "ledger_replaced")
    assert (spare.home / "f").read_text() == "x\n"
    assert not is_gone(pid)
    owner.post(f"devices/{spare.id}/panic/")
    eventually(lambda: is_gone(pid))
