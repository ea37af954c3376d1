"""Rate limits, counted by the minute in the cache."""

import time

from django.core.cache import cache

from apps.core.errors import TooMany


def spend(what: str, who: str, *, per_minute: int) -> None:
    key = f"rate:{what}:{who}:{int(time.time() // 60)}".replace(" ", "-")
    cache.add(key, 0, timeout=120)
    try:
        spent = cache.incr(key)
    except ValueError:  # The cache has gone, or come back, between the two calls.
        spent = 1
    if spent > per_minute:
        raise TooMany(f"Too many {what}: the limit is {per_minute} a minute. Try again shortly.", code="rate_limited")
