"""Scaled dot-product attention, and the fused layers of PyTorch's transformer fast path."""

import math

import numpy as np

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.ir.types import TensorType
from inspector.runtime import layouts
from inspector.runtime.context import Context
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.nn.activations import gelu, relu
from inspector.runtime.kernels.nn.batch_norm import parameter
from inspector.runtime.kernels.nn.dropout import drop
from inspector.runtime.kernels.nn.nested import Nested, nested
from inspector.runtime.kernels.nn.norms import layer_norm
from inspector.runtime.kernels.nn.operands import check_rank, finished, floats
from inspector.runtime.kernels.nn.products import linear, multiply, project
from inspector.runtime.kernels.nn.softmax import safe_softmax, softmax
from inspector.runtime.promotion import cast, compute_type
from inspector.runtime.shapes import blurred, broadcast_sizes, same_shape

_PADDING_MASK = 1
"""The `mask_type` of a mask over (batch, key). The others broadcast against the scores as they are."""


def attention_scores(
    query: Tensor, key: Tensor, mask: Tensor | None, is_causal: bool, scale: float | None, gqa: bool
) -> Array:
    keys = for_each_head(key, query, gqa)
    scale = 1 / math.sqrt(max(query.sizes[-1], 1)) if scale is None else scale
    scores = multiply(floats(query) * scale, keys.swapaxes(-1, -2))
    if is_causal:
        np.copyto(scores, -np.inf, where=np.triu(np.ones(scores.shape[-2:], bool), 1))
    if mask is not None and mask.dtype is DType.BOOL:
        np.copyto(scores, -np.inf, where=~mask.array)
    elif mask is not None:
        scores += parameter(mask, query)
    return scores


def for_each_head(shared: Tensor, query: Tensor, gqa: bool) -> Array:
    """In grouped-query attention, several heads of the query share one of the key or value."""
    if min(query.rank, shared.rank) < 2 + gqa:
        raise ValueError(f"query, key and value need at least {2 + gqa} axes")
    values = floats(shared, query)
    if not gqa or shared.sizes[-3] == query.sizes[-3]:
        return values
    if not shared.sizes[-3] or query.sizes[-3] % shared.sizes[-3]:
        raise ValueError(f"{query.sizes[-3]} query heads cannot share {shared.sizes[-3]} key and value heads")
    return values.repeat(query.sizes[-3] // shared.sizes[-3], -3)


def _attention_shape(query: TensorType, key: TensorType, value: TensorType, /, enable_gqa: bool) -> TensorType:
    dtype = query.dtype or key.dtype or value.dtype
    if query.sizes is None or key.sizes is None or value.sizes is None:
        return TensorType(dtype)
    shared = [(*sizes[:-3], 1) if enable_gqa else sizes[:-2] for sizes in (key.sizes, value.sizes)]
    return TensorType(dtype, (*broadcast_sizes(query.sizes[:-2], *shared), *query.sizes[-2:-1], *value.sizes[-1:]))


@kernel("aten::scaled_dot_product_attention", shape=_attention_shape)
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    /,
    attn_mask: Tensor | None,
    dropout_p: float,
    is_causal: bool,
    scale: float | None,
    enable_gqa: bool,
    context: Context,
) -> Tensor:
    weights = safe_softmax(attention_scores(query, key, attn_mask, is_causal, scale, enable_gqa))
    if dropout_p:
        weights = drop(weights, dropout_p, context)[0]
    result = multiply(weights, for_each_head(value, query, enable_gqa))
    # Where PyTorch picks its flash kernel, the result has the layout of the query, and programs `view` it so.
    flash = all(
        x.rank == 4 and x.strides[3] == 1 and (x.sizes[0], x.sizes[3]) == (query.sizes[0], query.sizes[3])
        for x in (query, key, value)
    )
    if flash and not dropout_p and (enable_gqa or query.sizes[1] == key.sizes[1] == value.sizes[1]):
        return _like_query(result, query)
    return finished(result, query)


def _like_query(result: Array, query: Tensor) -> Tensor:
    if result.shape != query.sizes:
        raise ValueError(f"the key and value do not suit a query of sizes {list(query.sizes)}")
    return layouts.laid_out(cast(result, query.dtype), layouts.copy_strides(query))


def attend_and_sum(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, is_causal: bool, scale: float | None
) -> tuple[Array, Array]:
    """The result, and the logarithm of each row's sum before the softmax divides by it."""
    scores = attention_scores(query, key, mask, is_causal, scale, gqa=True)
    result = multiply(safe_softmax(scores), for_each_head(value, query, gqa=True))
    peak = np.nan_to_num(scores.max(-1, keepdims=True, initial=-np.inf), neginf=0)
    return result, np.nan_to_num(np.log(np.exp(scores - peak).sum(-1)), neginf=0) + peak[..., 0]


