"""What each person is shown of a fleet run, by REST and on its pages, and what they are told about bad input."""

import re

from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.accounts.access import person
from apps.audit.actors import Surface
from apps.fleet.access import awaiting
from tests.browser.test_tasks_pages import post, shown
from tests.support.fleet import act, approve, devices, group_of, propose, seen, serve, share, started, table, take
from tests.support.world import logs, output


def page_of(run):
    return f"/fleet-runs/{run['id']}/"


def test_nobody_sees_a_device_or_an_output_that_is_not_theirs_to_see(world):
    own, secret = world.operator.add_device("own"), world.owner.add_device("secret")
    group = group_of(world, [own, secret])
    given = share(world.operator, own, world.owner, "approve")
    run, private = propose(world.owner, group), propose(world.owner, [secret])
    assert "secret" not in shown(world.operator, page_of(run))
    approve(world.owner, run)
    serve(own, "plain")
    serve(secret, "secret")
    given.delete()

    theirs = seen(world.operator, run)
    assert (len(theirs["targets"]), theirs["counts"]["succeeded"], theirs["has_hidden_targets"]) == (1, 1, True)
    listed = world.operator.get(f"orgs/{world.org}/fleet-runs/")["results"]
    assert [(each["id"], each["counts"]["succeeded"]) for each in listed] == [(run["id"], 1)]
    pages = [page_of(run), f"/orgs/{world.org}/fleet-runs/new/?device={secret.id}"]
    for path in (*pages, *(f"fleet-runs/{run['id']}/{part}" for part in ("", "targets/", "outputs/"))):
        assert b"secret" in world.owner.send("GET", path).content
        assert b"secret" not in world.operator.send("GET", path).content
    world.operator.get(f"fleet-runs/{private['id']}/", status=404)
    world.outsider.get(f"fleet-runs/{run['id']}/", status=404)
    propose(world.operator, [own, secret], status=404)
    act(world.operator, "retry", run, {"devices": [secret.id]}, status=400)
    assert table(world.owner, propose(world.operator, group)) == ["queued", "skipped:requester_lacks_right"]


def test_a_share_shows_only_the_runs_that_it_would_show_the_actions_of(world):
    own, watched = world.operator.add_device("own"), world.owner.add_device("watched")
    share(world.owner, watched, world.operator, "view terminal")

    def names(run):
        return [target["name"] for target in seen(world.operator, run)["targets"]]

    assert names(propose(world.admin, [own, watched])) == ["own"]
    assert names(propose(world.operator, [own, watched], op="system_info")) == ["own", "watched"]
    read = approve(world.operator, propose(world.admin, [own, watched], op="system_info"))
    assert (names(read), table(world.owner, read)) == (["own"], ["running", "skipped:approver_lacks_right"])


def test_the_inbox_and_the_review_follow_who_may_approve(world):
    first, second = boxes = devices(world.owner, 2)
    share(world.owner, first, world.operator, "approve")
    share(world.owner, second, world.operator, "control")
    run, read = propose(world.admin, boxes), propose(world.admin, boxes, op="system_info")

    def inbox(caller):
        return [each.id for each in awaiting(person(caller.user, Surface.PORTAL), world.org)]

    assert [inbox(each) for each in (world.owner, world.operator, world.admin)] == [
        [run["id"]],
        [run["id"]],
        [read["id"]],
    ]
    assert re.search(
        r"Runs on 1 device box-0 Left out You may not approve .* box-1", shown(world.operator, page_of(run))
    )
    assert b'id="approve"' not in world.admin.send("GET", page_of(run)).content


def test_someone_who_may_stop_one_device_stops_the_run_only_there(world):
    first, second = boxes = devices(world.owner, 2)
    run = started(world.owner, [*boxes, world.operator.add_device("left out")], concurrency=1)
    act(world.operator, "stop", run, status=403)
    share(world.owner, second, world.operator, "control")
    act(world.operator, "stop", run)
    assert table(world.owner, run)[:2] == ["running", "skipped:stopped"]
    assert take(first)


def test_identical_outputs_are_grouped_whatever_time_they_took(world):
    boxes = devices(world.owner, 3)
    run = started(world.owner, boxes)
    for taken, (box, text) in enumerate(zip(boxes, ["<odd>", "same", "same"], strict=True)):
        box.link.serve(output(text) | {"duration_ms": taken})
    world.work()
    groups = world.owner.get(f"fleet-runs/{run['id']}/outputs/")["results"]
    assert [(each["count"], each["result"]["stdout"]) for each in groups] == [(2, "same"), (1, "<odd>")]
    alike = world.owner.get(f"fleet-runs/{run['id']}/targets/?output={groups[0]['output']}")["results"]
    assert [each["name"] for each in alike] == ["box-1", "box-2"]
    assert "2 devices Succeeded box-1, box-2 same" in shown(world.owner, page_of(run))
    assert b"<odd>" not in world.owner.send("GET", page_of(run)).content


def test_a_read_from_the_form_runs_on_all_at_once_and_past_failures(world):
    boxes = devices(world.owner, 2)
    fields = {"devices": [box.id for box in boxes], "template": "read:recent_logs", "input.unit": " nginx "}
    run = world.admin.get(post(world.admin, f"/orgs/{world.org}/fleet-runs/new/", **fields).url.lstrip("/"))
    approve(world.admin, run)
    boxes[0].link.serve(None, "failed", reason="read_error")
    world.work()
    assert boxes[1].link.serve(logs("a line")).plan.input["unit"] == "nginx"
    assert table(world.admin, run) == ["failed:read_error", "succeeded"]
    assert "a line" in shown(world.admin, page_of(run))


def test_bad_input_is_refused_by_name(world):
    box, empty = world.device, group_of(world, [])
    for given, field in [
        ({"concurrency": 0}, "concurrency"),
        ({"expires_in_s": 10**9}, "expires_in_s"),
        ({"approved": True}, "approved"),
        ({"op": "reboot"}, "op"),
        ({"op": "exec", "input": {"template": "none"}}, "input.template"),
        ({"op": "exec", "input": {"template": "uptime", "params": {"a": "b"}}}, "input.params.a"),
    ]:
        assert list(propose(world.owner, [box], status=400, **given)["fields"]) == [field]
    propose(world.owner, [box], group=empty.id, status=400)
    propose(world.owner, empty, status=409, code="no_devices")
    propose(world.add_member("viewer@example.com", "viewer"), [box], status=403)
    assert len(propose(world.owner, [box, box], op=" System_Info ")["targets"]) == 1


def test_pages_take_the_same_queries_for_any_number_of_devices_and_runs(world):
    boxes = devices(world.owner, 6)

    def queries(members):
        run, waiting = started(world.owner, members, max_failures=9), propose(world.owner, members)
        for box in members:
            serve(box, box.name, "failed")
        listing = f"orgs/{world.org}/fleet-runs/"
        with CaptureQueriesContext(connection) as captured:
            for path in (page_of(run), page_of(waiting), f"/{listing}", f"/{listing}new/", listing, page_of(run)[1:]):
                assert world.owner.send("GET", path).status_code == 200
        return len(captured)

    assert queries(boxes[:2]) == queries(boxes)
