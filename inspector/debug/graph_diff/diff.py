"""What differs between any two positions of a journal, as one merged graph and as text."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, NamedTuple, TypeVar

from inspector import limits
from inspector.debug.graph_diff.contents import OPERANDS, Contents, content_key
from inspector.debug.graph_diff.ordering import in_order
from inspector.formats.recording.construction import blank, block_spec, construction, creation, duplicate, value_spec
from inspector.ir import edits
from inspector.ir.copying import flatten
from inspector.ir.graph import CALLS, Block, Graph, Node, Site
from inspector.ir.journal import Journal, Step
from inspector.ir.printer import graph_lines
from inspector.ir.program import Program
from inspector.ir.tensor import Tensor
from inspector.ir.values import Object, walk

T = TypeVar("T")

_CONTEXT = 3


class DiffLine(NamedTuple):
    sign: Literal[" ", "+", "-", "@", "!"]
    """`@` heads a run of lines, and `!` tells of a change that IR text does not show."""
    text: str
    node: int | None = None


@dataclass(frozen=True)
class GraphDiff:
    """It holds the merged program as the edits that build it, which can cross to another process however long it is."""

    without_graphs: Program
    building: list[edits.Edit]
    added: frozenset[Site]
    changed: frozenset[Site]
    removed: frozenset[Site]

    @cached_property
    def merged(self) -> Program:
        """The later program with the removed nodes put back in their places. It is for drawing, and cannot be run."""
        program = blank(self.without_graphs)
        for edit in self.building:
            edit.apply(program)
        return program


def diff_graphs(journal: Journal, start: int, end: int) -> GraphDiff:
    """A node has changed if its operands, attributes, weights or types have. The journal is left where it was."""
    before, merged = _views(journal, (start, end), duplicate)
    old, new = _signatures(before), _signatures(merged)
    old_sites, new_sites = set(_sites(before, before.graph)), set(_sites(merged, merged.graph))
    for name in before.functions.keys() & merged.functions.keys():
        _put_back(merged, before.functions[name].block)
    drawn = set(_sites(merged, merged.graph))
    changed = {site for site in old.keys() & new.keys() if old[site] != new[site]}
    sites = new_sites - old_sites, changed, (old_sites - new_sites) & drawn
    return GraphDiff(blank(merged), _building(merged), *map(frozenset, sites))


def _building(program: Program) -> list[edits.Edit]:
    """Inputs come last, since a removed node may use a value that has since moved below it."""
    making, wiring = list[edits.Edit](), list[edits.Edit]()
    for edit in construction(program.functions.values()):
        if isinstance(edit, edits.CreateNode):
            making.append(replace(edit, inputs=()))
            wiring.append(edits.SetInputs((), edit.inputs, edit.node))
        else:
            (wiring if isinstance(edit, edits.SetInputs) else making).append(edit)
    return making + wiring


def diff_lines(journal: Journal, start: int, end: int) -> list[DiffLine]:
    """A unified diff of the entry graph and of other functions that changed, then the weights that did."""
    (old, was), (new, now) = _views(journal, (start, end), lambda program: (_listings(program), _weights(program)))
    lines: list[DiffLine] = []
    for name in dict.fromkeys((journal.program.entry, *new, *old)):
        before, after = old.get(name, []), new.get(name, [])
        if before != after:
            lines += _hunks(name, before, after)
    return lines + [
        DiffLine("!", f"{name} has another value")
        for name, held in now.items()
        if name in was and was[name] is not held and content_key(was[name]) != content_key(held)
    ]


def _hunks(name: str, old: list[DiffLine], new: list[DiffLine]) -> Iterator[DiffLine]:
    """Lines carry their nodes' ids, so none repeats, and the longest run in order is the best alignment."""
    was, now = ({line: index for index, line in enumerate(lines)} for lines in (old, new))
    kept = [(was[line], now[line]) for line in in_order([line for line in now if line in was], was)]
    merged: list[DiffLine] = []
    for (old_start, new_start), (old_end, new_end) in pairwise([(-1, -1), *kept, (len(old), len(new))]):
        merged += [line._replace(sign="-") for line in old[old_start + 1 : old_end]]
        merged += [line._replace(sign="+") for line in new[new_start + 1 : new_end]]
        merged += new[new_end : new_end + 1]
    changed = [index for index, line in enumerate(merged) if line.sign != " "]
    shown = {near for index in changed for near in range(index - _CONTEXT, index + _CONTEXT + 1)}
    number = 1
    for index, line in enumerate(merged):
        if index in shown:
            if not index or index - 1 not in shown:
                yield DiffLine("@", f"# {name}, line {number:,}")
            yield line
        number += line.sign != "-"


