"""What an autocast block does to the arguments of the operators inside it."""

from collections.abc import Sequence
from typing import Any

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Tensor


def _aten(names: str) -> frozenset[str]:
    return frozenset(f"aten::{name}" for name in names.split())


_LOWERED = _aten(
    "conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d _convolution "
    "mm bmm addmm addbmm baddbmm matmul linear prelu scaled_dot_product_attention"
)
_WIDENED = _aten(
    "avg_pool3d max_pool3d adaptive_avg_pool3d grid_sampler grid_sampler_2d prod cdist trace "
    "reflection_pad1d reflection_pad2d replication_pad1d replication_pad2d replication_pad3d "
    "mse_loss l1_loss nll_loss cross_entropy_loss binary_cross_entropy binary_cross_entropy_with_logits"
)


def autocast_arguments(kind: str, arguments: Sequence[Any], device: str, dtype: DType) -> Sequence[Any]:
    """Products run in `dtype` and delicate operators in float32. The lists are PyTorch's for the CPU."""
    if kind not in _LOWERED and kind not in _WIDENED:
        return arguments
    target = dtype if kind in _LOWERED else DType.FLOAT32

    def cast(value: Any) -> Any:
        eligible = isinstance(value, Tensor) and value.dtype.is_floating and value.device.kind == device
        if not eligible or value.dtype in (target, DType.FLOAT64):
            return value
        return Tensor.of(value.array.astype(target.numpy), value.device)

    return [cast(argument) for argument in arguments]
