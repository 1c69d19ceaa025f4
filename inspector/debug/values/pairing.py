"""Intermediate values of the candidate, each beside the value of the reference that it stands for."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from inspector.debug.compare_outputs import renamed_places
from inspector.debug.graph_diff.lineage import Ancestor, Lineage
from inspector.debug.local.evaluator import Evaluator
from inspector.debug.local.judgement import Judgement
from inspector.debug.local.tape import Recorder
from inspector.debug.local.terms import Term
from inspector.debug.numerics.measures import EXACT, Error, measure, numbers, shape
from inspector.debug.placing import source_of
from inspector.debug.runs import Runs
from inspector.debug.verdicts import Progress, quietly
from inspector.errors import InspectorError, RunError
from inspector.ir.copying import flatten
from inspector.ir.graph import Origin, Site
from inspector.ir.journal import Journal
from inspector.ir.tensor import Tensor
from inspector.runtime.running import RunSettings

AT_END = -1
"""In place of a visit: a result or an input as the last call left it."""

_MOST_CONFIRMED = 3
"""Following a difference to the results is slow, so after this many faults the wrong pairs are taken as they are."""


@dataclass(frozen=True)
class PairedValue:
    """For a value that is computed several times, the errors are the worst, and `visit`, from 0, says when."""

    site: Site
    eager_site: Site
    label: str
    accumulated: Error
    local: Error | None = None
    """The error of its own region, given the reference's operands."""
    diverges: bool = False
    """Whether it is wrong where it is made; or, if no value is, whether it is quantized there."""
    visit: int = 0
    is_tensor: bool = True
    module: str = ""
    source: str | None = None
    rule: str = ""
    """That of the last step that made or changed its node."""
    is_wrong: bool = False

    @property
    def noise_rank(self) -> tuple[float, float]:
        """The noisiest value has the lowest. Wrong ones come before all others, and rank alike."""
        return (
            (-math.inf, -math.inf)
            if self.is_wrong
            else (self.local.snr if self.local else math.inf, self.accumulated.snr)
        )


@dataclass(frozen=True)
class Pairing:
    position: int
    values: dict[Site, PairedValue]
    """By site in the candidate, in the order in which they were computed."""
    unpaired: list[Site]
    """The tensors that were computed and stand for none of the reference's."""
    stopped: str = ""
    """Why the candidate's run ended early, if it did."""

    @property
    def first_divergence(self) -> PairedValue | None:
        return next((value for value in self.values.values() if value.diverges), None)


@dataclass(frozen=True)
class ValueTriple:
    eager: Any
    optimized: Any
    difference: Tensor | None
    """Optimized less eager, dequantized and in double precision; None if their shapes differ."""


def pair_values(
    journal: Journal,
    position: int,
    arguments: Sequence[Any],
    settings: RunSettings | None = None,
    progress: Progress = quietly,
    evaluator: Evaluator | None = None,
) -> Pairing:
    """The pairs are those of the local judge, and so are their local errors. A check's `evaluator` has them."""
    with journal.visiting(journal.position):
        pairs = _Pairs(Runs(journal, arguments, settings or RunSettings(), evaluator), position, progress)
        accumulated: dict[Term, Error] = {}

        def accumulate(term: Term) -> None:
            if (match := pairs.alignment.matches.get(term)) and term in pairs.wanted:
                accumulated[term] = EXACT if match.reference is term else measure(*pairs.values_of(term))

        pairs.alignment.on_visit = accumulate
        wrong = pairs.align()
        diverging = wrong or set(pairs.judgement.lossy())
        journal.seek(position)
        origins = {site: value.node.origin for site, value in flatten(journal.program).values.items()}
        rules = {node: step.rule for step in journal.steps[:position] for ids in step.touched()[:2] for node in ids}
        found: dict[Site, PairedValue] = {}
        # A result that is wrong is so because of any earlier fault, and is only of interest without one.
        for visit in pairs.visits(at_end=bool(wrong) and wrong <= pairs.alignment.targets.keys()):
            finding, value = pairs.alignment.matches[visit.term].finding, journal.program.values[visit.site[-1]]
            origin = origins.get(visit.site, Origin())
            paired = PairedValue(
                visit.site,
                visit.eager_site,
                f"{value.node.kind} {value!r}",
                accumulated[visit.term],
                finding.error,
                visit.term in diverging,
                visit.number,
                visit.term.layout is not None,
                origin.scope,
                source_of([origin]),
                rules.get(value.node.id, ""),
                visit.term in wrong,
            )
            found[visit.site] = max(
                found.get(visit.site, paired), paired, key=lambda v: (v.diverges, v.accumulated.max_error)
            )
        unpaired = [site for site, terms in pairs.tape.values.items() if site not in found and terms[0].layout]
        return Pairing(position, found, unpaired, pairs.stopped)


