"""Turning variables and jumps into SSA form.

The IR has no jumps. A path that leaves early sets flags, which are variables like any other: what follows is put
under an `If` on them, and a loop reads them for its condition.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from inspector.formats.torchscript.frame import Frame, Outcome, Variables
from inspector.formats.torchscript.matching import CONVERSIONS, unify
from inspector.ir import types
from inspector.ir.graph import Block, Node, Value
from inspector.ir.types import Type

LEFT, STOPPED, RETURNED, RESULT = "$left", "$stopped", "$returned", "$result"
NOT_LEFT: Variables = {LEFT: False, STOPPED: False, RETURNED: False}
_CHOICE = "$choice"

Body = Callable[[], Outcome]


@dataclass(frozen=True)
class _Path:
    block: Block
    variables: Variables
    outcome: Outcome


def leave(frame: Frame, outcome: Outcome) -> Outcome:
    """Set the flags for a `continue`, `break` or `return`."""
    frame.variables |= {LEFT: True, STOPPED: outcome != Outcome.CONTINUES, RETURNED: outcome == Outcome.RETURNS}
    return outcome


def branch(frame: Frame, condition: Value, then: Body, otherwise: Body) -> Outcome:
    return _with_blocks(frame, frame.insert("prim::If", [condition]), (then, otherwise))


def region(frame: Frame, kind: str, attributes: dict[str, Any], body: Body) -> Outcome:
    return _with_blocks(frame, frame.insert(kind, **attributes), (body,))


def choose(frame: Frame, condition: Value, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
    """An `If` as an expression."""

    def body(compute: Callable[[], Value]) -> Outcome:
        frame.variables[_CHOICE] = compute()
        return Outcome.GOES_ON

    branch(frame, condition, lambda: body(then), lambda: body(otherwise))
    return _as_value(frame, frame.variables.pop(_CHOICE))


def unless_left(frame: Frame, so_far: Outcome, rest: Body) -> Outcome:
    """Compile what follows a statement that may or may not have left."""
    exits = so_far & ~Outcome.GOES_ON

    def go_on() -> Outcome:
        frame.variables |= NOT_LEFT
        return rest()

    return branch(frame, _as_value(frame, frame.variables[LEFT]), lambda: exits, go_on)


def _with_blocks(frame: Frame, node: Node, bodies: Sequence[Body]) -> Outcome:
    before, paths = frame.variables, []
    for body in bodies:
        block = frame.editor.add_block(node)
        frame.variables = dict(before)
        with frame.inside(block):
            outcome = body()
        paths.append(_Path(block, frame.variables, outcome))
    frame.variables = {}
    for name in {name: None for path in paths for name in path.variables}:
        first = paths[0].variables.get(name)
        if first is before.get(name) and first is paths[-1].variables.get(name) and first is not None:
            frame.variables[name] = first
        else:
            _merge(frame, node, name, paths, before)
    return reduce(Outcome.__or__, (path.outcome for path in paths))


def _is_needed(frame: Frame, name: str, path: _Path) -> bool:
    """Whether anything can read the variable after this path."""
    if name == RESULT:
        return bool(path.outcome & Outcome.RETURNS)
    if name in NOT_LEFT:
        return bool(path.outcome)
    goes_round = path.outcome & (Outcome.BREAKS | Outcome.CONTINUES) and name in (frame.carried or ())
    return bool(path.outcome & Outcome.GOES_ON or goes_round)


def _merge(frame: Frame, node: Node, name: str, paths: Sequence[_Path], before: Variables) -> None:
    needed = {path.block: path.variables.get(name) for path in paths if _is_needed(frame, name, path)}
    held = list(needed.values())
    if not held or any(item is None for item in held):
        return
    first, old = held[0], before.get(name)
    if first is not None and all(item is first for item in held) and (first is old or isinstance(first, bool)):
        frame.variables[name] = first
        return
    if not all(isinstance(item, Value | bool) for item in held):
        return
    values = {block: _as_value(frame, item) for block, item in needed.items()}
    if isinstance(old, Value) and any(value.type == old.type for value in values.values()):
        for block, value in values.items():
            with frame.editor.before(block.tail):
                values[block] = _kept_a_number(frame, value, old.type)
    type_ = reduce(unify, (value.type for value in values.values()))
    if isinstance(old, Value) and all(frame.uncast(value) is frame.uncast(old) for value in values.values()):
        # The paths only refined its type.
        frame.variables[name] = old if types.is_subtype(old.type, type_) else frame.name(frame.cast(old, type_), name)
        return
    for block in node.blocks:
        with frame.editor.before(block.tail):
            result = _unwidened(frame, values[block], type_) if block in values else frame.uninitialized(type_)
        frame.editor.set_results(block, [*block.results, result])
    frame.variables[name] = frame.name(frame.scaffold(frame.editor.add_output(node, type_)), name)


def _kept_a_number(frame: Frame, value: Value, before: Type) -> Value:
    """As in TorchScript, `total = 0.0` stays a float when a nested block does `total += x.sum()`."""
    is_implicit = value.type in (types.TENSOR, types.SCALAR) and (value.type, before) in CONVERSIONS
    return frame.convert(value, before) if is_implicit or (value.type, before) == (types.INT, types.FLOAT) else value


def _unwidened(frame: Frame, value: Value, wanted: Type) -> Value:
    """A block may yield a subtype, so it needs no cast to the type of a variable."""
    plain = frame.uncast(value)
    return plain if types.is_subtype(plain.type, wanted) else value


def _as_value(frame: Frame, held: object) -> Value:
    return held if isinstance(held, Value) else frame.constant(bool(held))


def loop(
    frame: Frame,
    trips: Value,
    condition: Callable[[], Value],
    body: Callable[[Value], Outcome],
    assigned: Sequence[str] = (),
    targets: Sequence[str] = (),
) -> Outcome:
    """Emit a `Loop`, and give the outcome of its body.

    It carries those of the variables that it assigns which exist already. A target of the loop that changes its type
    is not an error, but has no value afterwards.
    """
    editor, going = frame.editor, condition()
    before, outer = frame.variables, frame.carried
    carried = {name: value for name in (*assigned, *targets) if isinstance(value := before.get(name), Value)}
    node = frame.insert("prim::Loop", [trips, going, *(_unwidened(frame, v, v.type) for v in carried.values())])
    block = editor.add_block(node)
    counter = editor.add_parameter(block, types.INT)
    frame.variables = before | {n: frame.name(editor.add_parameter(block, v.type), n) for n, v in carried.items()}
    frame.carried = list(carried)
    with frame.inside(block):
        outcome = body(counter)
        following = {name: _next_value(frame, name, v.type, outcome, name in targets) for name, v in carried.items()}
        results = [following[name] or frame.uninitialized(value.type) for name, value in carried.items()]
        editor.set_results(block, [_goes_round(frame, condition, outcome), *results])
    inner, frame.carried, frame.variables = frame.variables, outer, dict(before)
    for name, value in carried.items():
        frame.variables[name] = frame.name(frame.scaffold(editor.add_output(node, value.type)), name)
        if following[name] is None:
            del frame.variables[name]
    if outcome & Outcome.RETURNS:
        result = _as_value(frame, inner[RESULT])
        with editor.before(node):
            nothing_yet = frame.uninitialized(result.type)
        returned = _carry(frame, node, frame.constant(False), _as_value(frame, inner[RETURNED]))
        frame.variables |= dict.fromkeys(NOT_LEFT, returned) | {RESULT: _carry(frame, node, nothing_yet, result)}
    return outcome


def _next_value(frame: Frame, name: str, type_: Type, outcome: Outcome, is_target: bool) -> Value | None:
    if not outcome & ~Outcome.RETURNS:
        return frame.uninitialized(type_)
    value = frame.variables.get(name)
    if isinstance(value, Value) and not is_target:
        value = _kept_a_number(frame, value, type_)
    if isinstance(value, Value) and types.is_subtype(value.type, type_):
        return _unwidened(frame, value, type_)
    if not is_target:
        after = f"a {value.type}" if isinstance(value, Value) else "no value"
        frame.fail(f"{name} is a {type_} before this loop, but {after} after its body; declare a type that admits both")
    return None


def _goes_round(frame: Frame, condition: Callable[[], Value], outcome: Outcome) -> Value:
    if not outcome & (Outcome.GOES_ON | Outcome.CONTINUES):
        return frame.constant(False)
    if not outcome & (Outcome.BREAKS | Outcome.RETURNS):
        return condition()
    return choose(frame, _as_value(frame, frame.variables[STOPPED]), lambda: frame.constant(False), condition)


def _carry(frame: Frame, node: Node, first: Value, following: Value) -> Value:
    editor, (block,) = frame.editor, node.blocks
    editor.set_inputs(node, [*node.inputs, first])
    editor.add_parameter(block, first.type)
    editor.set_results(block, [*block.results, following])
    return frame.scaffold(editor.add_output(node, first.type))
