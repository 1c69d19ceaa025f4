"""What an overlay asks the canvas to show. It is plain data, so the worker can make it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from inspector.ir.graph import Site


class Tone(Enum):
    """What a colour means. The theme turns it into a colour and a pattern."""

    CATEGORY = "category"
    """One of several equals, told apart by `Swatch.level`, which counts from 0 and may be large."""
    SCALE = "scale"
    """An amount: `Swatch.level` runs from 0 (least) to 5."""
    UNKNOWN = "unknown"
    WARNING = "warning"
    ERROR = "error"


class Swatch(NamedTuple):
    """One row of the legend."""

    label: str
    tone: Tone
    level: int = 0


class Mark(NamedTuple):
    """A value's colour, and the few letters that say the same in words, such as `cuda:1`."""

    swatch: Swatch
    badge: str
    hollow: bool = False
    """Drawn as an outline, for the weaker form of a claim: may-alias beside must-alias."""
    amount: float = 0
    """On a scale, what the badge says. A closed box shows the greatest in it."""
    note: str = ""
    """A sentence for the tooltip."""


class Link(NamedTuple):
    """An edge of the overlay's own between two nodes or values, such as a write and what it changes."""

    source: Site
    target: Site
    label: str
    swatch: Swatch | None = None


class EdgeLabel(NamedTuple):
    text: str
    observed: bool
    """Seen in a run, and not worked out by rule."""


@dataclass
class Overlay:
    title: str
    legend: list[Swatch] = field(default_factory=list)
    marks: dict[Site, Mark] = field(default_factory=dict)
    """By value. A node takes the most urgent mark of its outputs, else the first."""
    flags: dict[Site, str] = field(default_factory=dict)
    """By value: a note on its edges, such as `cpu → cuda`."""
    links: list[Link] = field(default_factory=list)
    note: str = ""
    """A sentence after the legend."""
    subject: Site | None = None
    """The node that it points at. The window goes there when the overlay is chosen."""
    hollow: str = ""
    """What a hollow mark means, for the legend."""
    dimmed: str = ""
    """What it means to have no mark. If that is given, such cards are dimmed."""
    turns: dict[Site, list[Mark]] = field(default_factory=dict)
    """By node: its places in some orders, such as that of the writes to one storage."""
    at_work: list[Site] = field(default_factory=list)
    deciding: list[Site] = field(default_factory=list)
    """While an analysis is stepped: the values that it has just worked out, and the operands that decided them."""
    back_flags: dict[Site, str] = field(default_factory=dict)
    """By a loop's carried value: a note on its back edge."""
    captions: dict[Site, str] = field(default_factory=dict)
    """By a node that is a box: a few words in its header."""


def legend_of(marks: Iterable[Mark]) -> list[Swatch]:
    return sorted({mark.swatch for mark in marks}, key=lambda it: (list(Tone).index(it.tone), it.level, it.label))
