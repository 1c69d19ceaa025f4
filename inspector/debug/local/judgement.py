"""The local judgement of one run against another: the first fault, and what each grid costs."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

from inspector.analysis.explanation import label
from inspector.debug.local.alignment import Alignment, Match
from inspector.debug.local.assessment import Outcome
from inspector.debug.local.confirmation import Fate, fate_of
from inspector.debug.local.evaluator import Evaluator
from inspector.debug.local.operations import Call, Result
from inspector.debug.local.regions import LAYERS, call_of, family
from inspector.debug.local.tape import Moment, Tape
from inspector.debug.local.terms import Term
from inspector.debug.numerics.decisions import is_decision
from inspector.debug.numerics.measures import decibels, spacing
from inspector.debug.observing import Place
from inspector.debug.placing import modules_of, source_of
from inspector.debug.verdicts import LocalError
from inspector.ir.families import Family, family_of
from inspector.ir.graph import Origin, Site

Origins = Callable[[Site], Origin]
"""Gives a node's module, counted from the model's root, and its line."""


_FEW_TERMS = 12
_FEW_LAYERS = 2
"""Where the results plainly differ, a difference that has come through this many layers is taken for the cause."""


class Judgement:
    """`places` gives the reference's name for each of the candidate's results, where that is another."""

    def __init__(
        self,
        reference: Tape,
        candidate: Tape,
        evaluator: Evaluator,
        places: Mapping[Place, Place],
        hints: Mapping[Term, Term] | None = None,
        is_hasty: bool = False,
    ) -> None:
        targets = {
            evaluator.terms.make(Result(str(place)), [term]): reference.results[name]
            for place, term in candidate.results.items()
            if (name := places.get(place, place)) in reference.results
        }
        self.alignment = Alignment(reference, candidate, evaluator, targets, hints, is_hasty)
        self.dismissed: set[Term] = set()
        """The wrong pairs that were found not to matter."""

    def faults(self, results_differ: bool = False) -> Iterator[Term]:
        """The wrong pairs that matter, in order. If the results plainly differ, the last one left must be the cause."""
        confirmed: set[Term] = set()
        while open_doubts := [
            each for each in self.alignment.doubts if each not in self.dismissed and each not in confirmed
        ]:
            doubt = open_doubts[0]
            is_only = results_differ and len(open_doubts) == 1 and not confirmed
            fate = Fate.MATTERS if is_only else fate_of(self.alignment, doubt, _FEW_LAYERS if results_differ else None)
            if fate is Fate.MISPAIRED:
                self.alignment.unpair(doubt)
            elif fate is Fate.HARMLESS:
                self.dismissed.add(doubt)
            else:
                confirmed.add(doubt)
                yield doubt

    def lossy(self) -> list[Term]:
        """The pairs that differ by a grid or by a narrower float."""
        return [
            term
            for term, match in self.alignment.matches.items()
            if match.finding.outcome in (Outcome.QUANTIZED, Outcome.NARROWED)
            or (match.is_wrong and match.finding.has_grid)
        ]

    def decisions(self, narrowing_decides: bool) -> dict[Moment, Any]:
        """What each operator that jumps decides on the reference's operands."""
        alignment, decided = self.alignment, {}
        if any(alignment.matches[term].finding.error.max_error == math.inf for term in self.lossy()):
            return {}  # An overflow is no near tie, and a later decision would wipe it out.
        for term, moments in alignment.candidate.moments.items():
            match, maker = alignment.matches.get(term), call_of(term)
            if term.is_fixed or term not in alignment.stand_ins or not isinstance(maker.operation, Call):
                continue
            jumps = (
                match
                and term.layout
                and is_decision(
                    maker.kind,
                    maker.arguments_with(lambda each: each.layout),
                    [term.layout] * (1 + (maker is not term)),
                    narrowing_decides,
                )
            )
            if jumps or term in alignment.candidate.choices or (match and match.finding.has_ties):
                decided.update(dict.fromkeys(moments, alignment.evaluator.value(alignment.stand_ins[term])))
        return decided

    def described(self, term: Term, ours: Origins, theirs: Origins) -> LocalError:
        match = self.alignment.matches[term]
        finding, (new, old) = match.finding, self._changed(match)
        if match.is_wrong and not old and (later := self._next_doubt(term)):
            # Nothing of the reference is in this region, so it may be half of a rewrite whose other half is wrong.
            old = self._changed(self.alignment.matches[later])[1]
        sites = [site for each in new if (site := self.alignment.candidate.site(each))]
        old_sites = [site for each in old if (site := self.alignment.reference.site(each))]
        origins = [*map(ours, sites), *map(theirs, old_sites)]
        makers = [each.operation.node for each in (*reversed(new), *reversed(old)) if isinstance(each.operation, Call)]
        layers = [node for node in makers if family_of(node.kind) in LAYERS]
        name = term.operation.name if isinstance(term.operation, Result) else "an input"
        narrow = match.region and finding.outcome is Outcome.NARROWED and self._coarsest(match)
        return LocalError(
            "the weight" if term.is_fixed and finding.has_grid else label((layers or makers)[0]) if makers else name,
            modules_of(origins),
            source_of(origins),
            self.alignment.candidate.site(term) or next(iter(sites), None),
            sorted({site[-1] for site in (*sites, *old_sites)}),
            finding.snr if match.is_wrong else finding.error.snr,
            -decibels(finding.noise),
            finding.has_grid,
            finding.clipped,
            narrow or "",
            finding.part,
        )

    def _next_doubt(self, term: Term) -> Term | None:
        order = self.alignment.order
        following = order[order.index(term) + 1 :][:_FEW_TERMS]
        return next(
            (each for each in following if (match := self.alignment.matches.get(each)) and match.is_wrong), None
        )

    def _coarsest(self, match: Match) -> str:
        assert match.region is not None
        side = match.region.candidate
        return str(max((each.dtype for each in (*side.terms, *side.own_leaves) if each.dtype), key=spacing))

    @cached_property
    def _own_terms(self) -> dict[Term, Term]:
        return {forced: term for term, forced in reversed(self.alignment.forced.items())}

    def _changed(self, match: Match) -> tuple[list[Term], list[Term]]:
        """The operators of a region that only the candidate has, and those that only the reference has."""
        assert match.region is not None
        known = self.alignment.reference.moments
        new = [each for each in match.region.candidate.terms if isinstance(each.operation, Call) and each not in known]
        old = [each for each in match.region.reference.terms if isinstance(each.operation, Call)]
        paired = {other.reference for other in self.alignment.matches.values() if other is not match}
        old = [each for each in old if each not in paired] or old[-1:]
        counts = Counter(map(_outline, new)), Counter(map(_outline, old))
        common = {outline for outline, count in counts[0].items() if count == counts[1][outline]}
        sides = [[each for each in side if _outline(each) not in common] for side in (new, old)]
        new, old = sides if any(sides) else (new, old)
        # Views and casts around the operators say least about where they are.
        if any(family(each) not in (Family.SHAPE, Family.DEQUANTIZE) for each in (*new, *old)):
            new, old = (
                [each for each in side if family(each) not in (Family.SHAPE, Family.DEQUANTIZE)] for side in (new, old)
            )
        return [self._own_terms.get(each, each) for each in new], old


def _outline(term: Term) -> Any:
    """An operator with its constants and settings, whatever data it is given."""
    return term.operation, repr(term.arguments_with(lambda each: each.serial if each.is_fixed else None))