def _views(journal: Journal, positions: tuple[int, int], view: Callable[[Program], T]) -> list[T]:
    home, views = journal.position, []
    for position in positions:
        journal.seek(position)
        views.append(view(journal.program))
    journal.seek(home)
    return views


def _listings(program: Program) -> dict[str, list[DiffLine]]:
    return {
        name: [DiffLine(" ", line.text, line.node.id) for line in graph_lines(graph)]
        for name, graph in program.functions.items()
    }


def _weights(program: Program) -> dict[str, Any]:
    """What IR text does not show."""
    slots = {path: held for path, held in walk(program.root) if not isinstance(held, Object | list | tuple | dict)}
    constants = (node.output for node in program.graph.walk() if node.kind == "prim::Constant")
    return slots | {repr(value): value.constant for value in constants if isinstance(value.constant, Tensor | Object)}


def after_inlining(journal: Journal, start: int, end: int) -> int:
    """Where the inlinings at the start of a range end, if other steps follow.

    Inlining makes every node anew and changes no picture, so it would drown what those steps did.
    """
    steps = enumerate(journal.steps[start:end], start)
    return next((position for position, step in steps if not _inlines(journal.program, step)), start)


def _inlines(program: Program, step: Step) -> bool:
    return bool(step.copied) and step.subject in program.nodes and program.nodes[step.subject].kind in CALLS


def _sites(program: Program, graph: Graph, calls: Site = ()) -> Iterator[Site]:
    for node in graph.walk():
        yield (*calls, node.id)
        if (callee := program.callee(node)) and len(calls) < limits.NESTING:
            yield from _sites(program, callee, (*calls, node.id))


def _signatures(program: Program) -> dict[Site, Hashable]:
    flat = flatten(program)
    contents = Contents(flat.program)
    sites = {value: site for site, value in reversed(flat.values.items())}
    return {
        site: (
            tuple(contents.key(value) or sites[value] for value in node.inputs),
            content_key(dict(node.attributes)),
            tuple(value.type for value in node.outputs),
        )
        for site, node in flat.nodes.items()
        if node.kind not in OPERANDS or not contents.is_operand(node)
        if node.kind != "prim::Param"
    }


def _put_back(merged: Program, block: Block) -> None:
    """Add what `merged` lacks of an earlier block, each node in front of the next one that has stayed there."""
    head = merged.nodes[block.head.id]
    _put_back_outputs(merged, block.head)
    successors, following = {}, block.tail.id
    for node in reversed(block.nodes):
        successors[node] = following
        if node.id in merged.nodes and merged.nodes[node.id].block is head.block:
            following = node.id
    for node in block.nodes:
        is_gone = node.id not in merged.nodes
        if is_gone:
            creation(node, successors[node]).apply(merged)
        _put_back_outputs(merged, node)
        for inner in node.blocks:
            if inner.head.id not in merged.nodes:
                edits.AddBlock(node.id, block_spec(inner)).apply(merged)
            _put_back(merged, inner)
            if is_gone:
                edits.SetInputs((), tuple(value.id for value in inner.results), inner.tail.id).apply(merged)


def _put_back_outputs(merged: Program, node: Node) -> None:
    """An output that was renewed is drawn once: the removed nodes that used the old one now use the new one."""
    twin = merged.nodes[node.id]
    for position, value in enumerate(node.outputs):
        if value.id in merged.values:
            continue
        if len(twin.outputs) == len(node.outputs):
            merged.values[value.id] = twin.outputs[position]
        else:
            edits.InsertOutput(node.id, len(twin.outputs), value_spec(value)).apply(merged)
