"""What differs between SQLite and PostgreSQL. `make test` runs these on both."""

from django.db import connection

from apps.assistant import loop, providers
from apps.core import jobs
from apps.runs import tasks
from apps.runs.models import Run
from tests.support.model_server import say
from tests.support.world import output, race


def test_nul_in_a_result_is_stored_visibly_replaced(world):
    action = world.owner.start(world.device)
    world.device.link.end(action, result=output("a\ufffd\0b"))
    assert world.owner.reload(action)["result"]["stdout"] == "a\ufffd\ufffdb"


def test_twenty_racing_scanners_start_a_due_run_once(world):
    given = {"device": world.device.id, "name": "Up", "cron": "* * * * *", "template": "uptime"}
    world.owner.post(f"tasks/{world.owner.post('tasks/', given)['id']}/publish/")
    world.travel(60)
    world.device.link.beat()
    race(*[tasks.start_due_tasks] * 20)
    assert Run.objects.get().started_at
    assert len(world.owner.get("actions/")["results"]) == 1


def test_a_post_that_has_committed_is_answered_though_its_job_cannot_be_queued(world, model, monkeypatch):
    def refuse(name, row_id):
        raise ConnectionError

    world.owner.connect_model(model)
    conversation = world.owner.post(f"devices/{world.device.id}/conversations/")
    monkeypatch.setattr(jobs.log, "disabled", True)
    jobs.use_runner(refuse)
    assert world.owner.say("Hello", conversation)["state"] == "running"


def test_no_connection_is_kept_across_a_model_call(world, model, monkeypatch):
    kept = []

    def noting(function, *, after):
        def call(*arguments):
            before = connection.connection
            result = function(*arguments)
            kept.append(connection.connection if after else before)
            return result

        return call

    monkeypatch.setattr(loop, "_DRAFT_EVERY_S", 0)
    for name in ("add_text", "is_lost"):
        monkeypatch.setattr(loop._Lease, name, noting(getattr(loop._Lease, name), after=True))
    monkeypatch.setattr(providers, "probe", noting(providers.probe, after=False))
    model.script(say("OK"), say("An answer that comes in several pieces."))
    world.owner.post(f"orgs/{world.org}/model/test/", model.settings())
    world.owner.connect_model(model)
    world.owner.ask(world.device, "Hello")
    assert len(kept) > 3
    assert not any(kept)
