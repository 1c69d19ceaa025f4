"""What each kind of statement does."""

import ast
from collections import deque
from collections.abc import Iterable, Sequence

from inspector.formats.torchscript import conditions, control, indexing, iteration, modes, objects, operators, syntax
from inspector.formats.torchscript.expressions import is_literal
from inspector.formats.torchscript.frame import Closure, Frame, Given, Items, Meaning, Mode, Outcome
from inspector.formats.torchscript.intrinsics import annotated
from inspector.ir import types
from inspector.ir.graph import Value

_MOST_TRIPS = (1 << 63) - 1
Pending = deque[ast.stmt]
"""The statements that follow in the same block. A statement may add to them, or take them into a branch of its own."""


def run(frame: Frame, statements: Iterable[ast.stmt]) -> Outcome:
    at, pending, outcome = frame.at, deque(statements), Outcome.GOES_ON
    while pending and outcome == Outcome.GOES_ON:
        statement = pending.popleft()
        if not frame.is_bundled:
            frame.at = statement
        outcome = _statement(frame, statement, pending)
    if pending and outcome & Outcome.GOES_ON:
        outcome = control.unless_left(frame, outcome, lambda: run(frame, pending))
    frame.at = at
    return outcome


def _statement(frame: Frame, node: ast.stmt, pending: Pending) -> Outcome:
    match node:
        case ast.Assign(targets=targets, value=value):
            assigned = _assigned(frame, targets[0], value)
            for target in targets:
                iteration.assign(frame, target, assigned)
        case ast.Return(value=value):
            return _return(frame, frame.value(value, frame.result_type) if value else frame.constant(None))
        case ast.If():
            return _if(frame, node, pending)
        case ast.Pass() | ast.Expr(value=ast.Constant()) | ast.AnnAssign(value=None):
            pass
        case ast.Expr(value=value):
            frame.value(value)
        case ast.AnnAssign(target=target, annotation=annotation, value=ast.expr() as value):
            iteration.assign(frame, target, annotated(frame, value, frame.type(annotation)))
        case ast.AugAssign():
            _augmented(frame, node)
        case ast.For(orelse=[]):
            return _for(frame, node, pending)
        case ast.While(orelse=[]):
            return _while(frame, node)
        case ast.Break() | ast.Continue():
            if frame.carried is None:
                frame.fail("this is outside any loop")
            return control.leave(frame, Outcome.BREAKS if isinstance(node, ast.Break) else Outcome.CONTINUES)
        case ast.Raise(exc=ast.expr() as exception):
            return _raise(frame, exception)
        case ast.Assert(test=test, msg=message):
            error = ast.Call(ast.Name("AssertionError"), [message] if message else [], [])
            failure: ast.stmt = ast.copy_location(ast.Raise(error), node)
            if isinstance(test, ast.Constant) and not test.value:
                return _statement(frame, failure, pending)
            return _if(frame, ast.If(test, [], [failure]), pending)
        case ast.With(items=items, body=body):
            return _with(frame, items, body)
        case ast.Delete(targets=targets):
            for target in targets:
                _delete(frame, target)
        case ast.FunctionDef(name=name):
            frame.variables[name] = Closure(node)
        case ast.For() | ast.While():
            frame.fail("a TorchScript loop cannot have an else")
        case _:
            frame.fail(f"TorchScript has no {syntax.describe(node)} statement here")
    return Outcome.GOES_ON


def _assigned(frame: Frame, target: ast.expr, node: ast.expr) -> Meaning:
    if isinstance(target, ast.Name) and is_literal(node) and not frame.is_bundled:
        value = frame.library.annotations.literal(node, frame.names)
        return frame.name(frame.own_constant(value, types.type_of(value)), target.id)
    hint = None
    match target:
        case ast.Tuple(elts=targets) if isinstance(node, ast.Call):
            hint = types.TupleType((types.ANY,) * len(targets))
        case ast.Name(id=name) if isinstance(node, ast.List | ast.Dict) and not frame.is_printed:
            return frame.meaning(node, getattr(frame.variables.get(name), "type", None))
    return frame.meaning(node, hint)


def _augmented(frame: Frame, node: ast.AugAssign) -> None:
    def updated(old: Value) -> Value:
        hint = old.type if isinstance(old.type, types.ListType) else None
        return operators.augmented(frame, node.op, old, frame.value(node.value, hint))

    target = node.target
    if isinstance(target, ast.Subscript):
        place = indexing.place(frame, target)
        result = updated(indexing.read(frame, place))
        if not place.is_view or isinstance(node.op, ast.MatMult):
            indexing.write(frame, place, result)
        return
    if isinstance(target, ast.Attribute):
        target = ast.copy_location(ast.Attribute(Given(frame.value(target.value), target), target.attr), target)
    iteration.assign(frame, target, updated(frame.value(target)))


