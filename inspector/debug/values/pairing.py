"""Intermediate values of the optimized run, each beside the eager value that it stands for."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from inspector.debug.graph_diff.lineage import STAGE_RULE, Ancestor, Lineage, reaching_results
from inspector.debug.numerics.measures import (
    Error,
    describe,
    few_ulps,
    is_numeric,
    largest_finite,
    magnitudes,
    measure,
    numbers,
    shape,
    snapshot,
)
from inspector.debug.verdicts import Progress, quietly
from inspector.errors import InspectorError, RunError
from inspector.ir.copying import flatten
from inspector.ir.families import CONSTRUCTORS
from inspector.ir.graph import Graph, Node, Site
from inspector.ir.journal import Journal
from inspector.ir.tensor import PerTensor, Tensor
from inspector.runtime.running import RunSettings, run
from inspector.runtime.structure import Results

_VISITS = 32
"""How many trips of a loop, or calls, are compared for one value."""

_GROSS_SNR, _CLOSE_SNR = 20.0, 80.0
"""In decibels. An error as large as the first does not shrink to the second by itself."""

AT_END = -1
"""In place of a visit: a result or an input as the last call left it."""

_NOT_COMPUTED = frozenset({"prim::Constant", "prim::GetAttr"})


@dataclass(frozen=True)
class PairedValue:
    """For a value that is computed several times, the errors are the worst, and `visit`, from 0, says when."""

    site: Site
    eager_site: Site
    label: str
    accumulated: Error
    local: Error | None = None
    """The error of its node alone, given the eager run's operands; None if that run did not reach it."""
    diverges: bool = False
    """Whether the local error is more than one operator's rounding."""
    visit: int = 0
    is_tensor: bool = True

    @property
    def noise_rank(self) -> tuple[float, float]:
        """The noisiest value has the lowest."""
        return self.local.snr if self.local else math.inf, self.accumulated.snr


@dataclass(frozen=True)
class Pairing:
    position: int
    values: dict[Site, PairedValue]
    """By site in the optimized program, in the order in which they were computed."""
    unpaired: list[Site]
    """The tensors that were computed and stand for no eager one."""
    stopped: str = ""
    """Why the optimized run ended early, if it did."""

    @property
    def first_divergence(self) -> PairedValue | None:
        return next((value for value in self.values.values() if value.diverges), None)


@dataclass(frozen=True)
class ValueTriple:
    eager: Any
    optimized: Any
    difference: Tensor | None
    """Optimized less eager, dequantized and in double precision; None if their shapes differ."""


Meeting = Callable[[Site, Node, Site, int, Any, Any], Any]
"""Told a value's site, its node, the eager site, the visit, and the eager and optimized values; returns the latter."""


def pair_values(
    journal: Journal,
    position: int,
    arguments: Sequence[Any],
    settings: RunSettings | None = None,
    progress: Progress = quietly,
) -> Pairing:
    """Three runs: eager, optimized, and optimized with every paired value set to the eager one once it is measured."""
    found: dict[Site, PairedValue] = {}
    local: dict[Site, tuple[bool, Error]] = {}
    far: set[Site] = set()
    at_end: dict[Site, PairedValue] = {}

    def accumulate(site: Site, node: Node, eager_site: Site, visit: int, eager: Any, value: Any) -> Any:
        error = measure(eager, value)
        if visit == AT_END:
            if site in found:
                at_end[site] = replace(found[site], accumulated=error, visit=AT_END)
            return value
        if _beyond_rounding(eager, value, error):
            far.add(site)
        if site not in found or error.max_error > found[site].accumulated.max_error:
            label = f"{node.kind} {journal.program.values[site[-1]]!r}"
            found[site] = PairedValue(site, eager_site, label, error, visit=visit, is_tensor=isinstance(value, Tensor))
        return value

    def isolate(site: Site, node: Node, eager_site: Site, visit: int, eager: Any, value: Any) -> Any:
        error = measure(eager, value)
        seen = _beyond_rounding(eager, value, error), error
        if visit == AT_END:
            if site in at_end:
                at_end[site] = replace(at_end[site], diverges=seen[0], local=error)
            return value
        local[site] = max(local.get(site, seen), seen)
        return _overwritten(value, eager) if error.max_error else value

    progress("Running the reference", 0, 3)
    with _runs(journal, position, arguments, settings, None) as runs:
        progress("Running the optimized program", 1, 3)
        stopped = runs.optimized(accumulate)
        progress("Running each node on the reference's operands", 2, 3)
        runs.optimized(isolate)
        if any(step.inferred or step.rule == STAGE_RULE for step in journal.steps[:position]):
            # Two values that differ, with no effect on what follows, were matched by mistake.
            gross = {site[-1] for site in far if found[site].accumulated.snr < _GROSS_SNR}
            agreeing = {site[-1] for site, value in found.items() if value.accumulated.snr > _CLOSE_SNR}
            reaching = reaching_results(journal.program.graph, agreeing)
            found = {site: value for site, value in found.items() if site[-1] not in gross or site[-1] in reaching}
    for site in found.keys() & local.keys():
        found[site] = replace(found[site], diverges=local[site][0] and site in far, local=local[site][1])
    if not any(value.diverges for value in found.values()):
        # A lost or an extra write spoils a value that was right when it was computed.
        found |= {site: value for site, value in at_end.items() if value.diverges and site in found}
    return Pairing(position, found, [site for site in runs.tensors if site not in found], stopped)


