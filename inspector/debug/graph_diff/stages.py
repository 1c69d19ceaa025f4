"""Several programs as the successive stages of one: a journal whose steps edit each into the next."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from inspector.analysis.effects import READS_ONLY_SHAPE
from inspector.debug.graph_diff.contents import OPERANDS, Contents, content_key
from inspector.debug.graph_diff.lineage import STAGE_RULE
from inspector.debug.graph_diff.matching import match_nodes
from inspector.debug.graph_diff.ordering import in_order
from inspector.debug.graph_diff.splitting import split
from inspector.errors import InspectorError, counted
from inspector.formats.recording.construction import duplicate
from inspector.ir import edits
from inspector.ir.copying import flatten
from inspector.ir.editor import Editor
from inspector.ir.graph import Block, Node, Origin, Value
from inspector.ir.journal import Journal, Step
from inspector.ir.program import Program
from inspector.ir.tensor import Tensor
from inspector.ir.values import Object, walk
from inspector.passes.driver import Listener


def add_stage(
    journal: Journal,
    name: str,
    stage: Program | None,
    listen: Listener | None = None,
    provisional: bool = False,
    phase: str | None = None,
) -> None:
    """Add a pass that edits the journal's program, which has no calls, into `stage`; None leaves it as it is."""
    listen = listen or (lambda event: None)
    journal.begin_pass(name, phase)
    listen(replace(journal.passes[-1]))
    if stage is not None:
        whole = replace(adopt(journal.program, stage, name), provisional=provisional)
        for step in split(journal.program, whole):
            journal.record(step)
            listen(step)


def without_calls(program: Program) -> Program:
    """A copy that is the entry graph alone, with its calls expanded."""
    flat = flatten(program).program
    copy = duplicate(flat, [flat.graph])
    copy.classes = {name: replace(definition, methods={}) for name, definition in copy.classes.items()}
    return copy


def adopt(program: Program, stage: Program, name: str) -> Step:
    """Edit a program without calls into the next stage, and return that as one step, which `split` can cut up."""
    if len(stage.arguments) != len(program.arguments):
        raise InspectorError(
            f"{name} takes {counted(len(stage.arguments), 'argument')} and the stage before it takes "
            f"{len(program.arguments)}, so they are not stages of one program"
        )
    merger = _Merger(program, without_calls(stage))
    merger.merge()
    program.sources = stage.sources | program.sources
    step = Step(STAGE_RULE, name, "", edits=tuple(merger.edits), replaced=tuple(merger.replaced.items()))
    counts = [sum(program.nodes[id_].kind not in OPERANDS for id_ in ids) for ids in step.touched()]
    step.reason = "Nodes in {}: {:,} new, {:,} changed, {:,} gone.".format(name, *counts)
    return step


