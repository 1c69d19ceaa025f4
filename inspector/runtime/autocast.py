"""What an autocast block does to the arguments of the operators inside it."""

import math
from collections.abc import Sequence
from enum import Enum
from typing import Any

from inspector.ir.dtypes import DType
from inspector.ir.tensor import Tensor
from inspector.ir.values import tensors_in


class Policy(Enum):
    LOWER = "runs in the block's dtype"
    WIDEN = "runs in float32"
    PROMOTE = "runs in float32 if any argument has it"


def _all(policy: Policy, names: str) -> dict[str, Policy]:
    return dict.fromkeys((f"aten::{name}" for name in names.split()), policy)


_SHARED = _all(
    Policy.LOWER,
    "conv1d conv2d conv3d conv_tbc conv_transpose1d conv_transpose2d conv_transpose3d "
    "mm bmm addmm addbmm baddbmm matmul linear linalg_vecdot prelu scaled_dot_product_attention",
) | _all(
    Policy.WIDEN,
    "prod cdist kl_div mse_loss l1_loss smooth_l1_loss huber_loss nll_loss nll_loss2d cross_entropy_loss "
    "binary_cross_entropy binary_cross_entropy_with_logits cosine_embedding_loss hinge_embedding_loss "
    "margin_ranking_loss multi_margin_loss multilabel_margin_loss poisson_nll_loss soft_margin_loss "
    "triplet_margin_loss",
)
_CPU = (
    _all(
        Policy.LOWER,
        "_addmm_activation _native_multi_head_attention tensordot "
        "lstm rnn_tanh rnn_relu rnn_tanh_cell rnn_relu_cell mkldnn_rnn_layer linalg_matmul",
    )
    | _all(
        Policy.WIDEN,
        "avg_pool3d max_pool3d adaptive_avg_pool3d adaptive_max_pool3d max_unpool2d max_unpool3d "
        "grid_sampler grid_sampler_2d grid_sampler_3d trace quantile nanquantile polar view_as_complex stft "
        "reflection_pad1d reflection_pad2d replication_pad1d replication_pad2d replication_pad3d "
        "fft_fft fft_fft2 fft_fftn fft_ifft fft_ifft2 fft_ifftn fft_rfft fft_rfft2 fft_rfftn "
        "fft_irfft fft_irfft2 fft_irfftn fft_hfft fft_ihfft fake_quantize_per_tensor_affine ctc_loss "
        "inverse pinverse cholesky qr svd linalg_inv linalg_inv_ex linalg_solve linalg_cholesky linalg_cholesky_ex "
        "linalg_qr linalg_svd linalg_svdvals linalg_eig linalg_eigh linalg_eigvals linalg_eigvalsh linalg_lstsq",
    )
    | _all(Policy.PROMOTE, "index_copy")
)
_CUDA = (
    _all(
        Policy.LOWER,
        "convolution _convolution addmv addr mv einsum linalg_multi_dot lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell "
        "lstm gru rnn_tanh rnn_relu",
    )
    | _all(
        Policy.WIDEN,
        "acos asin cosh sinh tan erfinv exp expm1 log log10 log2 log1p reciprocal rsqrt pow softplus logsumexp "
        "layer_norm native_layer_norm rms_norm group_norm cosine_similarity dist pdist renorm "
        "softmax log_softmax sum cumsum cumprod norm linalg_vector_norm linalg_matrix_norm "
        "upsample_nearest1d upsample_nearest2d upsample_nearest3d upsample_linear1d upsample_bilinear2d "
        "upsample_trilinear3d upsample_bicubic2d _upsample_bilinear2d_aa _upsample_bicubic2d_aa "
        "_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d",
    )
    | _all(Policy.PROMOTE, "addcdiv addcmul atan2 bilinear cross dot vdot grid_sampler index_put tensordot scatter_add")
)
_POLICIES = {"cpu": _SHARED | _CPU, "cuda": _SHARED | _CUDA}


def autocast_arguments(kind: str, arguments: Sequence[Any], device: str, dtype: DType) -> Sequence[Any]:
    """Products run in `dtype` and delicate operators in float32. Devices other than the CPU follow CUDA's lists."""
    inner = _inner_operator(kind, arguments) if device == "cpu" else kind
    policy = _POLICIES.get(device, _POLICIES["cuda"]).get(inner)
    if policy is None:
        return arguments
    eligible = [
        tensor
        for tensor in tensors_in(arguments)
        if tensor.dtype.is_floating and tensor.dtype is not DType.FLOAT64 and tensor.device.kind == device
    ]
    if policy is Policy.WIDEN or (policy is Policy.PROMOTE and any(t.dtype is DType.FLOAT32 for t in eligible)):
        dtype = DType.FLOAT32

    def cast(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(cast, value))
        if not isinstance(value, Tensor) or value not in eligible or value.dtype is dtype:
            return value
        return Tensor.of(value.array.astype(dtype.numpy), value.device)

    return list(map(cast, arguments))


def _inner_operator(kind: str, arguments: Sequence[Any]) -> str:
    """Some operators are on no list, but PyTorch builds them from one that is."""
    if kind == "aten::pad" and arguments[2] in ("reflect", "replicate"):
        return f"aten::{'reflection' if arguments[2] == 'reflect' else 'replication'}_pad{len(arguments[1]) // 2}d"
    if kind == "aten::tensordot":
        operands = zip(arguments[:2], arguments[2:4], strict=True)
        is_one_number = all(x.numel == math.prod(x.sizes[dim] for dim in contracted) for x, contracted in operands)
        return "aten::dot" if is_one_number else kind
    if kind == "aten::einsum":
        terms, arrow, kept = arguments[0].partition("->")
        letters = [letter for term in terms.split(",") for letter in set(term) if letter.isalpha()]
        is_contraction = any(letters.count(letter) > 1 and not (arrow and letter in kept) for letter in letters)
        return "aten::bmm" if is_contraction else kind
    return kind
