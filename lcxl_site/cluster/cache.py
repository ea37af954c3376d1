"""The cache that rate limits are counted in.

Without Redis each process counts by itself. To refuse everyone would keep an owner from signing in to stop a command,
and to count nothing would let a password be guessed.
"""

import functools
import json
from collections.abc import Callable
from typing import Any

from django.core.cache.backends.locmem import LocMemCache
from django.core.cache.backends.redis import RedisCache, RedisCacheClient
from redis import RedisError

from lcxl_site.cluster.outage import TIMEOUT_S, Outage

_outage = Outage("each process counts rate limits by itself", pause_s=5)
_own = LocMemCache("without-redis", {"OPTIONS": {"MAX_ENTRIES": 100_000}})


@functools.cache
def _client(url: str) -> RedisCacheClient:
    """Django makes a cache object for each request, and each would open a connection of its own."""
    # JSON, because whoever can write to Redis could run code here through a pickle.
    options: dict[str, Any] = {"serializer": json, "socket_timeout": TIMEOUT_S, "socket_connect_timeout": TIMEOUT_S}
    return RedisCacheClient([url], **options)


def _or_own(name: str) -> Callable[..., Any]:
    def method(self: RedisCache, *args: Any, **kwargs: Any) -> Any:
        if _outage.may_try():
            try:
                result = getattr(RedisCache, name)(self, *args, **kwargs)
            except RedisError as error:
                _outage.failed(error)
            else:
                _outage.over()
                return result
        return getattr(_own, name)(*args, **kwargs)

    return method


class CounterCache(RedisCache):
    def __init__(self, server: str, params: dict[str, Any]) -> None:
        super().__init__(server, params)
        self._cache = _client(server)

    add = _or_own("add")
    get = _or_own("get")
    set = _or_own("set")
    incr = _or_own("incr")
    touch = _or_own("touch")
    delete = _or_own("delete")
    has_key = _or_own("has_key")
