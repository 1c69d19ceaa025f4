"""Operator families: the one table that says what sort of operator a node's kind names.

A row lists bare names, which hold in each of PyTorch's namespaces and for the in-place form too. An operator of any
other namespace is `OTHER` whatever it is called, since its name promises nothing.
"""

from enum import Enum, IntEnum, auto
from functools import cache


class Family(Enum):
    CONVOLUTION = auto()
    PRODUCT = auto()
    """Linear layers and matrix products."""
    EMBEDDING = auto()
    RECURRENT = auto()
    ATTENTION = auto()
    BATCH_NORM = auto()
    LAYER_NORM = auto()
    NORM = auto()
    """The other normalizing layers."""
    MAX_POOL = auto()
    AVERAGE_POOL = auto()
    RESIZE = auto()
    SOFTMAX = auto()
    ACTIVATION = auto()
    QUANTIZE = auto()
    DEQUANTIZE = auto()
    FAKE_QUANTIZE = auto()
    QPARAMS = auto()
    """Observers, and the operators that choose a scale and a zero point."""
    PACK = auto()
    """Packing, unpacking and reordering of weights."""
    CAST = auto()
    SHAPE = auto()
    """Views, copies and selections, which move elements and compute nothing."""
    UNINITIALIZED = auto()
    """The elements of the result are undefined."""
    MATH = auto()
    OTHER = auto()


class Precision(IntEnum):
    """Kinds of quantization, from the finest to the coarsest."""

    HALF = 1
    DYNAMIC = 2
    STATIC = 3


CONSTRUCTORS = frozenset({"prim::ListConstruct", "prim::TupleConstruct", "prim::DictConstruct"})
UNPACKERS = frozenset({"prim::ListUnpack", "prim::TupleUnpack"})

_QUANTIZED_NAMESPACES = frozenset({"quantized", "_quantized", "onednn"})
_NAMESPACES = _QUANTIZED_NAMESPACES | {
    *("aten", "prim", "prims", "inductor", "inspector", "higher_order", "quantized_decomposed", "torchao"),
    *("mkl", "mkldnn", "mkldnn_prepacked", "prepacked"),
}


def _names(text: str) -> frozenset[str]:
    """`#` stands for each of 1, 2 and 3."""
    return frozenset(name.replace("#", rank) for name in text.split() for rank in "123")


_TRANSPOSED = _names(
    "conv_transpose#d conv_transpose#d_dynamic slow_conv_transpose2d slow_conv_transpose3d "
    "cudnn_convolution_transpose _convolution_transpose_pointwise conv2d_transpose_clamp_run"
)
TRANSPOSED = frozenset(f"{namespace}::{name}" for namespace in _NAMESPACES for name in _TRANSPOSED)
"""The convolutions that are always transposed. `aten::convolution` says so in an argument."""

_DYNAMIC_CELLS = "quantized_lstm_cell_dynamic quantized_gru_cell_dynamic quantized_rnn_relu_cell_dynamic "
_DYNAMIC_CELLS += "quantized_rnn_tanh_cell_dynamic quantized_lstm quantized_gru"
_CHOOSING = (
    "_choose_qparams_per_tensor choose_qparams choose_qparams_symmetric choose_qparams_per_token choose_qparams_affine "
    "choose_qparams_per_token_asymmetric _choose_qparams_per_token_asymmetric_impl choose_qparams_optimized"
)
_HALF_PRODUCTS = (
    "linear_dynamic_fp16 linear_relu_dynamic_fp16 linear_dynamic_fp16_unpacked_weight fbgemm_linear_fp16_weight "
    "fbgemm_linear_fp16_weight_fp32_activation wrapped_fbgemm_linear_fp16_weight"
)
_HALF_PACKING = (
    "linear_prepack_fp16 linear_prepack_fp16_legacy linear_unpack_fp16 make_quantized_cell_params_fp16 "
    "fbgemm_pack_gemm_matrix_fp16 wrapped_fbgemm_pack_gemm_matrix_fp16"
)
_HALF = _names(f"{_HALF_PRODUCTS} {_HALF_PACKING} _saturate_weight_to_fp16")
_DYNAMIC = _names(
    f"{_DYNAMIC_CELLS} {_CHOOSING} linear_dynamic linear_relu_dynamic conv#d_dynamic conv_transpose#d_dynamic "
    "quantize_per_tensor_dynamic make_quantized_cell_params_dynamic"
)

