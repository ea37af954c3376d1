import json
import logging
import re
from types import SimpleNamespace

import pytest
from django.db import OperationalError, connection
from django.test.utils import CaptureQueriesContext

from apps.core import jobs
from apps.core.ids import ID_PATTERN, new_id, new_secret
from lcxl_site import environment
from lcxl_site.monitoring import board, logs, metrics
from tests.production.prometheus import samples
from tests.support.routes import MARK, populate
from tests.support.stack import ROOT, free_port

TOKEN = "0123456789abcdef"
SCAN = "apps.actions.tasks.settle_overdue"


@pytest.fixture
def scrape(world, settings):
    board.board.cache_clear()
    settings.METRICS_TOKEN = TOKEN
    return lambda: world.nobody.send("GET", "/metrics", Authorization=f"bearer {TOKEN}").text


def test_metrics_need_their_own_token_and_do_not_exist_without_one(world, settings):
    assert world.nobody.send("GET", "/metrics", Authorization="Bearer ").status_code == 404
    settings.METRICS_TOKEN = TOKEN
    for caller in (world.nobody, world.owner, world.owner.new_token()):
        assert caller.send("GET", "/metrics").status_code == 401
    for wrong in ("Bearer", f"Bearer {TOKEN}0", f"Basic {TOKEN}", "Bearer é"):
        assert world.nobody.send("GET", "/metrics", Authorization=wrong).status_code == 401


def test_figures_follow_the_database(world, scrape):
    owner = world.owner
    device = owner.add_device(connections={"terminal": "allow"})
    world.outsider.add_device(connect=False)
    lost = owner.start(device)
    device.link.end(lost, "unknown")
    owner.propose(device, command="true")
    owner.approve(owner.propose(device, command="true"))
    owner.post(f"devices/{device.id}/connections/", {"kind": "terminal"})
    world.travel(5)
    found = samples(scrape())
    ones = {"devices": ["online", "offline"], "actions": ["proposed", "approved", "unknown"]}
    ones |= {"approvals_waiting": ["action"], "connections": ["terminal"]}
    for name, labels in ones.items():
        counted = {key[1]: value for key, value in found.items() if key[0] == f"lcxl_{name}" and value}
        assert counted == dict.fromkeys(labels, 1)
    assert found[("lcxl_links",)] == found[("lcxl_unknown_outcomes",)] == found[("lcxl_outbox_pending",)] == 1
    assert found[("lcxl_outbox_lag_seconds",)] >= 5

    owner.do("reconcile", lost, {"happened": True})
    device.link.attend()
    with CaptureQueriesContext(connection) as queries:
        found = samples(scrape())
    assert found[("lcxl_unknown_outcomes",)] == found[("lcxl_outbox_pending",)] == 0
    assert found[("lcxl_outbox_lag_seconds",)] == 0
    assert not [query for query in queries if "WHERE" not in query["sql"]], "history is counted again"


def test_requests_count_by_pattern_and_nothing_names_a_tenant(world, model, scrape):
    (device_id,) = populate(world.owner, model)["device_id"]
    for path in (f"devices/{device_id}/", f"devices/{device_id}", f"devices/{device_id}/?wait=0", f"/{MARK}"):
        world.owner.send("GET", path)
    world.owner.send(MARK, "me/")
    text, route = scrape(), "/api/v1/devices/{device_id}/"
    found = samples(text)
    assert found["lcxl_http_requests_total", "GET", route, "200"] == 3
    assert found["lcxl_http_request_duration_seconds_bucket", "+Inf", "GET", route] == 2
    assert found["lcxl_http_request_duration_seconds_sum", "GET", route] > 0
    assert found["lcxl_http_requests_total", "GET", "unmatched", "404"] == 1
    assert not re.findall(rf'{MARK}|Acme|@|["/]{ID_PATTERN}["/]', text)


