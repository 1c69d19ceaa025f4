"""Finding the value of the reference that a value of the candidate may stand for, by its numbers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterator
from itertools import islice, permutations
from typing import NamedTuple

import numpy as np

from inspector.debug.local.evaluator import Evaluator
from inspector.debug.local.regions import is_layer
from inspector.debug.local.sketches import distances, sketch_of
from inspector.debug.local.tape import Tape
from inspector.debug.local.terms import Term
from inspector.errors import RunError
from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor

_NEAR, _NEAR_TRANSPOSED = 0.5, 0.25
_MOST_CLOSE, _MOST_ORDERS, _MOST_AHEAD = 3, 6, 32
_BY_CHANCE = 4


class Counterpart(NamedTuple):
    term: Term
    axes: tuple[int, ...] | None = None
    """The candidate's axes in the order in which it has them, if that is another."""


class Counterparts:
    """The tensors of the reference's run."""

    def __init__(self, tape: Tape, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._order = {term: index for index, term in enumerate(tape.moments)}
        self._groups: dict[tuple[int, bool], list[Term]] = defaultdict(list)
        self._sketches: dict[tuple[int, bool], Array] = {}
        self._readers: dict[Term, list[Term]] = defaultdict(list)
        self._shapes: set[tuple[int, ...]] = set()
        for term in tape.moments:
            if term.layout and term.layout.numel:
                self._groups[term.layout.numel, term.is_fixed].append(term)
                self._shapes.add(term.layout.sizes)
            for each in term.inputs:
                self._readers[each].append(term)

    def near(self, term: Term, operands: list[Term]) -> list[Counterpart]:
        """The nearest, and those that a sketch cannot tell from it. Among equals, the first after the operands lead."""
        assert term.layout is not None and term.sketch is not None
        start = max((self._order[each] for each in operands), default=0)
        return [Counterpart(each) for each in self._nearest(term, term.layout.sizes, term.sketch, start, _NEAR)]

    def transposed(self, term: Term) -> list[Counterpart]:
        """Those that are near with their axes in another order, as when a program is turned to channels last."""
        assert term.layout is not None
        for axes in islice(self._orders(term.layout.sizes), _MOST_ORDERS):
            value = self._evaluator.value(term)
            sizes = tuple(value.sizes[axis] for axis in axes)
            sketch = sketch_of(value.strided(sizes, [value.strides[axis] for axis in axes]))
            if found := self._nearest(term, sizes, sketch, 0, _NEAR_TRANSPOSED):
                return [Counterpart(each, axes) for each in found]
        return []

    def ahead(
        self, term: Term, operands: list[Term], layers: int, paired: Container[Term], clips: bool, is_scaled: bool
    ) -> list[Counterpart]:
        """For a value that is near nothing: the likeliest of those that the reference makes of the same operands.

        One of another magnitude has yet to be scaled, unless it is nothing at all or `is_scaled` already.
        """
        assert term.layout is not None and term.sketch is not None
        crossed = {each: 0 for each in operands if not each.is_fixed}
        pending = list(crossed)
        for each in pending:
            for reader in self._readers[each] if len(pending) < _MOST_AHEAD else ():
                if reader not in crossed and reader not in paired and crossed[each] + is_layer(reader) <= layers:
                    crossed[reader] = crossed[each] + is_layer(reader)
                    pending.append(reader)
        # A sum with a residual is made of more than these operands, though it may be no further off.
        mixed: set[Term] = set()
        for each in sorted(crossed.keys() - operands, key=self._order.__getitem__):
            if any(not given.is_fixed and (given in mixed or given not in crossed) for given in each.inputs):
                mixed.add(each)
        scored = []
        for each in pending:
            if (
                crossed[each] == layers
                and each.layout
                and each.sketch is not None
                and each.layout.numel == term.layout.numel
            ):
                sketch = each.sketch.clip(term.sketch.min(), term.sketch.max()) if clips else each.sketch
                ours, theirs = np.abs(term.sketch).sum(), np.abs(sketch).sum()
                is_alike = ours <= 4 * theirs and (theirs <= 4 * ours or ours < 1e-4 * theirs)
                if is_alike or is_scaled:
                    apart = float(distances(term.sketch, sketch))
                    scored.append((each in mixed, not is_alike, apart, self._order[each], each))
        return [Counterpart(min(scored)[-1])] if scored else []

    def _sketch_of(self, term: Term) -> Array:
        """A run does not sketch what a write through another view leaves."""
        if term.sketch is None:
            assert term.layout is not None
            try:
                term.sketch = sketch_of(self._evaluator.value(term))
            except RunError:
                return sketch_of(Tensor.empty(term.layout.sizes, DType.INT8))
        return term.sketch

    def _orders(self, sizes: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
        seen = {tuple(axis for axis, size in enumerate(sizes) if size > 1)}
        for axes in permutations(range(len(sizes))) if len(sizes) <= 5 else ():
            moved = tuple(axis for axis in axes if sizes[axis] > 1)
            if moved not in seen and tuple(sizes[axis] for axis in axes) in self._shapes:
                seen.add(moved)
                yield axes

    def _nearest(self, term: Term, sizes: tuple[int, ...], sketch: Array, start: int, limit: float) -> list[Term]:
        assert term.layout is not None
        key = term.layout.numel, term.is_fixed
        if not (group := self._groups.get(key)):
            return []
        if key not in self._sketches:
            self._sketches[key] = np.stack([self._sketch_of(each) for each in group])
        apart = distances(sketch, self._sketches[key])
        # The fewer the elements, the likelier it is that chance brings another value nearer than the right one.
        chance = _BY_CHANCE // term.layout.numel
        close = np.flatnonzero(apart <= min(limit, (1.3 + chance) * apart.min()))

        def rank(index: int) -> tuple[float, ...]:
            each = group[index]
            later = self._order[each] - start
            is_alike = each.layout is not None and each.layout.sizes == sizes
            return apart[index], each.dtype is not term.dtype, not is_alike, later < 0, abs(later)

        return [group[index] for index in sorted(close.tolist(), key=rank)[: _MOST_CLOSE + chance]]
