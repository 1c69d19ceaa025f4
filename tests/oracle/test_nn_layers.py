"""Norms, products, attention, embeddings and losses against PyTorch."""

import pytest
import torch

from tests.oracle.layers import agree, assert_close, both, ours, randn, torch_operator
from tests.runtime.nn.calling import call

DTYPES = pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.float16, torch.bfloat16])
ACTIVATIONS = (
    "relu relu6 hardtanh hardswish hardsigmoid leaky_relu elu selu celu gelu silu mish softplus log_sigmoid "
    "hardshrink softshrink rrelu"
)


@DTYPES
@pytest.mark.parametrize("name", ACTIVATIONS.split())
def test_activations(name, dtype):
    agree(name, randn(2, 3, 4, 5, dtype=dtype, last=True) * 4)
    agree(name, randn(dtype=dtype))
    agree(name, torch.tensor([torch.nan, 0, -90, 90], dtype=dtype))


@DTYPES
def test_activations_with_arguments(dtype):
    x = randn(2, 4, 3, dtype=dtype)
    agree("gelu", x, approximate="tanh")
    agree("prelu", x, randn(4, dtype=dtype))
    agree("glu", x, 1)
    agree("threshold", x, 0.25, -7)
    for name in ("softmax.int", "log_softmax.int", "_safe_softmax"):
        agree(name, x.transpose(0, 2), 1)
        agree(name, x, -1, torch.float64)
    agree("_softmax", x, 0, False)


def test_add_relu():
    agree("_add_relu.Tensor", randn(2, 3, 4, 5, last=True), randn(3, 1, 1), alpha=2)
    agree("_add_relu.Scalar", randn(5), 0.5)


@DTYPES
@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("sizes", [(5, 3), (2, 3, 4), (2, 3, 4, 5)])
@pytest.mark.parametrize("name", ["batch_norm", "native_batch_norm", "_native_batch_norm_legit", "instance_norm"])
def test_batch_norm_and_its_running_statistics(name, sizes, training, dtype):
    if name == "instance_norm" and len(sizes) == 2:
        sizes = (*sizes, 6)  # The variance of two numbers has few digits in half precision.
    x = randn(*sizes, dtype=dtype, last=len(sizes) == 4)
    tensors = [x, *(randn(3, dtype=dtype).abs() + 0.5 for _ in range(4))]
    rest = [training, 0.25, 1e-3, *[False] * ("native" not in name)]
    mine = ours(tensors)
    assert_close(call(name, *mine, *rest), torch_operator(name)(*tensors, *rest))
    assert_close(mine, tensors)


def test_other_spellings_of_batch_norm():
    x, statistics = randn(2, 3, 4), [randn(3), randn(3).abs()]
    agree("_native_batch_norm_legit.no_stats", x, None, None, True, 0.1, 1e-5)
    agree("_native_batch_norm_legit_no_training", x, randn(3), None, *statistics, 0.1, 1e-5)
    agree("_native_batch_norm_legit_functional", x, None, randn(3), *statistics, True, 0.1, 1e-5)
    for name in ("no_update", "with_update", "with_update_functional"):
        agree(f"_batch_norm_{name}", x, randn(3), randn(3), *statistics, 0.1, 1e-5)
    agree("batch_norm", x.bfloat16(), randn(3), randn(3), *statistics, False, 0.1, 1e-5, False)


@DTYPES
def test_norms_of_one_sample(dtype):
    x, weight, bias = randn(2, 6, 3, 4, dtype=dtype, last=True), randn(3, 4, dtype=dtype), randn(3, 4, dtype=dtype)
    agree("layer_norm", x, [3, 4], weight, bias)
    agree("native_layer_norm", x, [4], None, None, 1e-5)
    agree("rms_norm", x * 1e-3, [3, 4], weight)
    agree("group_norm", x, 3, randn(6, dtype=dtype), randn(6, dtype=dtype))
    agree("native_group_norm", x.contiguous(), None, None, 2, 6, 12, 2, 1e-5)
    agree("_weight_norm", x.contiguous(), randn(1, 1, 3, 1, dtype=dtype), 2)
    agree("_weight_norm_interface", x.contiguous(), randn(2, 1, 1, 1, dtype=dtype), 0)


@pytest.mark.parametrize("left", [(4,), (3, 4), (2, 3, 4), (5, 1, 3, 4)])
@pytest.mark.parametrize("right", [(4,), (4, 6), (2, 4, 6)])
def test_matmul(left, right):
    agree("matmul", randn(*left), randn(*right), strides=len(left) > 2 or len(right) < 3)


@DTYPES
def test_products(dtype):
    def r(*sizes):
        return randn(*sizes, dtype=dtype)

    agree("linear", r(2, 3, 4), r(5, 4), r(5))
    agree("linear", r(4), r(4))
    agree("addmm", r(5), r(3, 4), r(4, 5), beta=2, alpha=0.5)
    agree("addmm", r(5) * torch.nan, r(3, 4), r(4, 5), beta=0)
    agree("baddbmm", r(3, 1), r(2, 3, 4), r(2, 4, 5))
    agree("addbmm", r(3, 5), r(2, 3, 4), r(2, 4, 5))
    agree("addmv", r(3), r(3, 4), r(4))
    agree("tensordot", r(2, 3, 4), r(4, 1, 5), [1, -1], [1, 0])
    agree("bilinear", r(2, 3), r(2, 4), r(5, 3, 4), r(5))
    agree("_trilinear", r(2, 3), r(5, 3, 4), r(2, 4), [1, 3], [0], [1, 2], [2, 3])
    agree("addr", r(4), r(3), r(4), alpha=2)
    agree("outer", r(3), r(4))


