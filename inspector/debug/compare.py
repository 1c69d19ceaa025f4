"""The program at a position of its journal, run beside the program as loaded."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from inspector.debug import compare_outputs
from inspector.debug.graph_diff.lineage import CAPTURE_RULE
from inspector.debug.numerics.error_bounds import MARGIN, Allowance
from inspector.debug.numerics.measures import measure
from inspector.debug.numerics.perturbation import Scheme, quantized_operators, scheme_of
from inspector.debug.observing import Observation, observe
from inspector.debug.verdicts import Comparison, Pair, Progress, Verdict, quietly
from inspector.debug.watching import BlockWatcher, TypeWatcher
from inspector.errors import CannotRunError, InspectorError, RunError
from inspector.ir.graph import CALLS
from inspector.ir.journal import Journal, PassRun, Status
from inspector.ir.program import Program
from inspector.ir.verifier import verify
from inspector.passes.table import PASSES
from inspector.runtime.interpreter import Hook
from inspector.runtime.running import RunSettings


class ReferenceRaises(InspectorError):
    """The program as loaded raises on these inputs, so there is nothing to compare with."""

    site: tuple[int, ...] | None = None


def compare(
    journal: Journal,
    position: int,
    arguments: Sequence[Any],
    settings: RunSettings | None = None,
    tolerance: float | None = None,
    progress: Progress = quietly,
) -> Comparison:
    """Both runs side by side. `tolerance`, a share of each result's largest magnitude, overrides what is measured."""
    with Judge(journal, arguments, settings, tolerance, progress) as judge:
        return judge.at(position)


