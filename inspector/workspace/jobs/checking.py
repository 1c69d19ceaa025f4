"""The jobs that blame a step, reduce the program, and diff two steps."""

from pathlib import Path
from typing import NamedTuple

from inspector.debug import check as checks
from inspector.debug import verdicts
from inspector.debug.graph_diff.diff import DiffLine, GraphDiff, after_inlining, diff_graphs, diff_lines
from inspector.errors import counted
from inspector.workspace.engine.catalogue import catalogue
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.jobs.messages import Partial, Progress, Report


class Checked(NamedTuple):
    options: checks.CheckOptions
    report: checks.Report


class TextDiff(NamedTuple):
    span: tuple[int, int]
    lines: list[DiffLine]


class MergedDiff(NamedTuple):
    span: tuple[int, int]
    start: int
    """Where the merged graph really starts: after the inlinings at the start of the span."""
    diff: GraphDiff


def relaying(report: Report) -> verdicts.Progress:
    return lambda text, done, total: report(Progress(text, done, total))


def find_bad_step(work: Investigation, report: Report, options: checks.CheckOptions) -> Checked:
    """Each judged step is reported as it comes, so that a cancelled scan keeps what it found."""
    inputs = work.inputs()
    found = checks.check(
        work.journal,
        inputs.values,
        work.request.settings,
        options,
        relaying(report),
        inputs.description,
        on_point=lambda point: report(Partial(point)),
    )
    return Checked(options, found)


def save_reduced(work: Investigation, report: Report, found: checks.Report, path: Path) -> str:
    """Write the reproducer, and say how small it is."""
    from inspector.debug.reduction.reduce import reduce
    from inspector.formats.recording.file import write_recording
    from inspector.workspace.recordings.saving import recipe_of, require_harmless

    require_harmless(work, path)
    reduction = reduce(work.journal, found, recipe_of(work), relaying(report), catalogue(work.request.plugins))
    write_recording(reduction.recording, path)
    return f"Reduced {counted(reduction.operators_before, 'operator')} to {reduction.operators:,}"


def text_diff(work: Investigation, report: Report, span: tuple[int, int]) -> TextDiff:
    return TextDiff(span, diff_lines(work.journal, *span))


def merged_diff(work: Investigation, report: Report, span: tuple[int, int]) -> MergedDiff:
    work.seek(span[1])
    start = after_inlining(work.journal, *span)
    return MergedDiff(span, start, diff_graphs(work.journal, start, span[1]))
