"""ATen's internal operators, which no model calls but decompositions and functionalization leave in a graph."""

from itertools import accumulate
from typing import Any

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Tensor
from inspector.ir.types import TensorType
from inspector.runtime.context import Context
from inspector.runtime.declare import kernel, synonym
from inspector.runtime.kernels import reshaping
from inspector.runtime.kernels.arithmetic import clamp
from inspector.runtime.kernels.comparison import where
from inspector.runtime.kernels.joining import cat
from inspector.runtime.kernels.nn.activations import gelu, leaky_relu, relu
from inspector.runtime.kernels.nn.operands import finished, floats
from inspector.runtime.kernels.nn.products import multiply
from inspector.runtime.kernels.queries import truth
from inspector.runtime.kernels.scattering import index_put
from inspector.runtime.kernels.transfers import clone, contiguous, copy_into
from inspector.runtime.kernels.views import narrow
from inspector.runtime.placement import Placement, Shared
from inspector.runtime.shapes import same_dtype, same_shape

synonym("aten::_stack", "aten::stack")
synonym("aten::_logcumsumexp", "aten::logcumsumexp")
synonym("aten::_reshape_copy", "prims::reshape")


@kernel("aten::_addmm_activation", shape=lambda addend, a, /: TensorType(a.dtype, (None, None)))
def activated_product(addend: Tensor, a: Tensor, b: Tensor, /, beta: float, alpha: float, use_gelu: bool) -> Tensor:
    result = alpha * multiply(floats(a), floats(b, a)) + (beta * floats(addend, a) if beta else 0)
    return finished(gelu(result) if use_gelu else relu(result), a)


@kernel("aten::_unsafe_masked_index_put_accumulate", shape=same_shape, device=Shared(indices="indices"))
def masked_accumulate(x: Tensor, mask: Tensor, indices: list[Tensor | None], values: Tensor, /) -> Tensor:
    """Where the mask is off, the indices may be out of range."""
    if not x.numel:
        return clone(x)
    clamped = [at and clamp(at, -size, size - 1) for at, size in zip(indices, x.sizes, strict=False)]
    return index_put(x, clamped, where(mask, values, False), accumulate=True)


@kernel("aten::rrelu_with_noise_functional", shape=lambda x, noise, /: (same_shape(x), same_shape(noise)))
def rrelu_functional(
    x: Tensor, noise: Tensor, /, lower: float, upper: float, training: bool, context: Context
) -> tuple[Tensor, Tensor]:
    """The second result is the slope that each element got."""
    values = floats(x)
    if not training:
        return finished(leaky_relu(values, (lower + upper) / 2), x), clone(noise)
    slopes = np.where(values > 0, 1, context.random.uniform(lower, upper, x.sizes))
    return finished(values * slopes, x), finished(slopes, noise)


@kernel("aten::rrelu_with_noise", shape=same_shape)
def rrelu(x: Tensor, noise: Tensor, /, lower: float, upper: float, training: bool, context: Context) -> Tensor:
    result, slopes = rrelu_functional(x, noise, lower, upper, training, context)
    copy_into(noise, slopes)
    return result


@kernel("aten::_make_dep_token", shape=lambda: TensorType(None, ()))
def make_token(dtype: int | None, memory_format: int | None) -> Tensor:
    return Tensor.empty([], DType.FLOAT32)


@kernel("aten::_functional_assert_async", "aten::_functional_assert_scalar", device=Placement.ANYWHERE)
def check_then_pass_token(condition: Any, message: str, token: Tensor, /) -> Tensor:
    if not (truth(condition) if isinstance(condition, Tensor) else condition):
        raise ValueError(message)
    return clone(token)


@kernel("aten::flatten_dense_tensors", shape=lambda: TensorType(None, (None,)))
def flatten_all(tensors: list[Tensor], /) -> Tensor:
    """One contiguous tensor is not copied."""
    flat = [reshaping.view(contiguous(x), [x.numel]) for x in tensors]
    return flat[0] if len(flat) == 1 else cat(flat, 0)


@kernel(
    "aten::unflatten_dense_tensors",
    shape=lambda flat, like, /: [same_dtype(flat) for _ in like],
    device=Placement.FIRST,
)
def unflatten_all(flat: Tensor, like: list[Tensor], /) -> list[Tensor]:
    starts = accumulate((x.numel for x in like), initial=0)
    return [
        reshaping.view(narrow(flat, 0, start, x.numel), x.sizes) if x.numel else Tensor.empty([0], flat.dtype)
        for start, x in zip(starts, like, strict=False)
    ]
