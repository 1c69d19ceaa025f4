"""A second copy of a program, with the same ids, that can stand at another position of the same steps."""

from dataclasses import replace
from typing import Any

from inspector.ir.edits import Edit, SetRoot
from inspector.ir.graph import Block, Node, Use, Value
from inspector.ir.journal import Journal
from inspector.ir.program import Program
from inspector.ir.values import Object


class Twin:
    """It shares the tensors and the steps of the journal that it is made from, and never changes that one's program."""

    def __init__(self, journal: Journal) -> None:
        self._journal, self.position = journal, journal.position
        self._objects: dict[Object, Object] = {}
        self.program = self._copy(journal.program)

    def seek(self, position: int) -> None:
        steps = self._journal.steps
        for edit in (edit for step in steps[self.position : position] for edit in step.edits):
            self._own(edit).apply(self.program)
        for edit in (edit for step in steps[position : self.position][::-1] for edit in step.edits[::-1]):
            self._own(edit).revert(self.program)
        self.position = position

    def _own(self, edit: Edit) -> Edit:
        return SetRoot(self._held(edit.old), self._held(edit.new)) if isinstance(edit, SetRoot) else edit

    def _held(self, held: Any) -> Any:
        """Edits change the slots of modules, so those are copied, and all else is shared."""
        if not isinstance(held, Object) or held.id is None:
            return held
        if held not in self._objects:
            copy = self._objects[held] = replace(held, slots={})
            copy.slots.update({name: self._held(slot) for name, slot in held.slots.items()})
        return self._objects[held]

    def _copy(self, program: Program) -> Program:
        """Removed nodes are copied too, as going back brings them to life."""
        nodes = {
            id_: Node(id_, it.kind, it.schema, it.attributes, it.origin, alive=it.alive, order=it.order)
            for id_, it in program.nodes.items()
        }
        values = {id_: Value(id_, it.name, it.type, nodes[it.node.id]) for id_, it in program.values.items()}
        blocks: dict[int, Block] = {}

        def block_for(old: Block) -> Block:
            if old.head.id not in blocks:
                owner = nodes[old.owner.id] if old.owner else None
                blocks[old.head.id] = Block(nodes[old.head.id], nodes[old.tail.id], owner, old.is_ordered)
            return blocks[old.head.id]

        for id_, old in program.nodes.items():
            node = nodes[id_]
            node.inputs = tuple([values[value.id] for value in old.inputs])
            node.outputs = tuple([values[value.id] for value in old.outputs])
            node.blocks, node.block = tuple(map(block_for, old.blocks)), block_for(old.block)
            node.previous, node.next = nodes[old.previous.id], nodes[old.next.id]
        for id_, value in program.values.items():
            values[id_].uses = {Use(nodes[user.id], position): None for user, position in value.uses}
        return replace(
            program,
            functions={name: replace(it, block=block_for(it.block)) for name, it in program.functions.items()},
            classes=dict(program.classes),
            root=self._held(program.root),
            nodes=nodes,
            values=values,
            objects={id_: self._held(held) for id_, held in program.objects.items()},
        )
