"""Pairing the values of two runs, and judging each pair on the reference's operands.

The candidate's terms are taken in order. One that has a counterpart is judged against it, and the counterpart then
stands in for it, so no error reaches what follows. A pair that is wrong is only a doubt at first, since the pairing is
a guess: if a later value is wrong with the stand-in and right without it, the two were never the same value.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, cast
from weakref import WeakKeyDictionary

import numpy as np

from inspector.debug.local.assessment import Finding, Outcome, Standard, assess
from inspector.debug.local.counterparts import Counterpart, Counterparts
from inspector.debug.local.evaluator import Evaluator
from inspector.debug.local.grids import grids_of, may_clip, operands_of_layers, scaled_layers
from inspector.debug.local.operations import Adapt, View
from inspector.debug.local.regions import Region, family, in_reference_order, is_layer, region_between
from inspector.debug.local.tape import Tape
from inspector.debug.local.terms import Term, ancestry
from inspector.debug.numerics.measures import EXACT, UNLIKE, Error, array_of, identical, measure_arrays, spacing
from inspector.errors import RunError
from inspector.ir.families import GRID_FAMILIES
from inspector.ir.tensor import Tensor

_BETTER = 4.0
"""In decibels: by how much a value must improve without a stand-in, for that to be a mistaken one."""

_ALIKE = 1.0
"""In decibels: two counterparts whose errors are this close cannot be told apart, or more with few elements."""

_TELLING = 0.25
"""With more noise than this share of the signal, a pair that is right may still be a mistaken one."""

_FAR_OFF = 24.0
"""In decibels: a counterpart with this much more error than a right one is not the same value."""

_MOSTLY_MEAN = 6.0
"""In decibels: a tensor varies little if its mean alone gives it this well."""

_LOOKED_BACK = 12
_EXACTLY = Finding(Outcome.ROUNDED, EXACT)


@dataclass(frozen=True)
class Match:
    """A term of the candidate with the reference's term that it stands for."""

    reference: Term
    finding: Finding = _EXACTLY
    region: Region | None = None
    """None where the two are one term."""

    @property
    def is_wrong(self) -> bool:
        return self.finding.outcome is Outcome.WRONG


_RIGHT: WeakKeyDictionary[Tape, dict[tuple[Term, Term | None], Match]] = WeakKeyDictionary()
"""For each reference, the terms that were found right, each with its target. Most come again at later steps."""


