"""Checking a program that is several graphs, as `torch.compile` makes of one with graph breaks or a backward pass."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from inspector.debug.check import CheckOptions
from inspector.debug.local.evaluator import Evaluator
from inspector.debug.verdicts import Progress, Verdict, quietly
from inspector.errors import InspectorError
from inspector.workspace.engine.checking import Checked, check
from inspector.workspace.engine.investigation import Investigation

Work = TypeVar("Work", bound=Investigation)


def each_check(
    work: Work, names: list[str], options: CheckOptions, progress: Progress
) -> Iterator[tuple[str, tuple[Work, Checked] | InspectorError | None]]:
    """The check of each of these graphs, or why it cannot be checked; None for one that has nothing to compare."""
    for name in names:
        try:
            one = work if name == work.source.graph else work.of_graph(name)
            yield (
                name,
                (one, check(one, options, progress)) if len(one.journal.passes) != 1 or one.journal.steps else None,
            )
        except InspectorError as error:
            yield name, error


def check_graphs(
    work: Work, options: CheckOptions, progress: Progress = quietly, evaluator: Evaluator | None = None
) -> tuple[Work, Checked]:
    """Judge every graph that the request leaves open, and give the first of the worst.

    `same` is said only of what ran, so a graph that cannot be run is an error unless another one is bad.
    """
    if not work.other_graphs():
        return work, check(work, options, progress, evaluator=evaluator)
    worst: tuple[Work, Checked] | None = None
    verdicts: dict[str, Verdict] = {}
    errors: dict[str, InspectorError] = {}
    left_out: list[str] = []
    for name, found in each_check(work, list(work.source.summaries), options, progress):
        if found is None:
            left_out.append(f"graph {name}, of which there is only one stage")
            continue
        if isinstance(found, InspectorError):
            errors[name] = found
            continue
        verdicts[name] = found[1].report.verdict
        left_out += found[1].report.coverage.unpaired
        if worst is None or _rank(*found) > _rank(*worst):
            worst = found
    if errors and not (worst and worst[1].report.verdict.is_bad):
        name, error = next(iter(errors.items()))
        raise InspectorError(f"graph {name} cannot be checked: {error}") from error
    if worst is None:
        raise InspectorError("each of its graphs has only one stage, so there is nothing to compare")
    one, (used, report) = worst
    coverage = replace(report.coverage, unpaired=list(dict.fromkeys(left_out)))
    graphs = {name: str(verdicts.get(name, "not judged")) for name in work.source.summaries}
    report = replace(report, coverage=coverage, graph=one.source.graph, graphs=graphs)
    if unjudged := len(graphs) - len(verdicts):
        reason = f"{report.end.reason}; {unjudged:,} of the {len(graphs):,} graphs could not be judged"
        report = replace(report, end=replace(report.end, reason=reason))
    return one, Checked(used, report)


def _rank(work: Investigation, checked: Checked) -> tuple[Verdict, bool]:
    """Of graphs that are all good, one whose code was not run must be the one that is reported."""
    verdict = checked.report.verdict
    return verdict, not verdict.is_bad and any(step.real and step.real.why_not for step in work.journal.steps)
