"""A tensor's portrait in words, and as the panes of a heat map."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from inspector.ui.charts.tensor_view import Pane
from inspector.ui.widgets.markup import Html, join, number, span, table
from inspector.workspace.tensors.grids import Grid
from inspector.workspace.tensors.portrait import Portrait
from inspector.workspace.tensors.slicing import Index

Link = Callable[[str, Index], Html]
"""Makes text that leads to an element."""

_LOOKS = {"changed": "changed", "saturated": "warning"}


def facts(portrait: Portrait, link: Link) -> Html:
    return table(_rows(portrait, link), "small")


def _rows(portrait: Portrait, link: Link) -> Iterator[tuple[str, str]]:
    known, grid, total = portrait.statistics, portrait.grid, math.prod(portrait.sizes)
    if portrait.extremes:
        is_complex = (values := portrait.array("values")) is not None and values.dtype.kind == "c"
        low, high = (link(f"{end:.6g}", index) for end, index in zip(known[:2], portrait.extremes, strict=True))
        yield "magnitude" if is_complex else "range", join([low, " to ", high])
        yield "mean", f"{number(known.mean)} ± {number(known.deviation)}"
    elif not total:
        yield "elements", "none"
    for name, count, first in portrait.tallies:
        sign = "" if name == "changed" else "× "
        yield span(sign + name, _LOOKS.get(name, "error")), link(f"{count:,} of {total:,}", first)
    if grid and total:
        yield from _grid(grid)
        if not any(name in ("clipped", "saturated") for name, *_ in portrait.tallies):
            yield "saturated" if "integers" in portrait.arrays else "clipped", "none"
    yield "layout", portrait.layout


def _grid(grid: Grid) -> Iterator[tuple[str, str]]:
    low, high = grid.reach
    widest = " at most" if grid.scale.size > 1 else ""
    digits = 3 if grid.is_integer else 5
    yield grid.name, f"fits {low:.{digits}g} to {high:.{digits}g}{widest}"
    if grid.is_integer:
        for name, values in (("scale", grid.scale), ("zero point", grid.zero_point)):
            least, most = values.min(), values.max()
            yield name, f"{least:.6g}" if least == most else f"{least:.3g} to {most:.3g} by channel"


def panes(portrait: Portrait) -> list[Pane]:
    values, before, integers, marked = map(portrait.array, ("values", "before", "integers", "marked"))
    assert values is not None
    magnitude, grid = portrait.magnitude, portrait.grid

    def arithmetic(index: Index) -> str:
        assert grid and integers is not None
        scale, zero_point = (np.broadcast_to(each, portrait.sizes)[index] for each in (grid.scale, grid.zero_point))
        return f" = ({integers[index]} − {zero_point:g}) × {scale:.6g}"

    remark = None if integers is None else arithmetic
    now = Pane("" if before is None else "after", values, magnitude, marked=marked, numbers=integers, remark=remark)
    return [now] if before is None else [Pane("before", before, magnitude), now]
