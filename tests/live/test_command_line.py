"""The `lcxl` command, as an operator meets it."""

import json
import socket
import sqlite3
import stat
from contextlib import closing

import httpx2
import pytest

from tests.support.stack import PASSWORD, Manager, Person


def refusal(done):
    """One line, and no traceback."""
    assert (done.returncode, done.stdout, done.stderr.count("\n"), done.stderr[:6]) == (1, "", 1, "lcxl: "), done.stderr
    return done.stderr


def test_create_org_and_set_password(running):
    create = ("create-org", "--name", "Second", "--owner", " Second@Example.com ")
    assert "LCXL_PASSWORD" in refusal(running.cli(*create))
    assert "too short" in refusal(running.cli(*create, LCXL_PASSWORD="short"))
    made = json.loads(running.cli(*create, LCXL_PASSWORD=PASSWORD).stdout)
    again = json.loads(running.cli(*create).stdout)
    person = Person(running, "second@example.com")
    me = person.get("me/")
    assert (me["id"], {org["id"] for org in me["orgs"]}) == (again["user"], {made["org"], again["org"]})

    assert "nobody has" in refusal(running.cli("set-password", "third@example.com", LCXL_PASSWORD=PASSWORD))
    assert running.cli("set-password", "SECOND@example.com", LCXL_PASSWORD=PASSWORD).returncode == 0
    person.get("me/", status=401)
    assert "user.password_changed" in [event["kind"] for event in Person(running, person.email).events()]


def test_verify_audit_fails_on_an_edited_database(running, owner, tmp_path):
    copy = Manager(tmp_path)
    copy.data.mkdir()
    with (
        closing(sqlite3.connect(running.data / "manager.sqlite3")) as source,
        closing(sqlite3.connect(copy.data / "manager.sqlite3")) as database,
    ):
        source.backup(database)
        database.execute("UPDATE audit_event SET actor_label = 'x' WHERE org_id = ? AND sequence = 1", [owner.org])
        database.commit()
    done = copy.cli("verify-audit")
    assert (done.returncode, done.stdout.count("BROKEN")) == (1, 1)
    assert f"({owner.org}): BROKEN: event 1 was changed" in done.stdout


def test_only_its_owner_can_read_the_data_folder(running, owner):
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in [running.data, *running.data.rglob("*")]}
    assert {"django.key", "encryption.key", "signing.key", "manager.sqlite3"} <= set(modes)
    assert {name: oct(mode) for name, mode in modes.items() if mode & 0o077} == {}


def test_the_set_up_link_is_printed_and_closes(running, owner):
    assert running.setup_link().startswith(f"{running.url}/setup/")
    assert httpx2.get(running.setup_link(), trust_env=False).status_code == 404


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("LCXL_PUBLIC_URL", "lcxl.example.com"),
        ("LCXL_PUBLIC_URL", "https://lcxl.example.com/path"),
        ("LCXL_PROXY_COUNT", "-1"),
        ("LCXL_API_RATE", "fast"),
        ("LCXL_ALLOW_PRIVATE_ENDPOINTS", "perhaps"),
        ("LCXL_DATA_DIR", "a-file/data"),
    ],
)
def test_a_malformed_setting_stops_the_start_and_is_named(fresh_manager, name, value):
    (fresh_manager.base / "a-file").touch()
    assert name in refusal(fresh_manager.cli("serve", "--port", "0", **{name: value}))


@pytest.mark.parametrize("content", [b"", b"!" * 44, b"\xff" * 44], ids=["empty", "not base64", "not text"])
def test_a_damaged_key_file_is_named_and_never_replaced(fresh_manager, content):
    key = fresh_manager.data / "keys" / "signing.key"
    key.parent.mkdir(parents=True)
    key.write_bytes(content)
    assert str(key) in refusal(fresh_manager.cli("verify-audit"))
    assert key.read_bytes() == content


def test_a_taken_port_is_named(fresh_manager):
    with socket.create_server(("127.0.0.1", fresh_manager.port)):
        assert f"port {fresh_manager.port}" in refusal(fresh_manager.cli("serve", "--port", str(fresh_manager.port)))


def test_a_second_manager_leaves_the_first_ones_data_alone(running, owner, box):
    assert "another Manager" in refusal(running.cli("serve", "--port", "0"))
    assert box.shown()["online"]
