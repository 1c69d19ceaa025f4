"""An investigation, for scripts."""

from __future__ import annotations

import math
from dataclasses import replace
from numbers import Real
from os import PathLike
from pathlib import Path
from subprocess import Popen
from typing import TYPE_CHECKING, Self

from inspector.api import launching
from inspector.api.eager import check_live
from inspector.api.guarding import only_our_errors
from inspector.api.passes import Passes, listed, named_pass
from inspector.api.report import Report, report_of
from inspector.api.values import Batches, calibration_of
from inspector.debug.check import CheckOptions
from inspector.debug.values.keep_float import FloatLayers
from inspector.errors import InspectorError, counted
from inspector.formats.recording.file import Recording, write_recording
from inspector.ir.journal import Journal
from inspector.ir.printer import print_graph
from inspector.passes.catalogue import Catalogue, Pass
from inspector.passes.notation import PassCall, Stages, parse_pipeline, switched_on
from inspector.workspace.engine import checking
from inspector.workspace.engine.catalogue import catalogue
from inspector.workspace.engine.graphs import check_graphs
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.engine.keep_float import keep_float
from inspector.workspace.recordings.saving import save_at

if TYPE_CHECKING:
    from inspector.bridge.live import LiveModel


class Timeline:
    """A program with every step that has been made on it. `inspector.load` makes one. It prints as IR text."""

    def __init__(self, work: Investigation, is_scripted: bool = False, live: LiveModel | None = None) -> None:
        self._work, self._is_scripted, self._live = work, is_scripted, live
        self._tolerance, self._min_snr = work.request.tolerance, work.request.min_snr
        self._backward = work.request.backward
        self._appended: list[tuple[Stages, Catalogue | None]] = []
        self._checked: tuple[Investigation, checking.Checked] | None = None

    @only_our_errors
    def run(self, *passes: Passes, calibration: Batches | None = None) -> Self:
        """Add the steps of these passes: names, rules and passes of `inspector.plugin`, or PyTorch-side functions.

        `calibration` is what static quantization finds its ranges on: an iterable of inputs, a file or a folder.
        """
        if calibration is not None:
            self._work.request = replace(self._work.request, calibration=calibration_of(calibration))
        each_pass = [each for part in passes for each in listed(part)]
        catalogue().require_known(switched_on(parse_pipeline(each for each in each_pass if isinstance(each, str))))
        for each in each_pass:
            if isinstance(each, str):
                self._append(parse_pipeline([each]))
            else:
                self._run(*named_pass(each, self._is_scripted))
        return self

    def _run(self, name: str, own: Pass) -> None:
        self._append((PassCall(name),), Catalogue({name: own}))

    def _append(self, stages: Stages, own: Catalogue | None = None) -> None:
        self._checked = None
        self._work.append(stages, own)
        self._appended.append((stages, own))

    @only_our_errors
    def check(
        self,
        *,
        hunt: bool = False,
        tolerance: float | None = None,
        min_snr: float | None = None,
        backward: bool = False,
    ) -> Report:
        """Compare the end of every pass with the program as loaded, and find the first bad step."""
        if min_snr is not None and not (isinstance(min_snr, Real) and math.isfinite(min_snr)):
            raise InspectorError(f"min_snr must be a number of decibels, not {min_snr!r}")
        work = self._work
        work.request = replace(work.request, tolerance=self._tolerance if tolerance is None else tolerance)
        work.request = replace(work.request, min_snr=self._min_snr if min_snr is None else min_snr)
        work.request = replace(work.request, backward=backward or self._backward)
        if later := work.from_runnable_entry():
            later.make_steps(by_default=False)
            for stages, own in self._appended:
                later.append(stages, own)
            work = later
        checked = check_live(work, self._live, hunt) if self._live else check_graphs(work, CheckOptions(hunt=hunt))
        self._checked = work, (_, report) = checked
        return report_of(work.journal, report)

    @only_our_errors
    def keep_float(self, min_snr: float) -> FloatLayers:
        """The fewest layers to keep in float for the quantized model to reach a signal-to-noise ratio in dB."""
        return keep_float(self._work, min_snr)

    @only_our_errors
    def save(self, path: str | PathLike[str]) -> None:
        """Write a recording, which opens without torch. After a failed check it opens at the bad step."""
        work, checked = self._checked or (self._work, None)
        blame = checked and checked.report.first_bad
        save_at(work, Path(path), blame.step if blame else 0, checked)

    @only_our_errors
    def show(self) -> Popen[bytes]:
        """Open the window in a process of its own, which is returned at once and may outlive this one."""
        return launching.open_window(self.save, self._name)

    @property
    def _journal(self) -> Journal:
        return self._work.journal

    @property
    def _name(self) -> str:
        return self._work.source.name

    def __str__(self) -> str:
        return print_graph(self._work.program.graph)

    def __repr__(self) -> str:
        return f"<Timeline of {self._name}, {counted(len(self._journal.steps), 'step')}>"

    def _repr_svg_(self) -> str:
        """How a notebook shows the program after the last step."""
        return launching.svg(lambda path: write_recording(Recording(Journal(self._work.program)), path))
