"""Public ids and bearer secrets."""

import hashlib
import secrets
from functools import partial

from django.db import models

ID_PATTERN = r"[a-z]{1,8}_[A-Za-z0-9_-]{22}"


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_urlsafe(16)}"


def id_field(prefix: str) -> "models.CharField[str, str]":
    return models.CharField(primary_key=True, max_length=32, default=partial(new_id, prefix), editable=False)


def new_secret(kind: str) -> str:
    """A bearer secret, with a prefix that redaction and secret scanners can know it by."""
    return f"lcxl_{kind}_{secrets.token_urlsafe(32)}"


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
