"""An investigation as a recording."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from inspector.debug import check as checks
from inspector.debug.verdicts import Progress
from inspector.errors import InspectorError, counted
from inspector.formats.outputs import replacing
from inspector.formats.recording.file import Recipe, Recording, write_recording
from inspector.passes.notation import spell
from inspector.workspace.engine.catalogue import catalogue
from inspector.workspace.engine.checking import Checked
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.jobs.messages import Report, relaying
from inspector.workspace.recordings.findings import of_check, worth_keeping
from inspector.workspace.recordings.view import View

if TYPE_CHECKING:
    from inspector.debug.reduction.reduce import Reduction

SUFFIX = ".recording"


def recipe_of(work: Investigation) -> Recipe:
    """What made the steps."""
    request, pipeline = work.request, spell(work.made_by) if work.journal.passes else ()
    return Recipe(
        pipeline, request.faults, request.skip, request.settings, request.tolerance, request.min_snr, request.backward
    )


def save(work: Investigation, report: Report, path: Path, view: View, results: dict[str, Any] | None = None) -> None:
    """The job that writes a recording, with the inputs in use, or with those on which a hunt found a bug."""
    require_harmless(work, path, may_be_the_recording=True)
    checked, arguments = (results or {}).get("blame"), None
    with work.journal.visiting(0):
        if isinstance(checked, Checked):
            arguments = checked.report.arguments
            if checked.report.inputs != checked.report.coverage.inputs[0]:
                results = of_check(checked)  # The other results are about the inputs that showed nothing.
        else:
            with suppress(InspectorError):
                arguments = work.inputs().values
        journal, rules = work.journal.with_samples(arguments), dict(work.source.rules)
        recording = Recording(journal, recipe_of(work), view.to_json(), rules=rules)
        recording.results = worth_keeping(results or {})
        recording.graph, recording.summaries = work.source.graph, dict(work.source.summaries)
        recording.other = lambda name: _as_it_came(work.of_graph(name))
        write_recording(recording, path, relaying(report))


def _as_it_came(work: Investigation) -> Recording:
    return Recording(work.journal, recipe_of(work), rules=dict(work.source.rules))


def save_at(work: Investigation, path: Path, position: int, checked: Checked | None = None) -> None:
    """Save with no window. The recording opens at `position`."""
    save(work, lambda progress: None, path, View(position), checked and of_check(checked))


def is_script(path: Path) -> bool:
    return path.suffix.lower() == ".py"


def save_reproducer(work: Investigation, progress: Progress, found: checks.Report, path: Path) -> Reduction:
    """Shrink the program that a check found bad, and write that: as a PyTorch script if the name ends in `.py`."""
    from inspector.debug.reduction.reduce import reduce
    from inspector.debug.reduction.script import bug_report

    require_harmless(work, path)
    as_script = is_script(path)
    reduction = reduce(work.journal, found, recipe_of(work), progress, catalogue(work.request.plugins), as_script)
    if as_script:
        progress("Writing the script", 0, 0)
        text = bug_report(reduction)
        with replacing(path) as file:
            file.write(text.encode())
    else:
        write_recording(reduction.recording, path)
    return reduction


def save_reduced(work: Investigation, report: Report, found: checks.Report, path: Path) -> str:
    """The job that writes a reproducer, and says how small it is."""
    reduction = save_reproducer(work, relaying(report), found, path)
    return f"Reduced {counted(reduction.operators_before, 'operator')} to {reduction.operators:,}"


def require_harmless(work: Investigation, path: Path, may_be_the_recording: bool = False) -> None:
    """A slip of the hand must not put our output in the place of the user's model, inputs or plugin."""
    request = work.request
    files = () if may_be_the_recording and work.source.is_recording else request.files
    for read in filter(None, (*files, request.inputs.path, *request.plugins)):
        with suppress(OSError):
            if path.samefile(read):
                raise InspectorError(f"{path} is being inspected, and would be lost; choose another name")
