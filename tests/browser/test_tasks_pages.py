"""What the pages about tasks do that needs no browser to see."""

import re
from datetime import UTC, datetime, timedelta
from itertools import islice
from urllib.parse import urlencode

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.timezone import now

from apps.core.ids import ID_PATTERN
from apps.runs.models import Run
from apps.runs.views.history import STRIP
from apps.schedules import timing
from apps.schedules.models import Task
from apps.schedules.views.picker import Picker
from tests.support.browser import words_of
from tests.support.granting import pass_time
from tests.support.model_server import call, say
from tests.support.scheduling import allow_standing, carry_out, do, edit, fresh, new_task, published, rehearsed
from tests.support.world import stored

HOSTILE = """"'><evil evil=1>"""


def post(caller, path, **fields):
    form = "application/x-www-form-urlencoded"
    return caller.client.post(path, urlencode(fields, doseq=True), content_type=form, headers=caller.headers)


def run_page(run):
    return f"/tasks/{run['task']}/runs/{run['id']}/"


def shown(caller, path):
    response = caller.send("GET", path)
    assert response.status_code == 200, path
    return words_of(response)


@pytest.mark.parametrize(
    ("cron", "repeat"),
    [
        ("* * * * *", "minutes"),
        ("*/15 * * * *", "minutes"),
        ("5 * * * *", "hours"),
        ("0 */6 * * *", "hours"),
        ("30 2 * * *", "daily"),
        ("0 9 * * 1-5", "weekly"),
        ("0 9 * * 6,7", "weekly"),
        ("0 0 31 * *", "monthly"),
        ("0 0 L * *", "monthly"),
        ("*/7 * * * *", "cron"),
        ("0 */5 * * *", "cron"),
        ("0 0 1 * 1", "cron"),
        ("0 0 1 1 *", "cron"),
        ("0 9 * * 5L", "cron"),
    ],
)
def test_the_picker_restored_from_a_cron_gives_the_same_times(cron, repeat):
    picker = Picker.of(Task(cron=cron, timezone="UTC"))
    assert picker.repeat == repeat
    start = datetime(2030, 1, 1, tzinfo=UTC)
    before, after = (list(islice(timing.times_after(it, "UTC", start), 50)) for it in (cron, picker.schedule["cron"]))
    assert before == after


def test_lists_take_no_more_queries_as_they_grow_and_show_no_ids_or_codes(world):
    task = published(world)
    paths = [f"/orgs/{world.org}/tasks/", f"/orgs/{world.org}/tasks/runs/", f"/tasks/{task['id']}/"]

    def queries(path):
        with CaptureQueriesContext(connection) as seen:
            assert not re.search(f"{ID_PATTERN}|[a-z]_[a-z]", shown(world.owner, path)), path
        return len(seen)

    carry_out(world, do(world.owner, "run", task, status=201), "failed")
    few = [queries(path) for path in paths]
    for each in (published(world), published(world), *[task] * STRIP):
        last = do(world.owner, "cancel", do(world.owner, "run", each, status=201))
    assert [queries(path) for path in paths] == few
    marks = re.findall(rf'href="(/tasks/{task["id"]}/runs/[^"]+)"', world.owner.send("GET", paths[0]).content.decode())
    assert (len(marks), marks[-1]) == (STRIP, run_page(last))


def test_any_query_is_taken(world):
    new_task(world)
    for name in ("", "runs/", "new/", "times/", "fields/"):
        for value in ("-1", "9" * 30, "%00", "%C2%B2"):
            keys = ("page", "state", "device", "template", *Picker.model_fields)
            shown(world.owner, f"/orgs/{world.org}/tasks/{name}?{'&'.join(f'{key}={value}' for key in keys)}")
    assert "No task matches" in shown(world.owner, f"/orgs/{world.org}/tasks/?state=paused")
    assert "Choose at least one day" in shown(world.owner, f"/orgs/{world.org}/tasks/times/?repeat=weekly&time=03:00")


def test_a_run_opens_only_under_its_own_task(world):
    run = do(world.owner, "run", published(world), status=201)
    assert world.owner.send("GET", run_page(run | {"task": new_task(world)["id"]})).status_code == 404


