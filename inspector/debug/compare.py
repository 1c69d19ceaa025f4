"""The verdict on one position of a journal: each rewrite where it is made, and then the whole results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from inspector.debug import compare_outputs as outputs
from inspector.debug.end_to_end import EndToEnd, summary
from inspector.debug.local.evaluator import Evaluator
from inspector.debug.local.judgement import Judgement, Origins
from inspector.debug.local.tape import Moment
from inspector.debug.losses import faulty_verdict, lossy_verdict
from inspector.debug.numerics.measures import decibels, epsilon
from inspector.debug.observing import Observation
from inspector.debug.real_runs import of_real_run, real_observation
from inspector.debug.runs import Ran, Runs
from inspector.debug.verdicts import Comparison, LocalError, Pair, Progress, Verdict, quietly
from inspector.errors import CannotRunError
from inspector.ir.copying import flatten
from inspector.ir.families import precision_of
from inspector.ir.graph import Origin, Site
from inspector.ir.journal import Journal
from inspector.passes.table import PASSES
from inspector.runtime.planned import plan_of
from inspector.runtime.running import RunSettings

_MOST_STEERED_RUNS = 12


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

    It moves the journal; used in a `with`, it puts it back. With a `min_snr`, a narrower float counts as quantization.
    """

    def __init__(
        self,
        journal: Journal,
        arguments: Sequence[Any],
        settings: RunSettings | None = None,
        tolerance: float | None = None,
        progress: Progress = quietly,
        min_snr: float | None = None,
        evaluator: Evaluator | None = None,
    ) -> None:
        self.journal, self.arguments, self.settings = journal, arguments, settings or RunSettings()
        self.tolerance, self.progress, self.min_snr = tolerance, progress, min_snr
        self.runs = Runs(journal, arguments, self.settings, evaluator)
        self.judged: dict[int, Comparison] = {}
        self.expected_work = 1
        """How many positions the caller means to judge, for the progress; 0 if that would say nothing."""
        self.on_judged: Callable[[Comparison], object] | None = None
        self.is_hasty = False
        """Whether to leave a layer's last few bits of float32 unmeasured. It is set once results plainly differ."""
        self._is_by_pass = False
        self._home = journal.position
        self._ends = sorted({run.end for run in journal.passes if run.end > run.start})
        self._ran: dict[int, Ran] = {}
        self._whole = EndToEnd(self.runs, self._report)

    def __enter__(self) -> Judge:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # Ctrl-C may have landed in the middle of an edit.
        if kind is not KeyboardInterrupt:
            self.journal.seek(self._home)

    def on(self, arguments: Sequence[Any]) -> Judge:
        """A judge of other inputs. The blocks that it runs count as covered."""
        judge = Judge(self.journal, arguments, self.settings, self.tolerance, self.progress, self.min_snr)
        judge.runs.blocks = self.runs.blocks
        return judge

    @property
    def reference(self) -> Observation:
        return self._run_of(0).seen

    @property
    def unchecked_aspects(self) -> list[str]:
        """What the reference's own types get wrong on these inputs, and so is held against no step."""
        return list(self.runs.types.found)

    def judge_by_pass(self) -> None:
        """From now on judge each pass against the one before it, and not all of them at once against the reference."""
        if not self._is_by_pass:
            self._is_by_pass = True
            self.judged = {at: found for at, found in self.judged.items() if not self._ends or at <= self._ends[0]}

    def at(self, position: int) -> Comparison:
        if position not in self.judged:
            self._run_of(0)
            found = self.judged[position] = self.runs.failure(position) or self._compared(position)
            if self.on_judged and found.is_judged:
                self.on_judged(found)
        return self.judged[position]

    def against_reference(self, seen: Observation) -> Comparison:
        """A run that was made elsewhere, as in PyTorch, beside the program as loaded. Sharing is not compared."""
        seen = replace(seen, shared=self.reference.shared)
        return self._of_real_run(0, 0, seen)

    def with_floor(self, found: Comparison) -> Comparison:
        """A lossy result below the floor is different."""
        if self.min_snr is None or found.verdict is not Verdict.LOSSY or found.snr >= self.min_snr:
            return found
        pairs = [replace(pair, verdict=Verdict.DIFFERENT) if pair.snr < self.min_snr else pair for pair in found.pairs]
        reason = f"below the floor of {self.min_snr:g} dB: {found.reason}"
        return replace(found, verdict=Verdict.DIFFERENT, reason=reason, pairs=pairs)

    def _compared(self, position: int) -> Comparison:
        if not position:
            return summary(0, outputs.weigh(self.reference, self.reference, outputs.FEW_ULPS))
        step, steps = self.journal.step(position), self.journal.steps
        if step.real:
            seen = real_observation(step.real, self.runs.program(0), self.arguments, self.settings, self.reference)
            if seen is None:
                return self._unjudged(position, step.real.why_not or "it was recorded on other inputs")
            is_vouched_for = step.real.agrees_with_eager and self.tolerance is None
            found = self._of_real_run(position, self._anchor(position, by_pass=True), seen, is_vouched_for)
            return of_real_run(found, step.real, is_vouched_for)
        if step.opaque:
            return self._unjudged(position, "its graph means something only to the back end")
        self._report(f"Running step {position:,}")
        try:
            ran = self.runs.candidate(position)
        except CannotRunError as error:
            if not any(each.real or each.opaque for each in steps):
                raise
            return self._unjudged(position, str(error))
        if isinstance(ran, Comparison):
            return ran
        if position in self._ends or step.redraws:
            self._ran[position] = ran
        origin = self._run_of(self._origin(position - 1)).seen
        if step.redraws:
            found = summary(position, outputs.weigh(origin, ran.seen, outputs.TYPES_ONLY))
            reason = "random numbers are drawn in another way from here on, so only the results' types were compared"
            found = (
                found
                if found.verdict.is_bad
                else replace(found, reason=reason, unpaired=[f"step {position:,}: {reason}"])
            )
        elif self.tolerance is not None:
            found = summary(
                position, outputs.weigh(origin, ran.seen, outputs.within_tolerance(self.tolerance)), "the tolerance"
            )
        else:
            found = self._where_made(position, ran)
        unpaired = [*found.unpaired, *outputs.not_compared(origin, ran.seen)]
        return replace(found, unpaired=unpaired, notes=outputs.noted(origin, ran.seen))

    def _where_made(self, position: int, ran: Ran) -> Comparison:
        # A memory plan shows on no tape, so it must not be judged together with a quantizing pass.
        anchor = self._anchor(position, self._is_by_pass, bool(plan_of(self.runs.program(position))))
        before, origin = self._run_of(anchor), self._run_of(self._origin(position))
        inherited = self.at(anchor).losses if anchor in self.judged else []
        pairs = outputs.weigh(origin.seen, ran.seen, outputs.FEW_ULPS)
        plainly_differ = not inherited and _plainly_differ(pairs)
        self.is_hasty |= plainly_differ
        imposed: dict[Moment, Any] = {}
        steered, judgement = ran, self._judgement(before, ran)
        for _ in range(_MOST_STEERED_RUNS):
            if not (
                judgement and judgement.alignment.stopped and (again := self._steered(position, judgement, imposed))
            ):
                break
            steered, judgement = again, self._judgement(before, again)
        gap = judgement.alignment.stopped if judgement else "its run is too long to keep"
        fault, losses = self._errors(judgement, anchor, position, plainly_differ)
        if fault:
            return faulty_verdict(position, pairs, fault)
        quantizes = bool(losses) or (bool(gap) and self._brings_quantized_operators(anchor, position))
        base = anchor if inherited else self._origin(position)

        def weighed(seen: Observation) -> list[Pair]:
            if quantizes:
                return outputs.weigh(
                    self._run_of(base).seen,
                    seen,
                    outputs.ANY_FINITE._replace(admits_narrowing=self._accepts_narrowing(anchor, position)),
                )
            return self._whole.weigh(base, self._run_of(base), seen, is_vouched_for=not gap)

        own = weighed(steered.seen)
        if _any_bad(own) and judgement and (again := self._steered(position, judgement, imposed)):
            own = tied if not _any_bad(tied := weighed(again.seen)) else own
        if _any_bad(own):
            found = summary(position, own)
            if inherited:
                reason = f"{found.reason}, against the quantized program of step {anchor:,}"
                found = replace(found, reason=reason, pairs=_rebased(pairs, own))
        elif quantizes or inherited:
            found = lossy_verdict(position, pairs, [*inherited, *losses], origin.tape)
        else:
            found = summary(position, _rebased(pairs, own), after_ties=bool(imposed))
        if gap and not found.verdict.is_bad:
            remark = f"only the results were compared, and no rewrite where it is made, as {gap}"
            found = replace(found, reason=f"{found.reason}; {remark}", unpaired=[f"step {position:,}: {remark}"])
        return found

    def _judgement(self, before: Ran, after: Ran) -> Judgement | None:
        if not (before.tape.is_whole and after.tape.is_whole):
            return None
        self._report("Judging each rewrite where it is made")
        judgement = Judgement(
            before.tape,
            after.tape,
            self.runs.evaluator,
            outputs.renamed_places(before.seen, after.seen),
            is_hasty=self.is_hasty,
        )
        if any(result.inputs[0] is not target for result, target in judgement.alignment.targets.items()):
            judgement.alignment.run()
        return judgement

    def _steered(self, position: int, judgement: Judgement, imposed: dict[Moment, Any]) -> Ran | None:
        """Another run, in which each near tie falls as on the reference's operands; None if there are no more."""
        decisions = judgement.decisions(self._whole.narrowing_decides)
        if decisions.keys() <= imposed.keys():
            return None
        imposed.update(decisions)
        ran = self.runs.candidate(position, imposed)
        return ran if isinstance(ran, Ran) else None

    def _errors(
        self, judgement: Judgement | None, anchor: int, position: int, results_differ: bool
    ) -> tuple[LocalError | None, list[LocalError]]:
        """The first fault, and else what quantizing lost."""
        if judgement is None:
            return None, []
        ours, theirs = self._origins(position), self._origins(anchor)
        if wrong := next(judgement.faults(results_differ and not judgement.lossy()), None):
            return judgement.described(wrong, ours, theirs), []
        losses = [judgement.described(term, ours, theirs) for term in judgement.lossy()]
        narrowed = [loss for loss in losses if loss.narrowed_to]
        if narrowed and not self._accepts_narrowing(anchor, position):
            return next((loss for loss in narrowed if loss.nodes), narrowed[0]), []
        return None, losses

    def _of_real_run(self, position: int, anchor: int, seen: Observation, is_vouched_for: bool = False) -> Comparison:
        origin = self._run_of(0)
        before = self.judged.get(anchor) if anchor else None
        if self.tolerance is not None:
            found = summary(
                position, outputs.weigh(origin.seen, seen, outputs.within_tolerance(self.tolerance)), "the tolerance"
            )
        elif before and before.losses:
            pairs = self._whole.weigh_quantized(before.pairs, origin.seen, seen)
            found = (
                summary(position, pairs)
                if _any_bad(pairs)
                else lossy_verdict(position, pairs, before.losses, origin.tape)
            )
        elif is_vouched_for:  # No measure of rounding could change the verdict.
            found = summary(position, outputs.weigh(origin.seen, seen, outputs.FEW_ULPS))
        else:
            found = summary(position, self._whole.weigh(0, origin, seen, is_vouched_for=False, looks_for_ties=True))
        return replace(found, unpaired=outputs.not_compared(origin.seen, seen), notes=outputs.noted(origin.seen, seen))

    def _unjudged(self, position: int, why: str) -> Comparison:
        what = "the generated code" if self.journal.step(position).real else f"step {position:,}"
        reason = f"{what} was not run, as {why}"
        return Comparison(position, Verdict.SAME, reason, is_judged=False)

    def _origin(self, position: int) -> int:
        """The position whose results this one's are compared with: 0, unless random numbers were drawn anew since."""
        steps = self.journal.steps
        redrawn = (at for at in range(position, 0, -1) if steps[at - 1].redraws)
        return next((at for at in redrawn if self.at(at).is_judged and at in self._ran), 0)

    def _anchor(self, position: int, by_pass: bool, alone: bool = False) -> int:
        """The position that the rewrites up to this one are judged against: by pass, the last good end of a pass.

        With `alone`, this position's pass is judged by itself, and those before it together if they are good.
        """
        anchor, ends = self._origin(position), [end for end in self._ends if end < position]
        if alone and not by_pass and ends and anchor < ends[-1]:
            by_pass = self.at(ends[-1]).verdict.is_bad or ends[-1] not in self._ran
            anchor = anchor if by_pass else ends[-1]
        for end in ends if by_pass else ():
            if anchor < end and not self.at(end).verdict.is_bad and end in self._ran:
                anchor = end
        return anchor

    def _run_of(self, position: int) -> Ran:
        if not self._ran:
            self._report("Running the reference")
            self._ran[0] = self.runs.reference
        return self._ran[position]

    def _accepts_narrowing(self, anchor: int, position: int) -> bool:
        names = (run.name.partition("{")[0] for run in self.journal.passes if run.start < position and run.end > anchor)
        return self.min_snr is not None or any(name in PASSES and PASSES[name].quantizes for name in names)

    def _brings_quantized_operators(self, anchor: int, position: int) -> bool:
        before, after = (
            {
                node.kind
                for graph in self.runs.program(at).functions.values()
                for node in graph.walk()
                if precision_of(node.kind)
            }
            for at in (anchor, position)
        )
        return bool(after - before)

    def _origins(self, position: int) -> Origins:
        @cache
        def table() -> dict[Site, Origin]:
            return {site: node.origin for site, node in flatten(self.runs.program(position)).nodes.items()}

        return lambda site: table().get(site, Origin())

    def _report(self, text: str) -> None:
        self.progress(text, len(self.judged), self.expected_work and max(self.expected_work, len(self.judged) + 1))


def _any_bad(pairs: list[Pair]) -> bool:
    return any(pair.verdict.is_bad for pair in pairs)


def _plainly_differ(pairs: list[Pair]) -> bool:
    return any(0 < epsilon(pair.eager) < 1e-6 and pair.snr < -decibels(2000 * epsilon(pair.eager)) for pair in pairs)


def _rebased(pairs: list[Pair], judged: list[Pair]) -> list[Pair]:
    """The pairs with the reference's values, and the verdicts that they got against another run."""
    by_place = {pair.place: pair for pair in judged}
    verdicts = [by_place.get(pair.place) or replace(pair, verdict=Verdict.SAME, reason="") for pair in pairs]
    return [
        replace(
            pair, verdict=other.verdict, reason=other.reason, excess=other.excess, float64_error=other.float64_error
        )
        for pair, other in zip(pairs, verdicts, strict=True)
    ]
