"""The two commands, with a real Manager and a real agent, from SQLite to PostgreSQL and back."""

import hashlib
import json
import re
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.services import PostgreSQL, Redis
from tests.support.stack import Manager, Person

KEY = f"{'A' * 43}=\n"


def done(manager, *arguments):
    finished = manager.cli(*map(str, arguments))
    assert (finished.returncode, finished.stderr) == (0, ""), finished.stderr
    return finished.stdout


def refused(manager, *arguments):
    finished = manager.cli(*map(str, arguments))
    assert finished.returncode == 1
    assert "Traceback" not in finished.stderr
    return finished.stderr


def rows(folder, query):
    with closing(sqlite3.connect(folder / "manager.sqlite3")) as database:
        return database.execute(query).fetchall()


def early_backup(path, *more_migrations):
    """From format_1.json, which is never edited: the rows of a Manager that had only its first migrations."""
    manifest = json.loads(Path(__file__).with_name("format_1.json").read_text())
    with zipfile.ZipFile(path, "w") as file:

        def add(member, text):
            file.writestr(member, text)
            return hashlib.sha256(text.encode()).hexdigest()

        for name, table in manifest["tables"].items():
            lines = [f"{json.dumps(row)}\n" for row in table.pop("lines")]
            table |= {"rows": len(lines), "sha256": add(f"tables/{name}.jsonl", "".join(lines))}
        manifest["keys"] = {name: add(f"keys/{name}.key", KEY) for name in ("django", "encryption", "signing")}
        manifest["migrations"] += more_migrations
        add("manifest.json", json.dumps(manifest))
    return path


@pytest.mark.timeout(400)  # Each of three restores runs every migration.
def test_a_manager_moves_to_postgresql_from_an_earlier_moment_and_nothing_runs_twice(fresh_manager, tmp_path):
    old, file, witness = fresh_manager, tmp_path / "backup", tmp_path / "witness"
    assert "newer LCXL Manager" in refused(old, "restore", early_backup(file, ("grants", "9999_next")))
    assert "is whole" in done(old, "restore", "--check", early_backup(file))
    done(old, "restore", file)
    assert rows(old.data, "SELECT number, author_id NOTNULL FROM grants_templateversion") == [(1, 1)]
    assert rows(old.data, "SELECT state, reason FROM schedules_task") == [("paused", "restored")]
    assert (old.data / "keys" / "signing.key").read_text() == KEY

    owner = old.start().create_org("Second", "second@example.com")
    device = owner.add_device()
    ran, never = (owner.propose(device, command=f"echo {word} | tee -a {witness}") for word in ("once", "never"))
    assert "2 organizations, 2 devices" in done(old, "backup", file, "--force")
    events = owner.events()
    assert owner.approve(ran, wait=60)["state"] == "succeeded"
    assert "Stop it first" in refused(old, "restore", file, "--force")
    old.kill()

    (tmp_path / "new").mkdir()
    with PostgreSQL() as postgresql, Redis() as redis:
        name = postgresql.new_database()
        new = Manager(tmp_path / "new", LCXL_DATABASE_URL=postgresql.url(name), LCXL_REDIS_URL=redis.url())
        new.port, new.url = old.port, old.url
        for table in ("accounts_user", "another_programs"):
            postgresql.query(f"CREATE TABLE {table} AS SELECT 'was here'", name)
        assert "Add --force" in refused(new, "restore", file)
        said = done(new, "restore", file, "--force")
        assert "Access that was revoked since then is back" in said
        for table in (re.search(r"the schema (\w+)", said)[1] + ".accounts_user", "another_programs"):
            assert postgresql.query(f"SELECT * FROM {table}", name) == [("was here",)]
        try:
            new.start()
            owner.get("devices/", status=401)
            owner = Person(new, owner.email)
            assert owner.until(ran, "succeeded")["result"]["stdout"] == "once\n"
            assert owner.until(never, "not_started")["reason"] == "never_received"
            assert owner.events()[: len(events)] == events
            assert owner.run(device, f"echo anew >> {witness}")["state"] == "succeeded"
            assert witness.read_text() == "once\nanew\n"
            done(new, "backup", second := tmp_path / "second")
            assert "is using this database" in refused(new, "restore", file, "--force")
        finally:
            device.kill()
            new.kill()
            new.close()

    assert "Add --force" in refused(old, "restore", second)
    done(old, "restore", second, "--force")  # It would warn of an audit chain that didn't verify.
    (aside,) = old.data.glob("before-restore-*")
    assert [rows(each, "SELECT count(*) FROM actions_action") for each in (old.data, aside)] == [[(5,)], [(4,)]]
    assert not (old.data / "restoring").exists()
