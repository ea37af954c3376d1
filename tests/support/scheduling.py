"""Tasks and runs, for tests in the in-process world."""

from datetime import datetime

from django.utils.timezone import now

from apps.runs.models import Notice
from tests.support.granting import LOGS, decide, pass_time, read_log, wants
from tests.support.model_server import say
from tests.support.world import logs, output

HOUR = 3600


def new_task(world, *, status=201, code=None, **given):
    """Unless it is told otherwise: a template command, hourly, first due in about half an hour."""
    body = {"device": world.device.id, "name": "Check"}
    body |= {} if {"cron", "at"} & set(given) else {"cron": f"{(now().minute + 30) % 60} * * * *"}
    body |= {} if {"prompt", "template"} & set(given) else {"template": "uptime"}
    return world.owner.post("tasks/", body | given, status=status, code=code)


def path_of(row):
    return f"{row['id'].partition('_')[0]}s/{row['id']}/"


def do(caller, verb, row, body=None, **more):
    """On a task or a run."""
    return caller.post(f"{path_of(row)}{verb}/", body, **more)


def edit(caller, task, *, status=None, code=None, **changes):
    return caller.request("PATCH", path_of(task), changes, status=status, code=code)


def fresh(world, row):
    """A task or a run, once the woken jobs have run."""
    world.work()
    return world.owner.get(path_of(row))


def state(world, row):
    shown = fresh(world, row)
    return shown["state"], shown["reason"]


def runs_of(world, task):
    """Oldest first."""
    world.work()
    return sorted(world.owner.get(f"{path_of(task)}runs/")["results"], key=lambda run: run["due_at"])


def conversation_of(world, run):
    return world.owner.follow({"id": fresh(world, run)["conversation"]})


def published(world, standing=None, **given):
    return do(world.owner, "publish", new_task(world, **given), {"standing": standing})


def started_guided_run(world, model, *steps, task=None, **given):
    world.owner.connect_model(model)
    model.script(*steps)
    task = task or new_task(world, prompt="Look at the logs.", **given)
    run = do(world.owner, "start", do(world.owner, "guided-runs", task, status=201))
    return task, fresh(world, run)


def rehearsed(world, model, item=LOGS, **given):
    """A draft automation whose guided run read one log under a grant, and that run."""
    task, run = started_guided_run(world, model, wants(item), read_log(), say("Quiet."), **given)
    decide(world.owner, run["permission_requests"][0])
    world.work()
    world.device.link.serve(logs("rehearsal"))
    assert state(world, run) == ("succeeded", None)
    return task, fresh(world, run)


def automation(world, model, **given):
    """Published, with a ceiling of three reads under /var/log."""
    return do(world.owner, "publish", rehearsed(world, model, **given)[0])


def until_due(world, task):
    """Seconds, to just past its next time."""
    return (datetime.fromisoformat(world.owner.get(path_of(task))["next_due_at"]) - now()).total_seconds() + 1


def next_run(world, task):
    """Go to the task's next time, with the device online, and scan."""
    before = len(runs_of(world, task))
    pass_time(world, until_due(world, task))
    world.scan()
    (run,) = runs_of(world, task)[before:]
    return fresh(world, run)


def carry_out(world, run, outcome="succeeded", **more):
    """Approve the run's last proposal, and end it on the device."""
    world.owner.approve(fresh(world, run)["actions"][-1])
    result = None if outcome == "unknown" else output(exit_code=int(outcome != "succeeded"))
    world.device.link.serve(result, outcome, **more)
    return fresh(world, run)


def allow_standing(world):
    world.owner.set_policy(mode="standing")
    world.device.link.beat(ceiling="standing")
    world.work()


def notices():
    return list(Notice.objects.order_by("created_at").values_list("kind", flat=True))
