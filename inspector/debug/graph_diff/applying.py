"""Editing the old graph into the new one, a region at a time, with the new graph's own ids."""

from collections.abc import Iterable, Iterator, Sequence

from inspector.analysis import effects
from inspector.debug.graph_diff.difference import Difference
from inspector.debug.graph_diff.ordering import in_order
from inspector.debug.graph_diff.placing import CannotApply, lift, make_well_formed
from inspector.debug.graph_diff.regions import Region
from inspector.debug.graph_diff.substitutions import Substitution
from inspector.formats.recording.construction import block_spec, value_spec
from inspector.ir import edits
from inspector.ir.editor import Editor
from inspector.ir.graph import Block, Node, Value
from inspector.ir.program import Program
from inspector.ir.schema_table import schema_key
from inspector.ir.values import Object


class _Rebuilder(Editor):
    """Makes nodes of the program like those of the new graph. A node that is there already is edited in place."""

    def __init__(self, program: Program, difference: Difference) -> None:
        super().__init__(program)
        self._old, self._new = difference.old, difference.new
        self._spare: list[Value] = []

    def _live(self, node: Node) -> Node | None:
        live = self.program.nodes.get(node.id)
        return live if live and live.alive else None

    def _realize(self, node: Node, before: Node, inputs: Sequence[Value]) -> Node:
        if live := self._live(node):
            self.move(live, before)
            self._update(live, node, inputs)
        else:
            schema, outputs = schema_key(node.schema) if node.schema else None, tuple(map(value_spec, node.outputs))
            ids = tuple(value.id for value in inputs)
            self._do(
                edits.CreateNode(node.id, before.id, node.kind, schema, node.attributes, node.origin, ids, outputs)
            )
            live = self.program.nodes[node.id]
        for block in node.blocks[len(live.blocks) :]:
            self._do(edits.AddBlock(node.id, block_spec(block)))
            self._take_outputs(live.blocks[-1].head, block.head)
        return live

    def _update(self, live: Node, node: Node, inputs: Sequence[Value]) -> None:
        if live.inputs != tuple(inputs):
            self.set_inputs(live, inputs)
        if live.attributes is not node.attributes and (live.attributes or node.attributes):
            self.set_attributes(live, node.attributes)
        self._take_outputs(live, node)

    def _take_outputs(self, live: Node, node: Node) -> None:
        """Give a node the outputs that it has in the new graph. Those that it loses are left in `_spare`."""
        had, wanted, position = live.outputs, {value.id for value in node.outputs}, 0
        for index, value in enumerate(node.outputs):
            ours = next((each for each in had if each.id == value.id), None)
            if ours is None:
                self._do(edits.InsertOutput(live.id, position, value_spec(value)))
                ours = live.outputs[position]
                if len(had) == len(node.outputs) and had[index].id not in wanted:
                    for user, at in list(had[index].uses):
                        self.set_input(user, at, ours)
                    self.remove_output(had[index])
            self.set_type(ours, value.type)
            if ours.name != value.name:
                self._do(edits.SetName(ours.name, value.name, ours.id))
            position = ours.position + 1
        self._spare += [value for value in live.outputs if value.id not in wanted]


class Completion(_Rebuilder):
    """Makes all the edits that are left, whatever regions were applied."""

    def complete(self, module_edits: Iterable[edits.Edit]) -> None:
        for edit in module_edits:
            self._do(edit)
        leftovers = [node for node in self.program.graph.walk() if node.id not in self._new.nodes]
        self._block(self.program.graph.block, self._new.graph.block)
        for node in reversed(leftovers):
            if node.parent is None or node.parent.id in self._new.nodes:
                self.remove(node)
        for value in self._spare:
            self.remove_output(value)

    def _block(self, target: Block, source: Block) -> None:
        self._take_outputs(target.head, source.head)
        staying, values = [target.tail.id, *reversed(self._staying(target, source))], self.program.values
        for node in source.nodes:
            before = self.program.nodes[staying.pop() if node.id == staying[-1] else staying[-1]]
            live = self._realize(node, before, [values[value.id] for value in node.inputs])
            for inner, wanted in zip(live.blocks, node.blocks, strict=True):
                self._block(inner, wanted)
        self._update(target.tail, source.tail, [values[value.id] for value in source.results])

    def _staying(self, target: Block, source: Block) -> list[int]:
        """The nodes that need not move: as many operators as can be, and then as many operands."""
        order = {node.id: index for index, node in enumerate(target.nodes)}
        there = [node for node in source.nodes if node.id in order]
        operators = in_order([node.id for node in there if node not in self._new.operands], order)
        bounds, gap, fitting = [-1, *(order[id_] for id_ in operators), len(order)], 0, []
        for node in there:
            gap += order[node.id] == bounds[gap + 1]
            if bounds[gap] <= order[node.id] < bounds[gap + 1]:
                fitting.append(node.id)
        return in_order(fitting, order)