class Judge:
    """Compares positions of one journal on one set of inputs, and runs nothing twice.

    It moves the journal; used in a `with`, it puts it back.
    """

    def __init__(
        self,
        journal: Journal,
        arguments: Sequence[Any],
        settings: RunSettings | None = None,
        tolerance: float | None = None,
        progress: Progress = quietly,
    ) -> None:
        self.journal, self.arguments, self.settings = journal, arguments, settings or RunSettings()
        self.tolerance, self.progress = tolerance, progress
        self.blocks, self._types = BlockWatcher(), TypeWatcher()
        self.judged: dict[int, Comparison] = {}
        self.expected_work = 1
        """How many positions the caller means to judge, for the progress; 0 if that would say nothing."""
        self.on_judged: Callable[[Comparison], object] | None = None
        self._home = journal.position
        self._baselines: dict[int, Observation] = {}
        self._allowances: dict[tuple[int, Scheme | None], Allowance] = {}
        self._quantizing: list[PassRun] | None = None

    def __enter__(self) -> Judge:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # Ctrl-C may have landed in the middle of an edit.
        if kind is not KeyboardInterrupt:
            self.journal.seek(self._home)

    @property
    def reference(self) -> Observation:
        return self._baseline(0)

    @property
    def unchecked_aspects(self) -> list[str]:
        """What the reference's own types get wrong on these inputs, and so is held against no step."""
        return list(self._types.found)

    @property
    def quantizing_passes(self) -> list[PassRun]:
        if self._quantizing is None:
            self._quantizing = [run for run in self.journal.passes if run.end > run.start and self._quantizes(run)]
        return self._quantizing

    def at(self, position: int) -> Comparison:
        if position not in self.judged:
            self._baseline(0)
            self.judged[position] = self._chained(position)
            if self.on_judged:
                self.on_judged(self.judged[position])
        return self.judged[position]

    def _chained(self, position: int) -> Comparison:
        """A quantizing step is held to the last float program, and a later step to the quantized one."""
        earlier = [run for run in self.quantizing_passes if run.start < position]
        if not earlier:
            return self._against(0, position, None)
        is_quantizing = position <= earlier[-1].end
        anchor = earlier[0].start if is_quantizing else earlier[-1].end
        before = self.at(anchor)
        if before.verdict is Verdict.BROKEN:
            return replace(before, position=position)
        own = self._against(anchor, position, scheme_of(self._program(position)) if is_quantizing else None)
        if own.verdict is Verdict.BROKEN or anchor == 0:
            return own
        inherited = {pair.place: pair for pair in before.pairs}
        pairs = [_rebased(pair, inherited.get(pair.place)) for pair in own.pairs]
        reason = before.reason
        if own.verdict >= before.verdict:
            reason = own.reason + ("" if is_quantizing else f", against the quantized program of step {anchor}")
        return Comparison(position, max(own.verdict, before.verdict), reason, pairs, None, own.unpaired)

    def _against(self, anchor: int, position: int, scheme: Scheme | None) -> Comparison:
        expected = self._baseline(anchor)
        seen = expected if position == anchor else self._observe(position, expected)
        return seen if isinstance(seen, Comparison) else self._weighed(anchor, position, scheme, seen)

    def against_reference(self, seen: Observation) -> Comparison:
        """A run that was made elsewhere, as in PyTorch, beside the program as loaded."""
        return self._weighed(0, 0, None, seen)

    def _weighed(self, anchor: int, position: int, scheme: Scheme | None, seen: Observation) -> Comparison:
        expected = self._baseline(anchor)
        if self.tolerance is not None:
            pairs, unpaired = compare_outputs.weigh(expected, seen, compare_outputs.within_tolerance(self.tolerance))
            return _summary(position, pairs, unpaired, "the tolerance")
        pairs, unpaired = compare_outputs.weigh(expected, seen, compare_outputs.within_ulps)
        if _any_bad(pairs):
            pairs = self._measured(anchor, position, None, seen)
        if _any_bad(pairs) and scheme:
            loose = zip(pairs, self._measured(anchor, position, scheme, seen), strict=True)
            pairs = [replace(b, verdict=max(b.verdict, Verdict.LOSSY)) if a.verdict.is_bad else a for a, b in loose]
        return _summary(position, pairs, unpaired, "rounding")

    def _measured(self, anchor: int, position: int, scheme: Scheme | None, seen: Observation) -> list[Pair]:
        expected = self._baseline(anchor)
        if (anchor, scheme) not in self._allowances:
            program = self._program(anchor)
            self._allowances[anchor, scheme] = Allowance(program, self.arguments, self.settings, expected, scheme)
        allowance = self._allowances[anchor, scheme]
        allowed = compare_outputs.within_bounds(allowance.bounds)
        while _any_bad(pairs := compare_outputs.weigh(expected, seen, allowed)[0]) and not allowance.is_complete:
            self._report(f"Measuring what {'quantization' if scheme else 'rounding'} accounts for")
            self.journal.seek(anchor)
            allowance.refine()
        if _any_bad(pairs) and allowance.decisions and position:
            steered = self._observe(position, expected, [allowance.decisions.steerer(2 * MARGIN)])
            if isinstance(steered, Observation):
                again = {pair.place: pair for pair in compare_outputs.weigh(expected, steered, allowed)[0]}
                pairs = [_excused(pair, again.get(pair.place)) for pair in pairs]
        errors = {place: bound.float64_error for place, bound in allowance.bounds.items()}
        return [replace(pair, float64_error=errors.get(pair.place)) for pair in pairs]

    def _observe(self, position: int, expected: Observation, hooks: Sequence[Hook] = ()) -> Observation | Comparison:
        """What the run shows, or the finding that the program is broken."""
        self._report(f"Running step {position:,}")
        program, step, types = self._program(position), self.journal.step(position), TypeWatcher()
        failed = next((step for step in self.journal.steps[:position] if step.status is Status.FAILED), None)
        if failed and failed.rule == CAPTURE_RULE:
            return Comparison(position, Verdict.DIFFERENT, failed.reason)
        if failed:
            site = None if failed.subject is None else (failed.subject,)
            return Comparison(position, Verdict.BROKEN, f"the rewrite failed: {failed.reason}", site=site)
        if flaw := verify(program, every_function=any(node.kind in CALLS for node in program.graph.walk())):
            site = (flaw.node.id,) if flaw.node else None
            return Comparison(position, Verdict.BROKEN, f"the program is not well formed: {flaw}", site=site)
        try:
            seen = observe(program, self.arguments, self.settings, [*hooks, types], expected.attributes)
        except CannotRunError:
            raise
        except RunError as error:
            return Comparison(position, Verdict.BROKEN, f"the program raises: {error}", site=error.site)
        for aspect, contradiction in types.found.items():
            if aspect not in self._types.found and not step.provisional:
                return Comparison(position, Verdict.BROKEN, contradiction.message, site=contradiction.site)
        return seen

    def _baseline(self, position: int) -> Observation:
        if position not in self._baselines:
            self._report("Running the reference")
            hooks: list[Hook] = [] if position else [self.blocks, self._types]
            try:
                self._baselines[position] = observe(self._program(position), self.arguments, self.settings, hooks)
            except CannotRunError:
                raise
            except RunError as error:
                refusal = ReferenceRaises(f"the program as loaded raises on these inputs: {error}")
                refusal.site = error.site
                raise refusal from error
        return self._baselines[position]

    def _quantizes(self, run: PassRun) -> bool:
        if run.name in PASSES:
            return bool(PASSES[run.name].quantizes)
        # Of a file or of someone else's pass, all that is known is what it did.
        before = quantized_operators(self._program(run.start))
        return bool(set(quantized_operators(self._program(run.end))) - set(before))

    def _program(self, position: int) -> Program:
        self.journal.seek(position)
        return self.journal.program

    def _report(self, text: str) -> None:
        self.progress(text, len(self.judged), self.expected_work and max(self.expected_work, len(self.judged) + 1))


def _any_bad(pairs: list[Pair]) -> bool:
    return any(pair.verdict.is_bad for pair in pairs)


def _excused(pair: Pair, steered: Pair | None) -> Pair:
    if not pair.verdict.is_bad or steered is None or steered.verdict.is_bad:
        return pair
    reason = f"{pair.place} differs only because a near tie, as in a floor or an argmax, fell the other way"
    return replace(pair, verdict=Verdict.SAME, reason=reason, excess=steered.excess)


def _rebased(pair: Pair, earlier: Pair | None) -> Pair:
    """A pair that was judged against a later program, with the eager value in that one's place."""
    if earlier is None:
        return pair
    error = measure(earlier.eager, pair.optimized)
    worse = pair if pair.verdict >= earlier.verdict else earlier
    return replace(worse, eager=earlier.eager, optimized=pair.optimized, max_error=error.max_error, snr=error.snr)


def _summary(position: int, pairs: list[Pair], unpaired: list[str], measure_name: str) -> Comparison:
    worst = max(pairs, key=lambda pair: (pair.verdict, bool(pair.reason), pair.max_error), default=None)
    if worst is None or not (worst.max_error or worst.verdict):
        return Comparison(position, Verdict.SAME, "every value is identical", pairs, None, unpaired)
    cause = "quantization" if worst.verdict is Verdict.LOSSY else measure_name
    reason = worst.reason or f"the largest error is {worst.max_error:.3g}, which {cause} accounts for"
    return Comparison(position, worst.verdict, reason, pairs, None, unpaired)