def _return(frame: Frame, value: Value) -> Outcome:
    if frame.result_type:
        if value.type == types.NONE and not types.is_subtype(types.NONE, frame.result_type):
            frame.fail(f"the function declares that it returns a {frame.result_type}, but may end without one")
        value = frame.convert(value, frame.result_type)
        if not types.is_subtype(value.type, frame.result_type):
            frame.fail(f"this returns a {value.type}, but the function declares {frame.result_type}")
    frame.variables[control.RESULT] = value
    return control.leave(frame, Outcome.RETURNS)


def _if(frame: Frame, node: ast.If, pending: Pending) -> Outcome:
    test = conditions.condition(frame, node.test)
    then, otherwise = node.body, node.orelse
    if test.known is not None:
        pending.extendleft(reversed(then if test.known else otherwise))
        return Outcome.GOES_ON
    if syntax.always_leaves(then) != syntax.always_leaves(otherwise):
        # What follows runs only after one branch. Inside that branch it needs no flag.
        then, otherwise = (
            (then, [*otherwise, *pending]) if syntax.always_leaves(then) else ([*then, *pending], otherwise)
        )
        pending.clear()
    return control.branch(
        frame,
        test.value,
        conditions.refined(frame, test.if_true, lambda: run(frame, then)),
        conditions.refined(frame, test.if_false, lambda: run(frame, otherwise)),
    )


def _for(frame: Frame, node: ast.For, pending: Pending) -> Outcome:
    source = frame.meaning(node.iter)
    jumps = any(isinstance(inner, ast.Break | ast.Continue) for inner in ast.walk(node))
    items = iteration.items_of(frame, source) if jumps else iteration.iterated(frame, source)
    if not isinstance(items, Items):
        frame.write_out(len(items) * len(node.body))
        for item in reversed(items):
            binding = ast.copy_location(ast.Assign([node.target], Given(item, node)), node)
            pending.extendleft(reversed([binding, *node.body]))
        return Outcome.GOES_ON

    def body(index: Value) -> Outcome:
        iteration.assign(frame, node.target, items.item(index))
        return run(frame, node.body)

    assigned, targets = syntax.assigned_names(node.body), syntax.assigned_names([node.target])
    outcome = control.loop(frame, items.length, lambda: frame.constant(True), body, assigned, targets)
    return Outcome.GOES_ON | (outcome & Outcome.RETURNS)


def _while(frame: Frame, node: ast.While) -> Outcome:
    tests: list[conditions.Condition] = []

    def test() -> Value:
        tests.append(conditions.condition(frame, node.test))
        return tests[-1].value

    def body(_: Value) -> Outcome:
        return conditions.refined(frame, tests[0].if_true, lambda: run(frame, node.body))()

    outcome = control.loop(frame, frame.constant(_MOST_TRIPS), test, body, syntax.assigned_names(node.body))
    is_endless = tests[0].value.constant is True and isinstance(node.test, ast.Constant)
    if is_endless and outcome & Outcome.RETURNS and not outcome & Outcome.BREAKS:
        return control.leave(frame, Outcome.RETURNS)
    return Outcome.GOES_ON | (outcome & Outcome.RETURNS)


def _raise(frame: Frame, exception: ast.expr) -> Outcome:
    named, arguments = (exception.func, exception.args) if isinstance(exception, ast.Call) else (exception, [])
    parts = syntax.dotted(named) or frame.fail("only an exception class can be raised")
    values = [frame.value(argument) for argument in arguments]
    message = frame.packed(values) if values else frame.constant("")
    if message.type != types.STR:
        message = frame.operator("aten::str", message)
    name = frame.names.qualify(parts)
    frame.operator("prim::RaiseException", message, name if "." in name else f"builtins.{name}")
    return Outcome.RAISES


def _with(frame: Frame, items: Sequence[ast.withitem], body: list[ast.stmt]) -> Outcome:
    if not items:
        return run(frame, body)
    manager = frame.meaning(items[0].context_expr)
    if isinstance(manager, Mode):
        return modes.within(frame, manager, lambda: _with(frame, items[1:], body))
    if not isinstance(manager, Value):
        frame.fail("this is no context manager that TorchScript has")
    entered = objects.call_method(frame, "__enter__", [manager], {})
    if items[0].optional_vars:
        iteration.assign(frame, items[0].optional_vars, entered)
    outcome = _with(frame, items[1:], body)
    objects.call_method(frame, "__exit__", [manager, *[frame.constant(None)] * 3], {})
    return outcome


def _delete(frame: Frame, target: ast.expr) -> None:
    if isinstance(target, ast.Subscript):
        container, key = frame.value(target.value), frame.value(target.slice)
        if not objects.special_method(frame, "__delitem__", [container, key]):
            frame.operator("aten::Delete", container, key)
    elif not isinstance(target, ast.Name) or frame.variables.pop(target.id, None) is None:
        frame.fail("only a variable, or an item of a list or dict, can be deleted")
