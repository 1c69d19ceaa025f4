"""Tuple lowering: values that only travel in a tuple travel on their own."""

from collections.abc import Sequence

from inspector.analysis.explanation import label
from inspector.ir import types
from inspector.ir.graph import Node, Value
from inspector.passes.driver import Driver
from inspector.passes.rules import Applied, Declined, Outcome, Rewrite, rewrite
from inspector.passes.support import remove_branch_output, remove_carried


@rewrite("prim::TupleUnpack", "prim::TupleIndex", "prim::ListUnpack", "aten::__getitem__")
def read_built_container(node: Node, edit: Rewrite) -> Outcome:
    """Taking apart a tuple or list that was just built gives back what went in."""
    built = node.inputs[0].node
    if built.kind not in ("prim::TupleConstruct", "prim::ListConstruct"):
        return None
    items = built.inputs
    if len(node.inputs) == 2:
        index = node.inputs[1].constant
        items = (items[index],) if isinstance(index, int) and -len(items) <= index < len(items) else ()
    if len(items) != len(node.outputs):
        return None
    if writer := edit.aliases.writer(built.output, deep=False):
        return Declined(f"{label(writer)} may change the list.")
    edit.replace(node, *items)
    return Applied(f"{built.output!r} is built from {', '.join(map(repr, items))}, which can be used directly.")


def _unpacked(edit: Rewrite, value: Value, type_: types.TupleType, before: Node) -> Sequence[Value]:
    with edit.before(before):
        if value.node.kind == "prim::Uninitialized":
            return [edit.insert("prim::Uninitialized", [], [element]).output for element in type_.elements]
        return edit.insert("prim::TupleUnpack", [value], type_.elements).outputs


def _repack(edit: Rewrite, old: Value, type_: types.TupleType) -> None:
    """Give a node one new output an element, and let a tuple of those take the old one's place."""
    elements = [edit.add_output(old.node, element, old.base_name) for element in type_.elements]
    with edit.before(old.node.next):
        edit.replace_uses(old, edit.insert("prim::TupleConstruct", elements, [type_]).output)


def _first_tuple(node: Node) -> tuple[Value, types.TupleType] | None:
    return next(((value, value.type) for value in node.outputs if isinstance(value.type, types.TupleType)), None)


@rewrite("prim::If")
def split_branch_tuple(node: Node, edit: Rewrite) -> Outcome:
    if not (found := _first_tuple(node)):
        return None
    value, type_ = found
    for block in node.blocks:
        edit.set_results(block, [*block.results, *_unpacked(edit, block.results[value.position], type_, block.tail)])
    _repack(edit, value, type_)
    remove_branch_output(edit, value)
    return Applied(f"The branches give the elements of {value!r} one by one.")


@rewrite("prim::Loop")
def split_carried_tuple(node: Node, edit: Rewrite) -> Outcome:
    if not (found := _first_tuple(node)):
        return None
    (value, type_), (body,) = found, node.blocks
    slot = value.position
    edit.set_inputs(node, [*node.inputs, *_unpacked(edit, node.inputs[2 + slot], type_, node)])
    edit.set_results(body, [*body.results, *_unpacked(edit, body.results[1 + slot], type_, body.tail)])
    _repack(edit, body.parameters[1 + slot], type_)
    _repack(edit, value, type_)
    remove_carried(edit, node, slot)
    return Applied(f"The loop carries the elements of {value!r} one by one.")


def lower_tuples(driver: Driver) -> None:
    before = None
    while before != driver.journal.position:
        before = driver.journal.position
        driver.sweep(split_branch_tuple, split_carried_tuple, read_built_container)
