"""Hands values of any type to a Python function, which is told their GoogleSQL types too."""

import json
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from ..types import Type
from ..values import Value, string_sql


def packing(function: str) -> Callable[..., str]:
    def template(*values: Value) -> str:
        types = string_sql(json.dumps([value.type.as_json() for value in values]))
        return f"{function}({types}, $*)" if values else f"{function}({types})"

    return template


def unpack(packed: Sequence[Any]) -> list[tuple[Any, Type]]:
    return list(zip(packed[1:], _types(packed[0]), strict=True))


@lru_cache(maxsize=256)
def _types(text: str) -> list[Type]:
    return [Type.from_json(kind) for kind in json.loads(text)]
