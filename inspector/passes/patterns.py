"""Rules that begin with a pattern, such as `add(mul(x, c), x, alpha=1)`. A near miss says where it stopped."""

import ast
from collections.abc import Callable
from functools import wraps

from inspector.analysis.explanation import label
from inspector.ir.graph import NOT_CONSTANT, Node, Value
from inspector.ir.tensor import Tensor
from inspector.passes.rules import Declined, Outcome, Rewrite, Rule

Bindings = dict[str, Value]


def pattern(text: str) -> Callable[[Callable[..., Outcome]], Rule]:
    """Declare a rule `(node, edit, **values)` for the nodes that match.

    A call is an operator (`aten::` if no namespace is given), with the arguments that matter by position or by name.
    A name takes a value, and must be the same one wherever it comes; `_` is any. A literal is that constant.
    `(y := relu(x))` names an operator's result.
    """
    try:
        root = ast.parse(text.strip().replace("::", "."), mode="eval").body
    except SyntaxError as error:
        raise ValueError(f"the pattern {text!r} cannot be read: {error.msg}") from None
    if not isinstance(root, ast.Call):
        raise ValueError(f"a pattern begins with an operator, as in 'relu(x)', and {text!r} does not")
    _require_pattern(root)

    def declare(function: Callable[..., Outcome]) -> Rule:
        @wraps(function)
        def matching(node: Node, edit: Rewrite) -> Outcome:
            bound: Bindings = {}
            miss = _miss_in_arguments(root, node, bound, edit)
            return Declined(miss) if miss else function(node, edit, **bound)

        return Rule(matching, frozenset({_kind(root)}))

    return declare


def _require_pattern(part: ast.expr) -> None:
    match part:
        case ast.Call(func=ast.Name() | ast.Attribute(value=ast.Name())) if all(each.arg for each in part.keywords):
            for _, inner in _arguments(part):
                _require_pattern(inner)
        case ast.NamedExpr():
            _require_pattern(part.value)
        case ast.Name():
            pass
        case _:
            try:
                ast.literal_eval(part)
            except ValueError:
                raise ValueError(f"{ast.unparse(part)} in a pattern is no operator, name or literal") from None


def _kind(call: ast.Call) -> str:
    name = ast.unparse(call.func)
    return name.replace(".", "::") if "." in name else f"aten::{name}"


def _arguments(call: ast.Call) -> list[tuple[int | str, ast.expr]]:
    return [*enumerate(call.args), *((each.arg or "", each.value) for each in call.keywords)]


def _miss_in_arguments(call: ast.Call, node: Node, bound: Bindings, edit: Rewrite) -> str | None:
    for key, part in _arguments(call):
        position = key if isinstance(key, int) else node.position_of(key) if node.has_argument(key) else None
        if position is None or position >= len(node.inputs):
            return f"The pattern stopped at {label(node)}, which has no argument {key}."
        names = [argument.name for argument in node.schema.arguments] if node.schema else []
        where = f"`{names[position]}`" if position < len(names) else f"input {position}"
        if miss := _miss(part, node.inputs[position], f"{where} of {label(node)}", bound, edit):
            return miss
    return None


def _miss(part: ast.expr, value: Value, where: str, bound: Bindings, edit: Rewrite) -> str | None:
    def stopped(why: str) -> str:
        return f"The pattern stopped at {where}: it wants {ast.unparse(part)}, but {why}."

    match part:
        case ast.Call() if value.node.kind == _kind(part):
            return _miss_in_arguments(part, value.node, bound, edit)
        case ast.Call():
            return stopped(f"{value!r} {_source(value)}")
        case ast.NamedExpr():
            return _miss(part.value, value, where, bound, edit) or _miss(part.target, value, where, bound, edit)
        case ast.Name(id=name):
            is_taken = name != "_" and bound.setdefault(name, value) is not value
            return stopped(f"{name} is {bound[name]!r} and this is {value!r}") if is_taken else None
    constant = edit.known(value)
    if constant is NOT_CONSTANT:
        return stopped(f"{value!r} is not known to be constant")
    if isinstance(constant, Tensor):
        return stopped(f"{value!r} is a tensor")
    return None if constant == ast.literal_eval(part) else stopped(f"{value!r} is {constant!r:.60}")


def _source(value: Value) -> str:
    kinds = {"prim::Param": "is a parameter", "prim::Constant": "is a constant"}
    return kinds.get(value.node.kind, f"comes from {label(value.node)}")
