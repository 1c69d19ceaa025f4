"""A region: how the candidate and the reference each get from operands that they share to one value."""

from __future__ import annotations

import heapq
import math
from collections import Counter
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from inspector.debug.local.evaluator import Evaluator
from inspector.debug.local.operations import Call, Pick, widened
from inspector.debug.local.terms import Term, ancestry
from inspector.debug.numerics.measures import array_of
from inspector.errors import RunError
from inspector.ir.dtypes import DType
from inspector.ir.families import Family, family_of
from inspector.ir.tensor import Array

LAYERS = frozenset({Family.CONVOLUTION, Family.PRODUCT, Family.ATTENTION, Family.RECURRENT})

_LOOKED_BEHIND = 8
"""How many operators that both sides have are computed again, to get back to operands that both sides use."""


def call_of(term: Term) -> Term:
    """The term that stands for the operator, where `term` is one of its several results."""
    return term.inputs[0] if isinstance(term.operation, Pick) else term


def family(term: Term) -> Family:
    """What is no operator only moves elements."""
    maker = call_of(term)
    return family_of(maker.kind) if isinstance(maker.operation, Call) else Family.SHAPE


def is_layer(term: Term) -> bool:
    return family_of(term.kind) in LAYERS


@dataclass
class Side:
    """One side's way to its result."""

    result: Term
    terms: list[Term] = field(default_factory=list)
    """What it computes, inputs first."""
    own_leaves: list[Term] = field(default_factory=list)
    """What it reads and the other side does not, such as a folded weight."""

    @property
    def constants(self) -> list[Term]:
        """The weights that only it has, stored or written out."""
        return [term for term in (*self.own_leaves, *self.terms) if term.is_fixed and not term.inputs]


@dataclass
class Region:
    reference: Side
    candidate: Side
    shared: list[Term]
    axes: tuple[int, ...] | None = None
    """The candidate's axes in the reference's order, if that is another."""


def region_between(
    reference: Term,
    candidate: Term,
    in_reference: Container[Term],
    paired: Container[Term],
    axes: tuple[int, ...] | None,
) -> Region:
    """`candidate` is computed from terms of the reference's run; `paired` are those that the candidate has too."""
    ours, theirs = Side(candidate), Side(reference)
    new = ancestry([candidate], in_reference.__contains__)
    read = {each for term in new for each in term.inputs if each in in_reference} if new else {candidate}
    readers = {term: {0} for term in read}
    readers.setdefault(reference, set()).add(1)
    pending = [(-term.serial, term) for term in readers]
    heapq.heapify(pending)
    shared, budget = [], _LOOKED_BEHIND
    # From the latest back, so that all who read a term are known when its turn comes.
    while pending:
        term = heapq.heappop(pending)[1]
        if len(readers[term]) == 2:
            shared.append(term)
            continue
        (index,) = readers[term]
        side = (ours, theirs)[index]
        is_free = term.is_fixed or family(term) is Family.SHAPE or (index == 1 and term not in paired)
        if term.operation is None or not (is_free or budget or term is reference):
            side.own_leaves.append(term)
            continue
        budget -= bool(budget and not is_free)
        side.terms.append(term)
        for each in term.inputs:
            if each not in readers:
                heapq.heappush(pending, (-each.serial, each))
            readers.setdefault(each, set()).add(index)
    theirs.terms.reverse()
    ours.terms = [*reversed(ours.terms), *(term for term in new if term.operation)]
    ours.own_leaves += [term for term in new if not term.operation]
    return Region(theirs, ours, shared, axes)


def in_reference_order(value: Any, axes: tuple[int, ...] | None, shape: tuple[int, ...]) -> Array:
    """A value of the candidate, laid out as its counterpart is."""
    array = array_of(value)
    if array.size != math.prod(shape):
        raise RunError("the result has another size")
    return (array.transpose(axes) if axes else array).reshape(shape)


Change = Callable[[Term, Any], Any]
"""Given a term and its value, or its arguments, it returns what to go on with."""


def unchanged(term: Term, value: Any) -> Any:
    return value


def compute(
    side: Side,
    evaluator: Evaluator,
    wide: DType | None,
    given: Mapping[Term, Any],
    after: Change = unchanged,
    before: Change = unchanged,
) -> Any:
    """A side's result, with floats no narrower than `wide`. `given` has other values for some of its terms."""
    uses = Counter(each for term in side.terms for each in term.inputs)
    values: dict[Term, Any] = {}

    def value_of(term: Term) -> Any:
        if term not in values:
            values[term] = after(term, widened(given[term] if term in given else evaluator.value(term), wide))
        return values[term]

    for term in side.terms:
        assert term.operation is not None
        arguments = before(term, term.arguments_with(value_of))
        value = (
            widened(given[term], wide) if term in given else term.operation.apply(arguments, evaluator.settings, wide)
        )
        values[term] = after(term, value)
        for each in term.inputs:
            uses[each] -= 1
            if not uses[each]:
                del values[each]
    return value_of(side.result)


class Signs:
    """Arrays of random ones and minus ones. They are cut from one stock, as drawing them would be slow."""

    _STOCK = np.random.default_rng(0).integers(2, size=65521, dtype=np.int8) * np.int8(2) - np.int8(1)

    def __init__(self, seed: int, mirrored: bool = False) -> None:
        self._start, self._stock = 7919 * seed, -self._STOCK if mirrored else self._STOCK

    def __call__(self, shape: tuple[int, ...]) -> Any:
        self._start = (self._start * 31 + 1009) % self._stock.size
        size = int(np.prod(shape))
        if self._start + size <= self._stock.size:
            return self._stock[self._start : self._start + size].reshape(shape)
        return np.resize(np.roll(self._stock, -self._start), shape)
