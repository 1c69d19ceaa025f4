"""Mutation removal: a write that nothing else can see becomes an operator that makes a new value."""

from inspector.analysis import effects
from inspector.analysis.explanation import label
from inspector.analysis.shape_transfer import apply_rule
from inspector.ir import types
from inspector.ir.dtypes import DType, can_cast
from inspector.ir.graph import Node, Value
from inspector.ir.schema import Schema
from inspector.ir.schema_table import resolve
from inspector.passes.driver import Driver
from inspector.passes.rules import Applied, Declined, Outcome, Rewrite, rewrite
from inspector.passes.support import in_autocast
from inspector.runtime.operators import functional_name


@rewrite()
def make_functional(node: Node, edit: Rewrite) -> Outcome:
    name = functional_name(node.kind) if node.schema and "inplace_view" not in node.schema.tags else None
    found = name and resolve(name, tuple(types.unshaped(value.type) for value in node.inputs))
    if not found or len(node.outputs) != 1 or effects.side_effect(node) or in_autocast(node):
        return None
    schema, target = found[0], node.inputs[0]
    if not isinstance(target.type, types.TensorType) or effects.true_schema(schema).results[0].alias:
        return None
    if reason := _who_else_sees(target, node, edit):
        return Declined(reason)
    if not _keeps_dtype(node, schema, edit):
        return Declined(f"{label(node)} keeps the dtype of {target!r}, which {schema.name} may promote.")
    result = edit.insert(schema.name, node.inputs, [node.output.type], names=[target.base_name], schema=schema).output
    _take_over(edit, node, target, result)
    return Applied(f"Nothing else shares memory with {target!r}, so a new tensor does as well as writing to it.")


@rewrite("aten::append")
def build_list_whole(node: Node, edit: Rewrite) -> Outcome:
    items = node.inputs[0]
    if items.node.kind != "prim::ListConstruct" or items.node.block is not node.block:
        return None
    if reason := _who_else_sees(items, node, edit):
        return Declined(reason)
    *earlier, last = appends = _appends_in_a_row(node)
    elements = [*items.node.inputs, *(append.inputs[1] for append in appends)]
    with edit.before(last):
        longer = edit.insert("prim::ListConstruct", elements, [items.type], names=[items.base_name])
    for append in earlier:
        edit.remove(append)
    _take_over(edit, last, items, longer.output)
    return Applied(f"Nothing else holds {items!r}, so a longer list does as well as appending to it.")


def _appends_in_a_row(first: Node) -> list[Node]:
    """This append, and those after it with no other use of the list in between. One by one they would take N² edits."""
    items, appends, node = first.inputs[0], [first], first.next
    while node is not first.block.tail and not appends[-1].output.uses:
        if node.kind == "aten::append" and node.inputs[0] is items:
            appends.append(node)
        elif any(items in inner.inputs for inner in node.walk()):
            break
        node = node.next
    return appends


def _who_else_sees(target: Value, write: Node, edit: Rewrite) -> str | None:
    """None if the target is the only way to its memory when it is written."""
    aliases = edit.aliases
    if not aliases.is_fresh(target):
        return f"{target!r} may share memory with another value, which would miss the write."
    if target.node.block is not write.block:
        return f"{target!r} is made outside this branch or loop, and the write must be seen there."
    memory = set(aliases.locations(target))
    for user in sorted(target.users, key=lambda node: node.id):
        if user is write or write.dominates(user):
            continue
        if not effects.is_pure(user) or any(not memory.isdisjoint(aliases.reachable(value)) for value in user.outputs):
            return f"{label(user)} may keep a way to {target!r}, which would miss the write."
    return None


def _keeps_dtype(node: Node, functional: Schema, edit: Rewrite) -> bool:
    """For each dtype that the target may have, either the result has it too or the in-place form raises."""
    target, *others = (edit.shapes.at(node, position) for position in range(len(node.inputs)))
    for dtype in [target.dtype] if target.dtype else [dtype for dtype in DType if dtype.promotes]:
        result = apply_rule(functional, node.inputs, [types.TensorType(dtype, target.sizes), *others])
        found = result.dtype if isinstance(result, types.TensorType) else None
        if found is None or (found is not dtype and can_cast(found, dtype)):
            return False
    return True


def _take_over(edit: Rewrite, write: Node, target: Value, result: Value) -> None:
    for user, position in list(target.uses):
        if write.dominates(user):
            edit.set_input(user, position, result)
    edit.replace(write, result)


def remove_mutation(driver: Driver) -> None:
    driver.sweep(make_functional, build_list_whole)


def remove_list_mutation(driver: Driver) -> None:
    driver.sweep(build_list_whole)