def test_a_scan_is_overdue_until_it_ends_well(world, scrape, monkeypatch):
    scrape()
    world.travel(100)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):  # noqa: PT012
        patch.setitem(jobs.SCANS, SCAN, jobs.Scan(lambda: 1 / 0, 1))
        board.run_scan(SCAN)
    assert samples(scrape())["lcxl_scan_lag_seconds", "actions.settle_overdue"] >= 99
    board.run_scan(SCAN)
    assert samples(scrape())["lcxl_scan_lag_seconds", "actions.settle_overdue"] < 99


def test_an_outage_is_a_figure_and_no_error(scrape, settings, monkeypatch):
    def gone(*_):
        raise OperationalError

    scrape()
    settings.CLUSTER = True
    monkeypatch.setattr(metrics, "board", lambda: board.SharedBoard(f"redis://127.0.0.1:{free_port()}/0"))
    with connection.execute_wrapper(gone):
        found = samples(scrape())
    assert [value for key, value in found.items() if key[0] != "lcxl_build_info"] == [0, 0]


def test_the_documented_metrics_and_alerts_are_those_that_are_served(scrape):
    documented = set(re.findall(r"\blcxl_[a-z_]+", (ROOT / "docs" / "monitoring.md").read_text()))
    served = set(re.findall(r"# TYPE (\S+)", scrape())) | {"lcxl_redis_up"}
    assert {name.removesuffix("_bucket") for name in documented} - {"lcxl_site"} == served


@pytest.mark.parametrize("formatter", [logs.Text(), logs.Json()], ids=["text", "json"])
def test_a_log_line_keeps_ids_and_loses_secrets(formatter):
    device, long = new_id("dev"), "SECRET-0123456789abcdefghij"
    request = SimpleNamespace(
        id="request-1", path="/code/SECRET/", resolver_match=SimpleNamespace(kwargs={"code": "SECRET"})
    )
    kept = [f"/devices/{device}/", "/site/a_module_with_a_very_long_name.py", "Why? Because"]
    said = [request.path, f"/setup/{long}", f"/invitations/{new_secret('invite')}/", "/callback/?code=SECRET&state=1"]
    said += ["redis://:SECRET@host", f"Bearer lcxl_api_{long.ljust(43, 'x')}", *kept]
    error = ValueError(" ".join(said))
    record = logging.LogRecord(
        "django.request", logging.ERROR, "", 0, "Failed: %s", (error,), (ValueError, error, None)
    )
    record.request, record.data = request, {"args": "SECRET"}
    line = formatter.format(record)
    assert "SECRET" not in line
    assert "lcxl_invite" not in line
    assert [line.count(text) for text in (*kept, "request-1")] == [2, 2, 2, 1]
    if isinstance(formatter, logs.Json):
        assert set(json.loads(line)) == {"time", "level", "logger", "message", "request_id", "exception"}


def test_a_request_keeps_a_sound_id_and_is_given_one_otherwise(world):
    def request_id(given):
        return world.nobody.send("GET", "/healthz", **{"X-Request-ID": given})["X-Request-ID"]

    assert request_id("from-the-proxy") == "from-the-proxy"
    assert re.fullmatch("[0-9a-f]{32}", request_id('" forged line'))


def test_debug_is_for_the_managers_own_code_and_never_for_libraries():
    chosen = logs.configuration("json", logs.level("debug"))
    low = [name for name, logger in ({"": chosen["root"]} | chosen["loggers"]).items() if logger["level"] == "DEBUG"]
    assert low == ["apps", "lcxl_site"]
    for read, text in ((logs.level, "loud"), (logs.format_name, "xml"), (environment.token, "short")):
        with pytest.raises(ValueError, match="must be"):
            read(text)


def test_every_setting_is_in_the_table_of_settings():
    sources = "".join(path.read_text() for path in (ROOT / "lcxl_site").rglob("*.py"))
    read = set(re.findall(r'setting\(\s*"(LCXL_\w+)"', sources))
    assert len(read) > 20
    assert read - set(re.findall(r"`(LCXL_\w+)`", (ROOT / "docs" / "running.md").read_text())) == set()