def fetch_pair(
    journal: Journal,
    position: int,
    arguments: Sequence[Any],
    site: Site,
    settings: RunSettings | None = None,
    visit: int = 0,
) -> ValueTriple:
    """The value at a site of the candidate and its counterpart, as they were when computed."""
    with journal.visiting(journal.position):
        pairs = _Pairs(Runs(journal, arguments, settings or RunSettings()), position, quietly)
        pairs.align()
        found = next((each for each in pairs.visits(at_end=True) if (each.site, each.number) == (site, visit)), None)
        if found is None:
            raise InspectorError(
                "this value has no twin in the eager run: a rewrite made it up, or it was not computed"
            )
        eager, value = pairs.values_of(found.term)
    with np.errstate(all="ignore"):
        difference = Tensor.of(numbers(value) - numbers(eager)) if shape(value) == shape(eager) else None
    return ValueTriple(eager, value, difference)


class _Visit(NamedTuple):
    site: Site
    number: int
    term: Term
    eager_site: Site


class _Pairs:
    """Both runs, aligned. The steps' provenance only suggests a counterpart where the numbers show none."""

    def __init__(self, runs: Runs, position: int, progress: Progress) -> None:
        self._progress = progress
        progress("Running the reference", 0, 3)
        reference, places, self.stopped = runs.reference, {}, ""
        progress("Running the optimized program", 1, 3)
        recorder = Recorder(runs.program(position), runs.evaluator)
        try:
            seen = runs.run(
                position, runs.arguments_at(position), [], reference.seen.attributes, recorder=recorder
            ).seen
            places = renamed_places(reference.seen, seen)
        except RunError as error:
            self.stopped = str(error)
        self.tape, self._theirs = recorder.tape, reference.tape.values
        self._ancestors = dict(self._by_provenance(Lineage(runs.journal, position)))
        hints = {
            self.tape.values[site][own]: self._theirs[at][visit] for (site, own), (at, visit) in self._ancestors.items()
        }
        self.judgement = Judgement(reference.tape, self.tape, runs.evaluator, places, hints)
        self.alignment = self.judgement.alignment
        self.wanted = {*(term for terms in self.tape.values.values() for term in terms), *self.alignment.targets}

    def _by_provenance(self, lineage: Lineage) -> Iterator[tuple[tuple[Site, int], tuple[Site, int]]]:
        """Copies of one value, as unrolling makes, stand for its successive visits."""
        visits: Counter[Ancestor] = Counter()
        for site, terms in self.tape.values.items():
            if ancestor := lineage.ancestor(site):
                for own in range(min(len(terms), len(self._theirs.get(ancestor.site, ())) - visits[ancestor])):
                    yield (site, own), (ancestor.site, visits[ancestor] + own)
                visits[ancestor] += len(terms)

    def align(self) -> set[Term]:
        """Returns the terms that are wrong."""
        self._progress("Running each rewrite on the reference's operands", 2, 3)
        self.alignment.run()
        for _ in islice(self.judgement.faults(), _MOST_CONFIRMED):
            pass
        return set(self.alignment.doubts) - self.judgement.dismissed

    def visits(self, at_end: bool) -> Iterator[_Visit]:
        matches, lost = self.alignment.matches, self.judgement.dismissed - set(self.judgement.lossy())
        sites = {term: site for site, terms in reversed(self._theirs.items()) for term in terms}
        for site, terms in self.tape.values.items():
            for own, term in enumerate(terms):
                if term in matches and term not in lost:
                    at, visit = self._ancestors.get((site, own), ((), own))
                    is_as_traced = bool(at) and self._theirs[at][visit] is matches[term].reference
                    eager_site = at if is_as_traced else sites.get(matches[term].reference) or at or site
                    yield _Visit(site, visit, term, eager_site)
        own_sites = {term: site for site, terms in reversed(self.tape.values.items()) for term in terms}
        for result in self.alignment.targets if at_end else ():
            written = result.inputs[0]
            while written not in own_sites and written.inputs:
                written = written.inputs[0]
            if result in matches and (site := own_sites.get(written, ())):
                yield _Visit(site, AT_END, result, self._ancestors.get((site, 0), (site,))[0])

    def values_of(self, term: Term) -> tuple[Any, Any]:
        """The reference's value, and the candidate's in the same shape."""
        match, evaluator = self.alignment.matches[term], self.alignment.evaluator
        expected, actual = evaluator.value(match.reference), evaluator.value(term)
        axes = match.region.axes if match.region else None
        if (
            isinstance(actual, Tensor)
            and isinstance(expected, Tensor)
            and actual.numel == expected.numel
            and (axes or actual.sizes != expected.sizes)
        ):
            array = actual.to_numpy()
            actual = Tensor.of((array.transpose(axes) if axes else array).reshape(expected.sizes), actual.device)
        return expected, actual