def test_viewing_changes_nothing_and_text_stays_text(world, model):
    task, run = rehearsed(world, model, name=HOSTILE)
    prepared = do(world.owner, "guided-runs", new_task(world, name=HOSTILE, prompt=HOSTILE), status=201)
    lists = [f"/orgs/{world.org}/tasks/{name}" for name in ("", "runs/")]
    pages = [f"/tasks/{pk}/{name}" for pk in (task["id"], prepared["task"]) for name in ("", "edit/", "review/")]
    before = stored(but=["Session"])
    for path in (*lists, *pages, run_page(run), run_page(prepared)):
        response = world.owner.send("GET", path)
        assert HOSTILE in words_of(response), path
        assert b"<evil" not in response.content, path
    assert stored(but=["Session"]) == before


def test_an_admin_sees_a_run_but_not_its_conversation(world, model):
    task, run = rehearsed(world, model)
    assert "Quiet." in shown(world.owner, run_page(run))
    assert not re.search("Quiet|Review and publish", shown(world.admin, run_page(run)))
    assert not re.search("Edit|Review and publish", shown(world.admin, f"/tasks/{task['id']}/"))


def test_a_prepared_run_is_cancelled_with_the_device_offline(world, model):
    world.owner.connect_model(model)
    run = do(world.owner, "guided-runs", new_task(world, prompt="Look."), status=201)
    world.travel(600)
    assert "The device is offline" in shown(world.owner, run_page(run))
    post(world.owner, f"/runs/{run['id']}/cancel/")
    assert "It never started" in shown(world.owner, run_page(run))


def test_a_review_that_is_out_of_date_publishes_nothing(world):
    task = new_task(world)
    page = world.owner.send("GET", f"/tasks/{task['id']}/review/").content.decode()
    digest = re.search(r'name="digest" value="(\w+)"', page)[1]
    world.owner.add_template("other", ["true"])
    edit(world.owner, task, template="other")
    assert post(world.owner, f"/tasks/{task['id']}/publish/", digest=digest).status_code == 409
    assert fresh(world, task)["state"] == "draft"


def test_a_destructive_template_is_not_offered_approval_in_advance(world):
    allow_standing(world)
    world.owner.add_template("wipe", ["true"], **{"class": "destructive"})
    review = shown(world.owner, f"/tasks/{new_task(world, template='wipe')['id']}/review/")
    assert "can never be approved in advance" in review
    assert "Approve in advance" not in review


def test_a_task_that_a_changed_policy_paused_leads_to_its_review(world):
    task = published(world)
    world.owner.set_policy(mode="suggest")
    world.work()
    page = shown(world.owner, f"/tasks/{task['id']}/")
    assert re.search("policy changed.*Preview and publish.*would be blocked", page)
    assert "Resume" not in page


def test_a_follow_up_that_a_model_wrote_is_marked_and_its_run_shows_earlier_messages_on_demand(world, model):
    world.owner.connect_model(model)
    model.script(call("propose_follow_up", prompt="Check again.", in_minutes=60), say("Proposed."), say("Still fine."))
    world.owner.ask(world.device, "The first question")
    task = Task.objects.get()
    for path in (f"/orgs/{world.org}/tasks/", *(f"/tasks/{task.id}/{name}" for name in ("", "edit/", "review/"))):
        assert "AI-generated" in shown(world.owner, path)

    same = {"prompt": task.prompt, "repeat": "once", "at": f"{task.at:%Y-%m-%dT%H:%M}", "timezone": "UTC"}
    post(world.owner, f"/tasks/{task.id}/edit/", name="Renamed", **same)
    assert Task.objects.values_list("name", "at").get() == ("Renamed", task.at)
    post(world.owner, f"/tasks/{task.id}/publish/")
    pass_time(world, 3601)
    world.scan()
    world.work()
    path = Run.objects.get().path
    assert "Still fine." in shown(world.owner, path)
    assert "The first question" not in shown(world.owner, path)
    assert "The first question" in shown(world.owner, f"{path}?earlier=1")


def test_a_follow_up_is_made_once_from_its_conversation(world, model):
    world.owner.connect_model(model)
    model.script(say("Fine."))
    conversation = world.owner.ask(world.device, "How is it?")["id"]
    path = f"/orgs/{world.org}/tasks/new/"
    assert "continues the conversation How is it?" in shown(world.owner, f"{path}?conversation={conversation}")
    assert world.admin.send("GET", f"{path}?conversation={conversation}").status_code == 404
    at = f"{now() + timedelta(days=1):%Y-%m-%dT%H:%M}"
    form = {"name": "Again", "device": world.device.id, "conversation": conversation, "prompt": "Look.", "at": at}
    for _ in range(2):
        assert post(world.owner, path, key="one", repeat="once", **form).status_code == 302
    assert Task.objects.get().kind == Task.Kind.CONTINUATION
