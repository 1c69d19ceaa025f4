"""The operators that `torch.jit.optimize_for_inference` puts in a graph."""

from typing import Any

from inspector.errors import CannotRunError
from inspector.ir.tensor import Tensor
from inspector.ir.types import TensorType
from inspector.runtime.context import Context
from inspector.runtime.declare import kernel, synonym
from inspector.runtime.kernels.nn.activations import hardtanh
from inspector.runtime.kernels.nn.convolution import convolution, convolution_shape
from inspector.runtime.kernels.nn.operands import finished, floats
from inspector.runtime.kernels.nn.windows import Ints
from inspector.runtime.kernels.transfers import clone
from inspector.runtime.kernels.views import broadcast_tensors
from inspector.runtime.layouts import CONTIGUOUS
from inspector.runtime.placement import LAYER, Placement
from inspector.runtime.shapes import same_shape

for _name, _aten in (
    ("HardSwish", "hardswish"),
    ("HardSigmoid", "hardsigmoid"),
    ("LayerNorm", "layer_norm"),
    ("ScalarMul", "mul"),
):
    synonym(f"prim::MKLDNN{_name}", f"aten::{_aten}")


@kernel("prim::ConstantMKLDNNTensor.default", device=Placement.MKLDNN)
def constant(context: Context) -> tuple[Tensor]:
    value = context.attributes.get("value")
    if not isinstance(value, Tensor):
        raise CannotRunError("the data of this weight is not in the file")
    return (clone(value, CONTIGUOUS),)


@kernel("prim::BroadcastMKLDNNTensors.default", device=Placement.MKLDNN)
def broadcast(*tensors: Tensor) -> tuple[Tensor, ...]:
    """One that has the sizes already is passed on as it is, and the operator after this may write to it."""
    pairs = zip(tensors, broadcast_tensors(list(tensors)), strict=True)
    return tuple(x if x is expanded else clone(expanded, CONTIGUOUS) for x, expanded in pairs)


@kernel("prim::MKLDNNHardTanh", "prim::MKLDNNClamp", shape=same_shape)
def clamp(x: Tensor, /, context: Context) -> Tensor:
    if not {"min_val", "max_val"} <= context.attributes.keys():
        raise CannotRunError("its bounds are not in the file")
    return finished(hardtanh(floats(x), context.attributes["min_val"], context.attributes["max_val"]), x)


def _shape(x: TensorType, weight: TensorType, /, stride: Ints, padding: Ints, dilation: Ints, groups: int) -> Any:
    return convolution_shape(x, weight, stride, padding, dilation, groups)


@kernel("prim::mkldnn_convolution", "aten::mkldnn_convolution", shape=_shape, device=LAYER)
def convolve(
    x: Tensor, weight: Tensor, bias: Tensor | None, /, stride: Ints, padding: Ints, dilation: Ints, groups: int
) -> Tensor:
    return convolution(x, weight, bias, stride, padding, dilation, groups)
