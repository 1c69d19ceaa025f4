"""Interpolation, padding, sampling and shuffling against PyTorch."""

import pytest
import torch

from tests.oracle.layers import agree, assert_close, ours, randn
from tests.runtime.nn.calling import call

LAYOUTS = pytest.mark.parametrize("last", [False, True])
MODES = [
    *((mode, dims, None, False) for mode in ("nearest", "nearest-exact", "area") for dims in (1, 2, 3)),
    *(
        (mode, dims, corners, False)
        for dims, mode in enumerate(("linear", "bilinear", "trilinear"), 1)
        for corners in (False, True)
    ),
    *(("bicubic", 2, corners, False) for corners in (False, True)),
    *((mode, 2, corners, True) for mode in ("bilinear", "bicubic") for corners in (False, True)),
    ("lanczos", 2, False, True),
]


@LAYOUTS
@pytest.mark.parametrize(("mode", "dims", "corners", "antialias"), MODES)
@pytest.mark.parametrize("amount", [1, 3, 7, 16, 0.4, 1.7, 2.0])
@pytest.mark.parametrize("recompute", [None, True])
def test_interpolate(last, mode, dims, corners, antialias, amount, recompute):
    x = randn(2, 4, *(7, 10, 5)[:dims], last=last and dims > 1)
    size, factor, recompute = (amount, None, None) if isinstance(amount, int) else (None, amount, recompute)
    arguments = size, factor, mode, corners, recompute, antialias
    expected = torch.nn.functional.interpolate(x, *arguments)
    assert_close(call("__interpolate", ours(x), *arguments), expected, strides=dims < 3 or mode != "area")


def test_upsample_overloads():
    x = randn(1, 2, 5, 6)
    agree("upsample_nearest2d.vec", x, None, [1.5, 2.5])
    agree("upsample_nearest1d", x[0], [9], 1.6)
    agree("upsample_bilinear2d.vec", x.half(), [3, 8], False, None)
    agree("upsample_bicubic2d", x.double(), [8, 9], False, 1.7, 1.6)
    agree("upsample_trilinear3d", x[None], [3, 8, 9], False, 1.9, 1.7, 1.6)


@LAYOUTS
@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular"])
@pytest.mark.parametrize("amounts", [[1, 2], [2, 0, 1, 3], [-1, 2, 3, -2], [1, 1, 0, 2, 2, 1]])
def test_pad(last, mode, amounts):
    x = randn(2, 3, *(5, 6, 4)[: len(amounts) // 2], last=last and len(amounts) > 2)
    agree("pad", x, amounts, mode)
    agree("pad", x[0].contiguous(), amounts, mode)


@pytest.mark.parametrize(("dims", "mode"), [(2, 0), (2, 1), (2, 2), (3, 0), (3, 1)])
@pytest.mark.parametrize("padding", [0, 1, 2])
@pytest.mark.parametrize("corners", [False, True])
def test_grid_sampler(dims, mode, padding, corners):
    agree(
        "grid_sampler", randn(2, 3, *(5, 6, 1)[:dims]), randn(2, *(4, 3, 2)[:dims], dims) * 1.5, mode, padding, corners
    )
    agree("affine_grid_generator", randn(2, dims, dims + 1), [2, 3, *(4, 3, 1)[:dims]], corners)


@LAYOUTS
def test_shuffles(last):
    x = randn(2, 8, 4, 6, last=last)
    for name in ("pixel_shuffle", "pixel_unshuffle", "channel_shuffle"):
        agree(name, x, 2)
    agree("im2col", x, [2, 3], [2, 1], [1, 0], [1, 2])
    agree("col2im", randn(2, 12, 8), [4, 6], [2, 3], [2, 1], [1, 0], [1, 2])


@pytest.mark.parametrize("name", ["upsample_bilinear2d", "_upsample_bilinear2d_aa", "_upsample_bicubic2d_aa"])
@pytest.mark.parametrize("size", [[5, 9], [31, 40]])
def test_resizing_eight_bit_images(name, size):
    agree(name, (randn(1, 3, 17, 23).sigmoid() * 256).to(torch.uint8), size, False)
