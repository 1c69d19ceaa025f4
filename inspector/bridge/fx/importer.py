"""One live FX node at a time as nodes of ours.

An ATen operator is taken as it is, a higher-order one is expanded, and any other call is lowered by tracing it. What
cannot be lowered becomes a `python::` node, which PyTorch runs.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import torch
from torch import fx

from inspector import limits
from inspector.bridge.fx import examples, targets
from inspector.bridge.fx.calls import batching
from inspector.bridge.fx.calls.python_reader import Method, PythonReader, unpacked
from inspector.bridge.fx.describing import Describer
from inspector.bridge.fx.examples import UNKNOWN, Autocast
from inspector.bridge.fx.operands import Operands, Weights
from inspector.bridge.fx.origins import LiveOrigins
from inspector.bridge.fx.reusing import ReusingEditor
from inspector.bridge.fx.symbols import Held, flat, mapped, values_in
from inspector.bridge.operators import our_schema, overload_of
from inspector.bridge.torchao import observers
from inspector.bridge.values import Exchange
from inspector.errors import InspectorError
from inspector.formats.export.building import Builder
from inspector.formats.export.higher_order import HIGHER_ORDER, Call, Unexpandable
from inspector.ir import types
from inspector.ir.copying import Copier
from inspector.ir.device import Device
from inspector.ir.graph import Origin, Value
from inspector.ir.program import Program
from inspector.ir.types import Type

Readers = Mapping[Callable[[Any], bool], targets.Reader]
"""From a test of a node to the reader of the nodes that pass it."""

_INNER_TENSOR = "export.access_subclass_inner_tensor.default"
_SEQUENCES = (list, tuple, torch.nn.ParameterList)


class LiveBuilder(Builder):
    importer: "Importer"
    """For a reader that has graphs of its own to read."""

    def value(self, symbol: Any, wanted: Type = types.ANY, length: int | None = None) -> Value:
        if isinstance(symbol, str) and types.DEVICE in types.members(wanted):
            symbol = Device.parse(symbol)
        return super().value(symbol, wanted, length)


class Importer:
    def __init__(self, program: Program, exchange: Exchange, readers: Readers) -> None:
        self.editor, self.exchange, self.readers = ReusingEditor(program), exchange, readers
        self.operands, self.weights = Operands(self.editor, exchange), Weights(program, exchange)
        self.builder = LiveBuilder(self.editor, self.operands)
        self.builder.importer = self
        self.describer, self.origins = Describer(self.editor), LiveOrigins()
        self.calls = PythonReader(self.builder, self.weights, self.describer, exchange)
        self._levels: dict[int, batching.Levels] = {}
        """The levels of `vmap` that each batched value has dimensions for, by its id."""
        self._regions: Autocast = ()
        """Of the `wrap_with_autocast` nodes around the node at hand, which do the casting themselves."""
        self._depth = 0

    def read(self, module: Any, node: Any, arguments: Any, keywords: Any, autocast: Autocast = ()) -> Any:
        """The symbol of a node, given those of its arguments. `autocast` has the regions that nodes have entered."""
        if node.op == "get_attr":
            held = reduce(getattr, node.target.split("."), module)
            symbol = partial(self.weights.symbol, name=node.target)
            return list(map(symbol, held)) if isinstance(held, _SEQUENCES) else symbol(held)
        if targets.is_skipped(node):
            return None
        given = arguments, keywords
        if batching.functorch_name(node) or (self._levels and any(v.id in self._levels for v in values_in(given))):
            return self._batched(node, given, autocast)
        if str(node.target) == _INNER_TENSOR and isinstance(arguments[0], dict):
            return arguments[0][arguments[1]]
        if node.op == "call_module" and observers.is_observer(observer := module.get_submodule(node.target)):
            return self._observed(
                node, observer, self.builder.value(arguments[0]), self.describer.example(arguments[0])
            )
        reader = next((reader for test, reader in self.readers.items() if test(node)), None)
        symbol = reader(self.builder, node, arguments, keywords) if reader else NotImplemented
        overload = overload_of(node.target)
        if symbol is NotImplemented and overload and not autocast:
            symbol = self._operator(node, overload, arguments, keywords)
        if symbol is NotImplemented:
            symbol = self._known(node, arguments, keywords)
            if symbol is not NotImplemented:
                self.describer.describe_known(node, symbol, (arguments, keywords))
        if symbol is NotImplemented:
            callee = module.get_submodule(node.target) if node.op == "call_module" else _callee(node)
            if _is_partition(callee, given) and not autocast:
                return self._inlined(callee, arguments)
            symbol = self.calls.read(node, callee, given, autocast or self._regions)
        return symbol

    def _batched(self, node: Any, given: Any, autocast: Autocast) -> Any:
        if node.target is operator.getitem and isinstance(given[0][0], list | tuple):
            return given[0][0][given[0][1]]
        levels = [self._levels.get(leaf.id, ()) if isinstance(leaf, Value) else () for leaf in flat(given)]
        found = batching.physical_call(batching.functorch_name(node), _callee(node), given, levels)
        if found is None:
            return None
        # What the node records of its result lacks the batch dimensions.
        symbol = self.calls.read(None, found[0], given, autocast or self._regions)
        if isinstance(symbol, Value | Held) and symbol in flat(given):
            symbol = self.calls.read(None, torch.ops.aten.alias.default, ((symbol,), {}), ())
        self._levels.update((value.id, found[1]) for value in values_in(symbol) if found[1])
        return symbol

    def _observed(self, node: Any, observer: Any, value: Value, example: Any) -> Value:
        attributes = observers.attributes_of(observer, self.exchange)
        made = self.editor.insert(observers.OBSERVE, [value], attributes=attributes).output
        self.describer.describe(node, made, example, self.describer.is_fixed(value))
        return made

    def _operator(self, node: Any, overload: Any, arguments: Any, keywords: Any) -> Any:
        schema = our_schema(overload)
        if schema is None:
            return NotImplemented
        try:
            symbol = self.builder.call(schema, arguments, keywords)
        except InspectorError:  # An argument such as a generator has no value of ours.
            return NotImplemented
        example = self.describer.example_of_call(node, overload, (arguments, keywords), self._regions)
        symbol = unpacked(self.builder, symbol, example)
        self.describer.describe(node, symbol, example, self.describer.is_fixed((arguments, keywords)))
        return symbol

    def _known(self, node: Any, arguments: Any, keywords: Any) -> Any:
        target = node.target
        if isinstance(target, torch._ops.HigherOrderOperator):
            # This is how a function of `flex_attention` indexes a tensor that it has captured.
            if target.name() == "flat_apply" and "ModIndex" in str(node.args[1].target):
                return self._operator(node, torch.ops.aten.index.Tensor, (arguments[3], list(arguments[4:])), {})
            return self._higher_order(node, arguments, keywords)
        if body := node.op == "call_function" and getattr(target, "body", None):
            pairs = zip(arguments, body.parameters, strict=True)
            inputs = [self.builder.value(symbol, value.type) for symbol, value in pairs]
            origin, results = self.editor.origin, Copier(self.editor).splice(body.block, inputs)
            self.editor.origin = origin
            return results[0] if len(results) == 1 else tuple(results)
        return targets.reader_of(node)(self.builder, node, arguments, keywords)

    def _higher_order(self, node: Any, arguments: Any, keywords: Any) -> Any:
        expand, recorded = HIGHER_ORDER.get(node.target.name()), examples.recorded_result(node)
        if expand is None:
            return NotImplemented
        graphs = [leaf for leaf in flat(arguments) if isinstance(leaf, fx.GraphModule)]
        outer = self._regions
        if node.target.name() == "wrap_with_autocast":
            self._regions = (*outer, (arguments[0], arguments[1], arguments[2]))
        try:
            results = expand(Call(self.builder), *mapped(arguments, self._plain), **mapped(keywords, self._plain))
        except Unexpandable:
            return NotImplemented
        finally:
            self._regions = outer
        for like in (recorded, *(_output_of(graph).args[0] for graph in graphs[-1:])):
            if like is not UNKNOWN and len(list(flat(like))) == len(results):
                leaves = iter(results)
                return mapped(like, lambda _, leaves=leaves: next(leaves))
        is_indexed = all(user.target is operator.getitem for user in node.users)
        return tuple(results) if is_indexed or len(results) != 1 else results[0]

    def _plain(self, leaf: Any) -> Any:
        """An argument of a higher-order operator as the shared expansions take it."""
        if isinstance(leaf, fx.GraphModule):
            return partial(self.inline, leaf)
        if overload := overload_of(leaf):
            if schema := our_schema(overload):
                return schema
            raise Unexpandable(f"{overload} has no schema")
        if isinstance(leaf, Held):
            return self.builder.value(leaf)
        is_enum = isinstance(leaf, torch.dtype | torch.device | torch.layout | torch.memory_format)
        return self.exchange.ours(leaf) if is_enum else leaf

    def inline(self, module: Any, inputs: Sequence[Value]) -> list[Value]:
        return self.builder.values(self._inlined(module, inputs))

    def _inlined(self, module: Any, inputs: Sequence[Any]) -> Any:
        """The symbol of a subgraph's result."""
        if self._depth >= limits.NESTING:
            raise InspectorError(f"blocks are nested more than {limits.NESTING} levels deep")
        placeholders = [node for node in module.graph.nodes if node.op == "placeholder"]
        symbols: dict[Any, Any] = dict(zip(placeholders, inputs, strict=True))
        outer, self._depth = self.editor.origin, self._depth + 1
        for node, value in symbols.items():
            if isinstance(value, Value):
                self.describer.suggest(value, examples.recorded_result(node))
        try:
            for node in module.graph.nodes:
                if node.op not in ("placeholder", "output"):
                    own = self.origins.of(node)
                    self.editor.origin = Origin(own.scope or outer.scope, own.source or outer.source)
                    symbols[node] = self.read(module, node, *fx.map_arg((node.args, node.kwargs), symbols.__getitem__))
        finally:
            self.editor.origin, self._depth = outer, self._depth - 1
        return fx.map_arg(_output_of(module).args[0], symbols.__getitem__)


def _output_of(module: Any) -> Any:
    return next(node for node in reversed(module.graph.nodes) if node.op == "output")


def _is_partition(callee: Any, given: Any) -> bool:
    """Whether a submodule is a plain graph of operators, as partitioning leaves, whose nodes keep their origins."""
    if not isinstance(callee, fx.GraphModule) or type(callee.graph._codegen) is not fx.graph.CodeGen:
        return False
    calls = [node.target for node in callee.graph.nodes if node.op.startswith("call")]
    are_operators = all(
        overload_of(each)
        or isinstance(each, torch._ops.HigherOrderOperator)
        or getattr(each, "__module__", "") == "_operator"
        for each in calls
    )
    is_plain = not (given[1] or callee._forward_hooks or callee._forward_pre_hooks)
    return are_operators and is_plain and len(given[0]) == len(callee.graph.find_nodes(op="placeholder"))


def _callee(node: Any) -> Any:
    return Method(node.target) if node.op == "call_method" else node.target
