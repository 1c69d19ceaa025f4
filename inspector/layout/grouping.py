"""Gathering the items of a block into module boxes, and cutting what is still long into sections.

A box holds items that are neighbours in the program. So boxes cannot depend on each other in a circle, and a module
that is called twice gets two.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain, count, groupby, pairwise, repeat
from operator import attrgetter, itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inspector import limits
from inspector.ir.graph import Site
from inspector.ir.types import demangle
from inspector.ir.values import Object
from inspector.layout.frames import Scope, slot_at
from inspector.layout.items import Item, Kind
from inspector.layout.runs import find_runs, may_have_runs

_LONGEST_UNCUT, _SECTION_REACH = 300, 40
CONTAINERS = ("Sequential", "ModuleList", "ModuleDict")
_SCOPE, _INPUTS, _OUTPUTS = map(attrgetter, ("scope", "inputs", "outputs"))
_demangled = lru_cache(maxsize=4096)(demangle)
_NO_WIRES: Mapping[Site, int] = {}


class _Known(NamedTuple):
    """The latest box with some key, and what it was made of."""

    box: Item
    members: tuple[Item, ...]
    outputs: tuple[Site, ...]
    made: Mapping[Site, int]
    """For a module, the place of each wire among those that its members make."""


class Grouper:
    """Hands back the very same box when its contents are the same as last time."""

    def __init__(self, root: Object | None, tidy: bool) -> None:
        self._root, self._is_tidy = root, tidy
        self._known: dict[Hashable, _Known] = {}

    def group(self, items: Sequence[Item], scope: Scope, owner: Hashable, results: Iterable[Site]) -> list[Item]:
        """`items` are in the module `scope`, inside the box with the key `owner`, which passes on `results`."""
        depth = len(scope)
        has_modules = depth < limits.NESTING and max(map(len, map(_SCOPE, items)), default=0) > depth
        if has_modules:
            items = self._gather_modules(items, depth, owner, results)
        if self._is_tidy and (scope or has_modules) and len(items) > 2 and may_have_runs(items, scope):
            items = self._gather_runs(items, scope, owner, results)
        return self._cut(items, scope, owner, results) if len(items) > _LONGEST_UNCUT else list(items)

    def _gather_modules(
        self, items: Sequence[Item], depth: int, owner: Hashable, results: Iterable[Site]
    ) -> list[Item]:
        """A box that is as it was costs little, as every step goes through all of them."""
        runs: list[tuple[Hashable, Scope, tuple[Item, ...]]] = []
        seen: dict[Scope, int] = {}
        end = 0
        for path, run in groupby(map(itemgetter(slice(depth + 1)), map(_SCOPE, items))):
            start, end = end, end + len(list(run))
            seen[path] = seen.get(path, 0) + 1
            runs.append(((owner, path[-1], seen[path]) if len(path) > depth else None, path, tuple(items[start:end])))
        # From the last to the first, so that it is known which wires are still needed below.
        needed, grouped = set(results), list[Item]()
        for key, path, members in reversed(runs):
            if key is not None:
                known = self._known.get(key)
                made = known.made if known and known.members == members else _made_by(members)
                outputs = tuple(sorted(made.keys() & needed, key=made.__getitem__))
                needed.difference_update(outputs)
                members = (self._box(Kind.MODULE, key, path, members, outputs, made),)
            needed.update(*map(_INPUTS, members))
            grouped += reversed(members)
        return grouped[::-1]

    def _gather_runs(self, items: Sequence[Item], scope: Scope, owner: Hashable, results: Iterable[Site]) -> list[Item]:
        last_use, gathered, done = _last_uses(items, results), list[Item](), 0
        for start, end, name in find_runs(items, scope, last_use):
            members = tuple(items[start:end])
            if len(members) < len(items):
                outputs = tuple([wire for item in members for wire in item.outputs if last_use.get(wire, 0) >= end])
                run = self._box(Kind.RUN, (owner, "run", members[0].key), scope, members, outputs)
                run.name, run.is_aside = name, True
                gathered += [*items[done:start], run]
                done = end
        return [*gathered, *items[done:]]

    def _box(
        self,
        kind: Kind,
        key: Hashable,
        scope: Scope,
        members: tuple[Item, ...],
        outputs: tuple[Site, ...],
        made: Mapping[Site, int] = _NO_WIRES,
    ) -> Item:
        known = self._known.get(key)
        if known and known.outputs == outputs and known.members == members:
            return known.box
        box = Item(key, kind, scope, (), outputs)
        children = self.group(members, scope, key, outputs) if kind is Kind.MODULE else members
        box.enclose(children, [(wire,) for wire in outputs])
        box = self._as_module(box) if kind is Kind.MODULE else box
        self._known[key] = _Known(box, members, outputs, made)
        return box

    def _as_module(self, box: Item) -> Item:
        """Name a box after its module. If it holds just one thing, that thing stands for it."""
        module = slot_at(self._root, box.scope)
        class_name = _demangled(module.class_name) if isinstance(module, Object) else ""
        class_name = "" if class_name.endswith(".Module") else class_name
        box.name, box.detail = short_name(box.scope), class_name.rpartition(".")[2]
        box.is_library = (
            class_name.removeprefix("__torch__.").startswith("torch.")
            and box.detail not in CONTAINERS
            and not any(isinstance(held, Object) and not held.is_native for held in module.slots.values())
        )
        only = box.children[0]
        if len(box.children) > 1 or only.kind in (Kind.CONTROL, Kind.CHECK):
            return box
        if only.scope != box.scope:
            name = ".".join((box.name, *only.scope[len(box.scope) :]))
            return replace(only, name=name) if only.kind is Kind.MODULE else only
        if only.kind is Kind.CALL:
            return replace(
                only,
                key=box.key,
                kind=Kind.MODULE,
                name=box.name,
                detail=box.detail,
                is_library=box.is_library,
                is_aside=only.is_aside and box.is_library,
            )
        return replace(only, name=box.name, detail=box.detail)

    def _cut(self, items: Sequence[Item], scope: Scope, owner: Hashable, results: Iterable[Site]) -> list[Item]:
        """Cut where fewer wires pass than anywhere near. A rewrite then leaves all other sections as they are."""
        first = next((index for index, item in enumerate(items) if item.kind is not Kind.INPUT), len(items))
        last = len(items) - next((n for n, item in enumerate(reversed(items)) if item.kind is not Kind.OUTPUT), 0)
        if last - first <= _LONGEST_UNCUT:
            return list(items)
        wires, starts = _flattened(list(map(_OUTPUTS, items)))
        ends = np.maximum(starts, np.fromiter(map(_last_uses(items, results).get, wires, repeat(0)), int, len(wires)))
        size = len(items) + 1
        passing = np.cumsum(np.bincount(starts, minlength=size) - np.bincount(ends, minlength=size))[:-1]
        ids = np.array([item.node.id if item.node else index for index, item in enumerate(items)])
        rank = (passing << 32) + (ids * 2654435761 & 0xFFFFFFFF)
        windows = np.lib.stride_tricks.sliding_window_view(rank[first:last], 2 * _SECTION_REACH + 1)
        cuts = np.flatnonzero(windows.argmin(axis=1) == _SECTION_REACH) + first + _SECTION_REACH + 1
        borders = [first, *cuts.tolist(), last]
        homes = np.searchsorted(borders, starts, "right")
        leaving = np.flatnonzero(np.searchsorted(borders, ends, "right") > homes)
        outputs: defaultdict[int, list[Site]] = defaultdict(list)
        for wire, home in zip(leaving.tolist(), homes[leaving].tolist(), strict=True):
            outputs[home].append(wires[wire])
        sections = [
            self._box(Kind.SECTION, (owner, items[start].key), scope, tuple(items[start:end]), tuple(outputs[home]))
            for home, (start, end) in enumerate(pairwise(borders), 1)
        ]
        return [*items[:first], *sections, *items[last:]]


def _made_by(items: Iterable[Item]) -> dict[Site, int]:
    return dict(zip(chain.from_iterable(map(_OUTPUTS, items)), count()))


def _flattened(groups: list[tuple[Site, ...]]) -> tuple[list[Site], NDArray[np.intp]]:
    """All the wires, and the index of each one's group. A long block is gone through at every step, so in C."""
    counts = np.fromiter(map(len, groups), np.intp, len(groups))
    return list(chain.from_iterable(groups)), np.repeat(np.arange(len(groups)), counts)


def _last_uses(items: Sequence[Item], results: Iterable[Site]) -> dict[Site, int]:
    if len(items) > _LONGEST_UNCUT:
        wires, users = _flattened(list(map(_INPUTS, items)))
        last_use = dict(zip(wires, users.tolist(), strict=True))
    else:
        last_use = {wire: index for index, item in enumerate(items) for wire in item.inputs}
    last_use.update(dict.fromkeys(results, len(items)))
    return last_use


@lru_cache(maxsize=4096)
def short_name(scope: Scope) -> str:
    """`layer1.0` for `body.layer1.0`: a bare number would say nothing."""
    start = max((index for index, name in enumerate(scope) if not name.isdigit()), default=0)
    return ".".join(scope[start:])
