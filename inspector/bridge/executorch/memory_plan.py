"""ExecuTorch's memory plan as slots of our one buffer, so that runs use its very offsets."""

from collections.abc import Iterator
from typing import Any

from inspector.bridge.executorch.delegates import is_delegate
from inspector.bridge.executorch.dialects import outs_of
from inspector.bridge.fx.follower import Follower
from inspector.bridge.fx.signature import Argument, Written
from inspector.bridge.fx.symbols import flat, values_in
from inspector.errors import counted
from inspector.ir.editor import Editor
from inspector.ir.graph import Node, Value
from inspector.ir.journal import Step
from inspector.passes.driver import title_of
from inspector.runtime.planned import Slot, attributes_with, plan_of, slots_of


def planned_slots(follower: Follower, module: Any) -> dict[Value, Slot]:
    """For the graph module that the follower has just read. Its buffers are laid end to end."""
    read = {node.name: node for node in follower.entries}
    inputs = _planned_inputs(follower)
    specs: dict[Value, Any] = {}
    for node in module.graph.nodes:
        if node.name in read and (node.name in inputs or is_delegate(node) or outs_of(node)):
            values, own = values_in(follower.value_of(read[node.name])), list(flat(node.meta.get("spec")))
            pairs = zip(values, own, strict=True) if len(values) == len(own) else ()
            specs.update((value, spec) for value, spec in pairs if getattr(spec, "mem_offset", None) is not None)
    ends: dict[int, int] = {}
    for spec in specs.values():
        ends[spec.mem_id] = max(ends.get(spec.mem_id, 0), spec.mem_offset + spec.allocated_memory)
    starts = {buffer: sum(end for other, end in ends.items() if other < buffer) for buffer in ends}
    slots = {value: Slot(starts[spec.mem_id] + spec.mem_offset, spec.allocated_memory) for value, spec in specs.items()}
    return {value: slot for value, slot in slots.items() if slot.size}


def _planned_inputs(follower: Follower) -> set[str]:
    """The arguments are copied into the buffer. One that is written stays the caller's, who must see the write."""
    form, signature = follower.form, follower.form.signature
    written = {role.position for role in signature.outputs or () if isinstance(role, Written)}
    roles = enumerate(zip(form.placeholders, signature.inputs or (), strict=False))
    return {node.name for position, (node, role) in roles if isinstance(role, Argument) and position not in written}


def plan_steps(follower: Follower, slots: dict[Value, Slot], rule: str) -> Iterator[Step]:
    """Steps, already applied, that give the program this plan.

    A first plan comes a tensor at a time. A change to one is a single step, as a mixture of two plans is neither.
    """
    program, before = follower.program, plan_of(follower.program)
    if before == slots:
        return
    if before:
        editor, moved = Editor(program), [value for value in before | slots if before.get(value) != slots.get(value)]
        for node in dict.fromkeys(value.node for value in moved):
            _assign(editor, node, {value: slots[value] for value in node.outputs if value in slots})
        first = f"{moved[0]!r} gets {slots[moved[0]]}" if moved[0] in slots else f"{moved[0]!r} leaves the buffer"
        reason = f"The memory plan changes for {counted(len(moved), 'tensor')}: {first}."
        yield Step(rule, "memory plan", reason, moved[0].node.id, edits=tuple(editor.edits), inferred=True)
        return
    for value, slot in slots.items():
        editor, node = Editor(program), value.node
        _assign(editor, node, slots_of(node) | {value: slot})
        title = f"input · {value!r}" if node is node.block.head else title_of(node)
        yield Step(rule, title, f"{value!r} gets {slot} of the buffer.", node.id, edits=(*editor.edits,), inferred=True)


def _assign(editor: Editor, node: Node, slots: dict[Value, Slot]) -> None:
    editor.set_attributes(node, attributes_with(node, slots))
