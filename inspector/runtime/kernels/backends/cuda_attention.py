"""The attention kernels of graphs recorded on a GPU. They differ from the CPU's only in what else they return."""

from typing import Any

import numpy as np

from inspector.errors import CannotRunError
from inspector.ir.dtypes import DType
from inspector.ir.tensor import Array, Tensor
from inspector.runtime.declare import kernel
from inspector.runtime.kernels.backward.attention import attention_gradients, by_position
from inspector.runtime.kernels.nn.attention import attend_and_sum
from inspector.runtime.kernels.nn.operands import finished
from inspector.runtime.kernels.reductions import sum_to_size
from inspector.runtime.layouts import copy_strides, laid_out
from inspector.runtime.placement import Placement
from inspector.runtime.promotion import cast

_ALIGNMENT = 32
"""The efficient kernel pads the logarithms of its sums to a multiple of this many queries."""


def _require_no_dropout(dropout_p: float) -> None:
    if dropout_p:
        raise CannotRunError("a GPU's attention kernel draws its dropout in a way that is not simulated")


def _like_query(result: Array, query: Tensor) -> Tensor:
    return laid_out(cast(result, query.dtype), copy_strides(query) if result.shape == query.sizes else None)


def _seeds() -> tuple[Tensor, Tensor]:
    return Tensor.empty([], DType.INT64), Tensor.empty([], DType.INT64)


@kernel("aten::_scaled_dot_product_flash_attention")
def flash(
    q: Tensor, k: Tensor, v: Tensor, /, dropout_p: float, is_causal: bool, return_debug_mask: bool, scale: float | None
) -> tuple[Any, ...]:
    _require_no_dropout(dropout_p)
    result, log_sums = attend_and_sum(q, k, v, None, is_causal, scale)
    state = Tensor.empty([2], DType.UINT64), Tensor.empty([], DType.UINT64), Tensor.empty([0], q.dtype)
    return _like_query(result, q), laid_out(cast(log_sums, DType.FLOAT32)), None, None, q.sizes[2], k.sizes[2], *state


@kernel("aten::_scaled_dot_product_efficient_attention")
def efficient(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    bias: Tensor | None,
    /,
    compute_log_sumexp: bool,
    dropout_p: float,
    is_causal: bool,
    scale: float | None,
) -> tuple[Any, ...]:
    _require_no_dropout(dropout_p)
    result, log_sums = attend_and_sum(q, k, v, bias, is_causal, scale)
    padded = np.pad(log_sums, [(0, 0), (0, 0), (0, -q.sizes[2] % _ALIGNMENT)])[..., : None if compute_log_sumexp else 0]
    return by_position(cast(result, q.dtype)), laid_out(cast(padded, DType.FLOAT32)), *_seeds()


@kernel("aten::_scaled_dot_product_cudnn_attention")
def cudnn(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, /, *settings: Any) -> tuple[Any, ...]:
    _, dropout_p, is_causal, _, scale = settings
    _require_no_dropout(dropout_p)
    result, log_sums = attend_and_sum(q, k, v, bias, is_causal, scale)
    sums = laid_out(cast(log_sums[..., None], DType.FLOAT32))
    return _like_query(result, q), sums, None, None, q.sizes[2], k.sizes[2], *_seeds(), None


# The seeds that the forward kernels return lie on the CPU, so these follow the gradient alone.
@kernel("aten::_scaled_dot_product_flash_attention_backward", device=Placement.FIRST)
def flash_backward(*arguments: Any) -> tuple[Tensor, ...]:
    dropout_p, is_causal, _, _, scale = arguments[10:]
    return _like_operands(arguments[:6], None, dropout_p, is_causal, scale)


@kernel("aten::_scaled_dot_product_cudnn_attention_backward", device=Placement.FIRST)
def cudnn_backward(*arguments: Any) -> tuple[Tensor, ...]:
    return _like_operands(arguments[:6], arguments[8], *arguments[13:])


def _like_operands(saved: tuple[Any, ...], bias: Tensor | None, dropout_p: float, *settings: Any) -> tuple[Tensor, ...]:
    _require_no_dropout(dropout_p)
    return tuple(map(_like_query, attention_gradients(saved, bias, *settings), saved[1:4]))


@kernel("aten::_scaled_dot_product_efficient_attention_backward", device=Placement.FIRST)
def efficient_backward(*arguments: Any) -> tuple[Array | Tensor | None, ...]:
    bias, (dropout_p, wanted, is_causal, scale) = arguments[4], arguments[9:]
    _require_no_dropout(dropout_p)
    *gradients, of_scores = attention_gradients((*arguments[:4], *arguments[5:7]), bias, is_causal, scale)
    of_bias = finished(sum_to_size(Tensor.of(of_scores), list(bias.sizes)).array, bias) if bias and wanted[3] else None
    return *(by_position(cast(each, arguments[1].dtype)) for each in gradients), of_bias
