"""Two Daphnes, two workers, two beats and a real agent. The person uses one Daphne and the agent the other."""

import json
import os
import signal
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import httpx2
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from apps.core import jobs
from lcxl_site.cluster import broker
from tests.cluster.processes import Cluster
from tests.support.files_page import files_page, sha256
from tests.support.model_server import call, say
from tests.support.stack import PASSWORD, Person, eventually
from tests.terminal.rig import terminal

# The first test also waits for six processes to start.
pytestmark = pytest.mark.timeout(300)


@pytest.fixture(scope="module")
def running(postgresql, redis, tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), postgresql, redis) as cluster:
        yield cluster.start_in_full()
    for node in cluster.nodes:
        assert postgresql.password not in node.output()
        assert redis.password not in node.output()


@pytest.fixture
def cluster(running):
    running.mend()
    eventually(lambda: running.device.shown()["online"], 60)
    seen = [len(node.output()) for node in running.nodes]
    yield running
    for node, start in zip(running.nodes, seen, strict=True):
        print(f"--- {node.base.name}\n{node.output()[start:]}")


@contextmanager
def frozen(*parts):
    for part in parts:
        part.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        for part in parts:
            part.process.send_signal(signal.SIGCONT)


@contextmanager
def page_socket(cluster, topic):
    cookies = {"Cookie": f"sessionid={cluster.owner.http.cookies['sessionid']}"}
    address = f"ws://127.0.0.1:{cluster.front.port}/ws/events/"
    with connect(address, origin=cluster.front.url, additional_headers=cookies, proxy=None) as page:
        page.send(json.dumps({"topics": [topic]}))
        assert json.loads(page.recv(30)) == {"topic": topic}
        yield page


def listeners(cluster, topic):
    with cluster.redis.client() as client:
        return client.pubsub_numsub(f"lcxl.__group__{topic}")[0][1]