def _flash_shape(query: TensorType, /) -> tuple[TensorType, TensorType]:
    sizes = query.sizes or (None,) * 4
    return TensorType(query.dtype, sizes), TensorType(query.dtype and compute_type(query.dtype), sizes[:3])


@kernel("aten::_scaled_dot_product_flash_attention_for_cpu", shape=_flash_shape)
def flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    /,
    dropout_p: float,
    is_causal: bool,
    attn_mask: Tensor | None,
    scale: float | None,
) -> tuple[Tensor, Array]:
    check_rank(query, 4, name="the query")
    if dropout_p:
        raise ValueError("flash attention on the CPU has no dropout")
    result, log_sum = attend_and_sum(query, key, value, attn_mask, is_causal, scale)
    return _like_query(result, query), log_sum.swapaxes(1, 2).copy().swapaxes(1, 2)


@kernel("aten::_native_multi_head_attention", shape=lambda x, /: (TensorType(x.dtype, blurred(x.sizes)), TensorType()))
def multi_head_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    features: int,
    heads: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    proj_weight: Tensor,
    proj_bias: Tensor,
    /,
    mask: Tensor | None,
    mask_type: int | None,
    need_weights: bool = False,
    average_attn_weights: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """Here a mask is true where attention is forbidden, the reverse of `scaled_dot_product_attention`."""
    check_rank(query, 3, name="the query")
    if heads < 1 or features % heads or query.sizes[2] != features:
        raise ValueError(f"a query of sizes {list(query.sizes)} is not {heads} heads over {features} features")
    parts = zip((query, key, value), np.split(floats(qkv_weight, query), 3), np.split(floats(qkv_bias), 3), strict=True)
    q, k, v = (
        project(floats(x, query), weight, bias).reshape(*x.sizes[:2], heads, features // heads).swapaxes(1, 2)
        for x, weight, bias in parts
    )
    scores = multiply(q / math.sqrt(features // heads), k.swapaxes(2, 3))
    if mask is not None:
        forbidden = mask.array.astype(bool)
        by_key = mask_type == _PADDING_MASK and mask.rank == 2
        np.copyto(scores, -np.inf, where=forbidden[:, None, None] if by_key else forbidden)
    weights = softmax(scores)
    result = linear(finished(multiply(weights, v).swapaxes(1, 2).reshape(query.sizes), query), proj_weight, proj_bias)
    if not need_weights:
        return result, None
    return result, finished(weights.mean(1) if average_attn_weights else weights, query)


@kernel("aten::_transformer_encoder_layer_fwd", shape=same_shape)
def transformer_encoder_layer(
    x: Tensor,
    features: int,
    heads: int,
    /,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    proj_weight: Tensor,
    proj_bias: Tensor,
    use_gelu: bool,
    norm_first: bool,
    eps: float,
    norm_weight_1: Tensor,
    norm_bias_1: Tensor,
    norm_weight_2: Tensor,
    norm_bias_2: Tensor,
    ffn_weight_1: Tensor,
    ffn_bias_1: Tensor,
    ffn_weight_2: Tensor,
    ffn_bias_2: Tensor,
    mask: Tensor | None,
    mask_type: int | None,
) -> Tensor:
    is_padding = x.is_padding if isinstance(x, Nested) else None
    if is_padding is not None:
        mask, mask_type = Tensor.of(is_padding.copy()), _PADDING_MASK

    def attend(y: Tensor) -> Tensor:
        weights = qkv_weight, qkv_bias, proj_weight, proj_bias
        return multi_head_attention(y, y, y, features, heads, *weights, mask, mask_type)[0]

    def feed_forward(y: Tensor) -> Tensor:
        hidden = floats(linear(y, ffn_weight_1, ffn_bias_1))
        return linear(finished(gelu(hidden) if use_gelu else relu(hidden), y), ffn_weight_2, ffn_bias_2)

    for block, weight, bias in ((attend, norm_weight_1, norm_bias_1), (feed_forward, norm_weight_2, norm_bias_2)):
        change = block(layer_norm(x, [features], weight, bias, eps) if norm_first else x)
        x = finished(floats(x) + floats(change), x)
        if not norm_first:
            x = layer_norm(x, [features], weight, bias, eps)
    return x if is_padding is None else nested(x, is_padding)
