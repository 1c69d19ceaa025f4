"""What loops go through, and binding values to the targets of loops and assignments."""

import ast
from collections.abc import Callable, Sequence

from inspector.formats.torchscript import conditions, control, indexing, modes, objects
from inspector.formats.torchscript.builder import is_blank_list
from inspector.formats.torchscript.frame import Frame, Items, Meaning, Mode, Outcome
from inspector.ir import types
from inspector.ir.graph import Value
from inspector.ir.types import Type

Iterated = Items | Sequence[Value]
"""A tuple's items may differ in type, so a loop over them is written out once for each."""


def iterated(frame: Frame, source: Meaning) -> Iterated:
    if isinstance(source, Value) and isinstance(source.type, types.TupleType):
        return frame.tuple_items(source)
    return items_of(frame, source)


def items_of(frame: Frame, source: Meaning) -> Items:
    if isinstance(source, Items):
        return source
    if not isinstance(source, Value):
        frame.fail("this cannot be looped over")
    value = source
    if isinstance(value.type, types.TupleType):
        value = frame.make_list(frame.tuple_items(value))
    elif isinstance(value.type, types.DictType):
        value = frame.operator("aten::keys", value)
    if value.type == types.TENSOR:
        return Items(frame.operator("aten::len", value), lambda index: frame.operator("aten::select", value, 0, index))
    if not isinstance(value.type, types.ListType) and value.type != types.STR:
        frame.fail(f"a {value.type} cannot be looped over")
    return Items(frame.operator("aten::len", value), lambda index: frame.operator("aten::__getitem__", value, index))


def range_items(frame: Frame, bounds: Sequence[Value]) -> Items:
    if not 1 <= len(bounds) <= 3:
        frame.fail("range takes one to three integers")
    bounds = [frame.convert(bound, types.INT) for bound in bounds]
    if len(bounds) == 1:
        return Items(bounds[0], lambda index: index)
    start, end, step = (*bounds, frame.constant(1))[:3]
    length = frame.operator("aten::__range_length", start, end, step)
    return Items(length, lambda index: frame.operator("aten::__derive_index", index, start, step))


def zipped(frame: Frame, sources: Sequence[Meaning]) -> Meaning:
    parts = [iterated(frame, source) for source in sources]
    rows = [part for part in parts if not isinstance(part, Items)]
    if len(rows) == len(parts):
        return frame.make_tuple([frame.make_tuple(row) for row in zip(*rows, strict=False)])
    lists = [part if isinstance(part, Items) else items_of(frame, frame.make_list(part)) for part in parts]
    length = frame.operator("prim::min", frame.make_list([part.length for part in lists]))
    return Items(length, lambda index: frame.make_tuple([part.item(index) for part in lists]))


def enumerated(frame: Frame, source: Meaning, start: Value | None) -> Meaning:
    def pair(index: Value, item: Value) -> Value:
        return frame.make_tuple([frame.operator("aten::add", index, start) if start else index, item])

    inner = iterated(frame, source)
    if isinstance(inner, Items):
        return Items(inner.length, lambda index: pair(index, inner.item(index)))
    return frame.make_tuple([pair(frame.constant(index), item) for index, item in enumerate(inner)])


def backwards(frame: Frame, source: Meaning) -> Meaning:
    inner = iterated(frame, source)
    if not isinstance(inner, Items):
        return frame.make_tuple(inner[::-1])
    last = frame.operator("aten::sub", inner.length, 1)
    return Items(inner.length, lambda index: inner.item(frame.operator("aten::sub", last, index)))


def for_each(frame: Frame, source: Meaning, visit: Callable[[Value], object]) -> None:
    """A loop that assigns to no variable and never leaves early."""

    def body(index: Value) -> Outcome:
        assert isinstance(items, Items)
        visit(items.item(index))
        return Outcome.GOES_ON

    items = iterated(frame, source)
    if isinstance(items, Items):
        control.loop(frame, items.length, lambda: frame.constant(True), body)
    else:
        frame.write_out(len(items))
        for item in items:
            visit(item)


