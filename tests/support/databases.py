"""Getting an empty database quickly. Migrating one takes seconds, and TRUNCATE a third of one."""

import fcntl
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from django.db import connection, transaction

from tests.support.scripted_manager import ROOT

_FOLDER = "TESTS_MIGRATED_DATABASE"


def share_one_per_run(config):
    """Workers inherit the folder through the environment."""
    if not hasattr(config, "workerinput"):
        os.environ[_FOLDER] = folder = tempfile.mkdtemp(prefix="lcxl-migrated-")
        config.add_cleanup(lambda: shutil.rmtree(folder))


def at_hand():
    """Under pytest, and not in a benchmark."""
    return _FOLDER in os.environ


def copy_migrated(to):
    """A SQLite file with every migration applied, and bound to no keys yet."""
    folder = Path(os.environ[_FOLDER])
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "done").exists():
            env = os.environ | {"LCXL_DATA_DIR": str(folder), "DJANGO_SETTINGS_MODULE": "lcxl_site.settings"}
            env = {name: value for name, value in env.items() if name == "LCXL_DATA_DIR" or "LCXL_" not in name}
            subprocess.run([sys.executable, "manage.py", "migrate", "-v0"], cwd=ROOT, env=env, check=True)
            (folder / "done").touch()
        Path(to).touch(mode=0o600)
        with closing(sqlite3.connect(folder / "manager.sqlite3")) as source, closing(sqlite3.connect(to)) as copy:
            source.backup(copy)


def delete_every_row():
    """Foreign keys are checked at the commit, so the order doesn't matter."""
    with transaction.atomic(), connection.cursor() as cursor:
        for table in connection.introspection.django_table_names():
            cursor.execute(f"DELETE FROM {connection.ops.quote_name(table)}")
