"""The operations that terms are made of."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from inspector.errors import RunError
from inspector.ir.dtypes import DType
from inspector.ir.graph import Node
from inspector.ir.schema import Schema
from inspector.ir.tensor import PerChannel, PerTensor, Quantizer, Tensor, extent, is_dense
from inspector.ir.values import Forker, tensors_in
from inspector.runtime.autocast import autocast_arguments
from inspector.runtime.running import RunSettings, leaves

_DTYPE_ARGUMENTS = ("dtype", "out_dtype", "output_dtype")
_FLOATS = {dtype.code: dtype for dtype in DType if dtype.is_floating}


def widened(value: Any, wide: DType | None) -> Any:
    """A value with its floats in a wider type, and laid out as they were."""
    if isinstance(value, list):
        return [widened(item, wide) for item in value]
    if wide and isinstance(value, Tensor) and value.dtype.is_floating and value.dtype.itemsize < wide.itemsize:
        return Tensor.of(value.array.astype(wide.numpy), value.device)
    return value


def produced(results: Sequence[Any], written: Sequence[Any]) -> list[Any]:
    """All that a node gave: its results, and the arguments that it wrote to and did not return."""
    made = leaves(list(results))
    return made + [tensor for tensor in tensors_in(list(written)) if not any(tensor is each for each in made)]


@dataclass(frozen=True, slots=True)
class Call:
    """A node's operator. Its value is what it `produced`: one thing, or else a list."""

    kind: str
    schema: Schema | None
    attributes: str
    written: tuple[int, ...]
    """The positions of the arguments that it writes to."""
    node: Node = field(compare=False)
    autocast: tuple[tuple[str, DType], ...] = ()
    draw: int | None = None
    """For a random operator, which state the generator was in."""
    generator: Any = field(default=None, compare=False)

    def apply(self, arguments: list[Any], settings: RunSettings, wide: DType | None) -> Any:
        given: Sequence[Any] = Forker()(arguments) if self.written else arguments
        if wide and self.schema:
            given = list(given)
            for position in (self.schema.positions[name] for name in _DTYPE_ARGUMENTS if name in self.schema.positions):
                if (asked := _FLOATS.get(given[position])) and asked.itemsize < wide.itemsize:
                    given[position] = wide.code
        for device, dtype in () if wide else self.autocast:
            given = autocast_arguments(self.kind, given, device, dtype)
        context = settings.context()
        context.autocast = {} if wide else dict(self.autocast)
        if self.generator:
            context.random.bit_generator.state = self.generator
        with np.errstate(all="ignore"):
            results = settings.executor.evaluate(self.node, given, context)
        made = widened(produced(results, [given[position] for position in self.written]), wide)
        return made[0] if len(made) == 1 else made

    def named(self, arguments: Sequence[Any], *names: str) -> Any:
        """The argument with the first of these names that the operator has, or None."""
        positions = self.schema.positions if self.schema else {}
        return next((arguments[positions[name]] for name in names if name in positions), None)


@dataclass(frozen=True, slots=True)
class Pick:
    """One of the several things that a call produced."""

    index: int
    kind = "pick"

    def apply(self, arguments: list[Any], settings: RunSettings, wide: DType | None) -> Any:
        if not isinstance(arguments[0], list) or self.index >= len(arguments[0]):
            raise RunError("the operator gave fewer results on these operands")
        return arguments[0][self.index]


class View(NamedTuple):
    """Where a tensor's elements lie in its storage."""

    offset: int
    sizes: tuple[int, ...]
    strides: tuple[int, ...]

    @staticmethod
    def of(tensor: Tensor) -> View:
        return View(tensor.offset, tensor.sizes, tensor.strides)


@dataclass(frozen=True, slots=True)
class Overwrite:
    """A tensor after a write through another view of its storage."""

    own: View
    other: View
    kind = "write"

    def apply(self, arguments: list[Any], settings: RunSettings, wide: DType | None) -> Tensor:
        before, written = arguments
        if before.dtype is not written.dtype or (before.sizes, written.sizes) != (self.own.sizes, self.other.sizes):
            raise RunError("a write through a view of another type or size cannot be repeated")
        if self.own == self.other:
            return written  # type: ignore[no-any-return]
        size = max(view.offset + extent(view.sizes, view.strides) for view in (self.own, self.other))
        buffer = replace(Tensor.empty([size], before.dtype, device=before.device), quantizer=before.quantizer)
        own, other = (buffer.strided(view.sizes, view.strides, view.offset) for view in (self.own, self.other))
        own.writable()[...] = before.array
        other.writable()[...] = written.array
        return own


@dataclass(frozen=True, slots=True)
class Adapt:
    """A value of the reference in the form that its counterpart has: shape, order of axes, layout, dtype and grid."""

    view: View
    dtype: DType
    quantizer: Quantizer | None
    axes: tuple[int, ...] | None = None
    """The counterpart's axes, in the order in which the reference has them."""
    kind = "adapt"

    def apply(self, arguments: list[Any], settings: RunSettings, wide: DType | None) -> Tensor:
        (source,), (_, sizes, strides) = arguments, self.view
        dtype = wide if wide and self.dtype.is_floating and self.dtype.itemsize < wide.itemsize else self.dtype
        result = Tensor.empty(sizes, dtype, strides if is_dense(sizes, strides) else None, source.device)
        target = result.writable().transpose(self.axes or range(len(sizes)))
        numbers = source.to_numpy().reshape(target.shape)
        with np.errstate(all="ignore"):
            if self.quantizer:
                numbers, result.quantizer = self._on_grid(np.nan_to_num(numbers), self.quantizer)
            np.copyto(target, numbers, casting="unsafe")
        return result

    def _on_grid(self, numbers: Any, grid: Quantizer) -> tuple[Any, Quantizer]:
        limits = np.iinfo(self.dtype.numpy)
        if isinstance(grid, PerChannel):
            along = [-1 if axis == grid.axis else 1 for axis in self.axes or range(numbers.ndim)]
            steps = numbers / grid.scales.reshape(along) + grid.zero_points.reshape(along)
            return np.rint(steps).clip(limits.min, limits.max), grid
        if not grid.scale:  # PyTorch takes it, and every number then stands for 0.
            return grid.zero_point, grid
        low, high = float(numbers.min(initial=0)), float(numbers.max(initial=0))
        if low / grid.scale + grid.zero_point < limits.min - 1 or high / grid.scale + grid.zero_point > limits.max + 1:
            # The clipping has been judged, and must not spoil the operands of what comes next.
            scale = (high - low) / (limits.max - limits.min) or grid.scale
            grid = PerTensor(scale, limits.min - round(low / scale))
        return (np.rint(numbers / grid.scale) + grid.zero_point).clip(limits.min, limits.max), grid


@dataclass(frozen=True, slots=True)
class Result:
    """Marks a value that the caller sees."""

    name: str
    kind = "result"

    def apply(self, arguments: list[Any], settings: RunSettings, wide: DType | None) -> Any:
        return arguments[0]