class Alignment:
    """`targets` gives the candidate's results their counterparts. `hints` says what to try where nothing is near."""

    def __init__(
        self,
        reference: Tape,
        candidate: Tape,
        evaluator: Evaluator,
        targets: Mapping[Term, Term],
        hints: Mapping[Term, Term] | None = None,
        is_hasty: bool = False,
    ) -> None:
        self.reference, self.candidate, self.evaluator, self.targets = reference, candidate, evaluator, targets
        self._hints = hints or {}
        wanted = set(ancestry([*targets, *candidate.choices])) if hints is None else candidate.moments
        self.order = [*(term for term in candidate.moments if term in wanted), *targets]
        """The candidate's terms. With hints, those that no result needs are among them too."""
        self.matches: dict[Term, Match] = {}
        self.forced: dict[Term, Term] = {}
        """Each term as it is computed from the stand-ins of its inputs."""
        self.stand_ins: dict[Term, Term] = {}
        self.stopped = ""
        """Why the rest of the run could not be judged, if it could not."""
        self._index = {term: index for index, term in enumerate(self.order)}
        self._counterparts = Counterparts(reference, evaluator)
        spacings = (spacing(term.dtype) for term in reference.moments if term.dtype)
        self._standard = Standard(max(spacings, default=0.0), is_hasty)
        self._before_grids = operands_of_layers(self.order)
        self._scaled = scaled_layers(self.order)
        self._inputs = dict(zip(candidate.inputs, reference.inputs, strict=False))
        self._given = {**self._inputs, **targets}
        """The terms whose counterparts are known."""
        self._paired: dict[Term, int] = {}
        self._doubts: dict[Term, frozenset[Term]] = {}
        self._mistaken: set[Term] = set()
        """Terms that were paired by mistake, and are paired no more."""
        self._beyond: set[Term] = set()
        """Terms that follow from those, and are paired only if they are right."""
        self._runners_up: dict[Term, list[Counterpart]] = {}
        """For a forced term, the other counterparts that its own noise cannot tell from the chosen one."""
        self._right = _RIGHT.setdefault(reference, {})
        self.on_visit: Callable[[Term], object] | None = None
        """Told each term once it is paired, and again if it is paired anew."""

    def run(self, index: int = 0) -> None:
        while index < len(self.order) and not self.stopped:
            term = self.order[index]
            try:
                back = self._visit(term)
            except RunError as error:
                back = self._stop(term, f"on the reference's operands it raises: {error}")
            if self.stopped:
                break
            if back is None and self.on_visit:
                self.on_visit(term)
            index = index + 1 if back is None else self._rewind(back, index)

    def unpair(self, term: Term) -> None:
        """Do again all that follows a pair that was a mistake."""
        self._mistaken.add(term)
        self.stopped = ""
        self.run(self._rewind(self._index[term], len(self.order)))

    @property
    def doubts(self) -> list[Term]:
        return [term for term, match in self.matches.items() if match.is_wrong]

    def _visit(self, term: Term) -> int | None:
        """Pair a term, or else return the index to go back to."""
        forced = self.forced[term] = self.evaluator.terms.rebuilt(term, self.stand_ins.__getitem__)
        doubts = frozenset().union(*(self._doubts[each] for each in term.inputs))
        match = self._match(term, forced)
        if match and match.is_wrong:
            if (back := self._retract(term, match, doubts)) is not None:
                return back
            if term in self._beyond and term not in self.targets:
                match = None
            else:
                doubts |= {term}
        self._doubts[term], self.stand_ins[term] = doubts, forced
        if match:
            self.matches[term], self.stand_ins[term] = match, self._stand_in(forced, match)
            self._paired.setdefault(match.reference, self._index[term])
        if term in self.candidate.choices and not identical(self.evaluator.value(forced), self.candidate.choices[term]):
            return self._stop(term, "on the reference's operands it takes another path")
        return None

    def _stop(self, term: Term, why: str) -> int | None:
        """If a doubtful stand-in may be what led the run astray, it goes, and the index to go back to is returned."""
        if doubts := [doubt for each in term.inputs for doubt in self._doubts[each]]:
            latest = max(doubts, key=self._index.__getitem__)
            self._mistaken.add(latest)
            return self._index[latest]
        self.stopped = why
        return None

    def _rewind(self, start: int, end: int) -> int:
        for term in self.order[start : end + 1]:
            if (match := self.matches.pop(term, None)) and self._paired.get(match.reference, -1) >= start:
                del self._paired[match.reference]
        return start

    def _match(self, term: Term, forced: Term) -> Match | None:
        if term in self.targets and forced.inputs[0] is self.targets[term]:
            return Match(self.targets[term])
        if forced in self.reference.moments:
            return Match(forced)
        if term in self._mistaken:
            return None
        key = forced, self.targets.get(term)
        if key not in self._right and (counterpart := self._counterpart(term, forced)):
            match = self._judged(term, forced, counterpart)
            if match and (match.is_wrong or match.finding.noise > _TELLING) and term not in self._given:
                match = self._by_structure(term, forced, match)
            if match and not match.is_wrong and match.finding.noise > _TELLING:
                match = self._from_mistaken(term, match)
            if not match or match.is_wrong:
                return match
            self._right[key] = match
        return self._right.get(key)

    def _by_structure(self, term: Term, forced: Term, match: Match) -> Match | None:
        """A value that is mostly noise is near many others, and right beside any of them. Its place must decide."""
        guesses = [] if forced.is_fixed else self._guessed(term, forced)
        if guesses and guesses[0].term is match.reference:
            return match
        other = self._judged(term, forced, guesses[0]) if guesses and match.finding.has_grid else None
        if other and not other.is_wrong:
            # A value at the ends of its range, as a steep sigmoid's is, passes for anything else that was clipped.
            is_far_off = other.finding.error.snr < match.finding.error.snr - _FAR_OFF
            return match if is_far_off and not match.is_wrong else other
        return match if match.is_wrong or match.finding.noise < 1 or forced.is_fixed else other

    def _from_mistaken(self, term: Term, match: Match) -> Match | None:
        """A mistaken term that arrives both as it is and through a stand-in makes noise that the program lacks."""
        released = [each for each in ancestry(term.inputs, self.matches.__contains__) if each in self._mistaken]
        if not released or not match.region:
            return match
        freed = self._without_stand_ins(term, released)[term]
        return self._judged(term, freed, Counterpart(match.reference, match.region.axes))

    def _judged(self, term: Term, forced: Term, counterpart: Counterpart) -> Match | None:
        region = region_between(counterpart.term, forced, self.reference.moments, self._paired, counterpart.axes)
        if term not in self._given and self._is_near_by_chance(forced, counterpart, region):
            return None
        if term not in self._given and not self._may_differ(forced, region):
            is_equal = not self._error(forced, counterpart)[0]
            return Match(counterpart.term, region=region) if is_equal else None
        return Match(counterpart.term, assess(region, self.evaluator, self._standard), region)

    def _is_near_by_chance(self, forced: Term, counterpart: Counterpart, region: Region) -> bool:
        """Values that vary little, as each layer's variances do, are all near each other, however many layers apart."""
        theirs, ours = (
            sum(is_layer(term) and not term.is_fixed for term in side.terms)
            for side in (region.reference, region.candidate)
        )
        if theirs <= ours + 1:
            return False
        expected = array_of(self.evaluator.value(counterpart.term))
        if expected.dtype.kind != "f" or expected.size < 2 or not np.isfinite(expected).all():
            return False
        as_its_mean = measure_arrays(expected, np.full_like(expected, expected.mean(dtype=np.float64))).snr
        return _MOSTLY_MEAN < as_its_mean < math.inf and self._error(forced, counterpart)[1] < as_its_mean + _BETTER

    def _may_differ(self, forced: Term, region: Region) -> bool:
        """A constant that a rewrite made is judged by what it computes, unless it is a weight on a grid."""
        kinds = [
            (term.dtype is not None and term.dtype.category < 2 and not term.dtype.is_quantized)
            for term in (forced, region.reference.result)
        ]
        if kinds[0] != kinds[1]:
            return False
        if forced.is_fixed:
            grids = grids_of(region, self.evaluator)
            return bool(grids or grids.adapted)
        return forced.operation is not None

    def _counterpart(self, term: Term, forced: Term) -> Counterpart | None:
        if given := self._given.get(term):
            return Counterpart(given)
        if term.layout and forced.sketch is None:
            forced.describe(self.evaluator.value(forced))
        if not term.layout or forced.sketch is None or not forced.sketch.size:
            return None
        new, operands = self._made_of(forced)
        found = self._counterparts.near(forced, operands)
        if not found and not forced.is_fixed:
            found = self._counterparts.transposed(forced) or self._guessed(term, forced)
        if len(found) < 2:
            return found[0] if found else None
        errors = []
        for counterpart in found:
            errors.append(self._error(forced, counterpart))
            if not errors[-1][0]:
                break
        ranked = sorted(zip(errors, found, strict=False), key=lambda each: -each[0][1])
        best, alike = ranked[0][0][1], max(_ALIKE, 12 / term.layout.numel)
        close = [(error[1], each) for error, each in ranked if error[1] > best - alike] or [(best, ranked[0][1])]
        if all(isinstance(each.operation, Adapt) or family(each) in GRID_FAMILIES for each in new):
            # A grid hides what tells its operand from a later value that is nearly the same, as x·sigmoid(x) is.
            close.sort(key=lambda each: each[1].term not in operands)
        self._runners_up[forced] = [each for snr, each in close if snr != close[0][0]]
        return close[0][1]

    def _made_of(self, forced: Term) -> tuple[list[Term], list[Term]]:
        """The terms on the way to it that the reference lacks, and those of the reference that they read."""
        new = ancestry([forced], self.reference.moments.__contains__)
        return new, [each for inner in new for each in inner.inputs if each in self.reference.moments]

    def _guessed(self, term: Term, forced: Term) -> list[Counterpart]:
        """Without a counterpart, a gross fault or harsh clipping would be lost in the noise of later layers."""
        assert forced.layout is not None
        hint = self._hints.get(term)
        if hint and hint.layout and hint.layout.sizes == forced.layout.sizes:
            return [Counterpart(hint)]
        if forced.layout.dtype.category < 2 and not forced.layout.quantizer:
            return []
        new, operands = self._made_of(forced)
        layers, clips = sum(is_layer(each) and not each.is_fixed for each in new), may_clip(forced, new)
        if layers > 1 or not (layers or clips or term in self._before_grids):
            return []
        return self._counterparts.ahead(forced, operands, layers, self._paired, clips, term in self._scaled)

    def _error(self, forced: Term, counterpart: Counterpart) -> Error:
        known = self.evaluator.measured
        if (key := (forced, counterpart)) not in known:
            expected, actual = (array_of(self.evaluator.value(each)) for each in (counterpart.term, forced))
            is_alike = actual.size == expected.size
            actual = in_reference_order(actual, counterpart.axes, expected.shape) if is_alike else actual
            known[key] = measure_arrays(expected, actual) if is_alike else UNLIKE
        return cast(Error, known[key])

    def _stand_in(self, forced: Term, match: Match) -> Term:
        ours, theirs, axes = forced.layout, match.reference.layout, match.region and match.region.axes
        if not match.region or not ours or not theirs or ours.numel != theirs.numel:
            return match.reference
        if not axes and _form(ours) == _form(theirs):
            return match.reference
        return self.evaluator.terms.make(
            Adapt(View.of(ours), ours.dtype, ours.quantizer, axes or None), [match.reference]
        )

    def _retract(self, term: Term, match: Match, doubts: frozenset[Term]) -> int | None:
        """See whether earlier pairs are what makes this one wrong. If so they are undone, from the index returned."""
        for released in self._suspects(term, doubts):
            freed = self._without_stand_ins(term, released)
            try:
                axes = match.region.axes if match.region else None
                counterpart = self._counterpart(term, freed[term]) or Counterpart(match.reference, axes)
                start = min(map(self._index.__getitem__, released))
                # Measuring a long region is slow. Where a short one clips, its plain error says nothing.
                may_clip = (
                    len(freed) <= _LOOKED_BACK
                    and released[-1] in doubts
                    and self.matches[released[-1]].finding.has_grid
                )
                least = -math.inf if may_clip else match.finding.error.snr + _BETTER / 3
                if self._error(freed[term], counterpart)[1] < least:
                    continue
                paired = {each for each, index in self._paired.items() if index < start}
                region = region_between(counterpart.term, freed[term], self.reference.moments, paired, counterpart.axes)
                finding = assess(region, self.evaluator, self._standard)
            except RunError:
                continue
            if finding.outcome is not Outcome.WRONG and finding.snr >= match.finding.snr + _BETTER:
                self._mistaken.update(released)
                self._beyond.update(freed.keys() - {term})
                return start
        return self._pair_otherwise(term, match)

    def _suspects(self, term: Term, doubts: frozenset[Term]) -> Iterator[list[Term]]:
        """The latest first, so that a real fault further back is not let off with them."""
        ordered = sorted(doubts, key=self._index.__getitem__)
        yield from (ordered[-count:] for count in sorted({1, 2, 3, 4, 8, len(ordered)}) if 0 < count <= len(ordered))
        if inexact := self._inexact_before(term):
            yield inexact

    def _inexact_before(self, term: Term) -> list[Term]:
        """The pairs just before a term that are right only within their noise, in which a mistaken pair can hide."""
        pending, inexact = list(term.inputs), []
        for each in pending:
            match = self.matches.get(each)
            if match and match.finding.snr < math.inf:
                inexact.append(each)
            elif len(pending) < _LOOKED_BACK:
                pending += [given for given in each.inputs if given not in pending]
        return [each for each in inexact if each not in self._inputs]

    def _pair_otherwise(self, term: Term, match: Match) -> int | None:
        """An error within an earlier pair's noise may come of choosing the wrong one of two that are that close."""
        for earlier in self._inexact_before(term):
            forced, chosen = self.forced[earlier], self.matches[earlier]
            while self._runners_up.get(forced) and match.finding.snr > chosen.finding.snr - _BETTER:
                other = self._judged(earlier, forced, self._runners_up[forced].pop(0))
                if other and not other.is_wrong and other.finding.noise <= _TELLING:
                    self._right[forced, None] = other
                    return self._index[earlier]
        return None

    def _without_stand_ins(self, term: Term, released: list[Term]) -> dict[Term, Term]:
        """The terms between the released ones and `term`, each as it is when those keep their own values."""
        start = min(map(self._index.__getitem__, released))
        freed: dict[Term, Term] = {}
        for each in ancestry([term], lambda earlier: self._index[earlier] < start):
            if each in released or any(given in freed for given in each.inputs):
                freed[each] = self.evaluator.terms.rebuilt(
                    each, lambda given: freed.get(given) or self.stand_ins[given]
                )
        return freed


def _form(layout: Tensor) -> tuple[Any, ...]:
    strides = [stride for size, stride in zip(layout.sizes, layout.strides, strict=True) if size > 1]
    return layout.sizes, strides, layout.dtype, layout.quantizer
