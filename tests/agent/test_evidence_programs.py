"""The reads that ask another program. PATH holds only stand-ins, so no real daemon is ever reached."""

import json
import sys

import psutil
import pytest

from edge_agent.evidence import ReadError, logs, programs
from tests.agent.test_evidence import read


@pytest.fixture(autouse=True)
def stand_in(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(logs, "USUAL_FILES", (f"{tmp_path}/syslog", f"{tmp_path}/messages"))

    def install(name, out="", err="", code=0, then=""):
        """Returns a function that gives the arguments that it was run with."""
        program, record = tmp_path / name, tmp_path / f"{name}.json"
        program.write_text(
            f"#!{sys.executable} -IS\nimport json, os, sys, time\n"
            f"with open({str(record)!r}, 'w') as record: json.dump(sys.argv[1:], record)\n"
            f"os.write(1, {out.encode()!r}); os.write(2, {err.encode()!r})\n{then}\nsys.exit({code})\n"
        )
        program.chmod(0o700)
        return lambda: json.loads(record.read_text())

    return install


@pytest.mark.parametrize(
    ("op", "given", "words"),
    [
        ("service_status", {}, "no systemd"),
        ("recent_logs", {}, "no systemd journal"),
        ("recent_logs", {"unit": "nginx"}, "no systemd journal"),
        ("container_list", {}, "Neither Docker nor Podman"),
        ("container_logs", {"container": "web"}, "Neither Docker nor Podman"),
    ],
)
def test_a_missing_program_is_said(op, given, words):
    assert words in read(op, **given).unavailable


def test_services_are_listed_with_failed_ones_first(stand_in):
    stand_in(
        "systemctl",
        "apt-daily.service loaded    inactive dead    Daily apt download activities\n"
        "cron.service      loaded    active   running Regular background program\n"
        "gone.service      not-found inactive dead    gone.service\n"
        "● web.service     loaded    failed   failed  The web server \n",
    )
    services = read("service_status").services
    assert [service.name for service in services] == ["web.service", "cron.service", "apt-daily.service"]
    assert (services[0].state, services[0].description) == ("failed", "The web server")
    assert read("service_status", limit=2).truncated


def test_one_service(stand_in):
    arguments = stand_in(
        "systemctl",
        "MainPID=412\nId=cron.service\nDescription=a=b\nLoadState=loaded\nActiveState=active\nSubState=running\n"
        "UnitFileState=enabled\nStateChangeTimestamp=Mon 2026-01-05 10:00:00 UTC\n",
    )
    (service,) = read("service_status", name="cron").services
    assert (service.name, service.pid, service.enabled, service.description) == ("cron.service", 412, "enabled", "a=b")
    assert arguments()[-2:] == ["--", "cron"]


def test_no_such_service_and_no_running_systemd(stand_in):
    stand_in("systemctl", "Id=x.service\nLoadState=not-found\nActiveState=inactive\n")
    assert read("service_status", name="x").unavailable == "There is no service named x."
    stand_in("systemctl", err="System has not been booted with systemd as init system (PID 1).", code=1)
    assert "not been booted" in read("service_status").unavailable


def test_the_journal_of_a_unit(stand_in):
    entries = [f"2026-01-05T10:00:0{second}+0000 host web[7]: request {second}" for second in range(3)]
    arguments = stand_in("journalctl", "\n".join([entries[0], "-- Boot 0f1e --", *entries[1:], ""]))
    found = read("recent_logs", unit="web", lines=2)
    assert (found.source, found.lines, found.truncated) == ("journal of web", entries[1:], True)
    assert "--unit=web" in arguments()
    assert read("recent_logs", contains="REQUEST 0").lines == entries[:1]


def test_a_journal_seen_only_in_part_says_so(stand_in):
    stand_in("journalctl", "a line\n", "Hint: You are currently not seeing messages from other users and the system.")
    assert "only the entries of the agent's own user" in read("recent_logs").source


def test_without_a_journal_the_usual_file_is_read(stand_in, tmp_path):
    stand_in("journalctl", "-- No entries --\n", "No journal files were found.\n")
    (tmp_path / "messages").write_text("from the file\n")
    found = read("recent_logs", tmp_path)
    assert (found.source, found.lines) == (f"{tmp_path}/messages", ["from the file"])
    assert "no entries" in read("recent_logs", tmp_path, unit="web").unavailable


def test_containers_of_both_engines(stand_in):
    arguments = stand_in(
        "docker", "aa\tjob\tbusybox\texited\tExited (0) 2 days ago\nbb\tweb\tnginx\trunning\tUp 1 hour\n"
    )
    stand_in("podman", "bb\tweb\tnginx\trunning\tUp 1 hour\ncc\tdb\tpostgres\tUp 2 hours ago\tUp 2 hours ago\n")
    found = read("container_list")
    assert [(each.name, each.state) for each in found.containers] == [
        ("web", "running"),
        ("db", "running"),
        ("job", "exited"),
    ]
    assert found.unavailable is None
    assert "--all" in arguments()
    read("container_list", include_stopped=False)
    assert "--all" not in arguments()


def test_a_daemon_that_is_down_is_said(stand_in):
    stand_in("docker", err="Cannot connect to the Docker daemon. Is the docker daemon running?", code=1)
    assert "Cannot connect" in read("container_list").unavailable
    assert "Cannot connect" in read("container_logs", container="web").unavailable


def test_container_logs_hold_both_streams_of_the_engine_that_has_it(stand_in):
    stand_in("docker", err="Error response from daemon: No such container: web\n", code=1)
    assert read("container_logs", container="web").unavailable == "Docker has no container named web."
    stand_in("podman", "out\n", "err\n")
    found = read("container_logs", container="web")
    assert (found.source, found.lines) == ("podman container web", ["out", "err"])


def test_a_program_that_hangs_is_ended(stand_in, monkeypatch, tmp_path):
    monkeypatch.setattr(programs, "TIME_LIMIT_S", 0.5)
    stand_in("systemctl", then="time.sleep(60)")
    before = set(psutil.Process().children())
    with pytest.raises(ReadError, match="systemctl did not finish within"):
        read("service_status")
    assert set(psutil.Process().children()) <= before


def test_only_the_end_of_vast_output_is_kept(stand_in, monkeypatch):
    monkeypatch.setattr(programs, "OUTPUT_LIMIT_BYTES", 100)
    stand_in("docker", then="for number in range(50_000): print('line', number)")
    found = read("container_logs", container="web")
    assert found.truncated
    assert found.lines == [f"line {number}" for number in range(49_992, 50_000)]
