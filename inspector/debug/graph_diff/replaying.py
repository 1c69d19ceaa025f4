"""Leaving steps out where the passes that made them cannot run again: in a recording, a log, or several files."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from inspector.analysis import effects
from inspector.debug.graph_diff.contents import Contents
from inspector.debug.graph_diff.placing import CannotApply, make_well_formed
from inspector.ir import edits
from inspector.ir.editor import Editor
from inspector.ir.graph import Node, Value
from inspector.ir.journal import Journal, PassRun, Refusal, Status, Step
from inspector.ir.values import Object, tensors_in
from inspector.passes.driver import Event


def replay(journal: Journal, events: Iterable[Event], skip: Collection[int]) -> Iterator[Event]:
    """Record the events in an empty journal, without the steps in `skip`, and yield each as it was recorded.

    A later step takes the old value where it used the one that a left-out step made. If that will not do, it is left
    out as well.
    """
    absence = _Absence()
    for event in events:
        match event:
            case PassRun():
                journal.begin_pass(event.name, event.phase)
            case Refusal():
                journal.passes[-1].refusals.append(event)
            case Step():
                event = _replayed(journal, event, absence, journal.position + 1 in skip)
                journal.record(event)
        yield event


class _Absence:
    """What the steps that were left out would have done."""

    def __init__(self) -> None:
        self.is_empty = True
        self.originals: dict[int, int] = {}
        """From a value that was not made to the one that it would have replaced."""
        self.successors: dict[int, int] = {}
        """From a node that was not made to the one that would have followed it."""
        self.spared: list[int] = []
        """The nodes that were not removed."""
        self.operands: dict[int, edits.CreateNode] = {}
        """By value, the numbers and attribute reads that were not made. Unrelated steps share those."""
        self.constants: set[int] = set()
        """The ids of the constants and attribute reads that were not made, and of their values."""
        self.unaltered: set[int] = set()
        """The nodes that did not get other constants, and so do not compute what a later step takes them to."""

    def add(self, step: Step) -> None:
        self.is_empty &= not step.edits
        self.originals.update((new, old) for old, new in step.replaced)
        made = {value.id for edit in step.edits if isinstance(edit, edits.CreateNode) for value in edit.outputs}
        for edit in step.edits:
            if isinstance(edit, edits.CreateNode):
                self.successors[edit.node] = edit.before
                if edit.kind in ("prim::Constant", "prim::GetAttr"):
                    self.constants.update((edit.node, edit.outputs[0].id))
                    self.operands.update({} if tensors_in(edit.attributes.get("value")) else {edit.outputs[0].id: edit})
            elif isinstance(edit, edits.RemoveNode):
                self.spared.append(edit.node)
            elif (
                isinstance(edit, edits.SetInput)
                and edit.new in made
                and edit.new in self.constants
                and edit.new not in self.originals
            ):
                self.unaltered.add(edit.node)
            elif isinstance(edit, edits.SetInput) and edit.new in made and not step.tensors:
                self.originals.setdefault(edit.new, edit.old)


def _replayed(journal: Journal, step: Step, absence: _Absence, is_left_out: bool) -> Step:
    if step.status is not Status.APPLIED and not is_left_out:
        return step
    reason = step.reason
    if not is_left_out:
        replayer = _Replayer(journal, absence, step)
        try:
            replayer.replay()
        except CannotApply:
            replayer.roll_back()
            reason = "It rests on a step that was left out."
        else:
            values = journal.program.values
            replaced = tuple((old, new) for old, new in step.replaced if old in values and new in values)
            return replace(step, edits=tuple(replayer.edits), replaced=replaced)
    absence.add(step)
    return replace(step, status=Status.SKIPPED, reason=reason, edits=(), replaced=(), copied=(), tensors=(), real=None)


class _Replayer(Editor):
    def __init__(self, journal: Journal, absence: _Absence, step: Step) -> None:
        super().__init__(journal.program)
        self._absence, self._step, self._heirs = absence, step, dict(step.replaced)
        self._spared: list[int] = []

    def replay(self) -> None:
        if self._absence.is_empty:
            for edit in self._step.edits:
                self._do(edit)
            return
        if self._step.real:
            raise CannotApply
        if any(isinstance(edit, edits.SetRoot) for edit in self._step.edits):
            self._keep_spared_weights()
        for edit in self._step.edits:
            self._redo(edit)
        make_well_formed(self)
        self._absence.spared += self._spared

    def _keep_spared_weights(self) -> None:
        """The next module will lack them, or hold others under their names."""
        contents = Contents(self.program)
        going = [edit.node for edit in self._step.edits if isinstance(edit, edits.RemoveNode)]
        spared = {node for id_ in self._absence.spared if (node := self._node(id_))}
        for node in filter(None, map(self._node, (*self._absence.spared, *going))):
            held = contents.held(node.output) if node.kind == "prim::GetAttr" and contents.is_operand(node) else node
            if held is not node and (not isinstance(held, Object) or held.is_native):
                uses = [use for use in node.output.uses if node in spared or use.node in spared]
                self.cursor, self.origin = node, node.origin
                for user, position in uses:
                    self.set_input(user, position, self.constant(held, node.output.type, node.output.base_name))
        for node in sorted(spared, key=lambda node: -node.id):
            if node.kind == "prim::GetAttr" and not node.output.uses:
                self.remove(node)

    def _redo(self, edit: edits.Edit) -> None:
        node = self._node(edit.node) if hasattr(edit, "node") else None
        match edit:
            case edits.CreateNode():
                inputs = tuple(self._value(id_).id for id_ in edit.inputs)
                self._do(replace(edit, before=self._anchor(edit.before).id, inputs=inputs))
            case edits.SetInput() if node:
                self._set_input(node, edit.position, edit.old, edit.new)
            case edits.SetInputs() if node and len(edit.old) == len(edit.new) == len(node.inputs):
                for position, (old, new) in enumerate(zip(edit.old, edit.new, strict=True)):
                    self._set_input(node, position, old, new)
            case edits.SetInputs() if node and edit.old == tuple(value.id for value in node.inputs):
                self.set_inputs(node, [self._value(id_) for id_ in edit.new])
            case edits.MoveNode() if node:
                self.move(node, self._anchor(edit.new))
            case edits.RemoveNode() if node:
                self._remove(node)
            case edits.RemoveOutput() if node and (value := self._existing(edit.value)) and self._is_released(value):
                self.remove_output(value)
            case edits.SetType() | edits.SetName():
                if self._existing(edit.value):
                    self._do(edit)
            case edits.SetAttributes() | edits.AddBlock() | edits.InsertOutput() if node:
                self._do(edit)
            case edits.RemoveNode() if edit.node in self._absence.constants:
                return
            case edits.SetInput() | edits.MoveNode():
                return  # Its node was never made.
            case _ if hasattr(edit, "node"):
                raise CannotApply
            case _:
                self._do(edit)

    def _set_input(self, node: Node, position: int, old: int, new: int) -> None:
        if old != new:
            if position >= len(node.inputs) or node.inputs[position].id not in (old, self._absence.originals.get(old)):
                raise CannotApply
            self.set_input(node, position, self._value(new))

    def _remove(self, node: Node) -> None:
        if node.id in self._absence.unaltered:
            raise CannotApply
        if all([self._is_released(value) for value in node.outputs]):  # noqa: C419
            self.remove(node)
        elif effects.is_pure(node):
            self._spared.append(node.id)
        else:
            raise CannotApply

    def _is_released(self, value: Value) -> bool:
        """Whether it is unused, once the nodes that a left-out step would have removed use what replaces it."""
        if value.uses and (heir := self._existing(self._heirs.get(value.id, -1))):
            self.replace_uses(value, heir)
        return not value.uses

    def _node(self, id_: int) -> Node | None:
        node = self.program.nodes.get(id_)
        return node if node and node.alive else None

    def _anchor(self, id_: int) -> Node:
        while (node := self._node(id_)) is None:
            if id_ not in self._absence.successors:
                raise CannotApply
            id_ = self._absence.successors[id_]
        return node

    def _existing(self, id_: int) -> Value | None:
        value = self.program.values.get(id_)
        return value if value and value.node.alive and value in value.node.outputs else None

    def _value(self, id_: int) -> Value:
        if id_ not in self._absence.originals and not self._existing(id_) and (edit := self._absence.operands.get(id_)):
            inputs = tuple(self._value(each) for each in edit.inputs)
            after = inputs[0].node if inputs else self.program.graph.block.head
            self._do(replace(edit, before=after.next.id, inputs=tuple(value.id for value in inputs)))
        seen = set()
        while (value := self._existing(id_)) is None:
            if id_ in seen or id_ not in self._absence.originals:
                raise CannotApply
            seen.add(id_)
            id_ = self._absence.originals[id_]
        return value
