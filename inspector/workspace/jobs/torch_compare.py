"""The jobs that hold our passes and kernels against PyTorch's. Only the process that runs them imports torch."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from inspector.bridge import require_torch
from inspector.bridge.findings import KernelCheck, Leftover, PassComparison, Side
from inspector.bridge.table import COUNTERPARTS
from inspector.debug.compare import compare
from inspector.debug.graph_diff.contents import OPERANDS
from inspector.debug.graph_diff.matching import match_nodes
from inspector.debug.verdicts import Verdict
from inspector.errors import InspectorError
from inspector.formats.recording.construction import duplicate
from inspector.ir.copying import Flat, flatten
from inspector.ir.graph import Node
from inspector.ir.journal import Journal, PassRun
from inspector.passes.driver import title_of
from inspector.passes.notation import spell
from inspector.passes.pipeline import run_pipeline
from inspector.workspace.engine.catalogue import catalogue
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.jobs.messages import Progress, Report, relaying


def check_kernels(work: Investigation, report: Report, position: int) -> KernelCheck:
    require_torch("checking the kernels")
    report(Progress("Starting PyTorch"))
    from inspector.bridge import kernels

    with work.journal.visiting(0):
        inputs = work.inputs()
    with work.journal.visiting(position):
        return kernels.check_kernels(work.journal, inputs, work.request.settings, relaying(report))


class _Subject(NamedTuple):
    names: Sequence[str]
    start: int
    end: int
    is_whole: bool


def compare_passes(work: Investigation, report: Report, position: int) -> PassComparison:
    """The pass that made this step; or the whole pipeline, at position 0 or if PyTorch has no such pass."""
    require_torch("comparing with PyTorch's passes")
    subject, journal = _subject(work, position), work.journal
    with journal.visiting(subject.start):
        ours, theirs = Journal(duplicate(work.program)), Journal(duplicate(work.program))
        before = flatten(duplicate(work.program))
    ours.steps = journal.steps[subject.start : subject.end]
    runs = [run for run in journal.passes if subject.start <= run.start and run.end <= subject.end]
    ours.passes = [PassRun(run.name, run.start - subject.start, run.end - subject.start) for run in runs]
    ours.seek(len(ours.steps))
    ours.program.next_id = work.program.next_id
    names = [name for own in subject.names for name in COUNTERPARTS[own]]
    report(Progress(f"Running {', '.join(names)}"))
    run_pipeline(theirs, names, catalogue=catalogue())

    verdicts = [_verdict(work, report, each) for each in (ours, theirs)]
    flat, other = flatten(ours.program), flatten(theirs.program)
    twins = match_nodes(flat.program, other.program)
    twins = {new: old for new, old in twins.items() if new.kind == old.kind}
    reasons = {refusal.subject: refusal.reason for run in runs for refusal in run.refusals}
    matched, sites = set(twins.values()), {node: site for site, node in flat.nodes.items()}
    only_ours = [
        Leftover(title_of(node), subject.end, sites[node], reasons.get(sites[node][-1], ""))
        for node in _operators(flat)
        if node not in matched
    ]
    only_theirs = [
        Leftover(title_of(node), subject.start, (node.id,) if (node.id,) in before.nodes else None)
        for node in _operators(other)
        if node not in twins
    ]
    counts = [Counter(node.kind for node in _operators(each)) for each in (before, flat, other)]
    return PassComparison(
        subject.start,
        subject.end,
        Side(", ".join(subject.names), *verdicts[0], only_ours),
        Side(", ".join(names), *verdicts[1], only_theirs),
        {kind: (counts[0][kind], counts[1][kind], counts[2][kind]) for kind in counts[0] | counts[1] | counts[2]},
        subject.is_whole,
    )


def _subject(work: Investigation, position: int) -> _Subject:
    journal = work.journal
    if position and (run := journal.passes[journal.stage_of(position)]).name in COUNTERPARTS:
        return _Subject([run.name], run.start, run.end, False)
    pipeline = spell(work.made_by)
    if pipeline and all(name in COUNTERPARTS for name in pipeline):
        return _Subject(pipeline, 0, len(journal.steps), True)
    raise InspectorError(
        f"go to a step of a pass that PyTorch has too, or choose such a pipeline: {', '.join(COUNTERPARTS)}"
    )


def _operators(flat: Flat) -> list[Node]:
    return [node for node in flat.program.graph.walk() if node.kind not in OPERANDS]


def _verdict(work: Investigation, report: Report, journal: Journal) -> tuple[Verdict | None, str]:
    try:
        with work.journal.visiting(0):
            inputs = work.inputs()
        found = compare(journal, len(journal.steps), inputs.values, work.request.settings, progress=relaying(report))
    except InspectorError as error:
        return None, str(error)
    return found.verdict, found.reason.strip().rpartition("\n")[2]
