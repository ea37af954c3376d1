"""`lcxl restore`. Everything is built beside the present data, which is replaced only by the last step."""

import contextlib
import gc
import os
import signal
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import django
from django.conf import settings
from django.core.management import CommandError
from django.db import DatabaseError, connection

from lcxl_site import environment
from lcxl_site.backup import archive, filling
from lcxl_site.backup.archive import counted
from lcxl_site.backup.folder import Folder

_AFTERWARDS = """\
Everything since then is gone from this Manager, so:
- Access that was revoked since then is back. Look at members, shares, API tokens, devices and panic switches.
  Passwords and second factors are as they were then.
- {open_actions} will be asked about as devices connect. None is sent again.
- {tasks} paused, {fleet_runs} ended, {grants} revoked.
- Everyone is signed out. Connections, support codes, invitations and enrolment tokens have ended.
- Agents come back by themselves, at the same address. Only one that was enrolled since then must be enrolled again.
Never start another Manager with the same keys again, such as the one that this backup came from."""


def _described(manifest: archive.Manifest) -> str:
    made_at = manifest.made_at.astimezone(UTC)
    return f"the backup of {made_at:%Y-%m-%d %H:%M:%S} UTC (release {manifest.release}): {manifest.summary}"


def check(path: Path) -> None:
    with archive.reading(path) as backup, tempfile.TemporaryDirectory() as scratch:
        os.environ["LCXL_DATA_DIR"] = scratch  # Or loading the settings would make keys in the real one.
        django.setup()
        filling.require_known(backup)
        print(f"{path} is whole, and this release can restore it. It is {_described(backup.manifest)}.")


def restore(path: Path, *, force: bool) -> None:
    os.umask(0o077)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    stamp = f"{datetime.now(UTC):%Y%m%d_%H%M%S}"
    with archive.reading(path) as backup:
        folder = Folder(environment.data_dir(), backup.keys(), stamp)
        with _explained(), folder.claimed():
            _start_django(folder)
            filling.require_known(backup)
            into = _into_postgresql if settings.CLUSTER else _into_sqlite
            counts, aside = into(backup, folder, stamp, force=force)
    print(f"Restored {_described(backup.manifest)}.")
    if aside:
        print(f"What was here before is kept in {' and '.join(aside)}. Delete it once you are sure.")
    words = {"open_actions": "open action", "tasks": "task", "fleet_runs": "fleet run", "grants": "grant"}
    print(_AFTERWARDS.format(**{name: counted(counts[name], word) for name, word in words.items()}))


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (OSError, DatabaseError) as error:
        raise CommandError(f"the restore failed, and the present data is as it was: {error}") from None
    except KeyboardInterrupt:
        raise CommandError("interrupted. The present data is as it was.") from None


def _start_django(folder: Folder) -> None:
    """On the stage and with the backup's keys, which a migration may need. The present ones may be damaged."""
    if settings.configured:
        raise RuntimeError("The settings were loaded too early, and name the present data.")
    os.environ["LCXL_DATA_DIR"] = str(folder.stage)
    # Nobody listens, and Redis need not be up.
    settings.CHANNEL_LAYERS["default"] = {"BACKEND": "channels.layers.InMemoryChannelLayer"}
    if not settings.CLUSTER:
        # With no write-ahead log, the one file is whole after each commit.
        options = settings.DATABASES["default"]["OPTIONS"]
        options["init_command"] = "PRAGMA journal_mode=DELETE; PRAGMA synchronous=FULL; PRAGMA cache_size=-65536"
    django.setup()
    gc.freeze()  # Migrations make so many objects that a quarter of their time went on walking these again.
    gc.set_threshold(50_000)


def _occupied(place: object) -> CommandError:
    return CommandError(f"{place} has a Manager's data already. Add --force to replace it; it will be kept aside.")


def _into_sqlite(backup: archive.Reader, folder: Folder, _: str, *, force: bool) -> tuple[Counter[str], list[str]]:
    if folder.has_data() and not force:
        raise _occupied(folder.path)
    counts = _build(backup)
    with folder.swapping(database=True):
        return counts, [str(folder.aside)] if folder.aside.exists() else []


def _into_postgresql(
    backup: archive.Reader, folder: Folder, stamp: str, *, force: bool
) -> tuple[Counter[str], list[str]]:
    from lcxl_site.backup import postgresql

    postgresql.aim_at_stage()
    with postgresql.claimed(stamp) as database:
        aside = [f"the schema {database.aside}"] if database.has_data() else []
        if aside and not force:
            raise _occupied("the database")
        if folder.other_keys() and folder.has_data() and not force:  # Its SQLite file would lose its keys.
            raise _occupied(folder.path)
        with database.staging():
            counts = _build(backup)
            with folder.swapping(database=False):
                database.swap()
    return counts, [*aside, str(folder.aside)] if folder.aside.exists() else aside


def _build(backup: archive.Reader) -> Counter[str]:
    from apps.audit import trail
    from apps.audit.models import Chain
    from lcxl_site.backup import aftermath

    filling.fill(backup)
    for org_id in Chain.objects.values_list("pk", flat=True):
        # The file is whole, so it was broken before. That is no reason to keep someone from their only backup.
        if problem := trail.verify(org_id).problem:
            print(f"Warning: the audit chain of {org_id} does not verify: {problem}.", file=sys.stderr)
    counts = aftermath.settle(backup.manifest.made_at)
    connection.close()
    # Only the swap is left. Stopped just after it, the command would say that nothing had changed.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    return counts
