"""The numbers that a narrow type can hold, and which type a tensor is in or about to be put in."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.families import Family, Precision, family_of, precision_of
from inspector.ir.graph import NOT_CONSTANT, Node
from inspector.ir.tensor import Array, PerChannel, Tensor
from inspector.passes.quantization.operators import OBSERVE
from inspector.runtime.kernels.quantized.affine import per_element
from inspector.runtime.kernels.quantized.conversion import FLOAT16_MAX, along
from inspector.runtime.kernels.quantized.rounding import bounds


class Grid(NamedTuple):
    """`q`, from `least` to `most`, stands for `(q - zero_point) * scale`. Both broadcast over the tensor."""

    name: str
    least: float
    most: float
    scale: Array = np.ones(())
    zero_point: Array = np.zeros(())

    @property
    def is_integer(self) -> bool:
        return isinstance(self.least, int)

    @property
    def reach(self) -> tuple[float, float]:
        """The widest range of any channel."""
        low, high = ((end - self.zero_point) * self.scale for end in (self.least, self.most))
        return float(low.min(initial=np.inf)), float(high.max(initial=-np.inf))

    def steps(self, values: Array) -> Array:
        """Where the values would land if nothing clamped them."""
        return np.asarray(np.rint(values / self.scale) + self.zero_point if self.is_integer else values)


FLOAT16 = Grid("float16", -float(FLOAT16_MAX), float(FLOAT16_MAX))
_SINGULAR = {"scales": "scale", "zero_points": "zero_point"}


def grid_of(tensor: Tensor) -> Grid | None:
    """The one that it is in."""
    quantizer = tensor.quantizer
    if quantizer is None:
        return FLOAT16 if tensor.dtype is DType.FLOAT16 else None
    if isinstance(quantizer, PerChannel):
        scale, zero_point = (along(each, quantizer.axis, tensor) for each in (quantizer.scales, quantizer.zero_points))
    else:
        scale, zero_point = np.asarray(quantizer.scale), np.asarray(quantizer.zero_point)
    return Grid(str(tensor.dtype), *bounds(tensor.dtype), scale, zero_point)


def grid_after(node: Node, tensor: Tensor, arguments: Sequence[Any]) -> Grid | None:
    """The one that a node puts its first argument in. Those of its arguments that are unknown are `NOT_CONSTANT`."""
    if node.schema is None or not tensor.dtype.is_floating:
        return None
    if node.kind == OBSERVE:
        return _calibrated(node)
    family = family_of(node.kind)
    given: dict[str, Any] = {
        _SINGULAR.get(argument.name, argument.name): value.to_numpy() if isinstance(value, Tensor) else value
        for argument, value in zip(node.schema.arguments[1:], arguments[1:], strict=False)
        if value is not NOT_CONSTANT and value is not None
    }
    stores_half = precision_of(node.kind) is Precision.HALF and family in (Family.QUANTIZE, Family.PACK)
    if stores_half or (family is Family.CAST and given.get("dtype") == DType.FLOAT16.code):
        return FLOAT16
    if family not in (Family.QUANTIZE, Family.FAKE_QUANTIZE):
        return None
    try:
        scale, zero_point = np.asarray(given["scale"], np.float64), np.asarray(given["zero_point"])
        if node.has_argument("axis"):
            scale, zero_point = (along(each, given["axis"], tensor) for each in (scale, zero_point))
        elif "block_size" in given:
            scale, zero_point = (per_element(each, given["block_size"], tensor.sizes) for each in (scale, zero_point))
        else:
            scale, zero_point = scale.reshape(()), zero_point.reshape(())
        if "quant_min" in given:
            return Grid("the integers", given["quant_min"], given["quant_max"], scale, zero_point)
        dtype = DType.from_code(given.get("output_dtype", given.get("dtype", -1)))
        return Grid(str(dtype), *bounds(dtype), scale, zero_point)
    except (KeyError, ValueError):
        return None  # An argument is unknown here, or is one that the node itself will refuse.


def _calibrated(observer: Node) -> Grid | None:
    ends = [observer.attributes.get(name) for name in ("min", "max")]
    low, high = (end.to_numpy() if isinstance(end, Tensor) else end for end in ends)
    if not all(isinstance(end, float | np.ndarray) and np.size(end) for end in (low, high)):
        return None
    return Grid("the calibrated range", float(np.min(low)), float(np.max(high)))  # type: ignore[arg-type]