@pytest.mark.parametrize(
    ("equation", "all_sizes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("bhqk, bkhd -> bqhd", [(2, 3, 4, 6), (2, 6, 3, 5)]),
        ("ij,jk->ki", [(2, 3), (3, 4)]),
        ("...ij,jA", [(2, 3, 4), (4, 5)]),
        ("...i,...i->", [(2, 1, 4), (3, 4)]),
        ("iij->ji", [(3, 3, 2)]),
        ("ii", [(3, 3)]),
        ("i,j,ij->", [(2,), (3,), (2, 3)]),
    ],
)
def test_einsum(equation, all_sizes):
    agree("einsum", equation, [randn(*sizes) for sizes in all_sizes])


@pytest.mark.parametrize("p", [0, 0.5, 1, 2, torch.inf])
def test_distances(p):
    agree("cdist", randn(2, 3, 4), randn(5, 4), p)
    agree("pdist", randn(5, 4), p)
    agree("pairwise_distance", randn(5, 4), randn(4), p)
    agree("cosine_similarity", randn(5, 4), randn(1, 4))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("mask", ["none", "causal", "bool", "float"])
def test_attention(mask, dtype):
    query, key, value = (randn(2, length, 4, 8, dtype=dtype).transpose(1, 2) for length in (5, 6, 6))
    allowed = (randn(5, 6) > 0).index_fill(0, torch.tensor(1), False)
    additive = randn(2, 1, 5, 6, dtype=dtype).masked_fill(~allowed, -torch.inf)
    options = {"attn_mask": {"bool": allowed, "float": additive}.get(mask), "is_causal": mask == "causal"}
    agree("scaled_dot_product_attention", query, key, value, **options)
    agree("scaled_dot_product_attention", query.contiguous(), key, value, scale=0.3, **options)
    agree("scaled_dot_product_attention", query, key, value[..., :3], **options)
    agree("scaled_dot_product_attention", query, key[:, :2], value[:, :2], enable_gqa=True, **options)
    if mask != "bool":
        agree("_scaled_dot_product_flash_attention_for_cpu", query, key, value, **options)


@pytest.mark.parametrize("mask_type", [None, 0, 1, 2])
@pytest.mark.parametrize("norm_first", [False, True])
def test_transformer_fast_path(mask_type, norm_first):
    x, weights = randn(3, 5, 8), [randn(24, 8), randn(24), randn(8, 8), randn(8)]
    mask = None if mask_type is None else randn(*[(5, 5), (3, 5), (3, 2, 5, 5)][mask_type]) > 0.5
    if mask is not None:
        mask[..., 0] = False
    agree("_native_multi_head_attention", x, x, x, 8, 2, *weights, mask, True, norm_first, mask_type)
    rest = [*(randn(8) for _ in range(4)), randn(6, 8), randn(6), randn(8, 6), randn(8)]
    agree("_transformer_encoder_layer_fwd", x, 8, 2, *weights, norm_first, norm_first, 1e-5, *rest, mask, mask_type)


@pytest.mark.parametrize("mode", [0, 1, 2])
@pytest.mark.parametrize("last", [False, True])
def test_embeddings(mode, last):
    table, indices, offsets = randn(6, 3), torch.tensor([1, 5, 2, 2, 0, 1, 3]), torch.tensor([0, 3, 3, 4, 7])
    agree("embedding", table, indices[:6].view(2, 3))
    factors = None if mode else randn(7)
    mine, theirs = both("embedding_bag.padding_idx", table, indices, offsets, False, mode, False, factors, last, 2)
    assert_close(mine[0], theirs[0])


@pytest.mark.parametrize("reduction", [0, 1, 2])
def test_losses(reduction):
    x, target, weight = randn(4, 3, 2), randn(4, 3, 2), randn(3).abs()
    for name in ("mse_loss", "l1_loss", "smooth_l1_loss", "huber_loss", "soft_margin_loss"):
        agree(name, x, target, reduction)
    agree("hinge_embedding_loss", x, target.sign(), 0.5, reduction)
    agree("poisson_nll_loss", x, target.abs() * 3, True, True, 1e-8, reduction)
    agree("kl_div", x, target.relu(), reduction)
    agree("binary_cross_entropy", x.sigmoid(), target.sigmoid(), randn(2), reduction)
    agree("binary_cross_entropy_with_logits", x, target.sigmoid(), randn(2), randn(3, 1), reduction)
    classes = target.argmax(1)
    agree("nll_loss_nd", x, classes, weight, reduction, 1)
    agree("nll_loss_forward", x[..., 0], classes[:, 0], weight, reduction, 1)
    agree("nll_loss_forward", x[0, :, 0], classes[0, 0], None, reduction, -100)
    for smoothing in (0, 0.2):
        agree("cross_entropy_loss", x, classes, weight, reduction, 1, smoothing)
        agree("cross_entropy_loss", x, target.softmax(1), weight, reduction, -100, smoothing)
