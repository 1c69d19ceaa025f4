"""The gradient of attention."""

import math

import numpy as np

from inspector.ir.tensor import Array, Tensor
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.backward.gradients import check_sizes
from inspector.runtime.kernels.nn.attention import attention_scores, for_each_head
from inspector.runtime.kernels.nn.operands import floats
from inspector.runtime.promotion import cast
from inspector.runtime.shapes import same_shape


def _of_heads(result: Array, x: Tensor) -> Array:
    """Summed over the query's heads that share one of `x`, and laid out position by position."""
    batch, heads, *rest = x.sizes
    total = result.reshape(batch, heads, result.shape[1] // max(heads, 1), *rest).sum(2)
    return np.ascontiguousarray(cast(total, x.dtype).swapaxes(1, 2)).swapaxes(1, 2)


@kernel(
    "aten::_scaled_dot_product_flash_attention_for_cpu_backward",
    shape=lambda grad, query, key, value, /: tuple(map(same_shape, (query, key, value))),
)
def flash_attention(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    result: Tensor,
    log_sums: Tensor,
    /,
    dropout_p: float,
    is_causal: bool,
    attn_mask: Tensor | None,
    scale: float | None,
) -> tuple[Array, Array, Array]:
    """The weights are made again from the scores and the logarithms of their sums, which the forward operator saved."""
    check_sizes(grad, result.sizes)
    upstream = floats(grad)
    weights = np.exp(attention_scores(query, key, attn_mask, is_causal, scale, gqa=True) - floats(log_sums)[..., None])
    of_weights = upstream @ for_each_head(value, query, gqa=True).mT
    of_scores = weights * (of_weights - np.vecdot(upstream, floats(result))[..., None])
    of_scores *= 1 / math.sqrt(max(query.sizes[-1], 1)) if scale is None else scale
    return (
        _of_heads(of_scores @ for_each_head(key, query, gqa=True), query),
        _of_heads(of_scores.mT @ floats(query), key),
        _of_heads(weights.mT @ upstream, value),
    )
