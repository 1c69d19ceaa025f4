"""Costly results that one job leaves for the next."""

from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


class Cache:
    """The last result of each type, with the key that it was made for."""

    def __init__(self) -> None:
        self._held: dict[type, tuple[object, Any]] = {}

    def get(self, kind: type[T], key: object, make: Callable[[], T]) -> T:
        if kind not in self._held or self._held[kind][0] != key:
            self._held.pop(kind, None)  # It may be large, so it goes before the new one is made.
            self._held[kind] = key, make()
        result: T = self._held[kind][1]
        return result
