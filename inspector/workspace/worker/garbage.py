"""Keeping Python's garbage collector out of the way."""

import gc


def collect_seldom() -> None:
    """A big graph is millions of objects that stay alive, and each full collection stalls the process to see so."""
    gc.set_threshold(10_000, 5, 100)


def skip_young_collections() -> None:
    """Count all that is alive as old. The next collection would walk a whole new program only to find it in use."""
    gc.freeze()
    gc.unfreeze()
