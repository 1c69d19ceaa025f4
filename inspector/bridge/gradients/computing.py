"""The gradients of a program's inputs and parameters, from a run of it on PyTorch's own tensors."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import torch
from torch.utils import _pytree as pytree

from inspector.bridge.executor import TORCH, call_in_pytorch
from inspector.bridge.values import ENUMS, Exchange
from inspector.errors import CannotRunError, RunError, first_line
from inspector.ir import types
from inspector.ir.device import Device
from inspector.ir.dtypes import DType
from inspector.ir.graph import REGIONS, Node
from inspector.ir.program import Program
from inspector.ir.tensor import Tensor
from inspector.ir.values import Object
from inspector.runtime.executor import operator_name
from inspector.runtime.interpreter import Interpreter
from inspector.runtime.operators import operator_for
from inspector.runtime.running import leaves
from inspector.runtime.schedules import Frame
from inspector.runtime.structure import Results

_FLOATS = {dtype.code for dtype in (DType.FLOAT16, DType.BFLOAT16, DType.FLOAT32)}


class Gradients(NamedTuple):
    by_name: dict[str, Any]
    """Such as `input x` and `parameter head.weight`. One that the results do not depend on is None."""
    results: list[Any]
    unread: set[str]
    """The parameters that the program never reads."""


def gradients_of(program: Program, arguments: Sequence[Any], is_wide: bool, frozen: Collection[str] = ()) -> Gradients:
    """With `is_wide`, all floats are float64. `frozen` has the paths of parameters that need no gradient."""
    runner = _Runner(program, is_wide, frozen)
    given = [
        runner.tracked_input(value, f"input {argument.base_name}")
        for argument, value in zip(program.arguments, arguments, strict=True)
    ]
    found = differentiate(lambda: runner.call(given), runner.sources)
    return found._replace(unread={name for name in runner.sources if name.startswith("parameter")} - runner.read)


def differentiate(call: Callable[[], Any], sources: dict[str, Any]) -> Gradients:
    """Of the results' sum under fixed random weights, so that no error cancels as in a plain sum."""
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.manual_seed(0)
        results = [each for each in leaves(call()) if isinstance(each, torch.Tensor) and _is_inexact(each)]
        random = torch.Generator().manual_seed(1)
        # Drawn in bfloat16, they are the same numbers in every precision.
        weights = [torch.randn(each.shape, generator=random).bfloat16().to(each.dtype) for each in results]
        pairs = [pair for pair in zip(results, weights, strict=True) if pair[0].requires_grad]
        found: Sequence[Any] = [None] * len(sources)
        try:
            if pairs and sources:
                outputs, cotangents = zip(*pairs, strict=True)
                found = torch.autograd.grad(outputs, list(sources.values()), cotangents, allow_unused=True)
        except RuntimeError as error:
            raise RunError(f"its backward pass raises: {first_line(error)}") from error
    return Gradients(dict(zip(sources, found, strict=True)), [each.detach() for each in results], set())


def tracked(value: Any, name: str, sources: dict[str, Any]) -> Any:
    """An argument with each float tensor as a copy that may be written to, whose source is added to `sources`."""
    count = len(pytree.tree_leaves(value))
    numbers = iter(range(count))

    def track(leaf: Any) -> Any:
        number = next(numbers)
        if not isinstance(leaf, torch.Tensor) or not _is_inexact(leaf):
            return leaf
        source = sources[name if count == 1 else f"{name}.{number}"] = leaf.detach().requires_grad_()
        with torch.enable_grad():
            return source.clone()

    return pytree.tree_map(track, value)


def _is_inexact(tensor: Any) -> bool:
    return bool(tensor.is_floating_point() or tensor.is_complex())


class _Runner(Interpreter):
    """Its tensors are PyTorch's. Numbers and containers stay with our builtins."""

    def __init__(self, program: Program, is_wide: bool, frozen: Collection[str]) -> None:
        super().__init__(program)
        self._exchange, self._is_wide, self._frozen = Exchange(), is_wide, frozen
        self._made: dict[int, tuple[Any, Any]] = {}
        self._names: dict[int, str] = {}
        self.sources: dict[str, Any] = {}
        self.read: set[str] = set()
        if self.state is not None:
            self._convert_module(self.state, "")

    def tracked_input(self, value: Any, name: str) -> Any:
        return tracked(self._theirs(value), name, self.sources)

    def _convert_module(self, module: Object, prefix: str) -> None:
        definition = self.program.classes.get(module.class_name)
        for name, held in module.slots.items():
            path = prefix + name
            if isinstance(held, Object) and not held.is_native:
                self._convert_module(held, f"{path}.")
            elif isinstance(held, Tensor) and id(held) not in self._made:
                made = self._theirs(held)
                if definition and name in definition.parameters and path not in self._frozen:
                    made = tracked(made, f"parameter {path}", self.sources)
                    self._made[id(held)], self._names[id(made)] = (held, made), f"parameter {path}"
                module.slots[name] = made
            else:
                module.slots[name] = self._theirs(held)

    def _theirs(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return type(value)(map(self._theirs, value))
        if isinstance(value, dict):
            return {key: self._theirs(item) for key, item in value.items()}
        if not isinstance(value, Tensor) and not (isinstance(value, Object) and value.is_native):
            return value
        if id(value) not in self._made:
            self._made[id(value)] = value, self._widened(self._exchange.theirs(value))
        return self._made[id(value)][1]

    def _widened(self, value: Any) -> Any:
        return (
            value.double() if self._is_wide and isinstance(value, torch.Tensor) and value.is_floating_point() else value
        )

    def _node(self, node: Node, inputs: Sequence[Any], frame: Frame) -> Results:
        if node.kind == "prim::Constant":
            return (self._theirs(node.output.constant),)
        if node.kind in REGIONS:
            with self._mode(node):
                return self._block(node.blocks[0], (), frame)
        if node.kind == "prim::isinstance" and isinstance(inputs[0], torch.Tensor):
            return (any(types.is_subtype(types.TENSOR, each) for each in node.attributes["types"]),)
        operator = node.schema and operator_for(node.schema)
        if (operator and operator.is_builtin) or (node.schema is None and "call" not in node.attributes):
            results = super()._node(node, inputs, frame)
            self.read.update(self._names[id(each)] for each in results if id(each) in self._names)
            return results
        if not TORCH.can_run(node):
            raise CannotRunError(f"PyTorch lacks {operator_name(node)}")
        try:
            returned = call_in_pytorch(node, list(self._arguments(node, inputs)))
        except Exception as error:
            raise RunError(first_line(error)) from error
        return [Device.parse(str(each)) if isinstance(each, torch.device) else self._widened(each) for each in returned]

    def _arguments(self, node: Node, inputs: Sequence[Any]) -> Iterator[Any]:
        for position, value in enumerate(inputs):
            name = node.schema.arguments[position].name if node.schema and not node.schema.variadic else ""
            if self._is_wide and name == "dtype" and value in _FLOATS:
                yield DType.FLOAT64.code
            else:
                yield torch.device("cpu") if isinstance(value, Device) else value

    def _mode(self, node: Node) -> Any:
        enabled = bool(node.attributes["enabled"])
        if node.kind == "prim::GradMode":
            return torch.set_grad_enabled(enabled)
        if self._is_wide:
            return nullcontext()
        return torch.autocast(node.attributes["device"], ENUMS["ScalarType"][node.attributes["dtype"]], enabled)
