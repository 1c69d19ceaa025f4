"""What a node got and made at one moment of a run, copied so that later writes do not show."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from inspector.analysis.effects import is_pure
from inspector.ir.graph import CALLS, Node, Site
from inspector.ir.tensor import Storage, Tensor
from inspector.workspace.tensors.entries import Entry, Freezer, argument_entries, result_entries

_BEHIND, _AHEAD, _KEPT_BYTES, _MOST_VIEWS = 100, 300, 128 << 20, 8
_NO_STORAGE = Storage(np.zeros(0, np.uint8))


class Moment(NamedTuple):
    """Results as they were made, then other tensors that the node wrote to, then arguments as it got them."""

    entries: list[Entry]
    trips: tuple[int, ...]
    """Of the loops around the node, from the outermost, counted from 0."""


class EnoughError(Exception):
    """Ends a run that has nothing more to show."""


class Camera:
    """Hooks that keep the moments around one, as far as memory allows, and then end the run."""

    def __init__(self, sites: Sequence[Site], wanted: int) -> None:
        self.moments: dict[int, Moment] = {}
        self._sites, self._wanted, self._now = sites, wanted, 0
        self._span = range(max(wanted - _BEHIND, 0), wanted + _AHEAD)
        self._in_span = set(sites[self._span.start : self._span.stop])
        self._started: dict[Site, tuple[list[Entry], Freezer]] = {}
        self._bytes: dict[int, int] = {}
        self._trips: dict[Site, int] = {}
        self._views: WeakKeyDictionary[Storage, dict[str, Tensor]] = WeakKeyDictionary()

    def before(self, site: Site, node: Node, arguments: Sequence[Any]) -> None:
        # A call, branch or loop may start long before the moment at which it finishes.
        if site in self._in_span and (self._now in self._span or node.blocks or node.kind in CALLS):
            freezer = Freezer()
            self._started[site] = freezer.entries(argument_entries(node, arguments)), freezer

    def after(self, site: Site, node: Node, arguments: Sequence[Any], results: Sequence[Any]) -> None:
        if node.kind == "prim::Param" and node.parent and node.parent.kind == "prim::Loop":
            self._trips[*site[:-1], node.parent.id] = results[0]
        self._trips.pop(site, None)
        (given, old), new = self._started.pop(site, ([], Freezer())), Freezer()
        if self._now in self._span:
            made = new.entries(result_entries(node, results))
            if node.schema and not is_pure(node):
                made = [_with_past(entry, old, new) for entry in made]
                made += self._written(old, new, made)
            self._keep(Moment([*made, *given], tuple(self._trips.values())), old.bytes + new.bytes)
        for value, result in zip(node.outputs, results, strict=True):
            # An expanded view shows nothing that its base does not, and may be far bigger.
            if isinstance(result, Tensor) and result.numel <= result.storage.data.size:
                views = self._views.setdefault(result.storage, {})
                if len(views) < _MOST_VIEWS or repr(value) in views:
                    views[repr(value)] = replace(result, storage=_NO_STORAGE)
        self._now += 1

    def fail(self) -> None:
        given, _ = self._started.get(self._sites[-1], ([], None))
        self.moments[self._now] = Moment(given, tuple(self._trips.values()))

    def _written(self, old: Freezer, new: Freezer, made: Sequence[Entry]) -> Iterator[Entry]:
        """The earlier values, other than the results, whose elements the node has changed."""
        for storage, past in old.copies.items():
            if not storage.data.flags.writeable or storage.data.size != past.data.size:
                continue
            shown = {_geometry(it.value) for it in made if it.before and it.before.storage is past}
            for name, view in self._views.get(storage, {}).items():
                now, then = replace(view, storage=storage), replace(view, storage=past)
                if _geometry(view) not in shown and now.fits_storage() and now.array.tobytes() != then.array.tobytes():
                    shown.add(_geometry(view))
                    yield Entry(f"written {name}", new.tensor(now), before=then)

    def _keep(self, moment: Moment, size: int) -> None:
        self.moments[self._now], self._bytes[self._now] = moment, size
        while self._now <= self._wanted and len(self._bytes) > 1 and sum(self._bytes.values()) > _KEPT_BYTES / 2:
            oldest = next(iter(self._bytes))
            del self.moments[oldest], self._bytes[oldest]
        if self._now >= self._wanted and (sum(self._bytes.values()) > _KEPT_BYTES or self._now == self._span[-1]):
            raise EnoughError


def _with_past(entry: Entry, old: Freezer, new: Freezer) -> Entry:
    """A result that lies in an argument's storage had a value before."""
    if isinstance(entry.value, Tensor):
        for storage, past in old.copies.items():
            if (
                new.copies.get(storage) is entry.value.storage
                and (then := replace(entry.value, storage=past)).fits_storage()
            ):
                return entry._replace(before=then)
    return entry


def _geometry(tensor: Tensor | str) -> object:
    return isinstance(tensor, Tensor) and (tensor.offset, tensor.sizes, tensor.strides)
