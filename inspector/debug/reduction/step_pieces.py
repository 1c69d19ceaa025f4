"""Cutting one step out of a journal, where its pass cannot run again: the nodes around it, before and after."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from inspector.analysis.effects import READS_ONLY_SHAPE
from inspector.debug.graph_diff.stages import add_stage, adopt, without_calls
from inspector.debug.reduction.subgraphs import CannotCut, Cutter, neighbourhoods, pruned, top_level
from inspector.formats.recording.construction import duplicate
from inspector.ir.graph import CALLS, Node, Value
from inspector.ir.journal import Journal, Step
from inspector.ir.program import Program
from inspector.runtime.running import RunSettings


def pieces_of_step(journal: Journal, number: int, arguments: Sequence[Any], settings: RunSettings) -> Iterator[Journal]:
    """Journals of that step alone, on ever more of the program. The last has all of it."""
    step, run = journal.step(number), journal.passes[journal.stage_of(number)]
    before, after, change = _sides(journal, number)
    before.samples = list(arguments)
    for old, new in _pairs(before, after, change, settings):
        piece = Journal(without_calls(old))
        add_stage(piece, run.name, new, provisional=step.provisional)
        piece.passes[0].phase = run.phase
        piece.steps[:] = [
            replace(each, rule=step.rule, rule_source=step.rule_source, remedy=step.remedy) for each in piece.steps
        ]
        piece.seek(0)
        yield piece


def _sides(journal: Journal, number: int) -> tuple[Program, Program, Step]:
    """Copies of the program before and after the step, in which a node has one id."""
    sides, has_calls = [], False
    for position in (number - 1, number):
        with journal.visiting(position):
            has_calls |= any(node.kind in CALLS for node in journal.program.graph.walk())
            sides.append(without_calls(journal.program))
    before, after = sides
    if not has_calls:
        return before, after, journal.step(number)
    edited = duplicate(before)
    return before, edited, adopt(edited, after, "")


def _pairs(before: Program, after: Program, step: Step, settings: RunSettings) -> Iterator[tuple[Program, Program]]:
    old = Cutter(before, settings)
    new = old.for_later(after)
    touched = step.touched()
    inner = {id_ for id_ in touched.changed if id_ in before.nodes and _computes_otherwise(before, after, id_)}
    closest = {top_level(before.nodes[id_]) for id_ in touched.removed | inner if id_ in before.nodes}
    near = neighbourhoods(before, {step.subject or 0, *touched.changed, *touched.removed}, old.nodes)
    for olds in ([node for node in old.nodes if node in closest], *near):
        ids = {node.id for node in olds}
        news = [node for node in new.nodes if node.id in ids or node.id not in before.nodes]
        try:
            ours, theirs = _results(olds, news, before, after)
            inputs = old.inputs(olds, ours)
            if not {value.id for value in new.inputs(news, theirs)} <= {value.id for value in inputs}:
                continue  # The piece would not show what the new operand has to do with the old ones.
            writes = any(inner.schema and inner.schema.is_mutable for node in (*olds, *news) for inner in node.walk())
            pair = old.between(inputs, olds, ours, writes), new.between(inputs, news, theirs, writes)
        except CannotCut:
            continue
        yield pruned(pair[0], keeps_arguments=True), pruned(pair[1], keeps_arguments=True)
    yield before, after


def _computes_otherwise(before: Program, after: Program, id_: int) -> bool:
    """Whether a node that stays got other weights, and not merely an equal value from elsewhere."""
    old, new = before.nodes[id_], after.nodes.get(id_)
    if new is None or old.parent or [value.id for value in old.outputs] != [value.id for value in new.outputs]:
        return True
    pairs = zip(old.inputs, new.inputs, strict=False)
    return any(a.id != b.id and a.node.kind in ("prim::Constant", "prim::GetAttr") for a, b in pairs)


def _results(olds: list[Node], news: list[Node], before: Program, after: Program) -> tuple[list[Value], list[Value]]:
    """The values that the rest of the program takes from the piece, on either side."""
    inside = {*olds, *news}
    pairs: dict[tuple[Value, Value], None] = {}
    for node in before.graph.walk(ends=True):
        twin = after.nodes.get(node.id)
        if top_level(node) not in inside and twin and node.kind not in READS_ONLY_SHAPE:
            for a, b in zip(node.inputs, twin.inputs, strict=False):
                is_computed = a.node.kind not in ("prim::Constant", "prim::GetAttr")
                if a.node in inside or b.node in inside or (a.id != b.id and is_computed):
                    pairs[a, b] = None
    return [a for a, _ in pairs], [b for _, b in pairs]
