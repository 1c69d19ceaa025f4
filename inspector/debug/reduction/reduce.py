"""Shrinking a program on which a pipeline fails, for as long as the same rule of the same pass fails the same way."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from inspector.debug.check import Blame, CheckOptions, Report, check
from inspector.debug.graph_diff.stages import without_calls
from inspector.debug.reduction.subgraphs import CannotCut, Cutter, operator_count, pruned, simplifications, top_level
from inspector.debug.verdicts import Progress, Verdict, quietly
from inspector.errors import InspectorError, counted
from inspector.formats.recording.construction import duplicate
from inspector.formats.recording.file import Recipe, Recording
from inspector.ir.editor import Editor
from inspector.ir.graph import Node
from inspector.ir.journal import Journal, Status
from inspector.ir.program import Program
from inspector.ir.types import type_of
from inspector.ir.verifier import verify
from inspector.passes.catalogue import Catalogue
from inspector.passes.notation import PassCall, parse_pipeline
from inspector.passes.options import Options
from inspector.passes.pipeline import run_pipeline
from inspector.passes.table import BUILT_IN


@dataclass(frozen=True)
class Reduction:
    recording: Recording
    """The small program with its inputs, its recipe, and the steps that go wrong on it."""
    blame: Blame
    operators_before: int
    operators: int


def reduce(
    journal: Journal, report: Report, recipe: Recipe, progress: Progress = quietly, catalogue: Catalogue = BUILT_IN
) -> Reduction:
    """Shrink the program of a journal that `recipe` made and that `report` found bad. The journal is not changed."""
    if report.first_bad is None:
        raise InspectorError(f"there is nothing to reduce, as the check says {report.verdict}")
    home = journal.position
    starts = list(_starting_points(journal, report.first_bad, recipe, catalogue))
    journal.seek(home)
    before = operator_count(without_calls(starts[-1][0]))
    for program, own_recipe in starts:
        program.samples = list(report.arguments)
        shrinker = _Shrinker(program, own_recipe, _failure(journal, report.first_bad), progress, catalogue)
        if shrinker.accept(program):
            shrinker.shrink()
            small, blame = shrinker.failing()
            recording = Recording(small, own_recipe, is_reproducer=True)
            return Reduction(recording, blame, before, operator_count(small.program))
    raise InspectorError("running the passes again does not fail in the same way, so the program cannot be reduced")


def _starting_points(
    journal: Journal, blame: Blame, recipe: Recipe, catalogue: Catalogue
) -> Iterator[tuple[Program, Recipe]]:
    """From the one that is quickest to test to the one that is sure to fail."""
    options = {call.name: call.options for call in catalogue.passes_in(parse_pipeline(recipe.pipeline))}
    guilty = PassCall(blame.pass_name, options.get(blame.pass_name, {}))
    alone = replace(recipe, pipeline=(str(guilty),), skip=frozenset())
    journal.seek(journal.passes[blame.stage].start)
    yield without_calls(journal.program), alone
    yield duplicate(journal.program), alone
    journal.seek(0)
    yield duplicate(journal.program), recipe


def _failure(journal: Journal, blame: Blame) -> tuple[str, str, Status, Verdict]:
    step = journal.step(blame.step)
    return blame.pass_name, step.rule, step.status, blame.evidence.verdict


class _Shrinker:
    def __init__(
        self, program: Program, recipe: Recipe, failure: tuple[object, ...], progress: Progress, catalogue: Catalogue
    ) -> None:
        self._program, self._recipe, self._failure, self._progress = program, recipe, failure, progress
        self._catalogue = catalogue
        self._size = operator_count(program)
        self._suspects: set[int] = set()

    def shrink(self) -> None:
        size = None
        while size != operator_count(self._program):
            size = operator_count(self._program)
            self._cut()
            self._simplify()
        self.accept(pruned(self._program))

    def accept(self, program: Program) -> bool:
        """Go on with this program if it fails as the original does."""
        size = operator_count(self._program)
        self._progress(f"Reducing: {counted(size, 'operator')} left", self._size - size, self._size)
        journal = Journal(program)
        blame = None if verify(program) else self._blame(journal)
        fails = blame is not None and _failure(journal, blame) == self._failure
        if blame and fails:
            step = journal.step(blame.step)
            self._program, self._suspects = program, {step.subject or 0}.union(*step.touched()[1:])
        journal.clear()
        return fails

    def failing(self) -> tuple[Journal, Blame]:
        journal = Journal(self._program)
        blame = self._blame(journal)
        assert blame is not None
        journal.seek(0)
        return journal, blame

    def _blame(self, journal: Journal) -> Blame | None:
        recipe, arguments = self._recipe, journal.program.samples or []
        options = Options(
            recipe.skip, None, recipe.faults, recipe.settings, lambda: arguments, lambda: [*map(type_of, arguments)]
        )
        try:
            run_pipeline(journal, recipe.pipeline, options, catalogue=self._catalogue)
            return check(journal, arguments, recipe.settings, CheckOptions(tolerance=recipe.tolerance)).first_bad
        except InspectorError:
            return None

    def _cut(self) -> None:
        """Try the guilty step's neighbourhood, wider and wider. Then drop ever shorter runs of nodes."""
        cutter = Cutter(self._program, self._recipe.settings)
        kept = cutter.nodes
        for near in _neighbourhoods(self._program, self._suspects, kept):
            if self._accept_piece(cutter, near):
                kept = near
                break
        length = len(kept) // 2
        while length:
            for start in reversed(range(0, len(kept), length)):
                rest = kept[:start] + kept[start + length :]
                if rest and self._accept_piece(cutter, rest):
                    kept = rest
            length = min(length, len(kept)) // 2

    def _accept_piece(self, cutter: Cutter, nodes: list[Node]) -> bool:
        try:
            return any(self.accept(cutter.piece(nodes, only_ends)) for only_ends in (True, False))
        except CannotCut:
            return False

    def _simplify(self) -> None:
        program = self._program
        for node, simplify in simplifications(program):
            editor = Editor(program)
            with suppress(CannotCut):
                if node.alive:
                    simplify(editor)
                    if self.accept(program):
                        continue
            editor.roll_back()


def _neighbourhoods(program: Program, suspects: set[int], nodes: list[Node]) -> Iterator[list[Node]]:
    choices = set(nodes)
    near = {
        top_level(program.nodes[id_]) for id_ in suspects if id_ in program.nodes and program.nodes[id_].alive
    } & choices
    for _ in range(4):
        if near and near != choices:
            yield [node for node in nodes if node in near]
        makers = {value.node for node in near for inner in node.walk() for value in inner.inputs}
        users = {top_level(user) for node in near for value in node.outputs for user in value.users}
        near |= (makers | users) & choices
