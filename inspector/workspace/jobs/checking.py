"""The jobs that compare two runs, blame a step and diff two steps."""

from typing import NamedTuple

from inspector.debug import check as checks
from inspector.debug.compare import Judge
from inspector.debug.graph_diff.diff import DiffLine, GraphDiff, after_inlining, diff_graphs, diff_lines
from inspector.debug.verdicts import Comparison, Verdict
from inspector.workspace.engine.checking import Checked, check
from inspector.workspace.engine.graphs import each_check
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.jobs.messages import Partial, Report, relaying


class Compared(NamedTuple):
    comparison: Comparison
    coverage: checks.Coverage


class TextDiff(NamedTuple):
    span: tuple[int, int]
    lines: list[DiffLine]


class MergedDiff(NamedTuple):
    span: tuple[int, int]
    start: int
    """Where the merged graph really starts: after the inlinings at the start of the span."""
    diff: GraphDiff


def compare_at(work: Investigation, report: Report, position: int | None = None) -> Compared:
    """The program as loaded beside the one at a position; by default, the last."""
    position, inputs = len(work.journal.steps) if position is None else position, work.inputs()
    request = work.request
    with Judge(
        work.journal, inputs.values, request.settings, request.tolerance, relaying(report), request.min_snr
    ) as judge:
        judge.expected_work = 0
        return Compared(judge.with_floor(judge.at(position)), checks.Coverage.of(judge, inputs.description))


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
