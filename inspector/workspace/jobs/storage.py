"""The job behind the storage view: which bytes some tensors cover, and which they share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from inspector.analysis.overlap import Footprint, Overlap, exact_overlap, overlap_status
from inspector.errors import InspectorError
from inspector.ir.graph import Site, Value
from inspector.ir.tensor import Array
from inspector.workspace.engine.analysis_cache import Look
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.jobs.explaining import internal_overlap_text
from inspector.workspace.jobs.messages import Report

_MOST_CELLS, _MOST_ROWS = 256, 24
UNUSED, COVERED, SHARED = range(3)


class View(NamedTuple):
    """A tensor beside the selected one. `cells` divide its own storage evenly."""

    name: str
    site: Site
    footprint: Footprint
    cells: Array
    status: Overlap
    """PyTorch's."""
    exact: Overlap
    internal: str


class Storages(NamedTuple):
    position: int
    site: Site
    views: list[View]
    """The selected tensor first, then the held ones, then the others in its storage."""
    left_out: int


def map_storage(work: Investigation, report: Report, position: int, site: Site, held: Sequence[Site]) -> Storages:
    look = Look.at(work, position)
    if look.audit is None:
        raise InspectorError(str(look.run_failure))
    seen = {value: observed.footprint for value, observed in look.audit.observed.items()}
    chosen = [value for each in (site, *held) for _, value in look.outputs(each) if value in seen]
    if not any(value in seen for _, value in look.outputs(site)):
        return Storages(position, site, [], 0)
    anchor = seen[chosen[0]]
    values = list(dict.fromkeys([*chosen, *(value for value in seen if seen[value].storage == anchor.storage)]))
    anchor_bytes, shared_with_any = _bytes(anchor), np.zeros(anchor.storage_bytes, bool)
    names = {value: f"%{work.program.values[each[-1]].name}" for each, value in reversed(list(look.values()))}

    def view(value: Value, covered: Array, shared: Array) -> View:
        footprint = seen[value]
        cells = _cells(covered, footprint).astype(np.uint8) + _cells(shared, footprint)
        status, exact = overlap_status(footprint, anchor)[0], exact_overlap(footprint, anchor)
        return View(
            names[value],
            look.site_of(value) or site,
            footprint,
            cells,
            status,
            exact,
            internal_overlap_text(footprint),
        )

    views = []
    for value in values[1:_MOST_ROWS]:
        covered = _bytes(seen[value])
        shared = np.zeros_like(covered)
        if seen[value].storage == anchor.storage and covered.size == anchor_bytes.size:
            shared = covered & anchor_bytes
            shared_with_any |= shared
        views.append(view(value, covered, shared))
    return Storages(
        position, site, [view(values[0], anchor_bytes, shared_with_any), *views], max(len(values) - _MOST_ROWS, 0)
    )


def _bytes(view: Footprint) -> Array:
    """For each byte of the storage, whether the view covers it."""
    covered = np.zeros(view.storage_bytes, bool)
    if not view.is_empty:
        # An axis of stride 0 covers nothing more than its first step does.
        sizes = [size if stride else 1 for size, stride in zip(view.sizes, view.strides, strict=True)]
        strides = [stride * view.itemsize for stride in view.strides]
        as_strided(covered[view.byte_range.start :], (*sizes, view.itemsize), (*strides, 1))[...] = True
    return covered


def _cells(marked: Array, view: Footprint) -> Array:
    """One cell an element, or as few as fit; a cell is marked if any byte in it is."""
    count = min(marked.size // view.itemsize, _MOST_CELLS)
    return np.logical_or.reduceat(marked, np.arange(count) * marked.size // count) if count else marked[:0]
