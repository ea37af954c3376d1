"""The two commands, with a real Manager and a real agent, from SQLite to PostgreSQL and back."""

import json
import sqlite3
import zipfile
from contextlib import closing

from lcxl_site.backup import archive
from tests.support.services import PostgreSQL, Redis
from tests.support.stack import Manager, Person, eventually


def done(manager, *arguments):
    finished = manager.cli(*map(str, arguments))
    assert (finished.returncode, finished.stderr) == (0, "")
    return finished.stdout


def refused(manager, *arguments):
    finished = manager.cli(*map(str, arguments))
    assert finished.returncode == 1
    assert "Traceback" not in finished.stderr
    return finished.stderr


def rows(folder, query):
    with closing(sqlite3.connect(folder / "manager.sqlite3")) as database:
        return database.execute(query).fetchall()


def rewritten(source, path, change):
    """A file that is whole, after `change` has had its manifest and each table's rows as dictionaries."""
    with archive.reading(source) as backup, zipfile.ZipFile(source) as old, archive.writing(path) as writer:
        manifest = backup.manifest
        held = {
            name: [dict(zip(table.columns, json.loads(line), strict=True)) for line in backup.lines(name)]
            for name, table in manifest.tables.items()
        }
        change(manifest, held)
        for name, table in manifest.tables.items():
            lines = [f"{json.dumps([row[column] for column in table.columns])}\n".encode() for row in held[name]]
            table.sha256 = writer.add(archive.table_member(name), lines)
        for member in map(archive.key_member, manifest.keys):
            writer.add(member, [old.read(member)])
        writer.finish(manifest)
    return path


def test_a_manager_moves_to_postgresql_from_an_earlier_moment_and_nothing_runs_twice(fresh_manager, tmp_path):
    old, file, witness = fresh_manager.start(), tmp_path / "backup", tmp_path / "witness"
    owner = old.create_org()
    device = owner.add_device()
    owner.post(f"orgs/{owner.org}/templates/", {"name": "kept", "argv": ["true"]})
    ran, never = (owner.propose(device, command=f"echo {word} | tee -a {witness}") for word in ("once", "never"))
    assert "1 organization, 1 device" in done(old, "backup", file)
    events = owner.events()
    assert owner.approve(ran, wait=60)["state"] == "succeeded"
    assert "Stop it first" in refused(old, "restore", file, "--force")
    old.kill()

    (tmp_path / "new").mkdir()
    with PostgreSQL() as postgresql, Redis() as redis:
        name = postgresql.new_database()
        new = Manager(tmp_path / "new", LCXL_DATABASE_URL=postgresql.url(name), LCXL_REDIS_URL=redis.url())
        new.port, new.url = old.port, old.url
        postgresql.query("CREATE TABLE account_of_another_program (a int)", name)
        assert "Access that was revoked since then is back" in done(new, "restore", file)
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
            new.kill()
            new.close()

        eventually(lambda: not postgresql.query(f"SELECT 1 FROM pg_stat_activity WHERE datname = '{name}'"))
        assert "Add --force" in refused(new, "restore", file)
        schema = done(new, "restore", file, "--force").partition("the schema ")[2].partition(".")[0]
        counts = [f"(SELECT count(*) FROM {each}.actions_action)" for each in ("public", schema)]
        assert postgresql.query(f"SELECT {', '.join(counts)}", name) == [(2, 3)]

    def as_before_versions(manifest, held):
        """The grants app as its first migration left it, and no app that needs a later one."""
        ours = ("grants", "0001_initial")
        manifest.migrations = [each for each in manifest.migrations if each[0] != "grants" or each == ours]
        for table in ("grants_templateversion", "grants_templatesuggestion"):
            del manifest.tables[table]
        manifest.tables["grants_policy"].columns.remove("assistant_enabled")
        for column in ("version", "revised_at"):
            manifest.tables["grants_commandtemplate"].columns.remove(column)

    assert "Add --force" in refused(old, "restore", second)
    done(old, "restore", rewritten(second, tmp_path / "older", as_before_versions), "--force")
    (aside,) = old.data.glob("before-restore-*")
    assert [rows(each, "SELECT count(*) FROM actions_action") for each in (old.data, aside)] == [[(3,)], [(2,)]]
    assert rows(old.data, "SELECT number, author_id NOTNULL FROM grants_templateversion") == [(1, 1)]
    assert not (old.data / "restoring").exists()

    newer = rewritten(file, tmp_path / "newer", lambda manifest, _: manifest.migrations.append(("grants", "9999_next")))
    assert "newer LCXL Manager" in refused(old, "restore", newer, "--force")
    assert rows(old.data, "SELECT count(*) FROM actions_action") == [(3,)]
