"""What each kind of expression means."""

import ast
from collections.abc import Sequence
from functools import reduce

from inspector.formats.torchscript import calls, conditions, indexing, iteration, names, objects, operators, syntax
from inspector.formats.torchscript.definitions import Class
from inspector.formats.torchscript.frame import Frame, Given, Global, Meaning, Method, Mode
from inspector.ir import types
from inspector.ir.graph import Value
from inspector.ir.types import Type


def meaning(frame: Frame, node: ast.expr, hint: Type | None) -> Meaning:
    match node:
        case ast.Name(id=name):
            found = frame.variables.get(name)
            return _global(frame, node, [name]) if found is None or isinstance(found, bool) else found
        case ast.Attribute():
            return _attribute(frame, node)
        case ast.Call():
            return calls.call(frame, node, hint)
        case _ if is_literal(node):
            return frame.constant(frame.library.annotations.literal(node, frame.names))
        case ast.Tuple(elts=items):
            wanted = _hinted(hint, types.TupleType)
            return frame.make_tuple(calls.values(frame, items, types.parts(wanted) if wanted else ()))
        case ast.List():
            return _list(frame, node.elts, _hinted(hint, types.ListType))
        case ast.Dict():
            return _dict(frame, node, _hinted(hint, types.DictType))
        case ast.Subscript():
            return indexing.read(frame, indexing.place(frame, node))
        case ast.BinOp(left=left, op=op, right=right):
            return _arithmetic(frame, left, op, right)
        case ast.BoolOp() | ast.UnaryOp(op=ast.Not()) | ast.Compare(ops=[ast.Is() | ast.IsNot()]):
            return conditions.condition(frame, node).value
        case ast.UnaryOp(op=op, operand=operand):
            return operators.unary(frame, op, frame.value(operand))
        case ast.Compare(left=left, ops=ops, comparators=rest):
            return _comparison(frame, frame.value(left), ops, rest)
        case ast.IfExp(test=test, body=then, orelse=otherwise):
            chosen = conditions.condition(frame, test)
            return conditions.conditional(
                frame, chosen, lambda: frame.value(then, hint), lambda: frame.value(otherwise, hint)
            )
        case ast.ListComp() | ast.GeneratorExp() | ast.DictComp():
            return iteration.comprehension(frame, node, hint)
        case ast.JoinedStr(values=parts):
            return _formatted(frame, parts)
        case Given():
            return node.meaning
    return frame.fail(f"TorchScript has no {syntax.describe(node)} expression here")


def is_literal(node: ast.expr) -> bool:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        node = node.operand
    return isinstance(node, ast.Constant)


def _hinted(hint: Type | None, kind: type) -> Type | None:
    options = [option for option in types.members(hint) if isinstance(option, kind)] if hint else []
    return options[0] if len(options) == 1 else None


def _global(frame: Frame, node: ast.expr, parts: Sequence[str]) -> Meaning:
    file, name = frame.names, frame.names.qualify(parts)
    if name in file.constants or name in names.CONSTANTS or parts[:-1] == ["CONSTANTS"]:
        return frame.constant(frame.library.annotations.literal(node, file))
    return frame.library.code.find(name) or Global(name)


def _attribute(frame: Frame, node: ast.Attribute) -> Meaning:
    parts = syntax.dotted(node)
    if parts and parts[0] not in frame.variables and parts[0] not in frame.names.constants:
        # The whole name is tried first, as a function and a package may share the start of it.
        whole = _global(frame, node, parts)
        if not isinstance(whole, Global) or parts[0] in ("torch", "ops"):
            return whole
    match frame.meaning(node.value):
        case Value() as owner:
            return objects.attribute(frame, owner, node.attr)
        case Global(name):
            return Global(f"{name}.{node.attr}")
        case Class() as owner if node.attr in owner.methods:
            return owner.methods[node.attr]
        case Class(kind="enum") as owner if member := frame.library.annotations.members(owner).get(node.attr):
            return frame.constant(member)
        case Class() as owner if node.attr == "__new__":
            return Method(owner, node.attr)
        case Mode() as mode:
            return Method(mode, node.attr)
    return frame.fail(f"this has no attribute {node.attr}")


def _list(frame: Frame, items: Sequence[ast.expr], wanted: Type | None) -> Value:
    element = types.parts(wanted)[0] if wanted else None
    if not any(isinstance(item, ast.Starred) for item in items):
        values = [frame.value(item, element) for item in items]
        # A hint is only that: a list that does not fit it is made as it stands, for its place to judge.
        fitting = element and all(types.is_subtype(v.type, element) or element == types.FLOAT for v in values)
        return frame.make_list(values, element if fitting else None)
    pieces = [
        frame.operator("aten::list", frame.value(item.value))
        if isinstance(item, ast.Starred)
        else frame.make_list([frame.value(item)], element)
        for item in items
    ]
    return reduce(lambda a, b: frame.operator("aten::add", a, b), pieces)


def _dict(frame: Frame, node: ast.Dict, wanted: Type | None) -> Value:
    type_ = wanted if isinstance(wanted, types.DictType) else None
    items = []
    for key, value in zip(node.keys, node.values, strict=True):
        items.append(frame.value(key or frame.fail("** cannot be used in a dict")))
        items.append(frame.value(value, type_.value if type_ else None))
    return frame.make_dict(items, type_)


def _arithmetic(frame: Frame, left: ast.expr, op: ast.operator, right: ast.expr) -> Value:
    """A long sum leans to the left, and is not nested in any sense that should count against the limit."""
    steps = [(op, right)]
    while isinstance(left, ast.BinOp):
        steps.append((left.op, left.right))
        left = left.left
    result = frame.value(left)
    for symbol, operand in reversed(steps):
        hint = result.type if isinstance(result.type, types.ListType) else None
        result = operators.binary(frame, symbol, result, frame.value(operand, hint))
    return result


def _comparison(frame: Frame, left: Value, ops: Sequence[ast.cmpop], rest: Sequence[ast.expr]) -> Value:
    right = frame.value(rest[0])
    result = operators.binary(frame, ops[0], left, right)
    if len(ops) == 1:
        return result
    return conditions.conditional(
        frame,
        conditions.Condition(conditions.truth(frame, result)),
        lambda: conditions.truth(frame, _comparison(frame, right, ops[1:], rest[1:])),
        lambda: frame.constant(False),
    )


def _formatted(frame: Frame, parts: Sequence[ast.expr]) -> Value:
    """As in TorchScript, an f-string is a call to `format`, which knows no format specifications."""
    template, values = "", []
    for part in parts:
        if isinstance(part, ast.FormattedValue):
            if part.format_spec:
                frame.fail("TorchScript's f-strings take no format specification")
            template += "{}"
            values.append(frame.value(part.value))
        elif isinstance(part, ast.Constant):
            template += str(part.value)
    return frame.operator("aten::format", template, *values)
