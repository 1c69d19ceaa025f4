"""The check of gradients, once the results agree: the end of every pass, then bisection in the first bad one."""

from collections.abc import Collection
from dataclasses import replace

from inspector.bridge.gradients.comparing import difference
from inspector.bridge.gradients.computing import Gradients, gradients_of
from inspector.debug.check import Blame, Report
from inspector.debug.placing import modules_of, origins_of_step, source_of
from inspector.debug.verdicts import Comparison, Verdict
from inspector.errors import CannotRunError, InspectorError, RunError, counted
from inspector.ir.journal import Journal
from inspector.ir.program import Program
from inspector.ir.types import TensorType


def with_gradients(journal: Journal, report: Report, frozen: Collection[str] = ()) -> Report:
    """The report, with the first step that changes a gradient to blame if there is one."""
    lossy = min((point.position for point in report.points if point.verdict is Verdict.LOSSY), default=None)
    ends = sorted({min(run.end, report.end.position) for run in journal.passes if run.end > run.start})
    left_out = [] if lossy is None else [f"gradients from step {lossy:,} on, as the program is quantized"]
    with journal.visiting(0):
        judge, good = _GradientJudge(journal, report, frozen), 0
        for end in (end for end in ends if lossy is None or end < lossy):
            if judge.at(end):
                while end - good > 1:
                    middle = (good + end) // 2
                    good, end = (good, middle) if judge.at(middle) else (middle, end)
                evidence = judge.at(end)
                assert evidence is not None
                return replace(report, verdict=evidence.verdict, first_bad=_blame(journal, evidence))
            good = end
    if judge.replaced:
        names = counted(len(judge.replaced), "parameter")
        left_out.append(f"the gradients of {names} that the passes replaced, such as {min(judge.replaced).split()[1]}")
    compared = sum(
        found is not None and name not in judge.replaced for name, found in judge.reference(True).by_name.items()
    )
    inputs = [*report.coverage.inputs, f"and backward, {counted(compared, 'gradient')}"]
    return replace(
        report, coverage=replace(report.coverage, inputs=inputs, unpaired=[*report.coverage.unpaired, *left_out])
    )


def _blame(journal: Journal, evidence: Comparison) -> Blame:
    number = evidence.position
    stage, origins = journal.stage_of(number), origins_of_step(journal, number)
    run, place = journal.passes[stage], (modules_of(origins), source_of(origins))
    return Blame(stage, run.name, number, evidence, journal.step(number).rule, run.phase, *place)


class _GradientJudge:
    """It works in float64, where rounding hides nothing, unless an operator does not run there."""

    def __init__(self, journal: Journal, report: Report, frozen: Collection[str]) -> None:
        self._journal, self._arguments, self._frozen = journal, report.arguments, frozen
        self._references: dict[bool, Gradients] = {}
        self._judged: dict[int, Comparison | None] = {}
        self.replaced: set[str] = set()
        self.reference(True)

    def reference(self, is_wide: bool) -> Gradients:
        if is_wide not in self._references:
            try:
                self._references[is_wide] = self._run(0, is_wide)
            except RunError as error:
                if not is_wide:
                    raise InspectorError(
                        f"the gradients of the program as loaded cannot be computed: {error}"
                    ) from error
                self._references[is_wide] = self.reference(False)
        return self._references[is_wide]

    def at(self, position: int) -> Comparison | None:
        """None if the gradients agree."""
        if position not in self._judged:
            self._judged[position] = self._judge(position, self.reference(True) is not self._references.get(False))
        return self._judged[position]

    def _judge(self, position: int, is_wide: bool) -> Comparison | None:
        try:
            found = self._run(position, is_wide)
        except CannotRunError as error:
            raise InspectorError(f"the gradients after step {position:,} cannot be computed: {error}") from error
        except RunError as error:
            if is_wide:
                return self._judge(position, False)
            return Comparison(
                position, Verdict.BROKEN, f"with gradients on, the program fails: {error}", site=error.site
            )
        reference = self.reference(is_wide)
        # A pass that merges weights leaves new parameters in their place, whose gradients have no counterpart.
        with self._journal.visiting(position):
            replaced = found.unread - reference.unread if _has_new_parameters(self._journal.program) else set()
        self.replaced |= replaced
        reason = difference(reference, found, replaced)
        return Comparison(position, Verdict.DIFFERENT, reason) if reason else None

    def _run(self, position: int, is_wide: bool) -> Gradients:
        with self._journal.visiting(position):
            return gradients_of(self._journal.program, self._arguments, is_wide, self._frozen)


def _has_new_parameters(program: Program) -> bool:
    constants = (node.output.type for node in program.graph.walk() if node.kind == "prim::Constant")
    return any(isinstance(type_, TensorType) and type_.requires_grad for type_ in constants)
