"""Making a smaller program out of a larger one. Whether it still fails is for the caller to find out."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from inspector.debug.graph_diff.contents import OPERANDS
from inspector.debug.numerics.measures import snapshot
from inspector.errors import RunError
from inspector.formats.recording.construction import blank, duplicate
from inspector.ir import edits, types
from inspector.ir.copying import Copier
from inspector.ir.editor import Editor
from inspector.ir.graph import CALLS, Block, Graph, Node, Site, Value
from inspector.ir.program import Program
from inspector.ir.tensor import Tensor
from inspector.ir.values import Object, tensors_in
from inspector.runtime.running import RunSettings, run
from inspector.runtime.structure import Results


class CannotCut(Exception):
    """A value that the piece needs was never computed, or is a module."""


def is_operator(node: Node) -> bool:
    return node.kind not in OPERANDS and node.kind != "prim::TupleConstruct"


def top_level(node: Node) -> Node:
    return list(node.ancestors())[-1]


def operator_count(program: Program) -> int:
    """In the entry and all that it calls."""
    return sum(is_operator(node) and node.kind not in CALLS for graph in _reachable(program) for node in graph.walk())


class Cutter:
    """Cuts pieces out of the entry graph's top level. What they need from the rest comes from a real run."""

    def __init__(self, program: Program, settings: RunSettings | None) -> None:
        self._program = program
        self._values: dict[int, Any] = {}
        self._copied: set[Node] = set()
        for node in program.graph.block.nodes:
            if node.kind in OPERANDS and all(self._is_at_hand(value) for value in node.inputs):
                self._copied.add(node)
        self.nodes = [node for node in program.graph.block.nodes if node not in self._copied]
        """The nodes that a piece may keep or drop. Constants and attribute reads come with their users."""
        if settings:
            with suppress(RunError):  # What was computed until then can still be cut at.
                run(program, program.samples or [], replace(settings, calls=1), [self._keep])

    def for_later(self, program: Program) -> "Cutter":
        """A cutter for the same program at a later step, which takes its values from this one's run."""
        later = Cutter(program, None)
        later._values = self._values
        return later

    def _is_at_hand(self, value: Value) -> bool:
        return value.node in self._copied or self._is_self(value)

    def _is_self(self, value: Value) -> bool:
        return self._program.root is not None and value is self._program.graph.parameters[0]

    def _keep(self, site: Site, node: Node, arguments: Sequence[Any], results: Results) -> None:
        if len(site) == 1 and node.block is self._program.graph.block and node not in self._copied:
            # The arguments are kept as they were given, with their layouts and what they share.
            is_head = node.kind == "prim::Param"
            given = [*results[: self._program.root is not None], *(self._program.samples or [])]
            held = given if is_head else map(snapshot, results)
            self._values.update(zip((value.id for value in node.outputs), held, strict=True))

    def piece(self, kept: Collection[Node], only_ends: bool) -> Program:
        """A program of these nodes, with its arguments as its samples.

        It returns what the dropped nodes used; with `only_ends`, not if a kept node uses it too.
        """
        kept = set(kept)
        nodes, results = [node for node in self.nodes if node in kept], []
        for value in (value for node in nodes for value in node.outputs):
            outside = [top_level(user) not in kept for user in value.users]
            if any(outside) and (all(outside) or not only_ends):
                results.append(value)
        return self.between(self.inputs(nodes, results), nodes, results)

    def inputs(self, nodes: Sequence[Node], results: Sequence[Value]) -> list[Value]:
        """The computed values that a piece takes from the rest."""
        own, block = set(nodes), self._program.graph.block
        used = dict.fromkeys((*(value for node in nodes for inner in node.walk() for value in inner.inputs), *results))
        return [v for v in used if v.node.block is block and v.node not in own and not self._is_at_hand(v)]

    def between(
        self, inputs: Sequence[Value], nodes: Sequence[Node], results: Sequence[Value], clones: bool = False
    ) -> Program:
        """A program that takes `inputs`, which are known by id, runs `nodes` and returns `results`.

        With `clones`, it copies the inputs that were intermediate values, so that a write to one is not seen outside.
        """
        source, program = self._program, blank(self._program)
        program.samples, program.notices, program.guards = [], [], ()
        program.functions = {name: graph for name, graph in source.functions.items() if name != source.entry}
        editor = Editor(program)
        graph, copier = editor.new_function(source.entry), Copier(editor)
        if source.root is not None:
            receiver = source.graph.parameters[0]
            copier.copies[receiver] = editor.add_parameter(graph.block, receiver.type, "self")
        for value in inputs:
            made = self._input(value, editor)
            if clones and value.node.kind != "prim::Param" and isinstance(made.type, types.TensorType):
                made = editor.call("aten::clone", made).output
            copier.copies[source.values.get(value.id, value)] = made
        for node in nodes:
            for value in (value for inner in node.walk() for value in inner.inputs):
                self._copy_operand(value, copier)
            copier.copy_node(node)
        for value in results:
            self._copy_operand(value, copier)
        if any(value not in copier.copies for value in results):
            raise CannotCut
        editor.set_results(graph.block, copier.mapped(results))
        return duplicate(program)

    def _copy_operand(self, value: Value, copier: Copier) -> None:
        if value.node in self._copied and value not in copier.copies:
            for operand in value.node.inputs:
                self._copy_operand(operand, copier)
            copier.copy_node(value.node)

    def _input(self, value: Value, editor: Editor) -> Value:
        program, held = editor.program, self._values.get(value.id, Object(""))
        if isinstance(held, Object) and not held.is_native:
            raise CannotCut
        if value.node.kind != "prim::Param" and not tensors_in(held):
            return editor.constant(held, value.type, value.base_name)
        type_ = value.type
        if isinstance(held, Tensor) and type_ == types.TENSOR:
            # A pass may have known this much from the nodes that are cut away.
            type_ = types.TensorType(held.dtype, held.sizes)
        program.samples = [*(program.samples or []), held]
        return editor.add_parameter(program.graph.block, type_, value.base_name)


