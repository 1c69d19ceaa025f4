"""The follower's map for a graph that was made from the program, and so is known to be that program node for node."""

import operator
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import torch
from torch import fx
from torch._subclasses.fake_tensor import FakeTensorMode

from inspector.bridge.fx import examples
from inspector.bridge.fx.entries import Entry
from inspector.bridge.fx.examples import UNKNOWN
from inspector.bridge.fx.follower import Follower
from inspector.bridge.fx.symbols import flat, mapped, stored
from inspector.ir.graph import Node, Origin, Value
from inspector.ir.program import Program
from inspector.ir.types import TensorType


class Made(NamedTuple):
    """The ids of the node and the values that a live node was made from. An item of a list has no node of its own."""

    node: int | None
    values: tuple[int, ...]


def seed(follower: Follower, made: Mapping[Any, Made]) -> None:
    program, importer, form = follower.program, follower.importer, follower.form
    importer.weights.look_again(form)
    symbols: dict[Any, Any] = dict(zip(form.placeholders, program.arguments, strict=True))
    for value, sample in zip(program.arguments, follower.samples or (), strict=False):
        if not isinstance(sample, list | tuple | dict):
            importer.describer.examples[value.id] = examples.example_of(sample)
    symbolic = _symbolic_results(follower) if has_symbolic_sizes(program) else {}
    for node in form.graph.nodes:
        given = fx.map_arg((node.args, node.kwargs), symbols.__getitem__)
        own: list[Node] = []
        if node.op == "get_attr":
            symbols[node] = importer.read(form.module, node, *given)
        elif node in made:
            own = [] if (id_ := made[node].node) is None else [program.nodes[id_]]
            symbols[node] = _symbol(follower, node, given, own, [program.values[each] for each in made[node].values])
        symbol, origin = symbols.get(node), own[0].origin if own else Origin()
        result = symbolic.get(node, UNKNOWN) if symbolic else examples.fake(mapped(symbol, importer.describer.example))
        if result is not UNKNOWN and node.op != "output":
            node.meta["val"] = result
        kept = stored(given), stored(symbol), [each.id for each in own], origin, examples.recorded_result(node)
        follower.entries[node] = Entry(node.op, node.target, node._args, node._kwargs, *kept)


def has_symbolic_sizes(program: Program) -> bool:
    return any(isinstance(value.type, TensorType) and value.type.expressions for value in program.arguments)


def _symbolic_results(follower: Follower) -> dict[Any, Any]:
    """Fake results with a symbol for each open size, so that a pass does not take the sample's for granted."""
    from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv, StatelessSymbolicContext

    mode = FakeTensorMode(shape_env=ShapeEnv(), allow_non_fake_inputs=True)

    def fake(value: Value, sample: Any) -> Any:
        if not isinstance(value.type, TensorType) or value.type.sizes is None:
            return sample
        kinds = [DimDynamic.DUCK if size is None else DimDynamic.STATIC for size in value.type.sizes]
        return mode.from_tensor(sample, symbolic_context=StatelessSymbolicContext(kinds))

    runner = fx.Interpreter(follower.form.module)
    runner.env = dict(
        zip(follower.form.placeholders, map(fake, follower.program.arguments, follower.samples or ()), strict=False)
    )
    for node in follower.form.graph.nodes:
        if node.op == "get_attr" and isinstance(held := runner.run_node(node), torch.Tensor):
            runner.env[node] = mode.from_tensor(held, static_shapes=True)
        elif node.op == "call_function" and not hasattr(node.target, "body"):
            with suppress(Exception), mode:  # What needs data has no result, and nor has anything that follows from it.
                runner.env[node] = runner.run_node(node)
    return dict(runner.env)


def _symbol(follower: Follower, node: Any, given: Any, own: list[Node], values: list[Value]) -> Any:
    """Also notes the examples of the values, and adds to `own` the unpacking of a list that nothing else sees."""
    editor, describer = follower.importer.editor, follower.importer.describer
    symbol: Any = values[0] if len(values) == 1 else tuple(values)
    if not own:
        return symbol
    editor.pin(own[0])
    if hasattr(node.target, "body"):
        return symbol
    after = own[0].next
    is_unpacked = after.kind == "prim::ListUnpack" and len(values) == 1 and values[0].users == [after]
    if is_unpacked and all(user.target is operator.getitem for user in node.users):
        own.append(after)
        symbol = list(after.outputs)
    found = list(flat(examples.infer(node.target, mapped(given, describer.example))))
    if len(found) == len(leaves := list(flat(symbol))):
        describer.examples.update(
            (value.id, each) for value, each in zip(leaves, found, strict=True) if each is not UNKNOWN
        )
    return symbol