_ROWS = {
    Family.CONVOLUTION: _TRANSPOSED
    | _names(
        "conv#d convolution _convolution _convolution_mode convolution_overrideable conv_tbc thnn_conv2d slow_conv3d "
        "slow_conv_dilated2d slow_conv_dilated3d _slow_conv2d_forward mkldnn_convolution cudnn_convolution "
        "cudnn_convolution_relu cudnn_convolution_add_relu conv#d_relu conv#d_dynamic conv2d_add conv2d_add_relu "
        "_convolution_pointwise qconv_pointwise qconv#d_pointwise conv2d_clamp_run conv2d_run"
    ),
    Family.PRODUCT: _names(
        f"{_HALF_PRODUCTS} linear bilinear matmul linalg_matmul mm bmm mv addmm addbmm baddbmm addmv einsum tensordot "
        "_addmm_activation _int_mm _scaled_mm _mm_plus_mm _weight_int8pack_mm _weight_int4pack_mm_for_cpu "
        "mkldnn_linear linear_relu linear_leaky_relu linear_tanh linear_dynamic linear_relu_dynamic "
        "_linear_pointwise _mkl_linear qlinear_pointwise linear_clamp_run"
    ),
    Family.EMBEDDING: _names(
        "embedding embedding_bag _embedding_bag _embedding_bag_forward_only embedding_byte embedding_4bit "
        "embedding_bag_byte embedding_bag_4bit embedding_bag_byte_rowwise_offsets embedding_bag_4bit_rowwise_offsets"
    ),
    Family.RECURRENT: _names(
        f"{_DYNAMIC_CELLS} lstm gru rnn_tanh rnn_relu lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell mkldnn_rnn_layer"
    ),
    Family.ATTENTION: _names(
        "scaled_dot_product_attention _scaled_dot_product_attention_math _scaled_dot_product_flash_attention "
        "_scaled_dot_product_flash_attention_for_cpu _scaled_dot_product_efficient_attention flex_attention "
        "_scaled_dot_product_cudnn_attention _native_multi_head_attention _transformer_encoder_layer_fwd"
    ),
    Family.BATCH_NORM: _names(
        "batch_norm native_batch_norm _batch_norm_impl_index _native_batch_norm_legit _batch_norm_no_update "
        "_native_batch_norm_legit_no_training _native_batch_norm_legit_functional _batch_norm_with_update "
        "_batch_norm_with_update_functional cudnn_batch_norm quantized_batch_norm batch_norm_relu batch_norm#d "
        "batch_norm#d_relu qbatch_norm2d"
    ),
    Family.LAYER_NORM: _names("layer_norm native_layer_norm MKLDNNLayerNorm"),
    Family.NORM: _names("group_norm native_group_norm instance_norm rms_norm _fused_rms_norm"),
    Family.MAX_POOL: _names(
        "max_pool#d max_pool#d_with_indices adaptive_max_pool#d quantized_max_pool#d fractional_max_pool2d "
        "fractional_max_pool3d max_unpool2d max_unpool3d mkldnn_max_pool2d mkldnn_max_pool3d "
        "_low_memory_max_pool_with_offsets"
    ),
    Family.AVERAGE_POOL: _names(
        "avg_pool#d adaptive_avg_pool#d _adaptive_avg_pool2d _adaptive_avg_pool3d mkldnn_adaptive_avg_pool2d"
    ),
    Family.RESIZE: _names(
        "upsample_nearest#d _upsample_nearest_exact#d upsample_linear1d upsample_bilinear2d upsample_trilinear3d "
        "upsample_bicubic2d _upsample_bilinear2d_aa _upsample_bicubic2d_aa __interpolate __upsample "
        "__upsample_nearest __upsample_bilinear"
    ),
    Family.SOFTMAX: _names(
        "softmax _softmax _safe_softmax _masked_softmax special_softmax log_softmax _log_softmax special_log_softmax"
    ),
    Family.ACTIVATION: _names(
        "relu relu6 leaky_relu prelu _prelu_kernel rrelu elu celu selu gelu silu mish glu sigmoid hardsigmoid "
        "log_sigmoid log_sigmoid_forward tanh hardtanh hardswish softplus threshold _add_relu add_relu mul_relu "
        "add_scalar_relu mul_scalar_relu MKLDNNHardSwish MKLDNNHardSigmoid MKLDNNHardTanh"
    ),
    Family.QUANTIZE: _names(
        "quantize_per_tensor quantize_per_channel quantize_per_tensor_dynamic quantize_per_channel_group "
        "quantize_per_token quantize_affine _saturate_weight_to_fp16 _make_per_tensor_quantized_tensor "
        "_make_per_channel_quantized_tensor"
    ),
    Family.DEQUANTIZE: _names(
        "dequantize dequantize_per_tensor dequantize_per_channel dequantize_per_channel_group dequantize_per_token "
        "dequantize_affine"
    ),
    Family.FAKE_QUANTIZE: _names(
        "fake_quantize_per_tensor_affine fake_quantize_per_channel_affine fake_quantize_per_tensor_affine_cachemask "
        "fake_quantize_per_channel_affine_cachemask _fake_quantize_per_tensor_affine_cachemask_tensor_qparams "
        "_fake_quantize_learnable_per_tensor_affine _fake_quantize_learnable_per_channel_affine "
        "fused_moving_avg_obs_fake_quant _fused_moving_avg_obs_fq_helper fake_quant_per_channel"
    ),
    Family.QPARAMS: _names(f"{_CHOOSING} observe"),
    Family.PACK: _names(
        f"{_HALF_PACKING} linear_prepack linear_unpack conv_prepack conv_unpack conv#d_prepack conv#d_unpack "
        "conv_transpose#d_prepack conv_transpose#d_unpack embedding_bag_prepack embedding_bag_unpack "
        "embedding_bag_byte_prepack embedding_bag_byte_unpack embedding_bag_4bit_prepack embedding_bag_4bit_unpack "
        "make_quantized_cell_params make_quantized_cell_params_dynamic qconv_prepack qlinear_prepack "
        "linear_clamp_prepack conv2d_clamp_prepack conv2d_transpose_clamp_prepack _reorder_convolution_weight "
        "_reorder_convolution_transpose_weight _reorder_linear_weight _reorder_mkldnn_rnn_layer_weight "
        "_mkl_reorder_linear_weight mkldnn_reorder_conv2d_weight mkldnn_reorder_conv3d_weight"
    ),
    Family.CAST: _names("to _to_copy type_as convert_element_type"),
    Family.SHAPE: _names(
        "view view_as view_copy _unsafe_view reshape reshape_as flatten unflatten permute permute_copy transpose "
        "transpose_copy t t_copy squeeze squeeze_copy unsqueeze unsqueeze_copy expand expand_as expand_copy contiguous "
        "cat concat concatenate stack chunk split split_copy split_with_sizes split_with_sizes_copy unbind slice "
        "slice_copy slice_scatter select select_copy select_scatter narrow narrow_copy index index_select index_put "
        "index_add index_copy index_fill gather roll flip repeat repeat_interleave pad constant_pad_nd "
        "reflection_pad#d replication_pad#d clone copy detach detach_copy alias alias_copy as_strided "
        "broadcast_in_dim collapse_view split_dim view_of rev inductor_force_stride_order"
    ),
    Family.UNINITIALIZED: _names(
        "empty empty_like empty_strided empty_permuted empty_quantized new_empty new_empty_strided resize resize_as "
        "_empty_affine_quantized _empty_per_channel_affine_quantized _resize_output _make_dep_token"
    ),
    Family.MATH: _names(
        "add sub rsub mul div multiply divide subtract addcmul addcdiv fma add_scalar mul_scalar floor floor_divide "
        "floordiv neg abs exp log log2 log10 log1p logsumexp pow sqrt rsqrt square reciprocal sum mean var var_mean "
        "std std_mean max min maximum minimum amax amin argmax argmin argsort clamp clamp_min clamp_max sin cos sinh "
        "cosh where masked_fill fill zero erf erfc cumsum lerp norm linalg_vector_norm"
    ),
}
FAMILIES = {name: family for family, names in _ROWS.items() for name in names}
"""By bare name."""

GRID_FAMILIES = (Family.QUANTIZE, Family.DEQUANTIZE, Family.FAKE_QUANTIZE)


def short_name(kind: str) -> str:
    """Without the namespace, where the name says enough: `conv2d`, `quantize_per_tensor`, but `quantized::add`."""
    namespace, _, name = kind.partition("::")
    return name if namespace in ("aten", "prim", "inspector", "quantized_decomposed", "torchao") else kind


@cache
def family_of(kind: str) -> Family:
    namespace, _, name = kind.partition("::")
    if namespace not in _NAMESPACES:
        return Family.OTHER
    return FAMILIES.get(name) or FAMILIES.get(name.removesuffix("_"), Family.OTHER)


@cache
def precision_of(kind: str) -> Precision | None:
    """The quantization that an operator belongs to, if it quantizes or works on quantized values."""
    namespace, _, name = kind.partition("::")
    if namespace not in _NAMESPACES:
        return None
    if name in _HALF:
        return Precision.HALF
    if name in _DYNAMIC:
        return Precision.DYNAMIC
    return Precision.STATIC if namespace in _QUANTIZED_NAMESPACES or family_of(kind) in GRID_FAMILIES else None
