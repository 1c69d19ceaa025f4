"""A program's graphs as the edits that build them, ids and all. It is how they are saved, and how they are copied."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from inspector.ir import edits
from inspector.ir.edits import BlockSpec, Edit, ValueSpec
from inspector.ir.graph import Block, Graph, Node, Value
from inspector.ir.program import Program
from inspector.ir.schema_table import schema_key
from inspector.ir.tensor import Tensor
from inspector.ir.values import Forker


def construction(graphs: Iterable[Graph]) -> Iterator[Edit]:
    for graph in graphs:
        yield edits.CreateFunction(graph.name, block_spec(graph.block), graph.defaults)
        yield from _block_edits(graph.block)


def _block_edits(block: Block) -> Iterator[Edit]:
    for position, parameter in enumerate(block.parameters):
        yield edits.InsertOutput(block.head.id, position, value_spec(parameter))
    for node in block.nodes:
        yield creation(node, block.tail.id)
        for inner in node.blocks:
            yield edits.AddBlock(node.id, block_spec(inner))
            yield from _block_edits(inner)
    yield edits.SetInputs((), tuple(value.id for value in block.results), block.tail.id)


def creation(node: Node, before: int) -> edits.CreateNode:
    """The edit that makes this node, without its blocks."""
    schema = schema_key(node.schema) if node.schema else None
    inputs, outputs = tuple(value.id for value in node.inputs), tuple(map(value_spec, node.outputs))
    return edits.CreateNode(node.id, before, node.kind, schema, node.attributes, node.origin, inputs, outputs)


def value_spec(value: Value) -> ValueSpec:
    return ValueSpec(value.id, value.name, value.type)


def block_spec(block: Block) -> BlockSpec:
    return BlockSpec(block.head.id, block.tail.id)


def blank(program: Program) -> Program:
    """A program with a copy of this one's classes and module tree, and no graphs yet. Weights are shared."""
    copy = replace(program, functions={}, classes=dict(program.classes), nodes={}, values={}, objects={})
    # Tensors stay the same objects, as a constant may be one of them.
    edits.SetRoot(None, _ModuleCopier()(program.root)).apply(copy)
    return copy


def duplicate(program: Program, graphs: Iterable[Graph] | None = None) -> Program:
    """A copy, with the same ids, that can be edited on its own. It has all the functions, or only the given ones."""
    copy = blank(program)
    for edit in construction(program.functions.values() if graphs is None else graphs):
        edit.apply(copy)
    return copy


class _ModuleCopier(Forker):
    def _tensor(self, tensor: Tensor) -> Tensor:
        return tensor
