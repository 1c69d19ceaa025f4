"""Runs of a program that differ from the plain one only as rounding may make them differ."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.graph import Node, Site
from inspector.ir.tensor import Array, Storage, Tensor
from inspector.ir.values import Forker, tensors_in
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
        if array.itemsize == 1:
            return  # An 8-bit float has no bits to spare.
        bits, is_half = array.view(f"u{array.itemsize}"), array.itemsize == 2
        noise = np.frombuffer(self._random.bytes(bits.size), np.uint8)[: bits.size].reshape(bits.shape)
        rounded = (bits.astype(np.uint8) & (3 if is_half else 255)) != 0
        bits ^= (noise & (1 if is_half else 15)) * rounded
        if is_half and rounded.any():
            self.gain = 2.0


class ResultJitter(Jitter):
    """Inputs and weights are the same numbers to every back end, so no tie among them can fall another way."""

    def convert(self, elements: Array) -> Array:
        return Disturbance.convert(self, elements)


def _computed(node: Node, arguments: Sequence[Any], results: Results) -> list[Tensor]:
    """The results whose elements the operator made, which leaves out views."""
    assert node.schema is not None
    if any(result.is_written for result in node.schema.results) and "inplace_view" not in node.schema.tags:
        return [result for result in results if isinstance(result, Tensor)]
    given = {tensor.storage for tensor in tensors_in(list(arguments))}
    return [tensor for tensor in tensors_in(list(results)) if tensor.storage not in given]
