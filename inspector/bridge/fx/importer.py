"""One live FX node at a time as nodes of ours.

An ATen operator is taken as it is, a higher-order one is expanded, and any other call is lowered by tracing it. What
cannot be lowered becomes a `python::` node, which PyTorch runs.
"""

import copy
import operator
import zlib
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import torch
from torch import fx

from inspector import limits
from inspector.bridge import python_calls
from inspector.bridge.fx import examples, lowering, targets
from inspector.bridge.fx.describing import Describer
from inspector.bridge.fx.examples import UNKNOWN, Autocast, Like
from inspector.bridge.fx.lowering import Slot, Trace
from inspector.bridge.fx.operands import Operands, Weights
from inspector.bridge.fx.origins import LiveOrigins
from inspector.bridge.fx.reusing import ReusingEditor
from inspector.bridge.fx.sample_run import SampleRun
from inspector.bridge.fx.symbols import Held, flat, mapped
from inspector.bridge.operators import our_schema, overload_of
from inspector.bridge.values import Exchange
from inspector.debug.graph_diff.contents import content_key
from inspector.errors import InspectorError
from inspector.formats.export.building import Builder
from inspector.formats.export.encoding import identifier
from inspector.formats.export.higher_order import HIGHER_ORDER, Call, Unexpandable
from inspector.ir import types
from inspector.ir.copying import Copier
from inspector.ir.device import Device
from inspector.ir.graph import Origin, Value
from inspector.ir.program import Program
from inspector.ir.types import TensorType, Type

Readers = Mapping[Callable[[Any], bool], targets.Reader]
"""From a test of a node to the reader of the nodes that pass it."""

_SEQUENCES = (list, tuple, torch.nn.ParameterList)


class _LiveBuilder(Builder):
    def value(self, symbol: Any, wanted: Type = types.ANY, length: int | None = None) -> Value:
        if isinstance(symbol, str) and types.DEVICE in types.members(wanted):
            symbol = Device.parse(symbol)
        return super().value(symbol, wanted, length)


