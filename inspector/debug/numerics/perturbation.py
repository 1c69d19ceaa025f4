"""Runs of a program that differ from the plain one only as rounding or quantization may make them differ."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum
from typing import Any

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.families import Family, Precision, family_of, precision_of
from inspector.ir.graph import Node, Site
from inspector.ir.program import Program
from inspector.ir.tensor import Array, Storage, Tensor
from inspector.ir.values import Forker, tensors_in
from inspector.runtime.context import Context
from inspector.runtime.executor import NUMPY
from inspector.runtime.operators import functional_name
from inspector.runtime.structure import Results


class Disturbance(Forker):
    """Called on a value, it copies it with each float storage converted. `hook` does the like to what nodes make."""

    gain = 1.0
    """How much larger the disturbance is than what it stands for."""

    def __init__(self) -> None:
        super().__init__()
        self._storages: dict[tuple[Storage, DType], Tensor] = {}

    def convert(self, elements: Array) -> Array:
        return elements.copy(order="K")

    def hook(self, site: Site, node: Node, arguments: Sequence[Any], results: Results) -> Results | None:
        if node.kind == "prim::Constant":
            return [self(results[0])]
        return self.operator(node, arguments, results) if node.schema else None

    def on_reading(self, site: Site, node: Node, arguments: Sequence[Any], results: Results) -> Results | None:
        """For a module to which nothing writes: weights are converted as they are read, and not all held at once."""
        return [self._converted(results[0])] if node.kind == "prim::GetAttr" else None

    def _converted(self, value: Any) -> Any:
        if isinstance(value, Tensor) and value.dtype.is_floating:
            return Tensor.of(self.convert(value.array), value.device)
        return (
            type(value)(map(self._converted, value)) if isinstance(value, list | tuple) and tensors_in(value) else value
        )

    def operator(self, node: Node, arguments: Sequence[Any], results: Results) -> Results | None:
        raise NotImplementedError

    def _tensor(self, tensor: Tensor) -> Tensor:
        if not tensor.dtype.is_floating:
            return super()._tensor(tensor)
        key, data = (tensor.storage, tensor.dtype), tensor.storage.data
        if key not in self._storages:
            elements = data[: data.size - data.size % tensor.dtype.itemsize].view(tensor.dtype.numpy)
            self._storages[key] = Tensor.of(self.convert(elements))
        return replace(tensor, storage=self._storages[key].storage, dtype=self._storages[key].dtype)


class Widening(Disturbance):
    """Everything in float64."""

    def convert(self, elements: Array) -> Array:
        return elements.astype(np.float64)

    def operator(self, node: Node, arguments: Sequence[Any], results: Results) -> Results | None:
        narrow = any(tensor.dtype.is_floating and tensor.dtype is not DType.FLOAT64 for tensor in tensors_in(results))
        return Widening()(list(results)) if narrow else None


class Jitter(Disturbance):
    """The last bits of every weight, input and result are drawn at random, as another order of arithmetic might.

    Numbers that end in zero bits, such as 0, 0.5, 3 and infinity, were not rounded and stay as they are.
    """

    def __init__(self, seed: int) -> None:
        super().__init__()
        # Four bits are drawn and not one, so that the effect on a result is not itself lost to rounding.
        self.gain = 8.0
        self._random = np.random.default_rng(seed)

    def convert(self, elements: Array) -> Array:
        copy = super().convert(elements)
        self._shake(copy)
        return copy

    def operator(self, node: Node, arguments: Sequence[Any], results: Results) -> None:
        for tensor in _computed(node, arguments, results):
            if tensor.dtype.is_floating or tensor.dtype.is_complex:
                array = tensor.writable()
                for part in (array.real, array.imag) if tensor.dtype.is_complex else (array,):
                    self._shake(part)

    def _shake(self, array: Array) -> None:
        bits, is_half = array.view(f"u{array.itemsize}"), array.itemsize == 2
        noise = np.frombuffer(self._random.bytes(bits.size), np.uint8)[: bits.size].reshape(bits.shape)
        rounded = (bits.astype(np.uint8) & (3 if is_half else 255)) != 0
        bits ^= (noise & (1 if is_half else 15)) * rounded
        if is_half and rounded.any():
            self.gain = 1.0


class Scheme(IntEnum):
    """Kinds of quantization, from the finest to the coarsest."""

    HALF = 1
    DYNAMIC = 2
    STATIC = 3


_IN_ANY_SCHEME = (Family.PACK, Family.QUANTIZE, Family.DEQUANTIZE, Family.FAKE_QUANTIZE)
_PRODUCTS = frozenset(f"aten::{name}" for name in ("linear", "addmm", "mm", "matmul"))
_STATIC = _PRODUCTS | {
    f"aten::{name}"
    for name in (
        "_convolution",
        "convolution",
        "add",
        "mul",
        "cat",
        "group_norm",
        "batch_norm",
        "layer_norm",
        "hardswish",
    )
}
_FIXED_STEPS = {"aten::sigmoid": 1 / 256, "aten::hardsigmoid": 1 / 256, "aten::tanh": 1 / 128}
_KEEPING_SCALE = ("aten::mean", "aten::leaky_relu")
_HALF_MAX = 65504.0


def quantized_operators(program: Program) -> list[str]:
    """The kinds of the nodes that quantize or work on quantized values."""
    kinds = (node.kind for graph in program.functions.values() for node in graph.walk())
    return [kind for kind in kinds if precision_of(kind)]


def scheme_of(program: Program) -> Scheme:
    """The coarsest quantization that the program's operators show."""
    kinds = [kind for kind in quantized_operators(program) if precision_of(kind) is not Precision.HALF]
    if any(precision_of(kind) is Precision.STATIC and family_of(kind) not in _IN_ANY_SCHEME for kind in kinds):
        return Scheme.STATIC
    if Precision.DYNAMIC in map(precision_of, kinds):
        return Scheme.DYNAMIC
    return Scheme.STATIC if kinds else Scheme.HALF


