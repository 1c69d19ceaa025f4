"""The check of an investigation. The command line, the Python API and the window all call this one."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from inspector.bridge import require_torch
from inspector.debug import check as checks
from inspector.debug.graph_diff.lineage import CAPTURE_RULE
from inspector.debug.local.evaluator import Evaluator
from inspector.debug.verdicts import Comparison, Progress, Verdict, quietly
from inspector.formats.inputs import Inputs
from inspector.ir.journal import Journal, Status
from inspector.workspace.engine.investigation import Investigation


class Checked(NamedTuple):
    options: checks.CheckOptions
    report: checks.Report


def check(
    work: Investigation,
    options: checks.CheckOptions | None = None,
    progress: Progress = quietly,
    on_point: Callable[[checks.Point], object] | None = None,
    evaluator: Evaluator | None = None,
) -> Checked:
    """Judge the steps made so far. `options` says how far to look, and the request what counts as a difference."""
    journal, settings = work.journal, work.request.settings
    options = replace(options or checks.CheckOptions(), tolerance=work.request.tolerance, min_snr=work.request.min_snr)
    work.source.require_runnable(journal, settings)
    with journal.visiting(0):  # A pass may write to the arguments' types.
        inputs = work.inputs()
    if journal.steps and (journal.step(1).rule, journal.step(1).status) == (CAPTURE_RULE, Status.FAILED):
        return Checked(options, _capture_blamed(journal, inputs))
    found = checks.check(journal, inputs.values, settings, options, progress, inputs.description, on_point, evaluator)
    if work.request.backward and not found.verdict.is_bad:
        require_torch("comparing gradients")
        from inspector.bridge.gradients.checking import with_gradients

        found = with_gradients(journal, found, work.source.frozen)
    return Checked(options, found)


def _capture_blamed(journal: Journal, inputs: Inputs) -> checks.Report:
    """The program is not the user's model, and may not even run, so nothing after that is judged."""
    found = Comparison(1, Verdict.DIFFERENT, journal.step(1).reason)
    run = journal.passes[stage := journal.stage_of(1)]
    blame = checks.Blame(stage, run.name, 1, found, CAPTURE_RULE, run.phase, [], None)
    points, coverage = [checks.Point.of(found)], checks.Coverage([inputs.description])
    return checks.Report(found.verdict, blame, found, points, coverage, inputs.description, inputs.values)
