"""Lining two sequences of distinct things up, with as few of them out of place as can be."""

from bisect import bisect_left
from typing import TypeVar

T = TypeVar("T")


def in_order(things: list[T], order: dict[T, int]) -> list[T]:
    """The longest subsequence that is in order already."""
    ends: list[T] = []
    before: dict[T, T | None] = {}
    for thing in things:
        length = bisect_left(ends, order[thing], key=order.__getitem__)
        before[thing] = ends[length - 1] if length else None
        ends[length : length + 1] = [thing]
    chain, last = [], ends[-1] if ends else None
    while last is not None:
        chain.append(last)
        last = before[last]
    return chain[::-1]
