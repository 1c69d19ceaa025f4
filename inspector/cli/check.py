"""`inspector check`."""

import json
import math
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from inspector.cli.flags import add_shared_flags, request_from
from inspector.cli.opening import Opened
from inspector.debug.check import CheckOptions, Report, check
from inspector.debug.reporting import as_json, print_report
from inspector.debug.verdicts import Progress, quietly
from inspector.errors import InspectorError
from inspector.formats.loading import load
from inspector.formats.recording.file import Recipe, Recording, open_recording
from inspector.ir.journal import Journal
from inspector.passes.table import PASSES, PIPELINES
from inspector.runtime.runnable import require_runnable
from inspector.runtime.running import RunSettings
from inspector.workspace.request import Request


def add_arguments(parser: ArgumentParser) -> None:
    add_shared_flags(parser, files="+")
    add = add_judging_flags(parser)
    add("--scan", action="store_true", help="judge every step, since an error can come and go")
    add("--values", action="store_true", help="compare intermediate values too, and name the first that diverges")
    add("--json", action="store_true", help="print the report as JSON")


def add_judging_flags(parser: ArgumentParser) -> Callable[..., object]:
    add = parser.add_argument_group("judging").add_argument
    add("--final", action="store_true", help="judge only the end of the pipeline, unless that is bad")
    add("--hunt", action="store_true", help="try awkward inputs too: zeros, huge values, other layouts and branches")
    add(
        "--tolerance",
        type=_tolerance,
        metavar="T",
        help="allow errors up to T times a result's largest magnitude (default: what rounding is measured to cause)",
    )
    return add


def _tolerance(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise ArgumentTypeError(f"{text!r} is not a number from 0 up")


def run(arguments: Namespace) -> int:
    with terminal_progress() as progress:
        checked = check_request(arguments, progress)
        journal, report, pairing = checked.journal, checked.report, None
        if arguments.values:
            from inspector.debug.pairing import pair_values

            position = report.first_bad.step if report.first_bad else report.end.position
            pairing = pair_values(journal, position, report.arguments, checked.recipe.settings, progress)
    checked.opened.tell_notices()
    if arguments.json:
        print(json.dumps(as_json(journal, report, pairing), indent=2))
    else:
        print_report(journal, report, pairing)
    return int(report.verdict.is_bad)


@dataclass(frozen=True)
class Checked:
    opened: Opened
    recipe: Recipe
    report: Report

    @property
    def journal(self) -> Journal:
        return self.opened.journal


def check_request(arguments: Namespace, progress: Progress) -> Checked:
    request = request_from(arguments)
    progress(f"Reading {request.files[0].name}", 0, 1)
    saved = open_recording(request.files[0]) if len(request.files) == 1 else None
    recipe = _recipe(request, arguments.tolerance, saved)
    opened = Opened(replace(request, skip=recipe.skip, faults=recipe.faults, settings=recipe.settings))
    require_runnable(opened.program)
    inputs = opened.inputs()  # They are chosen before a pass can write to the arguments' types.
    if len(request.files) > 1:
        _open_stages(opened, progress)
    elif saved and saved.journal.steps and not {*PASSES, *PIPELINES}.issuperset(recipe.pipeline or ("",)):
        opened.notices.append("The passes that made this recording are not at hand, so its saved steps are checked.")
        opened.journal, opened.program, recipe = saved.journal, saved.journal.program, replace(recipe, pipeline=())
        opened.journal.seek(len(opened.journal.steps))
    progress("Running the passes", 0, 1)
    opened.run_to_step(recipe.pipeline)
    options = CheckOptions(
        arguments.final, getattr(arguments, "scan", False), arguments.hunt, recipe.tolerance, request.step
    )
    report = check(opened.journal, inputs.values, recipe.settings, options, progress, inputs.description)
    return Checked(opened, recipe, report)


def _recipe(request: Request, tolerance: float | None, saved: Recording | None) -> Recipe:
    """What the flags ask for. A recording brings its own passes, faults and settings, which flags override."""
    asked = Recipe(request.passes, request.faults, request.skip, request.settings, tolerance)
    if saved is None or not (saved.recipe.pipeline or saved.journal.steps):
        return asked if asked.pipeline or len(request.files) > 1 else replace(asked, pipeline=("freeze",))
    own, usual = saved.recipe, RunSettings()
    given = {name: value for name, value in vars(asked.settings).items() if value != getattr(usual, name)}
    asked = replace(asked, settings=replace(own.settings, **given))
    asked = replace(asked, tolerance=own.tolerance if tolerance is None else tolerance)
    if asked.pipeline:
        return asked
    return replace(asked, pipeline=own.pipeline, faults=own.faults | asked.faults, skip=own.skip | asked.skip)


def _open_stages(opened: Opened, progress: Progress) -> None:
    from inspector.debug.stages import journal_of_stages

    request, programs = opened.request, {opened.path: opened.program}
    for path in request.files:
        if path not in programs:
            programs[path] = load(path, request.entry, request.training)
            opened.notices += [notice for notice in programs[path].notices if notice not in opened.notices]
            try:
                require_runnable(programs[path])
            except InspectorError as error:
                raise InspectorError(f"{path}: {error}") from None
    opened.journal = journal_of_stages([(path.name, programs[path]) for path in request.files], progress)
    opened.program = opened.journal.program


@contextmanager
def terminal_progress() -> Iterator[Progress]:
    """A bar on standard error that leaves no trace, and nothing at all unless that is a terminal."""
    if not sys.stderr.isatty():
        yield quietly
        return
    from rich import progress as bars
    from rich.console import Console

    columns = bars.SpinnerColumn(), bars.BarColumn(20), bars.TextColumn("{task.description}", markup=False)
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("")
        yield lambda text, done, total: bar.update(task, description=text, completed=done, total=total)
