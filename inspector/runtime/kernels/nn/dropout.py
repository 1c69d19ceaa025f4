"""Dropout. Outside training each kind returns its input itself, though its schema does not say so."""

import math

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime.context import Context
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.nn.operands import floats
from inspector.runtime.layouts import like
from inspector.runtime.promotion import cast
from inspector.runtime.shapes import same_shape

_SELU_FLOOR = 1.7580993408473766
"""Minus the value at which SELU saturates; alpha dropout drops to it."""


def drop(values: Array, p: float, context: Context, sizes: tuple[int, ...] | None = None) -> tuple[Array, Array]:
    """The values with a share `p` zeroed and the others scaled up, and the mask of those kept."""
    kept = context.random.random(values.shape if sizes is None else sizes) < 1 - p
    return values * kept * (1 / (1 - p) if p < 1 else 0.0), np.asarray(kept)


def _check_probability(p: float) -> None:
    if not 0 <= p <= 1:
        raise ValueError(f"the dropout probability must be between 0 and 1, but is {p}")


def _declare(name: str, whole_channels: bool, alpha: bool) -> None:
    @kernel(name, shape=same_shape)
    def dropout(x: Tensor, /, p: float, train: bool, context: Context) -> Tensor:
        _check_probability(p)
        if not (train and p and x.numel):
            return x
        if whole_channels and x.rank < 2:
            raise ValueError("dropping whole channels needs a batch and a channel axis")
        sizes = (*x.sizes[:2], *[1] * (x.rank - 2)) if whole_channels else x.sizes
        result, kept = drop(floats(x), p, context, sizes)
        if alpha and p < 1:
            scale = 1 / math.sqrt((_SELU_FLOOR**2 * p + 1) * (1 - p))
            result = scale * (np.where(kept, floats(x), -_SELU_FLOOR) + _SELU_FLOOR * p)
        return like(cast(result, x.dtype), x)


_declare("aten::dropout", whole_channels=False, alpha=False)
_declare("aten::feature_dropout", whole_channels=True, alpha=False)
_declare("aten::alpha_dropout", whole_channels=False, alpha=True)
_declare("aten::feature_alpha_dropout", whole_channels=True, alpha=True)


@kernel("aten::native_dropout", shape=lambda x, /: (same_shape(x), TensorType(DType.BOOL, x.sizes)))
def native_dropout(
    x: Tensor, /, p: float, train: bool | None, context: Context
) -> tuple[Array | Tensor, Array | Tensor]:
    if train is False:
        return x.array, np.ones_like(x.array, bool)
    _check_probability(p)
    result, kept = drop(floats(x), p, context)
    return like(cast(result, x.dtype), x), like(kept, x)
