"""PyTorch's higher-order operators as branches, loops and regions, whether their graph is saved, printed or live.

A row of `HIGHER_ORDER` takes a `Call` and the operator's own arguments, and returns its results, flat. An argument is a
symbol (see `building`), a `Subgraph`, or the `Schema` of an operator.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from inspector.formats.export import flex_attention, functionalized
from inspector.formats.export.building import Builder, leaves
from inspector.formats.export.building import Unexpandable as Unexpandable
from inspector.ir import types
from inspector.ir.dtypes import DType
from inspector.ir.editor import Editor
from inspector.ir.graph import Block, Node, Value
from inspector.ir.schema import Schema
from inspector.ir.types import Type
from inspector.runtime.promotion import inferred_type

Subgraph = Callable[[Sequence[Value]], list[Value]]
"""Adds a graph's nodes at the cursor, with these values for its inputs, and returns its results."""

_NO_END = 2**63 - 1


@dataclass(frozen=True)
class Call:
    """One call of a higher-order operator. `outputs` has the type and the name of each result, if they are known."""

    builder: Builder
    outputs: Sequence[tuple[Type, str]] = ()

    @property
    def editor(self) -> Editor:
        return self.builder.editor

    def output(self, position: int, like: Value) -> tuple[Type, str]:
        return self.outputs[position] if position < len(self.outputs) else (types.unshaped(like.type), "")

    @contextmanager
    def block(self, node: Node) -> Iterator[Block]:
        block = self.editor.add_block(node)
        with self.editor.before(block.tail):
            yield block

    def around(self, node: Node, graphs: Sequence[Subgraph], operands: Sequence[Value]) -> Sequence[Value]:
        """Give a node a block for each graph, and an output for each of their results."""
        for graph in graphs:
            with self.block(node) as block:
                self.editor.set_results(block, graph(operands))
        return [self.editor.add_output(node, *self.output(*each)) for each in enumerate(node.blocks[0].results)]

    @contextmanager
    def loop(self, trips: Value, goes_on: Value, start: Sequence[Value]) -> Iterator[Block]:
        """The body of a new loop, whose parameters are the trip's number and what is carried."""
        loop = self.editor.insert("prim::Loop", [trips, goes_on, *start], ())
        carried = [self.editor.add_output(loop, *self.output(*each)) for each in enumerate(start)]
        with self.block(loop) as body:
            self.editor.add_parameter(body, types.INT, "i")
            for value in carried:
                self.editor.add_parameter(body, value.type, "carried")
            yield body


def cond(call: Call, test: Any, if_true: Subgraph, if_false: Subgraph, *operands: Any) -> Sequence[Value]:
    condition, values = call.builder.converted(call.builder.value(test), types.BOOL), call.builder.values(operands)
    return call.around(call.editor.insert("prim::If", [condition], ()), (if_true, if_false), values)


def grad_mode(call: Call, enabled: bool, graph: Subgraph, *operands: Any) -> Sequence[Value]:
    values = call.builder.values(operands)
    return call.around(
        call.editor.insert("prim::GradMode", (), (), attributes={"enabled": int(enabled)}), [graph], values
    )


def autocast(
    call: Call, device: str, dtype: int | None, enabled: bool, _cache: Any, graph: Subgraph, *operands: Any
) -> Sequence[Value]:
    values, mode = call.builder.values(operands), autocast_mode(device, dtype, enabled)
    return call.around(call.editor.insert("prim::Autocast", (), (), attributes=mode), [graph], values)


def autocast_mode(device: str, dtype: int | None, enabled: bool) -> dict[str, Any]:
    """The attributes of a `prim::Autocast`."""
    usual = DType.BFLOAT16 if device == "cpu" else DType.FLOAT16
    return {"device": device, "dtype": usual.code if dtype is None else dtype, "enabled": int(enabled)}


def invoke_subgraph(call: Call, graph: Subgraph, _name: Any, *operands: Any) -> Sequence[Value]:
    return graph(call.builder.values(operands))


def wrap(call: Call, graph: Subgraph, *operands: Any, **_hints: Any) -> Sequence[Value]:
    """A wrapper that tells the compiler something, and changes no value."""
    return graph(call.builder.values(operands))


def with_effects(call: Call, token: Any, operator: Schema, /, *arguments: Any, **keywords: Any) -> Sequence[Value]:
    """Tokens keep effects in order, which the order of our nodes does already."""
    return call.builder.values(token, call.builder.call(operator, arguments, keywords))


def while_loop(call: Call, test: Subgraph, body: Subgraph, first: Any, *extra: Any, **_writes: Any) -> Sequence[Value]:
    """The test runs before the loop and again at the end of each trip."""

    def goes_on(carried: Sequence[Value]) -> Value:
        (answer,) = test([*carried, *shared])
        return call.builder.converted(answer, types.BOOL)

    start, shared = call.builder.values(first), call.builder.values(extra)
    with call.loop(call.builder.constant(_NO_END), goes_on(start), start) as block:
        results = body([*block.parameters[1:], *shared])
        call.editor.set_results(block, [goes_on(results), *results])
    return _outputs_around(block)


