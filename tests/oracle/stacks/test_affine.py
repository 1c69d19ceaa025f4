"""Our kernels for torchao's operators give its very bits."""

import pytest
import torch
import torchao  # noqa: F401 (it registers the operators)

from inspector.bridge.operators import our_schema
from inspector.bridge.values import Exchange
from inspector.formats.export.building import bound
from inspector.runtime.operators import operator_for
from inspector.runtime.running import RunSettings

ops = torch.ops.torchao


def both(operator, *arguments):
    theirs, exchange, schema = operator.default(*arguments), Exchange(), our_schema(operator.default)
    ours = operator_for(schema)(bound(schema, exchange.ours(list(arguments)), {}), RunSettings().context())
    ours = exchange.theirs(ours)
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
    return theirs


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("mapping", ["SYMMETRIC", "SYMMETRIC_NO_CLIPPING_ERR", "ASYMMETRIC"])
@pytest.mark.parametrize("block", [(1, 1, 64), (1, 1, 16), (4, 6, 64), (2, 3, 1), (4, 1, 8)])
@pytest.mark.parametrize(
    ("target", "low", "high"), [(torch.int8, None, None), (torch.int8, -8, 7), (torch.int16, -300, 900)]
)
def test_choosing_quantizing_and_dequantizing(dtype, mapping, block, target, low, high):
    x = (torch.randn(4, 6, 64) * 3 + 1).to(dtype)
    x[0, 0] = 0
    for settings in ((None, None, None, False), (1e-3, torch.float32, torch.int32, True)):
        scale, zero_point = both(ops.choose_qparams_affine, x, mapping, list(block), target, low, high, *settings)
        integers = both(ops.quantize_affine, x * 1.25, list(block), scale, zero_point, target, low, high)
        for offsets in (zero_point, None):
            both(ops.dequantize_affine, integers, list(block), scale, offsets, target, low, high, dtype)
