"""Calls of Python functions and modules: lowered to the operators that they call, or else left to PyTorch."""

import inspect
import zlib
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import torch
from torch import fx

from inspector.bridge import python_calls
from inspector.bridge.copying import faithful_copy
from inspector.bridge.fx import examples
from inspector.bridge.fx.calls import lowering
from inspector.bridge.fx.calls.lowering import Slot, Trace
from inspector.bridge.fx.calls.sample_run import SampleRun
from inspector.bridge.fx.describing import Describer
from inspector.bridge.fx.examples import UNKNOWN, Autocast, Like
from inspector.bridge.fx.operands import Weights
from inspector.bridge.fx.symbols import Held, flat, mapped
from inspector.bridge.operators import our_schema, overload_of
from inspector.bridge.values import Exchange
from inspector.debug.graph_diff.contents import content_key
from inspector.errors import InspectorError
from inspector.formats.export.building import Builder
from inspector.formats.export.encoding import identifier
from inspector.ir import types
from inspector.ir.graph import Value
from inspector.ir.types import TensorType

_PLAIN = (Like, int, float, str, type(None), type(...), torch.dtype, torch.device)


class Method:
    """What a `call_method` node calls."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, receiver: Any, /, *arguments: Any, **keywords: Any) -> Any:
        return getattr(receiver, self.__name__)(*arguments, **keywords)


class PythonReader:
    def __init__(self, builder: Builder, weights: Weights, describer: Describer, exchange: Exchange) -> None:
        self.builder, self.weights, self.describer, self.exchange = builder, weights, describer, exchange
        self.sample_run: SampleRun | None = None
        self._traces: dict[Hashable, Trace] = {}
        """Each layer of a deep model makes the same calls."""

    def read(self, node: Any, callee: Any, given: Any, regions: Autocast) -> Any:
        """The symbol of a call's result. `node` is the live one, if what it records is of this very call."""
        symbols = list(flat(given))
        function = partial(_call, callee, given)
        leaves = [leaf.theirs if isinstance(leaf, Held) else self.describer.example(leaf) for leaf in symbols]
        is_fixed = self.describer.is_fixed(given)
        trace, general = Trace(), None
        with lowering.state_kept(callee):
            retrace = partial(lowering.trace_on_examples, function, regions=regions)
            if examples.is_known(leaves):
                key = _key_of(callee, given, leaves, regions)
                trace = self._traces.get(key) or retrace(leaves)
                self._traces |= {key: trace} if key else {}
            if trace.result is UNKNOWN and (real := self._real_leaves(node, symbols)) is not None:
                with lowering.state_kept(callee, contents=True):
                    trace = lowering.trace_on_data(function, real, regions)
                is_fixed &= not trace.sizes_rest_on_data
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
        if node and not any(isinstance(symbol, Value) for symbol in symbols):  # Weights need no run.
            return [symbol.theirs if isinstance(symbol, Held) else symbol for symbol in symbols]
        real = node and self.sample_run and self.sample_run.arguments_of(node)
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
            made = unpacked(self.builder, made, example)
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
        kept = mapped((callee, template), faithful_copy)
        identity = None if is_module or isinstance(callee, Method) else callee
        call = python_calls.PythonCall(text, partial(_call_with, *kept), identity)
        if example is UNKNOWN and node:
            example = examples.example_of(examples.recorded_result(node))
        computed = [leaf for leaf in flat(example) if leaf is not None]
        kind, outputs = f"{python_calls.NAMESPACE}::{identifier(name)}", [examples.example_type(e) for e in computed]
        values = list(map(self.builder.value, inputs))
        made = iter(
            self.builder.editor.insert(
                kind, values, list(map(types.unshaped, outputs)), attributes={"call": call}
            ).outputs
        )
        return mapped(example, lambda leaf: None if leaf is None else next(made))

    def _digest(self, module: Any) -> int:
        """Tells a module from itself after a pass has changed it."""
        settings = [(name, each) for inner in module.modules() for name, each in vars(inner).items()]
        plain = [(name, each) for name, each in settings if isinstance(each, int | float | str | tuple)]
        graphs = [str(inner.graph) for inner in module.modules() if isinstance(inner, fx.GraphModule)]
        state = [content_key(self.exchange.ours(each)) for each in (*module.parameters(), *module.buffers())]
        return zlib.crc32(repr((plain, graphs, state)).encode())


def unpacked(builder: Builder, symbol: Any, example: Any) -> Any:
    """An operator's result with each list of tensors as its items."""
    if isinstance(symbol, tuple) and isinstance(example, tuple) and len(symbol) == len(example):
        return tuple(map(partial(unpacked, builder), symbol, example))
    is_list = isinstance(symbol, Value) and symbol.type == types.ListType(types.TENSOR)
    return (
        builder.unpacked(symbol, len(example)) if is_list and isinstance(example, list | tuple) and example else symbol
    )


def _key_of(callee: Any, given: Any, leaves: Sequence[Any], regions: Autocast) -> Hashable:
    """Equal for calls that must have one trace; None if this one may rest on more than its arguments' types."""
    is_pytorchs = inspect.isfunction(callee) and callee.__module__ == "torch.nn.functional"
    is_builtin = inspect.isbuiltin(callee) and (callee.__module__ or "").partition(".")[0] in ("torch", "_operator")
    held = [leaf for leaf in leaves if type(leaf) in (torch.Tensor, torch.nn.Parameter)]
    # A held tensor is real, and its numbers may be read, as by `tolist` or as sizes.
    weights = {id(leaf) for leaf in held if leaf.layout == torch.strided and leaf.dim() and leaf.is_floating_point()}
    if len(weights) < len(held) or not (is_pytorchs or is_builtin or (isinstance(callee, Method) and not held)):
        return None
    if sum(isinstance(leaf, _PLAIN) for leaf in leaves) + len(held) < len(leaves):
        return None
    each = iter(examples.example_of(list(leaves)))
    return callee.__name__ if isinstance(callee, Method) else callee, repr(mapped(given, lambda _: next(each))), regions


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


def _call(callee: Any, given: Any, leaves: Sequence[Any]) -> Any:
    each = iter(leaves)
    arguments, keywords = mapped(given, lambda _: next(each))
    return callee(*arguments, **keywords)


def _call_with(callee: Any, template: Any, inputs: Sequence[Any]) -> Any:
    """Each call starts from the state that the module had when it was read."""
    with lowering.state_kept(callee, contents=True):
        leaves = [inputs[leaf.index] if isinstance(leaf, Slot) else leaf for leaf in flat(template)]
        return _call(callee, template, leaves)


class _Word(str):
    __repr__ = str.__str__


def _call_text(name: str, template: Any) -> str:
    def word(leaf: Any) -> Any:
        if isinstance(leaf, Slot):
            return _Word(f"${leaf.index}")
        return _Word(getattr(leaf, "__name__", type(leaf).__name__)) if callable(leaf) else leaf

    arguments, keywords = mapped(template, word)
    return f"{name}({', '.join([*map(repr, arguments), *(f'{key}={each!r}' for key, each in keywords.items())])})"
