"""What differs between any two positions of a journal, as one merged graph and as text."""

import difflib
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from inspector import limits
from inspector.debug.contents import OPERANDS, Contents, content_key
from inspector.formats.recording.construction import block_spec, creation, duplicate, value_spec
from inspector.ir import edits
from inspector.ir.copying import flatten
from inspector.ir.graph import Block, Graph, Node, Site
from inspector.ir.journal import Journal
from inspector.ir.printer import print_graph
from inspector.ir.program import Program
from inspector.ir.values import Object, walk


@dataclass(frozen=True)
class GraphDiff:
    """The later program with the removed nodes put back in their places. It is for drawing, and cannot be run."""

    merged: Program
    added: frozenset[Site]
    changed: frozenset[Site]
    removed: frozenset[Site]


def diff_graphs(journal: Journal, start: int, end: int) -> GraphDiff:
    """A node has changed if its operands, attributes, weights or types have. The journal is left where it was."""
    before, merged = _copies(journal, start, end)
    old, new = _signatures(before), _signatures(merged)
    old_sites, new_sites = set(_sites(before, before.graph)), set(_sites(merged, merged.graph))
    for name in before.functions.keys() & merged.functions.keys():
        _put_back(merged, before.functions[name].block)
    drawn = set(_sites(merged, merged.graph))
    changed = {site for site in old.keys() & new.keys() if old[site] != new[site]}
    return GraphDiff(
        merged, frozenset(new_sites - old_sites), frozenset(changed), frozenset((old_sites - new_sites) & drawn)
    )


def diff_text(journal: Journal, start: int, end: int) -> str:
    """A unified diff of the entry graph, of other functions that changed, and of the module's attributes."""
    before, after = _copies(journal, start, end)
    lines: list[str] = []
    for name in dict.fromkeys((after.entry, *after.functions, *before.functions)):
        old, new = (print_graph(p.functions[name]).splitlines() if name in p.functions else [] for p in (before, after))
        lines += difflib.unified_diff(old, new, f"{name} at step {start}", f"{name} at step {end}", lineterm="")
    was, now = _weights(before), _weights(after)
    lines += [f"! {name} has another value" for name in now if name in was and was[name] != now[name]]
    return "".join(f"{line}\n" for line in lines)


def _copies(journal: Journal, *positions: int) -> list[Program]:
    home, copies = journal.position, []
    for position in positions:
        journal.seek(position)
        copies.append(duplicate(journal.program))
    journal.seek(home)
    return copies


def _weights(program: Program) -> dict[str, Hashable]:
    """What IR text does not show."""
    slots = {path: held for path, held in walk(program.root) if not isinstance(held, Object | list | tuple | dict)}
    constants = {repr(n.output): n.output.constant for n in program.graph.walk() if n.kind == "prim::Constant"}
    return {name: content_key(held) for name, held in (slots | constants).items()}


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
