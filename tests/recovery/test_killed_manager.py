"""A real Manager is killed twice in one run, with a real agent."""

import contextlib

import httpx2

from tests.support.granting import decide, standings, wants
from tests.support.model_server import call, say
from tests.support.scheduling import do
from tests.support.stack import eventually


def test_a_run_killed_after_its_decision_and_after_its_dispatch_takes_effect_once(fresh_manager, model, tmp_path):
    made = tmp_path / "made"
    made.mkdir()
    owner = fresh_manager.start(faults=["commit after permissions.decided"]).create_org()
    owner.connect_model(model)
    device = owner.add_device()
    owner.post(f"orgs/{owner.org}/templates/", {"name": "mark", "argv": ["mktemp", "-p", str(made)]})
    conversation = owner.post(f"devices/{device.id}/conversations/")
    given = {"device": device.id, "name": "Mark", "cron": "0 0 29 2 *", "conversation": conversation["id"]}
    task = do(owner, "publish", owner.post("tasks/", given | {"prompt": "Leave a mark."}))
    model.script(wants({"operations": ["exec"], "resources": ["mark"]}), call("exec", template="mark"), say("Done."))
    run = owner.post(f"tasks/{task['id']}/run/?wait=60")
    path, (request,) = f"runs/{run['id']}/?wait=60", run["permission_requests"]

    with contextlib.suppress(httpx2.TransportError):
        decide(owner, request)
    assert fresh_manager.process.wait(30) == -9
    assert len(model.requests) == 1
    fresh_manager.start(faults=["send after dispatch"])
    (grant,) = decide(owner, request)["granted"]
    (action,) = owner.get(path)["actions"]
    eventually(lambda: device.shown()["online"])

    with contextlib.suppress(httpx2.TransportError):
        owner.approve(action)
    assert fresh_manager.process.wait(30) == -9
    eventually(lambda: list(made.iterdir()))
    fresh_manager.start()
    run = owner.get(path)
    assert (run["state"], standings(run), len(model.requests)) == ("succeeded", [("succeeded", None)], 3)
    assert [str(file) for file in made.iterdir()] == run["actions"][0]["result"]["stdout"].split()
    assert [each["uses_left"] for each in owner.get("grants/")["results"] if each["id"] == grant["grant"]] == [4]
    assert "Traceback" not in fresh_manager.output()
