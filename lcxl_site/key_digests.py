"""The database keeps a digest of each newest key, so that other keys are noticed before they do harm.

The table is no model's, because a cluster checks it before it migrates.
"""

import hashlib
from collections.abc import Iterable
from typing import Any

from django.conf import settings

from lcxl_site.keyfiles import NAMES

TABLE = "lcxl_key_digest"


def _held() -> dict[str, list[str]]:
    keys = {
        "django": [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS],
        "encryption": settings.ENCRYPTION_KEYS,
        "signing": [settings.SIGNING_SEED.hex()],
    }
    return {name: [hashlib.sha256(f"{name} {key}".encode()).hexdigest() for key in keys[name]] for name in NAMES}


def prepare(cursor: Any) -> None:
    cursor.execute(f"CREATE TABLE IF NOT EXISTS {TABLE} (name text PRIMARY KEY, digest text NOT NULL)")


def foreign(cursor: Any) -> list[str]:
    """The names of the files that lack the key which this database was last used with."""
    cursor.execute(f"SELECT name, digest FROM {TABLE}")
    known = dict(cursor.fetchall())
    return [name for name, digests in _held().items() if name in known and known[name] not in digests]


def record(cursor: Any, names: Iterable[str] = NAMES) -> None:
    """So a file with a new first line above the known key moves the digest on."""
    for name in names:
        cursor.execute(
            f"INSERT INTO {TABLE} VALUES (%s, %s) ON CONFLICT (name) DO UPDATE SET digest = excluded.digest",
            [name, _held()[name][0]],
        )


def files(names: Iterable[str]) -> str:
    return ", ".join(f"{name}.key" for name in names)
