"""The jobs that blame a step and diff two steps."""

from typing import NamedTuple

from inspector.debug import check as checks
from inspector.debug import verdicts
from inspector.debug.graph_diff.diff import DiffLine, GraphDiff, after_inlining, diff_graphs, diff_lines
from inspector.debug.verdicts import Verdict
from inspector.workspace.engine.checking import Checked, check
from inspector.workspace.engine.graphs import each_check
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.jobs.messages import Partial, Progress, Report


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
    return check(work, options, relaying(report), lambda point: report(Partial(point)))


def check_other_graphs(work: Investigation, report: Report, options: checks.CheckOptions) -> dict[str, Verdict | str]:
    """The verdict on each other graph of the same program, or why it has none."""
    names = [name for name in work.source.summaries if name != work.source.graph]
    return {
        name: found[1].report.verdict if isinstance(found, tuple) else str(found or "it has only one stage")
        for name, found in each_check(work, names, options, relaying(report))
    }


def text_diff(work: Investigation, report: Report, span: tuple[int, int]) -> TextDiff:
    return TextDiff(span, diff_lines(work.journal, *span))


def merged_diff(work: Investigation, report: Report, span: tuple[int, int]) -> MergedDiff:
    work.seek(span[1])
    start = after_inlining(work.journal, *span)
    return MergedDiff(span, start, diff_graphs(work.journal, start, span[1]))
