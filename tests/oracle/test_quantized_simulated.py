"""Fake quantization and the operators of exported quantized programs, bit for bit against PyTorch."""

import numpy as np
import pytest
import torch
import torch.ao.quantization.fx._decomposed

from tests.oracle.layers import assert_close, assert_like, both, ours, randn, torch_operator
from tests.runtime.nn.calling import call


def same(name, *given):
    results, expected = both(name, *given)
    pairs = zip(results, expected, strict=True) if isinstance(expected, tuple) else [(results, expected)]
    for result, wanted in pairs:
        assert_like(result, wanted)
        np.testing.assert_array_equal(result.array, wanted.numpy())
    return expected


def near_ties():
    return ((randn(40, 6, 8) * 70).round() + 0.5) * 0.0371


def test_fake_quantize():
    x, scales, zero_points = near_ties(), torch.full((6,), 0.0371), torch.arange(6, dtype=torch.int32)
    same("fake_quantize_per_tensor_affine", x, 0.0371, 3, -128, 127)
    same("fake_quantize_per_tensor_affine.tensor_qparams", x, scales[:1], zero_points[3:4], -128, 127)
    same("fake_quantize_per_tensor_affine_cachemask", x, 0.0371, 3, -128, 127)
    same("fake_quantize_per_channel_affine", x, scales, zero_points, 1, -128, 127)


@pytest.mark.parametrize("real", [torch.float32, torch.float64])
@pytest.mark.parametrize(
    ("kind", "sizes", "axis", "rest"),
    [("channel", (6,), [1], []), ("token", (40, 6, 1), [], []), ("channel_group", (240, 2), [], [4])],
)
def test_decomposed_with_many_scales(real, kind, sizes, axis, rest):
    x = near_ties().view(240, 8) if rest else near_ties()
    settings = torch.full(sizes, 0.0371, dtype=real), (randn(*sizes) * 9).long(), *axis, -127, 127, torch.int8
    integers = same(f"quantized_decomposed::quantize_per_{kind}", x, *settings, *rest)
    same(f"quantized_decomposed::dequantize_per_{kind}", integers, *settings, *rest, *[torch.float32] * (not axis))


def test_decomposed_per_tensor():
    x, limits = near_ties(), (0, 255, torch.uint8)
    integers = same("quantized_decomposed::quantize_per_tensor", x, 0.0371, 101, *limits)
    same("quantized_decomposed::dequantize_per_tensor", integers, 0.0371, 101, *limits)
    same("quantized_decomposed::choose_qparams_symmetric.tensor", x, -127, 127, 1e-7, torch.int8)
    chosen = same("quantized_decomposed::choose_qparams.tensor", x, 0, 255, 1e-7, torch.uint8)
    same("quantized_decomposed::quantize_per_tensor.tensor", x, *chosen, *limits)
    same("quantized_decomposed::choose_qparams_per_token_asymmetric", x, torch.int8)


@pytest.mark.parametrize("per_row", [False, True])
@pytest.mark.parametrize("symmetric", [False, True])
def test_observing_while_training(per_row, symmetric):
    on, name = torch.ones(1, dtype=torch.long), "fused_moving_avg_obs_fake_quant"
    ranges = [torch.empty(0) if per_row else torch.tensor(end) for end in (torch.inf, -torch.inf)]
    theirs = [on, on, *ranges, torch.ones(1), torch.zeros(1, dtype=torch.int32)]
    mine, settings = ours([each.clone() for each in theirs]), (0.1, -128, 127, 0, per_row, symmetric)
    for _ in range(3):
        x = randn(4, 30) + 0.5
        assert_close(call(name, ours(x), *mine, *settings), torch_operator(name)(x, *theirs, *settings))
        assert_close(mine, [each.clone() for each in theirs])
