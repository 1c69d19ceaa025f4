"""An FX `GraphModule` as a program, node for node, dead ones included.

A call of an ATen operator is taken as it is. Any other, such as that of a submodule, is run on the sample inputs, and
the ATen operators that it calls take its place.
"""

import operator
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import torch
from torch import fx
from torch.utils._python_dispatch import TorchDispatchMode

from inspector.bridge.fx.building import Builder
from inspector.bridge.fx.exporter import LENGTH, SOURCE
from inspector.bridge.values import DTYPES, Exchange, cloned
from inspector.errors import InspectorError
from inspector.formats.export.encoding import identifier
from inspector.formats.export.origins import Origins
from inspector.ir import types
from inspector.ir.copying import Copier
from inspector.ir.graph import Origin, Value
from inspector.ir.program import Program
from inspector.ir.types import TensorType, Type
from inspector.ir.values import Object, walk

_CONTAINERS = (list, tuple, torch.nn.ParameterList)


def program_of_fx(
    module: Any, samples: Sequence[Any] | None, exchange: Exchange, like: Program | None = None
) -> Program:
    """`samples` has one of PyTorch's values a placeholder. `like` gives the arguments' types and the classes' names.

    Without it the arguments get the samples' shapes, since what is run for them may hold for no others.
    """
    exchange.next_stage()
    objects = walk(like.root) if like else ()
    class_names = {path: _python_name(held.class_name) for path, held in objects if isinstance(held, Object)}
    builder = Builder(module, exchange, class_names)
    placeholders = [node for node in module.graph.nodes if node.op == "placeholder"]
    if like:
        declared = [argument.type for argument in like.arguments]
        builder.graph.defaults = like.graph.defaults
    else:
        declared = [_declared(types.type_of(exchange.ours(sample))) for sample in samples or ()]
    if len(declared) != len(placeholders):
        raise InspectorError(f"the FX graph takes {len(placeholders)} inputs, but there are {len(declared)}")
    reader = _Reader(module, builder)
    for node, type_ in zip(placeholders, declared, strict=True):
        reader.symbols[node] = builder.editor.add_parameter(builder.graph.block, type_, identifier(node.name))
    reader.read(samples)
    return builder.program


def _python_name(class_name: str) -> str:
    return types.demangle(class_name).removeprefix("__torch__.")


def _declared(type_: Type) -> Type:
    return TensorType(type_.dtype, type_.sizes) if isinstance(type_, TensorType) else types.unshaped(type_)