def map_rows(call: Call, body: Subgraph, rows: Any, *extra: Any, **_writes: Any) -> Sequence[Value]:
    return scan(call, body, [], rows, list(extra))


def scan(call: Call, body: Subgraph, first: Any, rows: Any, *extra: Any, **_writes: Any) -> Sequence[Value]:
    """The body takes what is carried and one row of each tensor; the rows that it returns are stacked."""
    editor, builder = call.editor, call.builder
    if len(extra) == 3:  # PyTorch 2.6 also gives a dimension and a direction.
        if extra[0] or extra[1]:
            raise Unexpandable("a scan that is reversed or not along dimension 0 is read from PyTorch 2.7 on")
        extra = extra[2:]
    start, tensors, shared = builder.values(first), builder.values(rows), builder.values(extra)
    zero, always, lists = builder.constant(0), builder.constant(True), []
    count = editor.insert("aten::size", [tensors[0], zero]).output
    with call.loop(count, always, start) as block:
        index, *carried = block.parameters
        row = [editor.insert("aten::select", [tensor, zero, index]).output for tensor in tensors]
        results = body([*carried, *row, *shared])
        for result in results[len(start) :]:
            with editor.before(count.node):
                lists.append(editor.insert("prim::ListConstruct", (), [types.ListType(types.TENSOR)]).output)
            editor.insert("aten::append", [lists[-1], result])
        editor.set_results(block, [always, *results[: len(start)]])
    stacks = []
    for position, collected in enumerate(lists, len(start)):
        type_, name = call.output(position, results[position])
        stacks.append(editor.insert("aten::stack", [collected, zero], [type_], names=[name]).output)
    return [*_outputs_around(block), *stacks]


def associative_scan(call: Call, combine: Subgraph, rows: Any, extra: Any = ()) -> Sequence[Value]:
    """Each row is combined with the result for the row before. PyTorch groups them otherwise, which only rounds so."""
    if isinstance(extra, int):
        raise Unexpandable("an associative scan is read from PyTorch 2.7 on")
    editor, builder = call.editor, call.builder
    tensors, shared, always = builder.values(rows), builder.values(extra), builder.constant(True)
    first = [editor.call("aten::select", tensor, 0, 0).output for tensor in tensors]
    lists = [editor.insert("prim::ListConstruct", [row], [types.ListType(types.TENSOR)]).output for row in first]
    trips = editor.call("aten::sub", editor.call("aten::size", tensors[0], 0).output, 1).output
    with Call(builder).loop(trips, always, first) as block:
        index = editor.call("aten::add", block.parameters[0], 1).output
        row = [editor.call("aten::select", tensor, 0, index).output for tensor in tensors]
        results = combine([*block.parameters[1:], *row, *shared])
        for collected, result in zip(lists, results, strict=True):
            editor.insert("aten::append", [collected, result])
        editor.set_results(block, [always, *results])
    return [editor.call("aten::stack", collected, 0).output for collected in lists]


def hints_wrapper(call: Call, body: Subgraph, arguments: Any, keywords: Any = (), hints: Any = None) -> Sequence[Value]:
    return body(call.builder.values(arguments, keywords))


def out_dtype(call: Call, operator: Any, code: int, *arguments: Any) -> Sequence[Value]:
    """The operator runs in a dtype that holds both its operands and the result, such as int32 for int8 matrices."""
    tensors = [x for x in leaves(arguments) if isinstance(x, Value) and isinstance(x.type, types.TensorType)]
    numbers = [x for x in leaves(arguments) if isinstance(x, int | float)]
    common = inferred_type(types.TensorType(DType.from_code(code), (1,)), *(x.type for x in tensors), *numbers)
    if common is None or not isinstance(operator, Schema):
        raise Unexpandable("out_dtype needs a known operator, and the dtypes of its operands")
    widened = [call.editor.call("aten::to", x, common.code).output if x in tensors else x for x in arguments]
    return call.editor.call("aten::to", call.builder.call(operator, widened, {}), code).outputs


def _outputs_around(block: Block) -> Sequence[Value]:
    assert block.owner is not None
    return block.owner.outputs


HIGHER_ORDER: dict[str, Callable[..., Sequence[Value]]] = {
    "cond": cond,
    "while_loop": while_loop,
    "map_impl": map_rows,
    "scan": scan,
    "wrap_with_set_grad_enabled": grad_mode,
    "wrap_with_autocast": autocast,
    "invoke_subgraph": invoke_subgraph,
    "wrap": wrap,
    "tag_activation_checkpoint": wrap,
    "with_effects": with_effects,
    "associative_scan": associative_scan,
    "hints_wrapper": hints_wrapper,
    "out_dtype": out_dtype,
    "auto_functionalized": lambda call, op, /, **given: functionalized.with_copies(call.builder, op, given),
    "auto_functionalized_v2": lambda call, op, /, **given: functionalized.with_copied_bases(call.builder, op, given),
    # Before PyTorch 2.9 it has two results.
    "flex_attention": lambda call, *given: flex_attention.attend(call.builder, *given)[: len(call.outputs) or None],
}
