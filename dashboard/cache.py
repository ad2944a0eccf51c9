"""The cache that counts failed sign-ins and API calls when there are several web servers."""

from collections.abc import Callable
from typing import Any

from django.core.cache.backends.locmem import LocMemCache
from django.core.cache.backends.redis import RedisCache
from redis import RedisError


def _or_locally(name: str) -> Callable[..., Any]:
    def method(cache: "RedisOrLocalCache", *args: Any, **kwargs: Any) -> Any:
        try:
            return getattr(RedisCache, name)(cache, *args, **kwargs)
        except RedisError:
            return getattr(cache.local, name)(*args, **kwargs)

    return method


class RedisOrLocalCache(RedisCache):
    """While Redis is away each process counts for itself, so that people can still sign in to look."""

    local = LocMemCache("redis-is-away", {})

    add, get, set, touch, delete, incr = map(_or_locally, ["add", "get", "set", "touch", "delete", "incr"])
