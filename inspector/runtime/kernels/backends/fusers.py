"""The variadic operators that PyTorch's TorchScript passes make, such as `batch_mm` and the fusers."""

from functools import reduce
from typing import Any

from inspector.ir.tensor import Tensor
from inspector.runtime.context import Context
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.arithmetic import add
from inspector.runtime.kernels.joining import cat, stack
from inspector.runtime.kernels.nn.products import matmul
from inspector.runtime.kernels.views import slice_
from inspector.runtime.placement import Placement
from inspector.runtime.shapes import broadcast_sizes

_LEFT = 0
"""The `side` of a `prim::MMBatchSide` whose shared factor is the left one."""


@kernel("prim::ConstantChunk.default", device=Placement.FIRST)
def chunk(*arguments: Tensor, context: Context) -> tuple[Tensor | None, ...]:
    """There is an output for each chunk that was asked for, even if the tensor is too short to fill the last ones."""
    (x,), chunks, dim = arguments, context.attributes["chunks"], context.attributes["dim"]
    length = -(x.sizes[dim] // -chunks)
    starts = [at * length for at in range(chunks)]
    return tuple(slice_(x, dim, at, at + length) if at < x.sizes[dim] or not length else None for at in starts)


@kernel("prim::MMTreeReduce.default")
def sum_of_products(*factors: Tensor) -> Tensor:
    """The left factors come first, and then as many right ones."""
    count = len(factors) // 2
    return reduce(add, (matmul(a, b) for a, b in zip(factors[:count], factors[count:], strict=True)))


@kernel("prim::MMBatchSide.default")
def products_with_one_factor(*factors: Tensor, context: Context) -> tuple[Tensor, ...]:
    (shared, *others), is_left = factors, context.attributes["side"] == _LEFT
    return tuple(matmul(shared, other) if is_left else matmul(other, shared) for other in others)


@kernel("prim::FusedConcat.default")
def concatenate(*tensors: Tensor, context: Context) -> tuple[Tensor]:
    return (cat(tensors, context.attributes["dim"]),)


@kernel("prim::BroadcastSizes.default", device=Placement.ANYWHERE)
def common_sizes(*all_sizes: list[int]) -> list[int]:
    return list(broadcast_sizes(*all_sizes))


def _declare_join(name: str, join: Any) -> None:
    """The dimension comes after the tensors."""
    kernel(f"prim::Var{name}.default")(lambda *arguments: join(arguments[:-1], arguments[-1]))


_declare_join("Concat", cat)
_declare_join("Stack", stack)
