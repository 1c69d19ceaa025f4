"""Copying blocks: the mechanism behind inlining, unrolling and `flatten`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from inspector import limits
from inspector.errors import InspectorError
from inspector.ir.editor import Editor
from inspector.ir.graph import CALLS, Block, Graph, Node, Origin, Site, Value
from inspector.ir.program import Program, attribute_path, call_arguments


class Copier:
    """Copies nodes to the editor's cursor, under the module path `scope`. Values from outside are used as they are."""

    def __init__(self, editor: Editor, scope: str = "") -> None:
        self.editor, self.scope = editor, scope
        self.copies: dict[Value, Value] = {}

    def splice(self, block: Block, arguments: Sequence[Value]) -> list[Value]:
        """Copy a block's nodes with `arguments` for its parameters, and return its results."""
        self.copies.update(zip(block.parameters, arguments, strict=True))
        for node in block.nodes:
            self.copy_node(node)
        return self.mapped(block.results)

    def mapped(self, values: Sequence[Value]) -> list[Value]:
        return [self.copies.get(value, value) for value in values]

    def copy_node(self, node: Node) -> None:
        editor = self.editor
        editor.origin = self.origin_of(node)
        copy = editor.insert(
            node.kind,
            self.mapped(node.inputs),
            [value.type for value in node.outputs],
            names=[value.base_name for value in node.outputs],
            attributes=node.attributes,
            schema=node.schema,
        )
        for block in node.blocks:
            self.fill(editor.add_block(copy), block)
        self.copies.update(zip(node.outputs, copy.outputs, strict=True))
        self.note(node, copy)

    def fill(self, target: Block, source: Block) -> None:
        """Make the empty block `target` a copy of `source`."""
        parameters = [self.editor.add_parameter(target, value.type, value.base_name) for value in source.parameters]
        with self.editor.before(target.tail):
            self.editor.set_results(target, self.splice(source, parameters))
        self.note(source.head, target.head)
        self.note(source.tail, target.tail)

    def origin_of(self, node: Node) -> Origin:
        return Origin(self.scope_of(node), node.origin.source)

    def scope_of(self, node: Node) -> str:
        return ".".join(filter(None, (self.scope, node.origin.scope)))

    def note(self, node: Node, copy: Node) -> None:
        self.editor.copied.append((node.id, copy.id))
        self.editor.copied += [(old.id, new.id) for old, new in zip(node.outputs, copy.outputs, strict=True)]


def callee_scope(call: Node, arguments: Sequence[Value], own_scope: str) -> str:
    """The module path for a callee's nodes: its receiver's if that is known, else that of the call."""
    path = attribute_path(arguments[0]) if call.kind == "prim::CallMethod" else None
    return own_scope if path is None else path


@dataclass
class Flat:
    """A program with every call expanded, and where each node and value of the original went.

    A call's outputs and a callee's parameters have no value of their own, so several sites may share one.
    """

    program: Program
    nodes: dict[Site, Node] = field(default_factory=dict)
    values: dict[Site, Value] = field(default_factory=dict)


def expanded_size(program: Program) -> int:
    """The number of nodes in the entry graph once its calls are expanded, found without expanding them."""
    sizes: dict[Graph, int] = {}

    def size(graph: Graph) -> int:
        if graph not in sizes:
            sizes[graph] = 0  # Recursion is refused where it is expanded.
            callees = (program.callee(node) if node.kind in CALLS else None for node in graph.walk())
            sizes[graph] = sum([size(callee) if callee else 1 for callee in callees])
        return sizes[graph]

    return size(program.graph)


def flatten(program: Program) -> Flat:
    """Expand calls in a copy, so that an analysis or a run sees through them. With none, no copy is made."""
    nodes = list(program.graph.walk(ends=True))
    if not any(node.kind in CALLS and program.callee(node) for node in nodes):
        return Flat(program, {(n.id,): n for n in nodes}, {(v.id,): v for n in nodes for v in n.outputs})
    flat = Flat(replace(program, functions=dict(program.functions), nodes={}, values={}))
    editor = Editor(flat.program)
    graph = editor.new_function(program.entry, program.graph.defaults)
    _Expander(editor, flat, (), "").fill(graph.block, program.graph.block)
    return flat


class _Expander(Copier):
    def __init__(self, editor: Editor, flat: Flat, calls: Site, scope: str) -> None:
        super().__init__(editor, scope)
        self.flat, self.calls = flat, calls

    def copy_node(self, node: Node) -> None:
        callee = self.flat.program.callee(node)
        if callee is None:
            super().copy_node(node)
            return
        if len(self.calls) >= limits.NESTING or len(self.flat.nodes) > limits.NODES:
            raise InspectorError(f"the calls to {callee.name} are nested too deep or are too many to expand")
        calls, arguments = (*self.calls, node.id), self.mapped(call_arguments(node))
        inner = _Expander(self.editor, self.flat, calls, callee_scope(node, arguments, self.scope_of(node)))
        results = inner.splice(callee.block, arguments)
        self.copies.update(zip(node.outputs, results, strict=True))
        self._note_values(calls, callee.parameters, arguments)
        self._note_values(self.calls, node.outputs, results)

    def note(self, node: Node, copy: Node) -> None:
        self.flat.nodes[*self.calls, node.id] = copy
        self._note_values(self.calls, node.outputs, copy.outputs)

    def _note_values(self, calls: Site, originals: Sequence[Value], copies: Sequence[Value]) -> None:
        self.flat.values.update(((*calls, old.id), new) for old, new in zip(originals, copies, strict=True))
