"""What a comparison finds. All of it is plain data, so that it can cross from one process to another."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from inspector.debug.observing import Place
from inspector.ir.graph import Site

Progress = Callable[[str, int, int], None]
"""Told what is being done, how much is done, and how much there is in all. It may raise to cancel the work."""


def quietly(text: str, done: int, total: int) -> None:
    """The progress of work that nobody watches."""


class Verdict(IntEnum):
    """From best to worst."""

    SAME = 0
    LOSSY = 1
    DIFFERENT = 2
    BROKEN = 3

    def __str__(self) -> str:
        return self.name.lower()

    def __format__(self, spec: str) -> str:
        return format(str(self), spec)

    @property
    def is_bad(self) -> bool:
        return self >= Verdict.DIFFERENT


@dataclass(frozen=True)
class Pair:
    """One result, written input or changed attribute, as the eager and the optimized run left it."""

    place: Place
    eager: Any
    optimized: Any
    max_error: float
    snr: float
    """In decibels."""
    verdict: Verdict = Verdict.SAME
    reason: str = ""
    excess: float = 0.0
    """The error as a multiple of what is allowed, at the element where that is largest."""
    float64_error: float | None = None
    """The eager run's own largest error, where a float64 run was needed."""

    @property
    def name(self) -> str:
        return str(self.place)


@dataclass(frozen=True)
class LocalError:
    """The error of one rewritten region on the reference's operands: a fault, or what its quantization loses."""

    operator: str
    modules: list[str]
    source: str | None
    site: Site | None
    """The candidate's node that gives the region's result."""
    nodes: list[int]
    """The ids of the nodes that only one side of the region has."""
    snr: float
    allowed: float
    """The ratio that the region's own rounding or grid gives, in decibels too."""
    has_grid: bool = False
    clipped: float = 0.0
    """The share of its values that a range cuts off, if that is most of the error."""
    narrowed_to: str = ""
    """The float type whose rounding is all of the error, if it is narrower than the reference's."""
    part: str = ""
    """Where in the tensor a fault is, if not all over."""


@dataclass(frozen=True)
class Comparison:
    """The program after `position` steps, beside the program as loaded."""

    position: int
    verdict: Verdict
    reason: str
    pairs: list[Pair] = field(default_factory=list)
    site: Site | None = None
    """For a broken program, the node at fault."""
    unpaired: list[str] = field(default_factory=list)
    """What only one side has, and so could not be compared."""
    notes: list[str] = field(default_factory=list)
    """What changed and is no fault: lost sharing, and strides."""
    fault: LocalError | None = None
    """The first rewrite that is wrong where it is made."""
    losses: list[LocalError] = field(default_factory=list)
    agreement: float | None = None
    """For lossy scores, the share of rows whose top-1 is the reference's."""
    is_judged: bool = True
    """If not, the position could not be run, and the verdict says nothing."""

    @property
    def guilty_site(self) -> Site | None:
        """The node that raises, or else the one whose result is wrong where it is made."""
        return self.site or (self.fault.site if self.fault else None)

    @property
    def max_error(self) -> float:
        return max((pair.max_error for pair in self.pairs), default=0.0)

    @property
    def snr(self) -> float:
        return min((pair.snr for pair in self.pairs), default=float("inf"))

    @property
    def excess(self) -> float:
        return max((pair.excess for pair in self.pairs), default=0.0)