def neighbourhoods(program: Program, suspects: set[int], nodes: list[Node]) -> Iterator[list[Node]]:
    """Those of `nodes` that are or hold the suspects, and then ever more of their neighbours."""
    choices = set(nodes)
    near = {top_level(program.nodes[id_]) for id_ in suspects if id_ in program.nodes and program.nodes[id_].alive}
    near &= choices
    for _ in range(4):
        if near and near != choices:
            yield [node for node in nodes if node in near]
        makers = {value.node for node in near for inner in node.walk() for value in inner.inputs}
        users = {top_level(user) for node in near for value in node.outputs for user in value.users}
        near |= (makers | users) & choices


Simplification = Callable[[Editor], None]


def simplifications(program: Program) -> Iterator[tuple[Node, Simplification]]:
    """Small edits inside blocks, which a cut cannot reach, each with the node that must still be there for it."""
    for node in [node for graph in _reachable(program) for node in graph.walk()]:
        for block in node.blocks:
            yield node, partial(_splice, node, block)
        if is_operator(node):
            yield node, partial(_bypass, node)


def _splice(node: Node, block: Block, editor: Editor) -> None:
    """A branch takes the place of its If, and one trip that of a Loop."""
    editor.cursor, is_loop = node, node.kind == "prim::Loop"
    arguments = [editor.constant(0), *node.inputs[2:]] if is_loop else []
    editor.replace(node, *Copier(editor).splice(block, arguments)[is_loop:])


def _bypass(node: Node, editor: Editor) -> None:
    """The node's users get its first operand of the same type."""
    for value in (value for value in node.outputs if value.uses):
        alike = [operand for operand in node.inputs if types.unshaped(operand.type) == types.unshaped(value.type)]
        if not alike:
            raise CannotCut
        editor.replace_uses(value, alike[0])
    editor.remove(node)


def pruned(program: Program, keeps_arguments: bool = False) -> Program:
    """A copy without the operands, arguments, functions and attributes that nothing uses, and so their weights."""
    program = duplicate(program, _reachable(program))
    editor, graph = Editor(program), program.graph
    for node in [node for function in program.functions.values() for node in function.walk()][::-1]:
        if node.kind in OPERANDS and not node.output.uses:
            editor.remove(node)
    used = [keeps_arguments or bool(argument.uses) for argument in program.arguments]
    program.samples = [sample for sample, keep in zip(program.samples or [], used, strict=False) if keep]
    unused = [argument for argument, keep in zip(program.arguments, used, strict=True) if not keep]
    if program.root is not None and not graph.parameters[0].uses:
        program.root = None
        unused.append(graph.parameters[0])
    for parameter in unused:
        editor.remove_output(parameter)
    _drop_unread_attributes(program)
    files = {node.origin.source.file for node in program.nodes.values() if node.origin.source and node.alive}
    program.sources = {file: text for file, text in program.sources.items() if file in files}
    return program


def _drop_unread_attributes(program: Program) -> None:
    nodes = [node for graph in program.functions.values() for node in graph.walk()]
    read = {
        (str(n.inputs[0].type), n.attributes["name"]) for n in nodes if n.kind in ("prim::GetAttr", "prim::SetAttr")
    }
    for held in program.objects.values():
        held.slots = {name: slot for name, slot in held.slots.items() if (held.class_name, name) in read}
    program.objects = {}
    edits.SetRoot(None, program.root).apply(program)
    mentioned = {str(value.type) for node in nodes for value in (*node.inputs, *node.outputs)}
    program.classes = {
        name: replace(
            definition,
            attributes={key: type_ for key, type_ in definition.attributes.items() if (name, key) in read},
            methods={key: function for key, function in definition.methods.items() if function in program.functions},
            parameters=tuple(key for key in definition.parameters if (name, key) in read),
            buffers=tuple(key for key in definition.buffers if (name, key) in read),
        )
        for name, definition in program.classes.items()
        if name in mentioned
    }


def _reachable(program: Program) -> list[Graph]:
    graphs = {program.graph: None}
    pending = [program.graph]
    while pending:
        for node in pending.pop().walk():
            if (callee := program.callee(node)) and callee not in graphs:
                graphs[callee] = None
                pending.append(callee)
    return list(graphs)
