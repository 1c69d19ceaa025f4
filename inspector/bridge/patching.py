"""Wrapping one of PyTorch's functions for a while."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any


@contextmanager
def patched(owner: Any, name: str, hook: Callable[..., Any]) -> Iterator[bool]:
    """Call `hook(original, ...)` in place of a method or a module's function, and say whether there is one."""
    original, own = getattr(owner, name, None), vars(owner).get(name)
    if original is None:
        yield False
        return

    @wraps(original, updated=())
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        return hook(original, *arguments, **keywords)

    setattr(owner, name, wrapper)
    try:
        yield True
    finally:
        if own is None:
            delattr(owner, name)
        else:
            setattr(owner, name, own)