class _Reader:
    def __init__(self, module: Any, builder: Builder) -> None:
        self.module, self.builder, self.editor = module, builder, builder.editor
        self.symbols: dict[Any, Any] = {}
        self._runner = fx.Interpreter(module)
        self._stopped: Exception | None = None
        self._origins = Origins()

    def read(self, samples: Sequence[Any] | None) -> None:
        nodes = list(self.module.graph.nodes)
        if samples is None:
            self._stopped = InspectorError("an FX graph that calls more than ATen operators needs inputs to be read")
        else:
            self._runner.env = dict(zip(self.symbols, cloned(list(samples)), strict=True))
        state = [(tensor, tensor.clone()) for tensor in _state_of(self.module)]
        try:
            # Without autograd, operators such as `linear` are seen whole, and not as what they are made of.
            with torch.random.fork_rng(devices=[]), torch.inference_mode():
                for node in (node for node in nodes if node.op != "placeholder"):
                    self._add(node)
                    for used in self._runner.user_to_last_uses.get(node, ()):
                        self._runner.env.pop(used, None)
        finally:
            for tensor, saved in state:
                if not torch.equal(tensor, saved):
                    tensor.data.copy_(saved)
        self.builder.program.sources = self._origins.sources()

    def _add(self, node: Any) -> None:
        source, first_new = node.meta.get(SOURCE), self.builder.program.next_id
        self.editor.origin = source.node.origin if source else self._origin(node)
        arguments, keywords = fx.node.map_arg((node.args, node.kwargs), self.symbols.__getitem__)
        if node.op == "output":
            self.editor.set_results(self.builder.graph.block, [self.builder.value(arguments[0])])
            return
        symbol = self._as_it_is(node, arguments, keywords)
        if symbol is NotImplemented:
            symbol = self._lowered(node)
        elif not self._stopped:
            try:
                self._runner.env[node] = self._runner.run_node(node)
            except Exception as error:  # A graph that raises is still shown, and then found broken.
                self._stopped = error
        self.symbols[node] = symbol
        if isinstance(symbol, Value) and node.op != "get_attr":
            if symbol.id >= first_new and not symbol.base_name:
                self.editor.rename(symbol, identifier(source.base_name if source else node.name))
            if source and _admits(source.type, self._runner.env.get(node)):
                self.editor.set_type(symbol, source.type)

    def _as_it_is(self, node: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        builder, target = self.builder, node.target
        if node.op == "get_attr":
            held = reduce(getattr, target.split("."), self.module)
            return [builder.held(item) for item in held] if isinstance(held, _CONTAINERS) else builder.held(held)
        if isinstance(target, torch._ops.OpOverload):
            return builder.call(target, arguments, keywords)
        if body := node.op == "call_function" and getattr(target, "body", None):
            inputs = [
                builder.value(symbol, value.type) for symbol, value in zip(arguments, body.parameters, strict=True)
            ]
            results = Copier(self.editor).splice(body.block, inputs)
            return results[0] if len(results) == 1 else tuple(results)
        if target is operator.getitem and type(arguments[1]) is int:
            whole, meta = arguments[0], getattr(node.args[0], "meta", {})
            if isinstance(whole, Value) and (LENGTH in meta or isinstance(meta.get("val"), list)):
                whole = builder.items(whole, meta.get(LENGTH) or len(meta["val"]))
            if isinstance(whole, list | tuple):
                return whole[arguments[1]]
        return NotImplemented

    def _lowered(self, node: Any) -> Any:
        if self._stopped:
            raise self._stopped
        tracer = _Tracer(self.builder)
        for used in node.all_input_nodes:
            tracer.bind(self._runner.env[used], self.symbols[used])
        with tracer:
            result = self._runner.env[node] = self._runner.run_node(node)
        return tracer.symbol(result)

    def _origin(self, node: Any) -> Origin:
        modules = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
        scope = node.target if node.op == "call_module" else modules[-1] if modules else ""
        return self._origins.of({"stack_trace": node.meta.get("stack_trace") or ""}, Origin(scope))


class _Tracer(TorchDispatchMode):  # type: ignore[misc]
    """Adds each ATen operator that is called. Numbers that Python computes on the way become constants."""

    def __init__(self, builder: Builder) -> None:
        super().__init__()
        self.builder = builder
        self._known: dict[int, tuple[Any, Any]] = {}

    def bind(self, example: Any, symbol: Any) -> None:
        if isinstance(example, torch.Tensor):
            self._known[id(example)] = example, symbol
        elif isinstance(example, dict):
            for key, item in example.items():
                is_whole = isinstance(symbol, Value)
                self.bind(
                    item, self.builder.editor.call("aten::__getitem__", symbol, key).output if is_whole else symbol[key]
                )
        elif isinstance(example, _CONTAINERS) and not isinstance(example, torch.Size):
            parts = self.builder.items(symbol, len(example)) if isinstance(symbol, Value) else symbol
            for item, part in zip(example, parts, strict=True):
                self.bind(item, part)

    def symbol(self, example: Any) -> Any:
        def leaf(held: Any) -> Any:
            return self._known[id(held)][1] if id(held) in self._known else self.builder.held(held)

        return list(example) if isinstance(example, torch.Size) else fx.node.map_aggregate(example, leaf)

    def __torch_dispatch__(self, function: Any, _: Any, arguments: Any = (), keywords: Any = None) -> Any:
        keywords = keywords or {}
        # A tensor that Python has just made is a constant here, and each call must get its own.
        recorded = torch.ops.aten.clone.default if function is torch.ops.aten.lift_fresh.default else function
        symbol = self.builder.call(recorded, self.symbol(arguments), self.symbol(keywords))
        result = function(*arguments, **keywords)
        self.bind(result, symbol)
        return result


def _state_of(module: Any) -> list[Any]:
    """What a run may write to."""
    slots = (held for inner in module.modules() for table in (inner._buffers, vars(inner)) for held in table.values())
    return [held for held in slots if isinstance(held, torch.Tensor)]


def _admits(type_: Type, example: Any) -> bool:
    """A pass may have changed what a node computes, so what was known of it stays only if a run bears it out."""
    if not isinstance(type_, TensorType) or not isinstance(example, torch.Tensor):
        return False
    sizes = example.shape if type_.sizes is None else type_.sizes
    fits = len(sizes) == example.dim() and all(
        size in (None, real) for size, real in zip(sizes, example.shape, strict=True)
    )
    return fits and type_.dtype in (None, DTYPES.get(example.dtype))