class Quantizing(Disturbance):
    """Rounds the operands of the operators that a scheme quantizes to a grid as coarse as the scheme's own."""

    def __init__(self, scheme: Scheme, seed: int) -> None:
        super().__init__()
        self._scheme, self._random = scheme, np.random.default_rng(seed)

    def operator(self, node: Node, arguments: Sequence[Any], results: Results) -> Results | None:
        assert node.schema is not None
        kind, is_static = functional_name(node.kind) or node.kind, self._scheme is Scheme.STATIC
        keeps_scale = kind in _KEEPING_SCALE or family_of(kind) in (Family.AVERAGE_POOL, Family.RESIZE)
        if is_static and (kind in _FIXED_STEPS or keeps_scale):
            # These do not get a scale that suits their result, which may be far smaller than their input.
            for tensor in _computed(node, arguments, results):
                if tensor.dtype.is_floating:
                    step = _FIXED_STEPS.get(kind) or _step_of(arguments[0].to_numpy())
                    tensor.writable()[...] = self._rounded(tensor, step)
            return None
        if not (kind in _PRODUCTS or (is_static and (kind in _STATIC or family_of(kind) is Family.CONVOLUTION))):
            return None
        if not node.schema.is_mutable:
            names = [argument.name for argument in node.schema.arguments]
            results = NUMPY.evaluate(
                node, [self._operand(*pair) for pair in zip(names, arguments, strict=True)], Context()
            )
        if is_static:
            for tensor in _computed(node, arguments, results):
                if tensor.dtype.is_floating:
                    tensor.writable()[...] = self._rounded(tensor)
        return results

    def _operand(self, name: str, value: Any) -> Any:
        if not isinstance(value, Tensor) or not value.dtype.is_floating or name.startswith(("bias", "running")):
            return value
        return Tensor.of(self._rounded(value), value.device)

    def _rounded(self, tensor: Tensor, given_step: float | None = None) -> Array:
        # The grid is stretched a little at random, so that each run makes other errors of the same size.
        array, stretch = tensor.array.astype(np.float64), self._random.uniform(1, 1.25)
        if self._scheme is Scheme.HALF:
            exponents = np.maximum(np.frexp(array)[1], -13)
            array, step = np.clip(array, -_HALF_MAX, _HALF_MAX), np.ldexp(stretch, exponents - 11)
        else:
            step = stretch * (given_step or _step_of(array))
        return np.asarray(np.rint(array / step) * step).astype(tensor.dtype.numpy)


def _step_of(array: Array) -> float:
    finite = array[np.isfinite(array)]
    return (float(finite.max(initial=0)) - float(finite.min(initial=0))) / 127 or 1.0


def _computed(node: Node, arguments: Sequence[Any], results: Results) -> list[Tensor]:
    """The results whose elements the operator made, which leaves out views."""
    assert node.schema is not None
    if any(result.is_written for result in node.schema.results) and "inplace_view" not in node.schema.tags:
        return [result for result in results if isinstance(result, Tensor)]
    given = {tensor.storage for tensor in tensors_in(list(arguments))}
    return [tensor for tensor in tensors_in(list(results)) if tensor.storage not in given]
