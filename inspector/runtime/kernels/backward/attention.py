"""The gradient of attention."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from inspector.ir.tensor import Array, Tensor
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.backward.gradients import check_sizes
from inspector.runtime.kernels.nn.attention import attention_scores, for_each_head
from inspector.runtime.kernels.nn.operands import floats
from inspector.runtime.promotion import cast
from inspector.runtime.shapes import same_shape


def by_position(heads: Array) -> Array:
    """An array of (batch, head, position, feature), with the heads of one position side by side in memory."""
    return np.ascontiguousarray(heads.swapaxes(1, 2)).swapaxes(1, 2)


def _of_heads(result: Array, x: Tensor) -> Array:
    """Summed over the query's heads that share one of `x`."""
    batch, heads, *rest = x.sizes
    return np.asarray(result.reshape(batch, heads, result.shape[1] // max(heads, 1), *rest).sum(2))


def attention_gradients(
    saved: Sequence[Tensor], mask: Tensor | None, is_causal: bool, scale: float | None
) -> tuple[Array, Array, Array, Array]:
    """Those of the query, the key, the value and the scores.

    The weights are made again from the scores and the logarithms of their sums, which the forward operator saved.
    """
    grad, query, key, value, result, log_sums = saved
    check_sizes(grad, result.sizes)
    upstream, shifts = floats(grad), floats(log_sums)[:, :, : query.sizes[2]].reshape(*query.sizes[:3], 1)
    weights = np.exp(attention_scores(query, key, mask, is_causal, scale, gqa=True) - shifts)
    of_weights = upstream @ for_each_head(value, query, gqa=True).mT
    of_scores = weights * (of_weights - np.vecdot(upstream, floats(result))[..., None])
    scaled = of_scores * (1 / math.sqrt(max(query.sizes[-1], 1)) if scale is None else scale)
    of_key, of_value = _of_heads(scaled.mT @ floats(query), key), _of_heads(weights.mT @ upstream, value)
    return scaled @ for_each_head(key, query, gqa=True), of_key, of_value, of_scores


@kernel(
    "aten::_scaled_dot_product_flash_attention_for_cpu_backward",
    shape=lambda grad, query, key, value, /: tuple(map(same_shape, (query, key, value))),
)
def flash_attention(*arguments: Any) -> tuple[Array, ...]:
    saved, (_, is_causal, mask, scale) = arguments[:6], arguments[6:]
    gradients = attention_gradients(saved, mask, is_causal, scale)[:3]
    return tuple(by_position(cast(each, saved[1].dtype)) for each in gradients)