def soon(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()


def runs_of(owner, task):
    return [run for run in owner.get(f"tasks/{task['id']}/runs/")["results"] if run["trigger"] == "schedule"]


def awaited(owner, run, kind, state):
    def find():
        shown = owner.get(f"runs/{run['id']}/")
        assert shown["ended_at"] is None, shown
        return next((each for each in shown[kind] if each["state"] == state), None)

    return eventually(find, 60)


def ended(owner, run):
    return eventually(lambda: (shown := owner.get(f"runs/{run['id']}/"))["ended_at"] and shown, 60)


def publish_uptime(cluster, at):
    task = cluster.owner.post("tasks/", {"device": cluster.device.id, "name": "Up", "at": at, "template": "uptime"})
    return cluster.owner.post(f"tasks/{task['id']}/publish/")


def test_processes_that_start_together_migrate_once(cluster):
    assert cluster.query("SELECT app, name FROM django_migrations GROUP BY 1, 2 HAVING count(*) > 1") == []
    assert cluster.query("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") == [(0,)]
    assert [node.base.name for node in cluster.nodes if "Traceback" in node.output()] == []
    assert not (cluster.base / "data" / "manager.sqlite3").exists()


def test_nul_and_bad_bytes_in_a_result_are_stored_visibly_replaced(cluster):
    done = cluster.owner.run(cluster.device, r"printf 'a\377\000b'")
    assert (done["state"], done["result"]["stdout"]) == ("succeeded", "a\ufffd\ufffdb")


def test_a_terminal_is_relayed_between_daphnes_and_outlasts_a_redis_restart(cluster):
    with terminal(cluster.device) as shell:
        with shell.attach():
            shell.begin("kept=$((6 * 7))")
            cluster.redis.stop()
            with pytest.raises(ConnectionClosed, match="4000"):  # Nothing after a message that was lost gets through.
                shell.viewer.until("ended")
        cluster.mend()
        with shell.attach():
            shell.type("echo $kept\r")
            shell.expect("42\r\n")


def test_a_file_goes_up_and_down_between_two_processes(cluster, tmp_path):
    config, content = cluster.device.folder.config, os.urandom(5 << 20)
    before = config.read_text()
    cluster.device.configure(files="allow", write_roots=[str(tmp_path)])
    try:
        eventually(lambda: cluster.device.shown()["readiness"]["write_roots"])
        with files_page(cluster.owner, cluster.device) as files:
            assert files.upload(tmp_path / "f", content)["sha256"] == sha256(content)
            response, ending = files.download(tmp_path / "f")
            assert (response.content, ending["code"]) == (content, "succeeded")
    finally:
        config.write_text(before)
        eventually(lambda: cluster.device.shown()["readiness"]["read_roots"])


def test_any_number_of_scanners_start_each_due_run_once(cluster):
    at = soon(3)
    tasks = [publish_uptime(cluster, at) for _ in range(10)]
    eventually(lambda: all(runs_of(cluster.owner, task) for task in tasks), 60)
    runs = [run for task in tasks for run in runs_of(cluster.owner, task)]
    for run in runs:
        cluster.owner.post(f"runs/{run['id']}/cancel/")
    assert [(run["task"], len(run["actions"])) for run in runs] == [(task["id"], 1) for task in tasks]
    started = Counter(event["target_id"] for event in cluster.owner.events() if event["kind"] == "run.started")
    assert [started[run["id"]] for run in runs] == [1] * 10


def test_slow_model_calls_hold_up_no_scan(cluster, model):
    owner, held = cluster.owner, [say("Done.").held() for _ in range(4)]
    owner.connect_model(model)
    model.script(*held)
    conversations = [owner.ask(cluster.device, "Think.", wait=0) for _ in held]
    for step in held:  # Two workers of two threads each: every one is taken.
        step.wait_reached()
    task = publish_uptime(cluster, soon(1))
    (run,) = eventually(lambda: runs_of(owner, task), 20)
    owner.post(f"runs/{run['id']}/cancel/")
    assert not any(step.hung_up.is_set() for step in held)
    for step in held:
        step.release()
    for conversation in conversations:
        assert owner.get(f"conversations/{conversation['id']}/?wait=30")["messages"][-1]["text"] == "Done."


def test_more_waiting_requests_than_pooled_connections_and_none_leaks(cluster):
    owner, marker = cluster.owner, cluster.base / "go"
    action = owner.approve(owner.propose(cluster.device, command=f"until [ -e {marker} ]; do sleep 0.1; done"))
    head = f"GET /api/v1/actions/{action['id']}/?wait=2 HTTP/1.1\r\nHost: 127.0.0.1\r\n"
    for _ in range(2 * cluster.POOL):  # Callers that hang up.
        with socket.create_connection(("127.0.0.1", cluster.front.port)) as caller:
            caller.sendall(f"{head}Cookie: sessionid={owner.http.cookies['sessionid']}\r\n\r\n".encode())
            time.sleep(0.05)
    with ThreadPoolExecutor(3 * cluster.POOL) as pool, cluster.redis.client() as client:
        waits = [pool.submit(owner.reload, action, wait=60) for _ in range(3 * cluster.POOL)]
        eventually(lambda: len(client.pubsub_channels("lcxl.specific.*")) > 3 * cluster.POOL)
        assert owner.reload(action)["state"] in ("dispatched", "accepted")
        marker.touch()
        assert {wait.result()["state"] for wait in waits} == {"succeeded"}
        eventually(lambda: len(client.pubsub_channels("lcxl.specific.*")) == 1)  # The device's link.


def test_scans_do_not_pile_up_while_no_worker_takes_them(cluster):
    queues = [broker.KEY_PREFIX + broker.scan_queue(name) for name in jobs.SCANS]
    with frozen(*cluster.workers), cluster.redis.client() as client:
        time.sleep(3)  # The quickest scan falls due twelve times, between the two beats.
        assert 1 <= max(map(client.llen, queues)) <= len(cluster.beats)


def test_without_redis_a_post_is_truthful_and_its_command_reaches_the_device(cluster):
    owner, effects = cluster.owner, cluster.base / "without-redis"
    cluster.redis.stop()
    done = owner.run(cluster.device, f"echo once >> {effects}")
    assert (done["state"], effects.read_text()) == ("succeeded", "once\n")


def test_without_redis_people_can_sign_in_and_guessing_is_still_limited(cluster):
    cluster.redis.stop()
    assert Person(cluster.back, cluster.owner.email).org == cluster.owner.org
    with httpx2.Client(base_url=cluster.back.url, timeout=60, trust_env=False) as browser:
        browser.get("/accounts/login/")
        form = {
            "login": "nobody@example.com",
            "password": PASSWORD,
            "csrfmiddlewaretoken": browser.cookies["csrftoken"],
        }
        limited = ["Too many" in browser.post("/accounts/login/", data=form).text for _ in range(6)]
    assert limited == [False] * 5 + [True]
    assert "each process counts rate limits by itself" in cluster.back.output()


def test_a_redis_that_hangs_holds_up_no_request(cluster):
    with frozen(cluster.redis):
        assert cluster.owner.run(cluster.device, "true")["state"] == "succeeded"


def test_links_pages_and_waits_hear_wake_ups_again_after_a_redis_restart(cluster):
    owner, marker = cluster.owner, cluster.base / "go-on"
    waited = owner.approve(owner.propose(cluster.device, command=f"until [ -e {marker} ]; do sleep 0.1; done"))
    shown = owner.propose(cluster.device, command="true")
    topics = [f"{waited['id']}.ended", shown["id"], f"{cluster.device.id}.link"]
    links = cluster.query("SELECT id FROM devices_link")
    with page_socket(cluster, shown["id"]) as page, ThreadPoolExecutor(1) as pool:
        wait = pool.submit(owner.reload, waited, wait=60)
        eventually(lambda: all(listeners(cluster, topic) for topic in topics))
        cluster.redis.restart()
        eventually(lambda: all(listeners(cluster, topic) for topic in topics))
        assert json.loads(page.recv(30)) == {"topic": shown["id"]}  # For whatever it may have missed.
        elsewhere = f"{cluster.back.url}/api/v1/actions/{shown['id']}/deny/"
        owner.http.post(elsewhere, headers={"X-CSRFToken": owner.http.cookies["csrftoken"]}).raise_for_status()
        assert json.loads(page.recv(30)) == {"topic": shown["id"]}
        marker.touch()
        assert wait.result()["state"] == "succeeded"
    assert cluster.query("SELECT id FROM devices_link") == links


def test_everything_goes_on_after_a_postgresql_restart(cluster, model):
    owner, effects, marker = cluster.owner, cluster.base / "across-restart", cluster.base / "finish"
    owner.connect_model(model)
    model.script(say("Still here."))
    command = f"until [ -e {marker} ]; do sleep 0.1; done; echo once >> {effects}"
    action = owner.until(owner.approve(owner.propose(cluster.device, command=command)), "accepted")
    cluster.postgresql.stop()
    marker.touch()
    assert owner.get("devices/", status=503)["code"] == "database_unavailable"
    cluster.postgresql.start()
    assert owner.reload(action, wait=60)["state"] == "succeeded"
    assert effects.read_text() == "once\n"
    assert owner.ask(cluster.device, "Hello?")["messages"][-1]["text"] == "Still here."
    assert all(node.alive for node in cluster.nodes)


def test_an_automation_runs_once_through_a_killed_worker_and_a_redis_restart(cluster, model):
    owner, effects, log = cluster.owner, cluster.base / "effects", cluster.logs / "app.log"
    log.write_text("the queue is stuck\n")
    owner.connect_model(model)
    owner.post(f"orgs/{owner.org}/templates/", {"name": "unstick", "argv": ["mktemp", f"{effects}-XXXXXX"]})
    given = {"device": cluster.device.id, "name": "Nightly", "prompt": "Check the queue.", "at": soon(3600)}
    task = owner.post("tasks/", given)

    model.script(say("I would read the log."))
    rehearsal = owner.post(f"tasks/{task['id']}/guided-runs/")
    owner.post(f"runs/{rehearsal['id']}/start/")
    assert ended(owner, rehearsal)["state"] == "succeeded"
    wanted = {"operations": ["recent_logs"], "resources": [str(log)], "uses": 1, "lifetime_s": 600}
    model.script(
        call("request_permissions", items=[wanted]),
        call("recent_logs", path=str(log)),
        call("exec", template="unstick"),
        say("It was stuck, and is no more."),
    )
    owner.post(f"tasks/{task['id']}/publish/")
    owner.request("PATCH", f"tasks/{task['id']}/", {"at": soon(2)})
    (run,) = eventually(lambda: runs_of(owner, task), 60)

    request = awaited(owner, run, "permission_requests", "pending")
    cluster.workers[0].kill()
    cluster.redis.stop()  # So the decision's wake-up is lost, and only a scan can find it.
    decision = {"revision": request["revision"], "items": [{"id": request["items"][0]["id"], "approve": True}]}
    owner.post(f"permission-requests/{request['id']}/decision/", decision)
    cluster.redis.start()

    command = awaited(owner, run, "actions", "proposed")
    cluster.workers[1].kill()  # The one that has done the work so far.
    owner.approve(command)
    cluster.redis.restart()
    cluster.workers[0].launch().ready()

    done = ended(owner, run)
    assert (done["state"], [action["state"] for action in done["actions"]]) == ("succeeded", ["succeeded"] * 2)
    assert len(list(cluster.base.glob("effects-*"))) == 1
    assert len(runs_of(owner, task)) == 1
    assert (len(model.requests), model.unused_steps) == (5, 0)
    assert "the queue is stuck" in str(model.requests[3].tool_results)


def test_a_command_outlives_the_daphne_that_sent_it(cluster):
    owner, effects, marker = cluster.owner, cluster.base / "across-kill", cluster.base / "end"
    command = f"until [ -e {marker} ]; do sleep 0.1; done; echo once >> {effects}"
    action = owner.until(owner.approve(owner.propose(cluster.device, command=command)), "accepted")
    cluster.back.kill()
    marker.touch()
    assert owner.reload(action)["state"] == "accepted"
    cluster.back.launch().ready()
    assert owner.reload(action, wait=80)["state"] == "succeeded"
    assert owner.run(cluster.device, "true")["state"] == "succeeded"
    assert effects.read_text() == "once\n"
    assert cluster.query("SELECT count(*) FROM devices_link") == [(1,)]


def test_a_dead_daphnes_link_ends_with_its_lease(cluster):
    cluster.back.kill()
    assert cluster.device.shown()["online"]  # Nothing said goodbye.
    cluster.query("UPDATE devices_link SET lease_until = now()")
    eventually(lambda: not cluster.device.shown()["online"])


def test_a_worker_that_is_asked_to_stop_lets_its_model_call_end(running, model):
    owner, step = running.owner, say("Done.").held()
    owner.connect_model(model)
    model.script(step)
    conversation = owner.ask(running.device, "Think.", wait=0)
    step.wait_reached()
    workers = [worker for worker in running.workers if worker.alive]
    for worker in workers:
        worker.process.terminate()
        worker.says("Warm shutdown")
    step.release()
    assert [worker.process.wait(60) for worker in workers] == [0] * len(workers)
    assert owner.get(f"conversations/{conversation['id']}/")["messages"][-1]["text"] == "Done."


def test_the_audit_chain_is_whole_after_all_that(running):
    verified = running.front.cli("verify-audit")
    assert (verified.returncode, "intact" in verified.stdout) == (0, True), verified.stderr
