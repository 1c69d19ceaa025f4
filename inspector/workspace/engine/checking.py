"""The check of an investigation. The command line, the Python API and the window all call this one."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from inspector.debug import check as checks
from inspector.debug.verdicts import Progress, quietly
from inspector.workspace.engine.investigation import Investigation


class Checked(NamedTuple):
    options: checks.CheckOptions
    report: checks.Report


def check(
    work: Investigation,
    options: checks.CheckOptions | None = None,
    progress: Progress = quietly,
    on_point: Callable[[checks.Point], object] | None = None,
) -> Checked:
    """Judge the steps made so far. `options` says how far to look, and the request what counts as a difference."""
    journal, settings = work.journal, work.request.settings
    options = replace(options or checks.CheckOptions(), tolerance=work.request.tolerance)
    work.source.require_runnable(journal, settings)
    with journal.visiting(0):  # A pass may write to the arguments' types.
        inputs = work.inputs()
    found = checks.check(journal, inputs.values, settings, options, progress, inputs.description, on_point)
    return Checked(options, found)