def fetch_pair(
    journal: Journal,
    position: int,
    arguments: Sequence[Any],
    site: Site,
    settings: RunSettings | None = None,
    visit: int = 0,
) -> ValueTriple:
    """The value at a site of the optimized program and its eager twin, as they were when computed."""
    found: list[tuple[Any, Any]] = []

    def keep(at: Site, node: Node, eager_site: Site, count: int, eager: Any, value: Any) -> Any:
        if at == site and count == visit and not found:
            found.append((eager, snapshot(value)))
        return value

    with _runs(journal, position, arguments, settings, site) as runs:
        runs.optimized(keep)
    if not found:
        raise InspectorError("this value has no twin in the eager run: a rewrite made it up, or it was not computed")
    eager, value = found[0]
    with np.errstate(all="ignore"):
        difference = Tensor.of(numbers(value) - numbers(eager)) if shape(value) == shape(eager) else None
    return ValueTriple(eager, value, difference)


class _Runs:
    def __init__(self, journal: Journal, position: int, arguments: Sequence[Any], settings: RunSettings | None) -> None:
        self._journal, self._position, self._arguments, self._settings = journal, position, arguments, settings
        self._ancestor = cache(Lineage(journal, position).ancestor)
        self._eager: dict[Site, list[Any]] = defaultdict(list)
        self._lasting = set(_lasting(journal.program.graph))
        self._eager_at_end: dict[Site, Any] = {}
        self.tensors: dict[Site, None] = {}

    def eager(self, only: Site | None) -> None:
        program = self._journal.program
        sites = [only] if only else flatten(program).values
        wanted = {ancestor.site for site in sites if (ancestor := self._ancestor(site))}
        lasting = {ancestor.site for site in self._lasting if (ancestor := self._ancestor(site))}

        def keep(site: Site, node: Node, arguments: Sequence[Any], results: Results) -> None:
            for output, result in zip(node.outputs, results, strict=True):
                at = (*site[:-1], output.id)
                if at in wanted and is_numeric(result) and len(self._eager[at]) < _VISITS:
                    self._eager[at].append(snapshot(result))
                if at in lasting and isinstance(result, Tensor):
                    self._eager_at_end[at] = result

        self._journal.seek(0)
        run(program, self._arguments, self._settings, [keep])
        self._journal.seek(self._position)

    def optimized(self, meet: Meeting) -> str:
        visits: Counter[Ancestor] = Counter()
        lasting: dict[Site, tuple[Node, Site, Any]] = {}

        def hook(site: Site, node: Node, arguments: Sequence[Any], results: Results) -> Results | None:
            if node.kind in _NOT_COMPUTED or (node.kind == "prim::Param" and node.parent is None and len(site) > 1):
                return None
            results = list(results)
            for index, (output, result) in enumerate(zip(node.outputs, results, strict=True)):
                at = (*site[:-1], output.id)
                if isinstance(result, Tensor):
                    self.tensors[at] = None
                if is_numeric(result) and (ancestor := self._ancestor(at)):
                    visit, twins = visits[ancestor], self._eager.get(ancestor.site, ())
                    visits[ancestor] += 1
                    if visit < len(twins):
                        results[index] = meet(at, node, ancestor.site, visit, twins[visit], result)
                    if at in self._lasting and ancestor.site in self._eager_at_end:
                        lasting[at] = node, ancestor.site, results[index]
            return results

        try:
            run(self._journal.program, self._arguments, self._settings, [hook])
        except RunError as error:
            return str(error)
        for site, (node, eager_site, value) in lasting.items():
            meet(site, node, eager_site, AT_END, self._eager_at_end[eager_site], value)
        return ""


def _lasting(graph: Graph) -> Iterator[Site]:
    """The values that the caller can see after a call."""
    pending = [*graph.parameters, *graph.results]
    for value in pending:
        yield (value.id,)
        if value.node.kind in CONSTRUCTORS:
            pending += value.node.inputs


@contextmanager
def _runs(
    journal: Journal, position: int, arguments: Sequence[Any], settings: RunSettings | None, only: Site | None
) -> Iterator[_Runs]:
    home = journal.position
    try:
        runs = _Runs(journal, position, arguments, settings)
        runs.eager(only)
        yield runs
    finally:
        journal.seek(home)


def _beyond_rounding(eager: Any, value: Any, error: Error) -> bool:
    if describe(eager) != describe(value) and not (isinstance(value, Tensor) and value.quantizer):
        return True
    return error.max_error > 0 and error.max_error > few_ulps(eager) * largest_finite(magnitudes(eager))


def _overwritten(value: Any, eager: Any) -> Any:
    """The value with the eager contents. A tensor is written in place, so that its views follow."""
    if not isinstance(value, Tensor) or not isinstance(eager, Tensor):
        return eager if type(value) is type(eager) else value
    if value.sizes == eager.sizes and value.dtype.is_complex >= eager.dtype.is_complex:
        if value.quantizer is None:
            value.writable()[...] = eager.to_numpy()
        elif isinstance(value.quantizer, PerTensor):
            limits = np.iinfo(value.dtype.numpy)
            steps = np.rint(np.nan_to_num(numbers(eager)) / value.quantizer.scale) + value.quantizer.zero_point
            value.writable()[...] = np.clip(steps, limits.min, limits.max)
    return value