def append(frame: Frame, target: Value, item: Value) -> Value:
    if is_blank_list(target):
        frame.editor.set_type(target, frame.checked(types.ListType(item.type)))
    return frame.operator("aten::append", target, item)


def comprehension(frame: Frame, node: ast.ListComp | ast.GeneratorExp | ast.DictComp, hint: Type | None) -> Value:
    if isinstance(node, ast.DictComp):
        result = frame.make_dict([], hint if isinstance(hint, types.DictType) else None)
    else:
        result = frame.make_list([], hint.element if isinstance(hint, types.ListType) else None)

    def add() -> None:
        if not isinstance(node, ast.DictComp):
            append(frame, result, frame.value(node.elt, hint.element if isinstance(hint, types.ListType) else None))
            return
        key, value = frame.value(node.key), frame.value(node.value)
        if not result.uses and not isinstance(hint, types.DictType):
            frame.editor.set_type(result, frame.checked(types.DictType(key.type, value.type)))
        frame.operator("aten::_set_item", result, key, value)

    def clauses(rest: Sequence[ast.comprehension | ast.expr]) -> Value:
        match rest:
            case [ast.comprehension(target=target, iter=source), *inner]:

                def visit(item: Value) -> None:
                    assign(frame, target, item)
                    clauses(inner)

                for_each(frame, frame.meaning(source), visit)
            case [ast.expr() as test, *inner]:
                conditions.conditional(frame, conditions.condition(frame, test), lambda: clauses(inner), lambda: result)
            case _:
                add()
        return result

    outer = dict(frame.variables)
    written: list[ast.comprehension | ast.expr] = []
    for generator in node.generators:
        written += [generator, *generator.ifs]
    clauses(written)
    frame.variables = outer
    return result


def assign(frame: Frame, target: ast.expr, assigned: Meaning) -> None:
    if isinstance(target, ast.Name):
        # A constant may be shared with other places, so it takes no name.
        if isinstance(assigned, Value) and assigned.node.kind != "prim::Constant":
            frame.name(assigned, target.id)
        frame.variables[target.id] = assigned
        return
    if not isinstance(assigned, Value):
        frame.fail("only a value can be stored or unpacked")
    match target:
        case ast.Attribute(value=ast.Name(id=held), attr=name) if isinstance(mode := frame.variables.get(held), Mode):
            modes.set_attribute(frame, mode, name, assigned)
        case ast.Attribute(value=owner, attr=name):
            objects.set_attribute(frame, frame.value(owner), name, assigned)
        case ast.Subscript():
            indexing.write(frame, indexing.place(frame, target), assigned)
        case ast.Tuple(elts=targets) | ast.List(elts=targets):
            for inner, item in zip(targets, _unpacked(frame, targets, assigned), strict=True):
                assign(frame, inner.value if isinstance(inner, ast.Starred) else inner, item)
        case _:
            frame.fail("this cannot be assigned to")


def _unpacked(frame: Frame, targets: Sequence[ast.expr], value: Value) -> Sequence[Value]:
    """One value for each target; a starred one gets all that the others leave."""
    star = next((index for index, target in enumerate(targets) if isinstance(target, ast.Starred)), None)
    after = 0 if star is None else len(targets) - star - 1
    if isinstance(value.type, types.TupleType):
        items = frame.tuple_items(value)
        if len(items) != len(targets) if star is None else len(items) < len(targets) - 1:
            frame.fail(f"{len(items)} values cannot be unpacked into {len(targets)}")
        end = len(items) - after
        return items if star is None else [*items[:star], frame.make_tuple(items[star:end]), *items[end:]]
    if value.type == types.TENSOR:
        value = frame.operator("aten::unbind", value)
    if not isinstance(value.type, types.ListType):
        frame.fail(f"a {value.type} cannot be unpacked")
    if star is None:
        return frame.insert("prim::ListUnpack", [value], [value.type.element] * len(targets)).outputs
    ends = [frame.operator("aten::__getitem__", value, index) for index in (*range(star), *range(-after, 0))]
    return [*ends[:star], frame.operator("aten::slice", value, star, -after or None), *ends[star:]]
