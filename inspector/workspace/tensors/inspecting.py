"""The job behind the Tensor panel: the values of a subject, and a portrait of the chosen one."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from inspector.analysis.explanation import label
from inspector.errors import InspectorError
from inspector.ir.graph import CALLS, Site
from inspector.ir.program import Program
from inspector.ir.tensor import Tensor
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.engine.sites import module_path
from inspector.workspace.jobs.messages import Report
from inspector.workspace.tensors.entries import Entry, argument_entries, parts, result_entries
from inspector.workspace.tensors.grids import FLOAT16, grid_of
from inspector.workspace.tensors.portrait import Portrait, portray
from inspector.workspace.tensors.stored import held_at, stored_value
from inspector.workspace.tensors.subjects import OfNode, OfRun, OfSlot, OfStep, Question
from inspector.workspace.tensors.trace import Trace


class Place(NamedTuple):
    """Where a moment lies in the run, and among the times that its node ran."""

    site: Site
    moment: int
    stop: int
    """Counted from 1, among the moments at which stepping stops."""
    stops: int
    visit: int
    visits: int
    trips: tuple[int, ...]


class Inspection(NamedTuple):
    question: Question
    title: str
    entries: list[tuple[str, str]]
    """Names and summaries."""
    chosen: int
    portrait: Portrait | None
    place: Place | None
    note: str
    failure: str
    """What the node raised."""


def inspect(work: Investigation, report: Report, question: Question) -> Inspection:
    work.seek(question.position)
    program, place, note, failure = work.program, None, "", ""
    match subject := question.subject:
        case OfSlot(path):
            title, entries = "Module", list(parts(".".join(("self", *path)), held_at(program.root, path)))
        case OfStep(number):
            title, entries = f"Step {number:,}", _changes(work, number)
        case OfRun(moment, moves):
            trace = _trace(work)
            for move in moves:
                moment = trace.moved(moment, move)
                is_missed = not isinstance(move, str) and trace.sites[moment] != move
                note = "The run never reaches the selected node." if is_missed else ""
            entries, place, failure = _at(trace, moment)
            title = _title(program, place.site)
        case OfNode(site):
            title = _title(program, site)
            try:
                entries, place, failure = _visit(_trace(work), subject)
            except InspectorError as error:
                entries, note = _stored(work, site), f"The rest needs a run: {error}"
    chosen = _choose(entries, question.entry)
    entry = entries[chosen] if entries else None
    portrait = portray(entry.value, entry.grid, entry.before) if entry and isinstance(entry.value, Tensor) else None
    return Inspection(
        question, title, [(it.name, it.summary) for it in entries], chosen, portrait, place, note, failure
    )


def _title(program: Program, site: Site) -> str:
    node = program.nodes[site[-1]]
    if node.kind in CALLS:
        return f"Back from {_callee_name(program, site)}"
    if node.kind not in ("prim::Param", "prim::Return"):
        return label(node)
    if node.parent is None and len(site) == 1:
        return "Inputs" if node.kind == "prim::Param" else "Outputs"
    if node.parent is None:
        block = _callee_name(program, site[:-1])
    elif node.parent.kind == "prim::If":
        block = "then" if node.block is node.parent.blocks[0] else "else"
    else:
        block = label(node.parent)
    return f"{'Entering' if node.kind == 'prim::Param' else 'Leaving'} {block}"


def _callee_name(program: Program, call: Site) -> str:
    node = program.nodes[call[-1]]
    if node.kind == "prim::CallMethod":
        return f"{module_path(program, call) or 'self'}.{node.attributes['name']}"
    return str(node.inputs[0].node.attributes.get("name", "a function")).rpartition(".")[2]


def _trace(work: Investigation) -> Trace:
    key = work.journal.position, work.request.inputs, work.request.settings
    return work.cache.get(Trace, key, lambda: Trace(work.program, work.inputs().values, work.request.settings))


def _visit(trace: Trace, subject: OfNode) -> tuple[list[Entry], Place, str]:
    if visits := trace.visits(subject.site):
        return _at(trace, visits[min(subject.visit, len(visits) - 1)])
    raise InspectorError(f"the run stopped at {trace.failure}" if trace.failure else "the run never reaches this node")


def _at(trace: Trace, index: int) -> tuple[list[Entry], Place, str]:
    site, (entries, trips) = trace.sites[index], trace.moment(index)
    visits = trace.visits(site)
    place = Place(
        site, index, bisect_right(trace.stops, index), len(trace.stops), visits.index(index), len(visits), trips
    )
    return entries, place, trace.failure if index == len(trace.sites) - 1 else ""


def _stored(work: Investigation, site: Site) -> list[Entry]:
    node = work.program.nodes[site[-1]]
    results, arguments = (
        [stored_value(work.program, site[:-1], value) for value in values] for values in (node.outputs, node.inputs)
    )
    return [*result_entries(node, results), *argument_entries(node, arguments)]


def _changes(work: Investigation, number: int) -> list[Entry]:
    step, entries = work.journal.step(number), []
    saturates = any(getattr(edit, "kind", "") == "aten::_saturate_weight_to_fp16" for edit in step.edits)
    for name, before, after in step.tensors:
        grid = FLOAT16 if saturates else grid_of(after)
        entries.append(Entry(f"{name} after", after, grid, before))
        if before:
            entries.append(Entry(f"{name} before", before, grid if before.sizes == after.sizes else None))
    return entries


def _choose(entries: Sequence[Entry], name: str) -> int:
    """By default the first tensor; but a plain result, such as a size, goes before the node's arguments."""
    ranks = [
        (
            it.name != name,
            not (name and it.name.startswith(f"{name}.")),
            it.name.startswith("argument"),
            isinstance(it.value, str),
        )
        for it in entries
    ]
    return ranks.index(min(ranks)) if ranks else 0
