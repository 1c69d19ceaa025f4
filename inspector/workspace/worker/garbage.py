"""Keeping Python's garbage collector out of the way."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_SPARE_BLOCKS = 4_000_000
"""About 250 MB."""


def collect_seldom() -> None:
    """A big graph is millions of objects that stay alive, and each full collection stalls the process to see so."""
    gc.set_threshold(10_000, 5, 100)


def skip_young_collections() -> None:
    """Count all that is alive as old. The next collection would walk a whole new program only to find it in use."""
    gc.freeze()
    gc.unfreeze()


class Bursts:
    """Work that makes many objects which stay, such as a long jump. Collections in it would take a third of its time.

    What it drops is left to a full collection, which comes once the heap has grown by `_SPARE_BLOCKS`.
    """

    def __init__(self) -> None:
        self._least = sys.maxsize

    @contextmanager
    def __call__(self) -> Iterator[None]:
        if not gc.isenabled():  # Another thread is at work, and sees to it.
            yield
            return
        self._least = min(self._least, sys.getallocatedblocks())
        gc.disable()
        try:
            yield
        finally:
            skip_young_collections()
            gc.enable()
        if sys.getallocatedblocks() > self._least + _SPARE_BLOCKS:
            gc.collect()
            self._least = sys.maxsize
