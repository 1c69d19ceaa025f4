"""Mutation removal: a write that nothing else can see becomes an operator that makes a new value."""

from collections.abc import Callable
from functools import cmp_to_key

from inspector.analysis import effects
from inspector.analysis.explanation import label
from inspector.analysis.shape_transfer import apply_rule
from inspector.ir import types
from inspector.ir.dtypes import DType, can_cast
from inspector.ir.graph import Block, Node, Value
from inspector.ir.schema import Schema
from inspector.ir.schema_table import resolve
from inspector.passes.driver import Driver
from inspector.passes.rules import Applied, Declined, Outcome, Rewrite, rewrite
from inspector.passes.support import in_autocast
from inspector.runtime.operators import functional_name

_MANY_USES = 64
"""A step rewires all later uses of its target. With more than these, one step for each write would take N² edits."""


@rewrite()
def make_functional(node: Node, edit: Rewrite) -> Outcome:
    if not (schema := _functional_form(node)):
        return None
    target = node.inputs[0]
    if reason := _who_else_sees(target, node, edit):
        return Declined(reason)
    if not _keeps_dtype(node, schema, edit):
        return Declined(f"{label(node)} keeps the dtype of {target!r}, which {schema.name} may promote.")

    def is_removable(write: Node) -> bool:
        return bool((form := _functional_form(write)) and _keeps_dtype(write, form, edit))

    users = _users_to_last_write(node, edit, is_removable) if len(target.uses) > _MANY_USES else [node]
    result = target
    for user in users:
        _rewire(edit, user, target, result)
        if (user is node or not effects.is_pure(user)) and (form := _functional_form(user)):
            edit.cursor, edit.origin = user, user.origin
            made = edit.insert(form.name, user.inputs, [user.output.type], names=[target.base_name], schema=form)
            result = made.output
            if user is not users[-1]:
                edit.replace(user, result)
    _take_over(edit, users[-1], target, result)
    return Applied(f"Nothing else shares memory with {target!r}, so a new tensor does as well as writing to it.")


def _functional_form(node: Node) -> Schema | None:
    name = functional_name(node.kind) if node.schema and "inplace_view" not in node.schema.tags else None
    found = name and resolve(name, tuple(types.unshaped(value.type) for value in node.inputs))
    if not found or len(node.outputs) != 1 or effects.side_effect(node) or in_autocast(node):
        return None
    is_view = effects.true_schema(found[0]).results[0].alias
    return found[0] if isinstance(node.inputs[0].type, types.TensorType) and not is_view else None


@rewrite("aten::append")
def build_list_whole(node: Node, edit: Rewrite) -> Outcome:
    items = node.inputs[0]
    if items.node.kind != "prim::ListConstruct" or items.node.block is not node.block:
        return None
    if reason := _who_else_sees(items, node, edit):
        return Declined(reason)
    elements = list(items.node.inputs)

    def built(before: Node) -> Value:
        with edit.before(_outermost_in(node.block, before)):
            return edit.insert("prim::ListConstruct", elements, [items.type], names=[items.base_name]).output

    *earlier, last = _users_to_last_write(node, edit, lambda write: write.kind == "aten::append")
    so_far = None
    for user in earlier:
        if user.kind == "aten::append":
            elements.append(user.inputs[1])
            edit.remove(user)
            so_far = None
        elif answer := _read_from(elements, user, edit):
            edit.replace(user, answer)
        else:
            _rewire(edit, user, items, so_far := so_far or built(user))
    elements.append(last.inputs[1])
    _take_over(edit, last, items, built(last))
    return Applied(f"Nothing else holds {items!r}, so a longer list does as well as appending to it.")


def _read_from(elements: list[Value], read: Node, edit: Rewrite) -> Value | None:
    """The result of a read that needs no list. A list for each would have N² elements in all."""
    if read.kind == "aten::len":
        with edit.before(read):
            return edit.constant(len(elements))
    index = read.inputs[1].constant if read.kind == "aten::__getitem__" else None
    return elements[index] if type(index) is int and -len(elements) <= index < len(elements) else None


def _users_to_last_write(first: Node, edit: Rewrite, is_removable: Callable[[Node], bool]) -> list[Node]:
    """A write, the later ones that can go with it, and the reads of their target in between, in order."""
    target, block = first.inputs[0], first.block
    places = {user: _outermost_in(block, user) for user in target.users if first.dominates(user)}

    def order(a: Node, b: Node) -> int:
        return block.is_before(places[b], places[a]) - block.is_before(places[a], places[b])

    users, reads = [first], []
    for user in sorted(places, key=cmp_to_key(order)):
        if users[-1].output.uses:
            break
        if not _may_keep(user, target, edit):
            reads.append(user)
        elif user.block is block and user.inputs[0] is target and target not in user.inputs[1:] and is_removable(user):
            users += [*reads, user]
            reads = []
        else:
            break
    return users


def _outermost_in(block: Block, node: Node) -> Node:
    return next(outer for outer in node.ancestors() if outer.block is block)


def _who_else_sees(target: Value, write: Node, edit: Rewrite) -> str | None:
    """None if the target is the only way to its memory when it is written."""
    aliases = edit.aliases
    if not aliases.is_fresh(target):
        return f"{target!r} may share memory with another value, which would miss the write."
    if target.node.block is not write.block:
        return f"{target!r} is made outside this branch or loop, and the write must be seen there."
    users = (use.node for use in target.uses)
    for user in users if len(target.uses) > _MANY_USES else sorted(users, key=lambda node: node.id):
        if user is not write and not write.dominates(user) and _may_keep(user, target, edit):
            return f"{label(user)} may keep a way to {target!r}, which would miss the write."
    return None


def _may_keep(user: Node, target: Value, edit: Rewrite) -> bool:
    memory, reachable = set(edit.aliases.locations(target)), edit.aliases.reachable
    return not effects.is_pure(user) or any(not memory.isdisjoint(reachable(value)) for value in user.outputs)


def _keeps_dtype(node: Node, functional: Schema, edit: Rewrite) -> bool:
    """For each dtype that the target may have, either the result has it too or the in-place form raises."""
    target, *others = (edit.shapes.at(node, position) for position in range(len(node.inputs)))
    for dtype in [target.dtype] if target.dtype else [dtype for dtype in DType if dtype.promotes]:
        result = apply_rule(functional, node.inputs, [types.TensorType(dtype, target.sizes), *others])
        found = result.dtype if isinstance(result, types.TensorType) else None
        if found is None or (found is not dtype and can_cast(found, dtype)):
            return False
    return True


def _rewire(edit: Rewrite, user: Node, old: Value, new: Value) -> None:
    for position, value in enumerate(user.inputs):
        if value is old and new is not old:
            edit.set_input(user, position, new)


def _take_over(edit: Rewrite, write: Node, target: Value, result: Value) -> None:
    for user, position in list(target.uses):
        if write.dominates(user):
            edit.set_input(user, position, result)
    edit.replace(write, result)


def remove_mutation(driver: Driver) -> None:
    driver.sweep(make_functional, build_list_whole)


def remove_list_mutation(driver: Driver) -> None:
    driver.sweep(build_list_whole)