class Importer:
    def __init__(self, program: Program, exchange: Exchange, readers: Readers) -> None:
        self.editor, self.exchange, self._readers = ReusingEditor(program), exchange, readers
        self.operands, self.weights = Operands(self.editor, exchange), Weights(program, exchange)
        self.builder = _LiveBuilder(self.editor, self.operands)
        self.describer, self.origins = Describer(self.editor), LiveOrigins()
        self.sample_run: SampleRun | None = None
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
        reader = next((reader for test, reader in self._readers.items() if test(node)), None)
        symbol = reader(self.builder, node, arguments, keywords) if reader else NotImplemented
        overload = overload_of(node.target)
        if symbol is NotImplemented and overload and not autocast:
            symbol = self._operator(node, overload, arguments, keywords)
        if symbol is NotImplemented:
            symbol = self._known(node, arguments, keywords)
            if symbol is not NotImplemented:
                self.describer.describe_known(node, symbol, (arguments, keywords))
        if symbol is NotImplemented:
            symbol = self._python(module, node, (arguments, keywords), autocast)
        return symbol

    def _operator(self, node: Any, overload: Any, arguments: Any, keywords: Any) -> Any:
        schema = our_schema(overload)
        if schema is None:
            return NotImplemented
        try:
            symbol = self.builder.call(schema, arguments, keywords)
        except InspectorError:  # An argument such as a generator has no value of ours.
            return NotImplemented
        example = self.describer.example_of_call(node, overload, (arguments, keywords), self._regions)
        symbol = self._unpacked(symbol, example)
        self.describer.describe(node, symbol, example, self.describer.is_fixed((arguments, keywords)))
        return symbol

    def _unpacked(self, symbol: Any, example: Any) -> Any:
        """A list of tensors becomes its items, and several results keep the names that Python gives them."""
        if isinstance(symbol, tuple) and isinstance(example, tuple) and len(symbol) == len(example):
            return tuple(map(self._unpacked, symbol, example))
        is_list = isinstance(symbol, Value) and symbol.type == types.ListType(types.TENSOR)
        if is_list and isinstance(example, list | tuple) and example:
            return self.builder.unpacked(symbol, len(example))
        return symbol

    def _known(self, node: Any, arguments: Any, keywords: Any) -> Any:
        target = node.target
        if isinstance(target, torch._ops.HigherOrderOperator):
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
            return partial(self._inline, leaf)
        if overload := overload_of(leaf):
            if schema := our_schema(overload):
                return schema
            raise Unexpandable(f"{overload} has no schema")
        if isinstance(leaf, Held):
            return self.builder.value(leaf)
        is_enum = isinstance(leaf, torch.dtype | torch.device | torch.layout | torch.memory_format)
        return self.exchange.ours(leaf) if is_enum else leaf

    def _inline(self, module: Any, inputs: Sequence[Value]) -> list[Value]:
        if self._depth >= limits.NESTING:
            raise InspectorError(f"blocks are nested more than {limits.NESTING} levels deep")
        placeholders = [node for node in module.graph.nodes if node.op == "placeholder"]
        symbols: dict[Any, Any] = dict(zip(placeholders, inputs, strict=True))
        outer, self._depth = self.editor.origin, self._depth + 1
        for node, value in symbols.items():
            self.describer.suggest(value, examples.recorded_result(node))
        try:
            for node in module.graph.nodes:
                if node.op not in ("placeholder", "output"):
                    own = self.origins.of(node)
                    self.editor.origin = Origin(own.scope or outer.scope, own.source or outer.source)
                    symbols[node] = self.read(module, node, *fx.map_arg((node.args, node.kwargs), symbols.__getitem__))
        finally:
            self.editor.origin, self._depth = outer, self._depth - 1
        return self.builder.values(fx.map_arg(_output_of(module).args[0], symbols.__getitem__))

    def _python(self, module: Any, node: Any, given: Any, autocast: Autocast) -> Any:
        callee = module.get_submodule(node.target) if node.op == "call_module" else node.target
        symbols = list(flat(given))
        function = partial(_call, node.op, callee, given)
        leaves = [leaf.theirs if isinstance(leaf, Held) else self.describer.example(leaf) for leaf in symbols]
        regions, is_fixed = autocast or self._regions, self.describer.is_fixed(given)
        trace, general = Trace(), None
        with lowering.state_kept(callee):
            retrace = partial(lowering.trace_on_examples, function, regions=regions)
            if examples.is_known(leaves):
                trace = retrace(leaves)
            if trace.result is UNKNOWN and (real := self._real_leaves(node, symbols)) is not None:
                with lowering.state_kept(callee, contents=True):
                    trace, is_fixed = lowering.trace_on_data(function, real, regions), False
                leaves = [
                    a if isinstance(s, Held) else examples.example_of(a) for s, a in zip(symbols, real, strict=True)
                ]
            if trace.result is not UNKNOWN and not trace.reads_data and not _is_higher_order(callee):
                general = lowering.generalized(trace, retrace, leaves, list(map(_open_sizes, symbols, leaves)))
        if general and self._can_replay(general):
            symbol = self._replayed(general, symbols, is_fixed)
        else:
            symbol = self._opaque(node, callee, given, trace.example)
        self.describer.describe(node, symbol, trace.example, is_fixed and general is not None)
        return symbol

    def _real_leaves(self, node: Any, symbols: Sequence[Any]) -> list[Any] | None:
        real = self.sample_run and self.sample_run.arguments_of(node)
        leaves = list(flat(real)) if real else []
        return leaves if real and len(leaves) == len(symbols) else None

    def _can_replay(self, trace: Trace) -> bool:
        if not all(overload_of(call.operator) and our_schema(call.operator) for call in trace.calls):
            return False
        try:
            for leaf in flat([[(call.arguments, call.keywords) for call in trace.calls], trace.result]):
                if not isinstance(leaf, Slot) and not isinstance(self.weights.symbol(leaf), Held):
                    self.exchange.ours(leaf)
        except InspectorError:
            return False
        return True

    def _replayed(self, trace: Trace, symbols: Sequence[Any], is_fixed: bool) -> Any:
        slots = list(symbols)

        def symbol_of(leaf: Any) -> Any:
            return slots[leaf.index] if isinstance(leaf, Slot) else self.weights.symbol(leaf)

        for (overload, arguments, keywords), example in zip(trace.calls, trace.examples, strict=True):
            schema = our_schema(overload)
            assert schema is not None
            made = self.builder.call(schema, mapped(arguments, symbol_of), mapped(keywords, symbol_of))
            made = self._unpacked(made, example)
            self.describer.describe(None, made, example, is_fixed)
            slots += [*flat(made), *[None] * len(list(flat(example)))][: len(list(flat(example)))]
        return mapped(trace.result, symbol_of)

    def _opaque(self, node: Any, callee: Any, given: Any, example: Any) -> Any:
        inputs = [leaf for leaf in flat(given) if isinstance(leaf, Value | Held)]
        numbers = iter(range(len(inputs)))
        template = mapped(given, lambda leaf: Slot(next(numbers)) if isinstance(leaf, Value | Held) else leaf)
        is_module = isinstance(callee, torch.nn.Module)
        name = type(callee).__name__ if is_module else getattr(callee, "__name__", str(callee))
        modules = [leaf for leaf in (callee, *flat(template)) if isinstance(leaf, torch.nn.Module)]
        text = _call_text(name, template) + "".join(f" #{self._digest(module):08x}" for module in modules)
        # The live modules go on being changed, so the call has its own.
        kept = mapped(
            (callee, template), lambda leaf: copy.deepcopy(leaf) if isinstance(leaf, torch.nn.Module) else leaf
        )
        call = python_calls.PythonCall(
            text, partial(_call_with, node.op, *kept), callee if callable(callee) and not is_module else None
        )
        if example is UNKNOWN:
            example = examples.example_of(examples.recorded_result(node))
        computed = [leaf for leaf in flat(example) if leaf is not None]
        kind, outputs = f"{python_calls.NAMESPACE}::{identifier(name)}", [examples.example_type(e) for e in computed]
        values = list(map(self.builder.value, inputs))
        made = iter(
            self.editor.insert(kind, values, list(map(types.unshaped, outputs)), attributes={"call": call}).outputs
        )
        return mapped(example, lambda leaf: None if leaf is None else next(made))

    def _digest(self, module: Any) -> int:
        """Tells a module from itself after a pass has changed it."""
        settings = [(name, each) for inner in module.modules() for name, each in vars(inner).items()]
        plain = [(name, each) for name, each in settings if isinstance(each, int | float | str | tuple)]
        graphs = [str(inner.graph) for inner in module.modules() if isinstance(inner, fx.GraphModule)]
        state = [content_key(self.exchange.ours(each)) for each in (*module.parameters(), *module.buffers())]
        return zlib.crc32(repr((plain, graphs, state)).encode())


