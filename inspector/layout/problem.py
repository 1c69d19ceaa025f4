"""One level of a drawing, reduced to numbers: bodies of known size and the links between them."""

from enum import IntEnum
from typing import NamedTuple

Point = tuple[float, float]
Exit = tuple[int, int]
"""A body and one of its exits: one value, however many links carry it."""


class Pin(IntEnum):
    FREE = 0
    TOP = 1
    BOTTOM = 2


class Body(NamedTuple):
    """`left` and `right` are measured from its axis, the line on which a chain of bodies is centred."""

    left: float
    right: float
    height: float
    weight: int
    """How much it deserves to be on the spine."""
    pin: Pin = Pin.FREE
    entries: tuple[float, ...] | None = None
    """Where links meet its top, from the axis. A card leaves that open, and gets room for arrows and labels."""
    exits: tuple[float, ...] | None = None
    side: int = 0
    """-1 or 1 if it belongs on the left or the right when it is not on the spine."""
    spacing: float = 0
    """How far apart the links into a card must arrive, if their names stand between them."""
    has_labels: bool = True
    """Whether the values that leave it are labelled under it."""


class Link(NamedTuple):
    source: int
    exit: int
    target: int
    entry: int
    strength: int
    """2 for a tensor, 1 for another value, 0 for a link that is never the spine."""


class Problem(NamedTuple):
    """Links and pairs run from lower to higher indices. A pair puts one body below another with no link."""

    bodies: tuple[Body, ...]
    links: tuple[Link, ...]
    order: tuple[tuple[int, int], ...] = ()
    """A write and a later use of its memory, which may share a strand."""
    waits: tuple[tuple[int, int], ...] = ()
    """A read and a later write, which only has to be lower."""


class Route(NamedTuple):
    points: tuple[Point, ...]
    own: tuple[Point, ...]
    """Without the stretch of trunk that an earlier link of the same value already covers."""


class Solution(NamedTuple):
    """The spine is at x = 0 and the top at y = 0. `places` has each body's axis and top."""

    places: list[Point]
    routes: list[Route]
    left: float
    right: float
    height: float
