"""`inspector check`."""

from __future__ import annotations

import json
import math
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from inspector.cli.display import qt_libraries
from inspector.cli.flags import add_save_flag, add_shared_flags, request_from
from inspector.cli.opening import Opened
from inspector.debug.check import CheckOptions, Report
from inspector.debug.local.evaluator import Evaluator
from inspector.debug.reporting import as_json, print_report
from inspector.debug.verdicts import Progress, quietly
from inspector.workspace.engine.graphs import check_graphs

if TYPE_CHECKING:
    from inspector.debug.values.pairing import Pairing


def add_arguments(parser: ArgumentParser) -> None:
    add_shared_flags(parser, files="+")
    add = add_judging_flags(parser)
    add("--scan", action="store_true", help="judge every step, since an error can come and go")
    add("--backward", action="store_true", help="compare the gradients of the inputs and parameters too (needs torch)")
    add("--values", action="store_true", help="compare intermediate values too, and name the first that diverges")
    add("--json", action="store_true", help="print the report as JSON")
    add("--report", type=Path, metavar="OUT.html", help="write the report as one web page that needs nothing else")
    add_save_flag(parser)


def add_judging_flags(parser: ArgumentParser) -> Callable[..., object]:
    add = parser.add_argument_group("judging").add_argument
    add("--final", action="store_true", help="judge only the end of the pipeline, unless that is bad")
    add("--hunt", action="store_true", help="try edge-case inputs too: NaN, masks, other sizes, layouts and branches")
    add_tolerance_flags(add)
    return add


def add_tolerance_flags(add: Callable[..., object]) -> None:
    add(
        "--tolerance",
        type=_tolerance,
        metavar="T",
        help="allow errors up to T times a result's largest magnitude (default: what rounding is measured to cause)",
    )
    add(
        "--min-snr",
        type=_decibels,
        metavar="DB",
        help="a lossy result below this signal-to-noise ratio is different; a narrower float then counts as lossy",
    )


def _decibels(text: str) -> float:
    with suppress(ValueError):
        if math.isfinite(float(text)):
            return float(text)
    raise ArgumentTypeError(f"{text!r} is not a number of decibels")


def _tolerance(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise ArgumentTypeError(f"{text!r} is not a number from 0 up")


def run(arguments: Namespace) -> int:
    with terminal_progress() as progress:
        opened = opened_with_steps(arguments, progress)
        evaluator = Evaluator(opened.request.settings) if arguments.values else None
        opened, checked = check_graphs(opened, check_options(arguments), progress, evaluator)
        journal, report, pairing = opened.journal, checked.report, None
        position = report.deciding.position
        if arguments.values:
            from inspector.debug.values.pairing import pair_values

            pairing = pair_values(journal, position, report.arguments, opened.request.settings, progress, evaluator)
        if arguments.report:
            _write_report(opened, report, pairing, arguments.report)
        if arguments.save:
            opened.save(arguments.save, position, checked)
    opened.tell_notices()
    if arguments.json:
        print(json.dumps(as_json(journal, report, pairing), indent=2))
    else:
        print_report(journal, report, pairing)
    return int(report.verdict.is_bad)


def _write_report(opened: Opened, report: Report, pairing: Pairing | None, path: Path) -> None:
    with qt_libraries():
        from inspector.ui.export.report import export_report

    export_report(opened, lambda progress: None, path, report, pairing)
    opened.notices.append(f"Wrote {path}")


def opened_with_steps(arguments: Namespace, progress: Progress) -> Opened:
    request = replace(request_from(arguments), tolerance=arguments.tolerance, min_snr=arguments.min_snr)
    request = replace(request, backward=getattr(arguments, "backward", False))
    progress(f"Reading {request.files[0].name}", 0, 1)
    opened = Opened(request)
    opened = opened.from_runnable_entry() or opened
    progress("Running the passes", 0, 1)
    opened.progress = progress
    opened.run_to_step(by_default=True)
    return opened


def check_options(arguments: Namespace) -> CheckOptions:
    return CheckOptions(arguments.final, getattr(arguments, "scan", False), arguments.hunt, end=arguments.step)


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
