"""Running the passes on one program and judging them; and, where they are wrong, confirming and reducing that."""

from __future__ import annotations

import re
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from inspector.debug.check import Blame, CheckOptions, Report, check
from inspector.debug.compare import Judge
from inspector.debug.fuzzing.listing import listing, operator_words
from inspector.debug.fuzzing.seeds import rule_of, touched_operators
from inspector.debug.graph_diff.lineage import SPELLING_RULE
from inspector.debug.observing import observe
from inspector.debug.reduction.reduce import Reduction, reduce
from inspector.debug.reduction.script import bug_report, compiler_of, script_of
from inspector.debug.reduction.subgraphs import operator_count
from inspector.debug.runs import ReferenceRaises
from inspector.debug.verdicts import Verdict
from inspector.errors import CannotRunError, InspectorError, RunError
from inspector.formats.recording.construction import blank, construction, duplicate
from inspector.formats.recording.file import Recipe, Recording, write_recording
from inspector.ir.edits import Edit
from inspector.ir.families import precision_of
from inspector.ir.journal import Journal, Status, Step
from inspector.ir.program import Program
from inspector.ir.types import type_of
from inspector.ir.verifier import verify
from inspector.passes.catalogue import Catalogue
from inspector.passes.options import Options
from inspector.passes.pipeline import run_pipeline
from inspector.runtime.executor import Executor

_PARTICULARS = re.compile(r"%[\w.]+|-?[0-9][\w.]*|\b(?:b?float|u?int|bool)\w*")


class Failure(NamedTuple):
    pass_name: str
    rule: str
    verdict: Verdict
    reason: str
    variety: str = ""
    """The rule as `Outcome.rules` names it."""
    has_raised: bool = False
    """The pass itself raised, crashed or hung, and so made no wrong program."""
    has_died: bool = False
    """It took its process with it."""

    @property
    def last_line(self) -> str:
        """A traceback ends in its cause."""
        return self.reason.strip().rpartition("\n")[2].rstrip(".")

    @property
    def symptom(self) -> str | None:
        """For a failure that is one slip whatever brings it about: an exception's message, or new sharing."""
        if self.has_raised or self.verdict is Verdict.BROKEN:
            return _PARTICULARS.sub("", re.sub(r"\(.*\)|\[.*\]", "", self.last_line)).partition(", not ")[0]
        return "sharing" if "shares memory with" in self.reason else None

    @property
    def culprit(self) -> tuple[str, str, bool]:
        return self.pass_name, self.rule, self.has_raised


class Outcome(NamedTuple):
    """What the passes did with one program."""

    rules: frozenset[str] = frozenset()
    """Those that fired."""
    refusals: frozenset[tuple[str, str]] = frozenset()
    """Each rule that declined, with its reason less the names and numbers."""
    failure: Failure | None = None
    unusable: str = ""
    """Why the passes or the judge could not take it."""
    sites: Mapping[str, set[int]] = {}
    """For each rule, the operators of the program as given at which it first fired or else declined."""


class Reproducer(NamedTuple):
    failure: Failure
    report: Report
    path: Path
    listing: str
    """Its few lines."""
    operators: str
    script: Path | None = None
    """For one of PyTorch's passes, the same in plain PyTorch."""


class Parcel(NamedTuple):
    """A program as plain data, to cross to another process."""

    rest: Program
    edits: list[Edit]

    @staticmethod
    def of(program: Program) -> Parcel:
        return Parcel(replace(program, functions={}, nodes={}, values={}), [*construction(program.functions.values())])

    def opened(self) -> Program:
        program = blank(self.rest)
        for edit in self.edits:
            edit.apply(program)
        return program


