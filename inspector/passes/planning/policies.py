"""Ways to lay out a buffer, given how many bytes each value needs and when."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from inspector.analysis.lifetimes import Lifetime, most_live
from inspector.ir.tensor import Array


class Need(NamedTuple):
    lifetime: Lifetime
    size: int


class Place(NamedTuple):
    offset: int
    reason: str


Policy = Callable[[Sequence[Need]], list[Place]]
"""The needs come in program order."""

_ORDERS: dict[str, Callable[[Need], int]] = {
    "size": lambda need: -need.size,
    "size times lifetime": lambda need: -need.size * (need.lifetime.last - need.lifetime.first + 1),
    "birth": lambda need: need.lifetime.first,
    "death, latest first": lambda need: -need.lifetime.last,
}


def by_size(needs: Sequence[Need]) -> list[Place]:
    """Large tensors first, each as low as it fits. If that misses the lower bound, other orders get a try."""
    bound, tried = most_live(needs), []
    for name, key in _ORDERS.items():
        order = sorted(range(len(needs)), key=lambda index: key(needs[index]))
        offsets = _first_fit(needs, order)
        peak = max((offset + need.size for offset, need in zip(offsets, needs, strict=True)), default=0)
        tried.append((peak, name, order, offsets))
        if peak == bound:
            break
    _, name, order, offsets = min(tried, key=lambda attempt: attempt[0])
    turns = {index: turn for turn, index in enumerate(order, 1)}
    reason = (
        "Tensors choose in order of {}, and it is number {:,} of {:,}: this is the lowest gap that is free so long."
    )
    return [Place(offset, reason.format(name, turns[index], len(needs))) for index, offset in enumerate(offsets)]


def _first_fit(needs: Sequence[Need], order: Sequence[int]) -> list[int]:
    firsts, lasts, sizes = np.array([(*needs[i].lifetime[:2], needs[i].size) for i in order]).reshape(-1, 3).T.copy()
    offsets = np.zeros(len(order), np.int64)
    for turn in range(len(order)):
        rivals = np.flatnonzero((firsts[:turn] <= lasts[turn]) & (lasts[:turn] >= firsts[turn]))
        offsets[turn] = _lowest_gap(offsets[rivals], sizes[rivals], sizes[turn])
    return [int(offset) for offset in offsets[np.argsort(order)]]


def _lowest_gap(offsets: Array, sizes: Array, size: int) -> int:
    rising = np.argsort(offsets)
    gap_starts = np.append(0, np.maximum.accumulate((offsets + sizes)[rising]))
    fits = np.append(offsets[rising] - gap_starts[:-1] >= size, True)
    return int(gap_starts[fits.argmax()])


def most_recently_freed(needs: Sequence[Need]) -> list[Place]:
    """PyTorch's. Groups form without regard to size, are as large as their largest member, and lie end to end."""
    groups: list[int] = []
    sizes: list[int] = []
    free: list[int] = []
    dying: dict[int, list[int]] = defaultdict(list)
    reasons, now = [], 0
    for lifetime, size in needs:
        for time in range(now, lifetime.first):
            free += dying.pop(time, ())
        now = lifetime.first
        if free:
            group = free.pop()
            reasons.append(f"It joins group {group}, the one that was freed last, whatever its size.")
        else:
            group = len(sizes)
            sizes.append(0)
            reasons.append(f"No group is free, so it opens group {group}.")
        groups.append(group)
        sizes[group] = max(sizes[group], size)
        dying[lifetime.last].append(group)
    starts = [0, *accumulate(sizes)]
    return [Place(starts[group], reason) for group, reason in zip(groups, reasons, strict=True)]
