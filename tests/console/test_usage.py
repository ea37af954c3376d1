"""Counting tokens, and monthly budgets."""

import importlib
from types import SimpleNamespace

from django.apps import apps
from django.db import connection

from apps.accounts import quotas
from apps.accounts.models import Organization
from apps.assistant import usage
from apps.assistant.models import DailyUsage
from apps.assistant.providers import ErrorCode, ProviderError
from apps.audit.kinds import Kind
from tests.support.browser import words_of
from tests.support.model_server import call, reply
from tests.support.scheduling import automation, do, state

COUNTS = {"prompt_tokens": 1000, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 800}}


def ask(world, model, reported=COUNTS, caller=None, device=None):
    """The conversation's last words."""
    model.script(reply("Done.", usage=reported))
    return (caller or world.owner).ask(device or world.device, "Hello.")["messages"][-1]["text"]


def used(caller, query=""):
    return caller.get(f"orgs/{caller.org}/usage/{query}")


def limit(caller, body, **expected):
    return caller.request("PATCH", f"orgs/{caller.org}/budgets/", body, **expected)


def test_usage_keeps_kinds_apart_and_never_shows_unknown_as_zero(world, model):
    world.owner.connect_model(model)
    ask(world, model, False, world.operator, world.operator.add_device())
    own = used(world.operator)["tokens"]
    assert [own[kind] for kind in usage.KINDS] == [None] * 4
    assert own["charged"] == own["estimated"] > 1000
    ask(world, model)
    ask(world, model)

    everyone = used(world.owner)
    assert [everyone["tokens"][kind] for kind in (*usage.KINDS, "calls", "calls_without_input")] == [
        400,
        1600,
        0,
        14,
        3,
        1,
    ]
    assert {each["email"]: each["tokens"]["charged"] for each in everyone["people"]} == {
        "owner@example.com": 2014,
        "operator@example.com": own["charged"],
    }
    assert everyone["days"][0]["tokens"] == everyone["models"][0]["tokens"] == everyone["tokens"]
    assert used(world.operator)["tokens"] == own
    assert used(world.owner, "?month=2020-1")["days"] == used(world.outsider)["days"] == []
    world.owner.get(f"orgs/{world.org}/usage/?month=2026-13", status=400)
    path = f"/orgs/{world.org}/settings/usage/"
    shown = words_of(world.owner.send("GET", path))
    assert "operator@example.com 1 Unknown Unknown Unknown Unknown" in shown
    assert "owner@example.com 2 400 1,600 0 14 2,014" in shown
    assert "Fresh input ≥ 400 Read from cache ≥ 1,600 Written to cache Unknown" in shown
    assert "owner@example.com" not in words_of(world.operator.send("GET", path))

    # An upgrade finds the same in the audit log, but for the estimates, which were not made then.
    columns = ("org", "day", "user", "model", "calls", *usage.KINDS, "calls_without_input", "calls_without_output")
    counted = set(DailyUsage.objects.values_list(*columns))
    DailyUsage.objects.all().delete()
    migration = importlib.import_module("apps.assistant.migrations.0004_usage_so_far")
    migration.sum_up(apps, SimpleNamespace(connection=connection))
    assert set(DailyUsage.objects.values_list(*columns)) == counted


def test_a_cancelled_call_is_charged_and_a_refused_one_is_not(world):
    def charged(outcome, streamed=0):
        return usage.add(world.org, world.owner.id, usage.ModelCall("m", outcome, 300, streamed))

    refusal = ProviderError(ErrorCode.OVERLOADED, "")
    assert [charged(None, 30), charged(refusal), charged(refusal, 30)] == [110, 0, 110]
    assert used(world.owner)["tokens"]["calls"] == 2


def test_each_limit_stops_the_next_call_until_it_is_raised_or_the_month_ends(world, model, time_machine):
    world.owner.connect_model(model)
    theirs = world.operator.add_device()
    assert limit(world.owner, {"per_person": "1k"})["limits"] == [{"of": "person", "tokens": 1000, "spent": 0}]
    model.script(call("no_such_tool"))
    conversation = world.owner.post(f"devices/{world.device.id}/conversations/")
    DailyUsage.objects.create(org_id=world.org, user=world.owner.user, day=usage.this_month(), model="m", output=999)
    stopped = world.owner.ask(world.device, "Hello.", conversation)["messages"][-1]["text"]
    assert "You have used your budget of 1,000 tokens" in stopped
    assert len(model.requests) == 1
    assert ask(world, model, caller=world.operator, device=theirs) == "Done."

    limit(world.owner, {"people": {" Owner@Example.com": "2,000,000"}})
    assert ask(world, model) == "Done."
    limit(world.owner, {"total": 1})
    assert "The organization has used its budget" in ask(world, model)
    assert "has used its budget" in words_of(world.owner.send("GET", f"/orgs/{world.org}/overview/"))
    assert limit(world.owner, {"total": None})["people"] == {"owner@example.com": 2_000_000}
    assert world.operator.get(f"orgs/{world.org}/budgets/")["people"] == {}
    Organization.objects.update(**{quotas.Quota.MODEL_TOKENS.column: 5})
    assert "instance's operator can raise it" in world.owner.ask(world.device, "Hello.")["messages"][-1]["text"]
    assert len(model.requests) == 3

    time_machine.move_to(usage.month_after(usage.this_month()))
    world.owner.client.force_login(world.owner.user)
    assert world.owner.ask(world.device, "Hello.")["messages"][-1]["text"] == "Done."


def test_a_scheduled_run_fails_plainly_on_its_owners_budget(world, model):
    task = automation(world, model)
    asked = len(model.requests)
    limit(world.owner, {"per_person": 0})
    assert state(world, do(world.owner, "run", task)) == ("failed", "monthly_budget")
    assert len(model.requests) == asked


def test_only_an_admin_in_person_sets_budgets_and_bad_ones_change_nothing(world):
    for caller in (world.operator, world.token):
        limit(caller, {"total": 1}, status=403)
    for body in ({"total": -1}, {"total": "1,5"}, {"total": True}, {"total": 1, "people": {"outsider@example.com": 1}}):
        limit(world.owner, body, status=400)
    for _ in range(2):
        assert limit(world.admin, {"total": "2.5M"})["total"] == 2_500_000
    assert [event.details for event in world.events(kind=Kind.BUDGET_CHANGED)] == [
        {"budget": "total", "tokens": 2_500_000}
    ]