@dataclass(frozen=True)
class Trial:
    """The passes under test, and how they are judged."""

    recipe: Recipe
    catalogue: Catalogue
    judging: CheckOptions = field(default_factory=CheckOptions)
    quick_pipeline: tuple[str, ...] | None = None
    """What stands in for the recipe's while searching, if that is too slow to run on every program."""
    eager: Callable[[], Executor] | None = None
    """Gives PyTorch's kernels, where it is installed."""

    @property
    def quick(self) -> Recipe:
        return replace(self.recipe, pipeline=self.quick_pipeline or self.recipe.pipeline)

    def attempt(self, parcel: Parcel, is_finite: bool) -> Outcome:
        """`is_finite` says that the reference's run holds no NaN or infinity."""
        return self._attempt(Journal(parcel.opened()), self.quick, is_finite)[0]

    def save(self, parcel: Parcel, path: Path, shrink: bool) -> Reproducer | str:
        """Write the reproducer of a program that fails, or say why it does not count."""
        program = parcel.opened()
        if doubt := self._doubt(duplicate(program)):
            return doubt
        small = self._reduced(duplicate(program)) if shrink else None
        for each in [small, program] if small and not self._doubt(duplicate(small)) else [program]:
            journal = Journal(each)
            outcome, report = self._attempt(journal, self.recipe)
            if outcome.failure and report and report.first_bad:
                journal.seek(0)
                recording = Recording(journal, self.recipe, is_reproducer=True)
                write_recording(recording, path)
                script = _write_script(recording, report.first_bad, path, bool(self.quick_pipeline))
                return Reproducer(outcome.failure, report, path, listing(each), operator_words(each), script)
        return "the real compilation is right" if self.quick_pipeline else "it did not fail again"

    def save_unfinished(self, program: Program, failure: Failure, path: Path) -> Reproducer:
        """Write the reproducer of a program on which the passes crash or hang. It runs none of them."""
        journal = Journal(program)
        _record_failure(journal, f"on this program {failure.reason}", failure.pass_name)
        report = check(journal, program.samples or [], self.recipe.settings)
        journal.seek(0)
        write_recording(Recording(journal, self.recipe), path)
        return Reproducer(failure, report, path, listing(program), operator_words(program))

    def run_passes(self, journal: Journal, recipe: Recipe) -> None:
        arguments = journal.program.samples or []
        samples, types = lambda: arguments, lambda: [*map(type_of, arguments)]
        options = Options(faults=recipe.faults, settings=recipe.settings, inputs=samples, argument_types=types)
        try:
            run_pipeline(journal, recipe.pipeline, options, catalogue=self.catalogue)
        except InspectorError:
            raise
        except Exception:
            _record_failure(journal, traceback.format_exc(limit=-3))

    def _attempt(self, journal: Journal, recipe: Recipe, is_finite: bool = True) -> tuple[Outcome, Report | None]:
        first_free_id = journal.program.next_id
        try:
            self.run_passes(journal, recipe)
            rules = frozenset(
                rule_of(journal, step) for step in journal.steps if step.edits and step.rule != SPELLING_RULE
            )
            declined = [refusal for run in journal.passes for refusal in run.refusals]
            outcome = Outcome(rules, frozenset((each.rule, _PARTICULARS.sub("", each.reason)) for each in declined))
            found = [(rule, ids) for rule, _, _, ids in touched_operators(journal) if max(ids) < first_free_id]
            outcome = outcome._replace(sites=dict(reversed(found)))
            if not is_finite and _quantizes(journal.program):
                return outcome._replace(unusable="quantization promises nothing for NaN or infinity"), None
            arguments = journal.program.samples or []
            report = check(journal, arguments, recipe.settings, self.judging) if journal.steps else None
        except InspectorError as error:
            return Outcome(unusable=str(error)), None
        if report is None or (blame := report.first_bad) is None:
            return outcome, None
        step = journal.step(blame.step)
        if step.rule == SPELLING_RULE:
            return Outcome(unusable="it could not be spelled as the traced model is"), None
        has_raised = step.status is Status.FAILED
        failure = Failure(
            blame.pass_name, step.rule, blame.evidence.verdict, blame.reason, rule_of(journal, step), has_raised
        )
        return outcome._replace(failure=failure), report

    def _doubt(self, program: Program) -> str | None:
        """A fault in one of our kernels, on either side, would look like one in the pass."""
        if self.eager is None:
            return None
        if not self._runs_as_in_eager(program, self.eager()):
            return f"eager PyTorch does not agree with our run of the reference, {operator_words(program)}"
        journal = Journal(program)
        self.run_passes(journal, self.quick)
        blame = check(journal, program.samples or [], self.recipe.settings, self.judging).first_bad
        if blame and journal.step(blame.step).status is Status.APPLIED and not self.quick_pipeline:
            journal.seek(blame.step)
            if not verify(program) and not self._runs_as_in_eager(duplicate(program), self.eager()):
                return f"eager PyTorch does not agree with our run of the candidate, {operator_words(program)}"
        return None

    def _runs_as_in_eager(self, program: Program, eager: Executor) -> bool:
        """Both may raise. What PyTorch cannot run, such as packed weights of ours, is no disagreement."""
        arguments, settings = program.samples or [], self.recipe.settings
        with Judge(Journal(program), arguments, settings) as judge:
            try:
                ours = judge.reference
            except ReferenceRaises:
                ours = None
            try:
                theirs = observe(program, arguments, replace(settings, executor=eager))
            except CannotRunError:
                return True
            except RunError:
                return ours is None
            return ours is not None and not judge.against_reference(theirs).verdict.is_bad

    def _reduced(self, program: Program) -> Program | None:
        journal, recipe = Journal(program), self.quick
        if operator_count(program) > 1:
            with suppress(InspectorError):
                self.run_passes(journal, recipe)
                report = check(journal, program.samples or [], recipe.settings, self.judging)
                return duplicate(reduce(journal, report, recipe, catalogue=self.catalogue).recording.journal.program)
        return None


def _write_script(recording: Recording, blame: Blame, beside: Path, is_compiled: bool) -> Path | None:
    pipeline, path = recording.recipe.pipeline, beside.with_suffix(".py")
    if not any(stage.startswith(("torch:", "fx:")) for stage in pipeline):
        return None
    try:
        # The real compilation has just failed, so the script need not be tried as well.
        if is_compiled and len(pipeline) == 1:
            summary = f"{blame.rule}, in {blame.pass_name}: {blame.reason}."
            script = script_of(recording, compiler=compiler_of(pipeline[0], recording.program), summary=summary)
        else:
            script = bug_report(Reduction(recording, blame, 0, 0))
    except InspectorError:
        return None
    path.write_text(script, "utf-8")
    return path


def _record_failure(journal: Journal, reason: str, name: str = "") -> None:
    """End a journal with the failed step of a pass that did not finish."""
    if not journal.passes:
        journal.begin_pass(name or "the passes")
    journal.record(Step(journal.passes[-1].name, journal.passes[-1].name, reason, status=Status.FAILED))


def _quantizes(program: Program) -> bool:
    return any(precision_of(node.kind) for node in program.graph.walk())
