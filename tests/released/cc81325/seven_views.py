"""Seven writes through seven kinds of view. Nothing reads their results, and each one changes `y`."""

from torch import Tensor


def forward(x: Tensor) -> Tensor:
    y = x * 2
    y.flatten().add_(1)
    y.reshape(3, 2).add_(2)
    y.reshape_as(x).add_(4)
    y.view_as(x).add_(8)
    y.expand_as(x).add_(16)
    y.contiguous().add_(32)
    y.detach().add_(64)
    return y