class Progress:
    """What the regions that were applied so far have done."""

    def __init__(self, difference: Difference, regions: Iterable[Region], changes_module: bool) -> None:
        self.difference, self.changes_module = difference, changes_module
        self.realized: set[Node] = set()
        self.waiting: dict[Value, Substitution] = {}
        """The cuts that are still to be made, by their old values and by their new ones, where those are new."""
        for cut in (each for region in regions for each in region.substitutions if each.is_cut):
            assert isinstance(cut.old, Value) and isinstance(cut.new, Value)
            self.waiting[cut.old] = cut
            if difference.new.is_changed(cut.new.node):
                self.waiting.setdefault(cut.new, cut)
        self.stand_ins: dict[Value, Value] = {}
        """Constants for the weights that the module does not have until the end."""


class Application(_Rebuilder):
    """Applies one region. Where it needs a value that another has not made, it takes the one which that replaces."""

    def __init__(self, program: Program, progress: Progress, region: Region) -> None:
        super().__init__(program, progress.difference)
        self._progress, self._region = progress, region
        self._own = set(region.substitutions)
        self._realized: set[Node] = set()
        self._stand_ins: dict[Value, Value] = {}
        self._borrowed: dict[Value, Value] = {}
        for substitution in region.substitutions:
            for leaf in (*substitution.made.leaves, *substitution.gone.leaves):
                cut = progress.waiting.get(leaf)
                if cut and cut not in self._own and isinstance(cut.old, Value) and isinstance(cut.new, Value):
                    self._borrowed.update({cut.new: cut.old} if cut.old.node.alive else {})

    def apply(self) -> None:
        """Raises `CannotApply`, and then the edits must be rolled back."""
        substitutions = self._region.substitutions
        for node in self._region.altered:
            self._take_outputs(self.program.nodes[node.id], node)
        for node in self._missing(each.new for each in substitutions if each.new and _is_wanted(each)):
            self._make(node)
        for substitution in substitutions:
            self._redirect(substitution)
        self._sweep({node for each in substitutions for node in each.gone.nodes})
        make_well_formed(self)
        if self._spare:
            raise CannotApply

    def commit(self) -> None:
        progress = self._progress
        progress.realized |= self._realized
        progress.stand_ins |= self._stand_ins
        for end in (end for each in self._own for end in (each.old, each.new) if isinstance(end, Value)):
            if progress.waiting.get(end) in self._own:
                del progress.waiting[end]

    # Making the new nodes

    def _is_there(self, node: Node) -> bool:
        return node in self._new.kept or node in self._realized or node in self._progress.realized

    def _missing(self, starts: Iterable[Value | Node]) -> list[Node]:
        found: set[Node] = set()
        pending = [start.node if isinstance(start, Value) else start for start in starts]
        while pending:
            node = pending.pop()
            if node not in found and node not in self._new.operands and not self._is_there(node):
                inside = list(node.walk())
                found.update(inside)
                pending += [value.node for inner in inside for value in inner.inputs if value not in self._borrowed]
        return self._new.in_order(found - self._new.operands)

    def _make(self, node: Node) -> None:
        if self._live(node.block.head) is None or (node.blocks and self._live(node)):
            raise CannotApply
        inputs = [self._borrowed.get(value) or self._value(value) for value in node.inputs]
        if node is node.block.tail:
            self.set_inputs(self.program.nodes[node.id], inputs)
        elif node is not node.block.head:
            previous = node.previous
            while not self._is_there(previous):
                previous = previous.previous
            self._realize(node, self._after(previous, inputs), inputs)
        self._realized.add(node)

    def _after(self, previous: Node, inputs: Sequence[Value]) -> Node:
        """The node to insert in front of, to come after both a node of the new graph and these values."""
        last = self.program.nodes[previous.id]
        for maker in (value.node for value in inputs):
            if maker.block is last.block and last.block.is_before(last, maker):
                last = maker
        return last.next

    def _value(self, value: Value) -> Value:
        """The program's value for one of the new graph."""
        node = value.node
        if node in self._new.operands:
            return self._operand(value)
        live = self._live(node)
        if live and len(live.outputs) == len(node.outputs):
            return live.outputs[value.position]
        if live and (found := [each for each in live.outputs if each.id == value.id]):
            return found[0]
        raise CannotApply

    def _operand(self, value: Value) -> Value:
        node, twin = value.node, self._old.nodes.get(value.node.id)
        live = self._live(node)
        if live and (twin is None or self._progress.difference.hold_the_same(twin.output, value)):
            return live.output
        if twin is None and not (node.kind == "prim::GetAttr" and self._progress.changes_module):
            inputs = [self._value(each) for each in node.inputs]
            previous = node.previous
            while (found := self._live(previous)) is None or found.block.head.id != node.block.head.id:
                if previous is node.block.head:
                    raise CannotApply
                previous = previous.previous
            return self._realize(node, self._after(previous, inputs), inputs).output
        if known := self._stand_ins.get(value) or self._progress.stand_ins.get(value):
            return known
        held = self._new.contents.held(value)
        if isinstance(held, Object) and not held.is_native:
            raise CannotApply
        self.cursor, self.origin = self.program.graph.block.head.next, node.origin
        self._stand_ins[value] = self.constant(held, value.type, value.base_name)
        return self._stand_ins[value]

    # Letting them take the old ones' place

    def _redirect(self, substitution: Substitution) -> None:
        old, new = substitution.old, substitution.new
        if not isinstance(old, Value) or not isinstance(new, Value) or not _is_wanted(substitution):
            return
        value = self._value(new)
        if substitution.is_cut and value is not old:
            self.replaced[old.id] = value.id
            for user, position in list(old.uses):
                is_in_sight = any(node.block is value.node.block for node in user.ancestors())
                if user not in self._old.kept and (is_in_sight or value.node.kind == "prim::Constant"):
                    self.set_input(user, position, value)
        for user, position in substitution.uses:
            if (live := self.program.nodes[user.id]).inputs[position] is not value:
                self.set_input(live, position, value)

    def _sweep(self, gone: set[Node]) -> None:
        """Remove the old nodes that nothing uses any more. One with an effect goes only with its own region."""
        released = [self.program.values[id_].node for edit in self.edits for id_ in _released(edit)]
        pending = [*released, *(node for node in self._old.in_order(gone) if node.block.head in self._old.kept)]
        while pending:
            node = pending.pop()
            is_old = node.alive and node in self._old.places and node.id not in self._new.nodes
            if is_old and not any(value.uses for value in node.outputs) and (node in gone or effects.is_pure(node)):
                for inner in [inner for inner in node.walk() if inner.id in self._new.nodes]:
                    lift(self, inner, node)
                pending += [value.node for inner in node.walk() for value in inner.inputs]
                self.remove(node)
        if any(node.alive and node.id not in self._new.nodes and not effects.is_pure(node) for node in gone):
            raise CannotApply


def _is_wanted(substitution: Substitution) -> bool:
    return bool(substitution.uses) or substitution.is_cut or substitution.old is None


def _released(edit: edits.Edit) -> Iterator[int]:
    if isinstance(edit, edits.SetInput):
        yield edit.old
    elif isinstance(edit, edits.SetInputs):
        yield from edit.old
