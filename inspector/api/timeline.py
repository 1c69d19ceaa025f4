"""A program and its steps, for scripts."""

from __future__ import annotations

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from subprocess import Popen
from typing import Literal, Self, cast

from inspector.api import launching
from inspector.api.passes import Passes, listed, named_pass
from inspector.debug import check as checks
from inspector.debug.reporting import blame_lines
from inspector.errors import counted
from inspector.formats.inputs import Inputs, InputSpec, argument_types, choose_inputs
from inspector.formats.recording.file import Recipe, Recording, write_recording
from inspector.ir.journal import Journal
from inspector.ir.printer import print_graph
from inspector.ir.types import Type
from inspector.passes.options import Options
from inspector.passes.pipeline import check_names, run_pipeline
from inspector.passes.table import Catalogue, Pass
from inspector.runtime.running import RunSettings
from inspector.workspace.engine.catalogue import catalogue
from inspector.workspace.recordings.view import View

Verdict = Literal["same", "lossy", "different", "broken"]


@dataclass(frozen=True)
class Report:
    """What a check found. It is true if the verdict is `same` or `lossy`, and prints as the command's report does."""

    verdict: Verdict
    reason: str
    step: int | None
    """The first bad step, counted from 1."""
    pass_name: str | None
    """The pass that made that step."""
    _text: str = field(repr=False)

    def __bool__(self) -> bool:
        return self.verdict in ("same", "lossy")

    def __str__(self) -> str:
        return self._text


class Timeline:
    """A program with every step that has been made on it. `inspector.load` makes one. It prints as IR text."""

    def __init__(
        self, journal: Journal, settings: RunSettings, path: Path | None = None, is_scripted: bool = False
    ) -> None:
        self._journal, self._settings, self._path, self._is_scripted = journal, settings, path, is_scripted
        self._pipeline: list[str] | None = None if journal.steps else []
        """The names that would make the steps again, if any would."""
        self._found: checks.Report | None = None

    def run(self, *passes: Passes) -> Self:
        """Add the steps of these passes: names, rules and passes of `inspector.plugin`, or PyTorch-side functions."""
        each_pass = [each for part in passes for each in listed(part)]
        check_names([each for each in each_pass if isinstance(each, str)], (), catalogue())
        for each in each_pass:
            if isinstance(each, str):
                self._run(each)
            else:
                self._run(*named_pass(each, self._is_scripted))
        return self

    def _run(self, name: str, own: Pass | None = None) -> None:
        journal, self._found = self._journal, None
        options = Options(settings=self._settings, inputs=lambda: self._inputs().values, argument_types=self._types)
        run_pipeline(journal, [name], options, None, Catalogue({name: own}) if own else catalogue())
        self._pipeline = None if own or self._pipeline is None else [*self._pipeline, name]

    def _inputs(self) -> Inputs:
        return choose_inputs(self._journal.program, self._path, InputSpec())

    def _types(self) -> list[Type]:
        return argument_types(self._journal.program, self._path, InputSpec())

    def check(self, *, hunt: bool = False, tolerance: float | None = None) -> Report:
        """Compare the end of every pass with the program as loaded, and find the first bad step."""
        journal, options = self._journal, checks.CheckOptions(hunt=hunt, tolerance=tolerance)
        with journal.visiting(0):
            inputs = self._inputs()
        found = self._found = checks.check(journal, inputs.values, self._settings, options, inputs=inputs.description)
        blame, reason = found.first_bad, found.deciding.reason
        lines = *blame_lines(journal, found), "", *journal.program.notices, *found.coverage.lines()
        text = "\n".join([f"{found.verdict}: {reason}", *lines])
        step, pass_name = (blame.step, blame.pass_name) if blame else (None, None)
        return Report(cast(Verdict, str(found.verdict)), reason, step, pass_name, text)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a recording, which opens without torch. After a failed check it opens at the bad step."""
        blame = self._found and self._found.first_bad
        with self._journal.visiting(0):
            journal = self._journal.with_samples(self._found.arguments if self._found else None)
            recipe = Recipe(tuple(self._pipeline or ()), settings=self._settings)
            write_recording(Recording(journal, recipe, View(blame.step if blame else 0).to_json()), Path(path))

    def show(self) -> Popen[bytes]:
        """Open the window in a process of its own, which is returned at once and may outlive this one."""
        return launching.open_window(self.save, self._name)

    @property
    def _name(self) -> str:
        root = self._journal.program.root
        name = self._path.stem if self._path else root.class_name if root else self._journal.program.entry
        return name.rpartition(".")[2] or "model"

    def __str__(self) -> str:
        return print_graph(self._journal.program.graph)

    def __repr__(self) -> str:
        return f"<Timeline of {self._name}, {counted(len(self._journal.steps), 'step')}>"

    def _repr_svg_(self) -> str:
        """How a notebook shows the program after the last step."""
        return launching.svg(lambda path: write_recording(Recording(Journal(self._journal.program)), path))
