"""Shrinking a program on which a pipeline fails, for as long as the same rule of the same pass fails the same way."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from inspector.debug.check import Blame, CheckOptions, Report, check
from inspector.debug.graph_diff.stages import without_calls
from inspector.debug.reduction.literals import Uniform
from inspector.debug.reduction.step_pieces import pieces_of_step
from inspector.debug.reduction.subgraphs import (
    CannotCut,
    Cutter,
    neighbourhoods,
    operator_count,
    pruned,
    simplifications,
)
from inspector.debug.reduction.tensors import large_tensors, with_tensor
from inspector.debug.verdicts import Progress, Verdict, quietly
from inspector.errors import InspectorError, counted
from inspector.formats.recording.construction import duplicate
from inspector.formats.recording.file import Recipe, Recording
from inspector.ir.editor import Editor
from inspector.ir.graph import Node
from inspector.ir.journal import Journal, Status
from inspector.ir.program import Program
from inspector.ir.tensor import Storage
from inspector.ir.types import type_of
from inspector.ir.verifier import verify
from inspector.passes.catalogue import Catalogue
from inspector.passes.inductor_settings import compile_call
from inspector.passes.notation import PassCall, calls_in, parse_pipeline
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
    drawn: Mapping[Storage, Uniform] = field(default_factory=dict)
    """How the tensors that are random numbers were drawn."""


def reduce(
    journal: Journal,
    report: Report,
    recipe: Recipe,
    progress: Progress = quietly,
    catalogue: Catalogue = BUILT_IN,
    draws_tensors: bool = False,
) -> Reduction:
    """Shrink the program of a journal that `recipe` made and that `report` found bad. The journal is not changed.

    Where the passes cannot make the step again, the step itself is cut out. With `draws_tensors`, random numbers take
    the place of each large tensor whose elements do not matter, which keeps a script short.
    """
    if (guilty := report.first_bad) is None:
        raise InspectorError(f"there is nothing to reduce, as the check says {report.verdict}")
    with journal.visiting(0):
        before = operator_count(without_calls(journal.program))
        can_run = bool(recipe.pipeline) and all(
            call.name in catalogue for call in calls_in(parse_pipeline(recipe.pipeline))
        )
        starts = list(_starting_points(journal, guilty, recipe, catalogue)) if can_run else []
    for program, own_recipe in starts:
        program.samples = list(report.arguments)
        shrinker = _Shrinker(program, own_recipe, _failure(journal, guilty), progress, catalogue)
        if shrinker.accept(program):
            shrinker.shrink()
            drawn = shrinker.draw_tensors() if draws_tensors else {}
            small, blame = shrinker.failing()
            recording = Recording(small, own_recipe, is_reproducer=True)
            return Reduction(recording, blame, before, operator_count(small.program), drawn)
    recipe = replace(recipe, pipeline=(), faults=frozenset(), skip=frozenset())
    progress("Cutting out the step", 0, 0)
    for piece in pieces_of_step(journal, guilty.step, report.arguments, recipe.settings):
        found = None if verify(piece.program) else _first_bad(piece, recipe)
        if found and found.evidence.verdict is guilty.evidence.verdict:
            return Reduction(Recording(piece, recipe), found, before, operator_count(piece.program))
    raise InspectorError("the guilty step does not fail in the same way when it is made again, so it cannot be reduced")


def _first_bad(journal: Journal, recipe: Recipe) -> Blame | None:
    try:
        options = CheckOptions(tolerance=recipe.tolerance, min_snr=recipe.min_snr)
        return check(journal, journal.program.samples or [], recipe.settings, options).first_bad
    except InspectorError:
        return None


def _starting_points(
    journal: Journal, blame: Blame, recipe: Recipe, catalogue: Catalogue
) -> Iterator[tuple[Program, Recipe]]:
    """From the one that is quickest to test to the one that is sure to fail."""
    if compiling := compile_call(recipe.pipeline):
        # Generating code takes far longer than all the passes, and shrinking does its own narrowing.
        is_in_code = journal.step(blame.step).real is not None or journal.passes[blame.stage].phase == "codegen"
        quick = compiling.with_option("narrow", "false") if is_in_code else compiling.with_option("graphs-only")
        journal.seek(0)
        yield duplicate(journal.program), replace(recipe, pipeline=(str(quick),), skip=frozenset())
        return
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
        except InspectorError:
            return None
        return _first_bad(journal, recipe)

    def draw_tensors(self) -> dict[Storage, Uniform]:
        """Try random numbers in the range of each large input, constant and weight."""
        drawn: dict[Storage, Uniform] = {}
        for seed, tensor in enumerate(large_tensors(self._program)):
            elements = tensor.to_numpy()
            uniform = Uniform(seed, *(float(f"{end:.2g}") for end in (elements.min(), elements.max())))
            if math.isfinite(uniform.high - uniform.low) and uniform.low < uniform.high:
                other = uniform.like(tensor)
                if self.accept(with_tensor(self._program, tensor, other)):
                    drawn[other.storage] = uniform
        return drawn

    def _cut(self) -> None:
        """Try the guilty step's neighbourhood, wider and wider. Then drop ever shorter runs of nodes."""
        cutter = Cutter(self._program, self._recipe.settings)
        kept = cutter.nodes
        for near in neighbourhoods(self._program, self._suspects, kept):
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