class _Merger(Editor):
    def __init__(self, program: Program, stage: Program) -> None:
        super().__init__(program)
        self.stage = stage
        self.twins = match_nodes(program, stage)
        self.kept = {new: old for new, old in self.twins.items() if _outline(new) == _outline(old)}
        self.values: dict[Value, Value] = {}
        self._shared = _shared_storages(program) | _shared_storages(stage)
        self._old_nodes = list(program.graph.walk())
        self._old_inputs = {node: node.inputs for node in program.graph.walk(ends=True)}
        self._old_contents, self._new_contents = Contents(program), Contents(stage)
        self._tails: dict[Node, Node] = {}

    def merge(self) -> None:
        block, had_self = self.program.graph.block, self.program.root is not None
        self._swap_module()
        if self.stage.root is not None and not had_self:
            self._do(
                edits.InsertOutput(block.head.id, 0, self._value_spec(self.stage.graph.parameters[0].type, "self"))
            )
        self._block(block, self.stage.graph.block)
        survivors = set(self.kept.values())
        for node in reversed(self._old_nodes):
            if node not in survivors and (node.parent is None or node.parent in survivors):
                self.remove(node)
        if self.stage.root is None and had_self:
            self.remove_output(block.parameters[0])
        self._trace_values()

    def _swap_module(self) -> None:
        for _, held in walk(self.stage.root):
            if isinstance(held, Object) and held.id is not None:
                held.id = self.program.new_id()
        if self.stage.root or self.program.root:
            self._do(edits.SetRoot(self.program.root, self.stage.root))
        for name, definition in self.stage.classes.items():
            if name not in self.program.classes or self.program.classes[name].attributes != definition.attributes:
                self.define_class(definition)

    def _block(self, target: Block, source: Block) -> None:
        self._adopt_values(target.parameters[len(target.parameters) - len(source.parameters) :], source.parameters)
        nodes, order = source.nodes, {node: index for index, node in enumerate(target.nodes)}
        staying = in_order([self.kept[node] for node in nodes if self.kept.get(node) in order], order)
        upcoming = [target.tail, *reversed(staying)]
        for node in nodes:
            if self.kept.get(node) is upcoming[-1]:
                upcoming.pop()
            elif node in self.kept:
                self.move(self.kept[node], upcoming[-1])
            twin = self._update(self.kept[node], node) if node in self.kept else self._create(node, upcoming[-1])
            self._adopt_values(twin.outputs, node.outputs)
            for inner, wanted in zip(twin.blocks, node.blocks, strict=True):
                self._block(inner, wanted)
        self._tails[source.tail] = self._update(target.tail, source.tail)

    def _adopt_values(self, ours: Sequence[Value], theirs: Sequence[Value]) -> None:
        for value, wanted in zip(ours, theirs, strict=True):
            self.values[wanted] = value
            self.set_type(value, wanted.type)

    def _update(self, twin: Node, node: Node) -> Node:
        inputs = tuple(self.values[value] for value in node.inputs)
        if inputs != twin.inputs:
            self.set_inputs(twin, inputs)
        if not self._interchangeable(dict(twin.attributes), dict(node.attributes)):
            self.set_attributes(twin, node.attributes)
        return twin

    def _interchangeable(self, ours: dict[str, Any], theirs: dict[str, Any]) -> bool:
        """Equal tensors are not, if their layouts differ or something else can write to one of them."""
        tensors = [[held for _, held in walk(side) if isinstance(held, Tensor)] for side in (ours, theirs)]
        return content_key(ours) == content_key(theirs) and all(
            a.strides == b.strides and not self._shared & {id(a.storage), id(b.storage)}
            for a, b in zip(*tensors, strict=True)
        )

    def _create(self, node: Node, before: Node) -> Node:
        self.cursor, self.origin = before, self._origin(node)
        made = self.insert(
            node.kind,
            [self.values[value] for value in node.inputs],
            [value.type for value in node.outputs],
            names=[value.base_name for value in node.outputs],
            attributes=node.attributes,
            schema=node.schema,
        )
        for source in node.blocks:
            block = self.add_block(made)
            for parameter in source.parameters:
                self.add_parameter(block, parameter.type, parameter.base_name)
        return made

    def _origin(self, node: Node) -> Origin:
        """PyTorch's passes make nodes that name no module. Such a node stays in the group of what it comes from."""
        if node.origin != Origin() or node.kind in OPERANDS:
            return node.origin
        if node in self.twins:
            return self.twins[node].origin
        makers = (self.values[value].node for value in node.inputs if value.node.kind not in OPERANDS)
        return Origin(next((maker.origin.scope for maker in makers), ""))

    def _trace_values(self) -> None:
        """What a node now uses in place of a value that is gone stands for that value."""
        claims: dict[Value, list[Value]] = {}
        readers = {new: old for new, old in self.twins.items() if new.kind not in READS_ONLY_SHAPE}
        for new, old in (readers | self._tails).items():
            for was, now in zip(self._old_inputs.get(old, ()), new.inputs, strict=False):
                if was.node.kind not in OPERANDS and now.node.kind not in OPERANDS:
                    claims.setdefault(self.values[now], []).append(was)
        for new, old in self.twins.items():
            if new not in self.kept and new.outputs and old.outputs and self._weights(new) == self._weights(old):
                claims.setdefault(self.values[new.outputs[0]], [old.outputs[0]])
        # A convolution that takes in a batch norm, or gives one up, keeps its node but computes another value.
        involved = [value for now, olds in claims.items() for was in olds if was is not now for value in (now, was)]
        renewed = {
            value: self.renew(value)
            for value in dict.fromkeys(involved)
            if value not in claims.get(value, ()) and self._has_other_weights(value.node)
        }
        for now, olds in claims.items():
            gone = [was for was in olds if was in renewed or not was.node.alive]
            self.replaced.update((was.id, renewed.get(now, now).id) for was in gone)

    def _weights(self, node: Node) -> set[Hashable]:
        contents = self._old_contents if node in self._old_inputs else self._new_contents
        return {contents.key(value) for value in self._old_inputs.get(node, node.inputs) if contents.is_weight(value)}

    def _has_other_weights(self, node: Node) -> bool:
        pairs = zip(self._old_inputs.get(node, ()), node.inputs, strict=False)
        return node.alive and any(was is not now and now.node.kind in OPERANDS for was, now in pairs)


def _outline(node: Node) -> tuple[Any, ...]:
    """What no edit can change about a node."""
    return node.kind, node.schema, len(node.outputs), [len(block.parameters) for block in node.blocks]


def _shared_storages(program: Program) -> set[int]:
    holders: Iterable[Any] = [program.root, *(node.attributes.get("value") for node in program.graph.walk())]
    uses = Counter(id(held.storage) for holder in holders for _, held in walk(holder) if isinstance(held, Tensor))
    return {storage for storage, count in uses.items() if count > 1}