def _output_of(module: Any) -> Any:
    return next(node for node in reversed(module.graph.nodes) if node.op == "output")


def _is_higher_order(callee: Any) -> bool:
    """Tracing one would keep only the path that the examples take."""
    return isinstance(callee, torch._ops.HigherOrderOperator)


def _open_sizes(symbol: Any, example: Any) -> Any:
    if not isinstance(symbol, Value):
        return False
    if not isinstance(example, Like):
        return isinstance(example, int | float)
    sizes = symbol.type.sizes if isinstance(symbol.type, TensorType) else None
    return [axis for axis in range(len(example.sizes)) if sizes is None or sizes[axis : axis + 1] == (None,)]


def _call(op: str, callee: Any, given: Any, leaves: Sequence[Any]) -> Any:
    each = iter(leaves)
    arguments, keywords = mapped(given, lambda _: next(each))
    if op == "call_method":
        return getattr(arguments[0], callee)(*arguments[1:], **keywords)
    return callee(*arguments, **keywords)


def _call_with(op: str, callee: Any, template: Any, inputs: Sequence[Any]) -> Any:
    """Each call starts from the state that the module had when it was read."""
    with lowering.state_kept(callee, contents=True):
        leaves = [inputs[leaf.index] if isinstance(leaf, Slot) else leaf for leaf in flat(template)]
        return _call(op, callee, template, leaves)


class _Word(str):
    __repr__ = str.__str__


def _call_text(name: str, template: Any) -> str:
    def word(leaf: Any) -> Any:
        if isinstance(leaf, Slot):
            return _Word(f"${leaf.index}")
        return _Word(getattr(leaf, "__name__", type(leaf).__name__)) if callable(leaf) else leaf

    arguments, keywords = mapped(template, word)
    return f"{name}({', '.join([*map(repr, arguments), *(f'{key}={each!r}' for key, each in keywords.items())])})"
