"""Running one operator here and in PyTorch on the same arguments."""

import numpy as np
import torch

from inspector.ir.dtypes import DType
from inspector.ir.tensor import PerChannel, PerTensor, Storage, Tensor
from tests.runtime.nn.calling import call, full_name

torch.set_num_threads(1)
NUMBERS = torch.Generator()
_TOLERANCES = {torch.float16: 4e-3, torch.bfloat16: 3e-2, torch.float64: 1e-10}


def randn(*sizes, dtype=torch.float32, last=False):
    x = torch.randn(sizes, generator=NUMBERS).to(dtype)
    return x.movedim(1, -1).contiguous().movedim(-1, 1) if last else x


def our_dtype(dtype):
    return DType[str(dtype).removeprefix("torch.").upper()]


def ours(value):
    if isinstance(value, list | tuple):
        return [ours(item) for item in value]
    if isinstance(value, torch.dtype):
        return our_dtype(value).code
    if not isinstance(value, torch.Tensor):
        return value
    data = torch.empty(0, dtype=torch.uint8).set_(value.untyped_storage()).numpy().copy()
    tensor = Tensor(Storage(data), value.storage_offset(), tuple(value.shape), value.stride(), our_dtype(value.dtype))
    if value.is_quantized and value.qscheme() == torch.per_tensor_affine:
        tensor.quantizer = PerTensor(value.q_scale(), value.q_zero_point())
    elif value.is_quantized:
        scales, zero_points = value.q_per_channel_scales().numpy(), value.q_per_channel_zero_points().numpy()
        tensor.quantizer = PerChannel(scales, zero_points, value.q_per_channel_axis())
    return tensor


def torch_operator(name):
    namespace, rest = full_name(name).split("::")
    packet, overload = rest.split(".")
    return getattr(getattr(getattr(torch.ops, namespace), packet), overload)


def both(name, *given, context=None, **named):
    """Our result, then PyTorch's."""
    result = call(name, *ours(given), context=context, **{key: ours(value) for key, value in named.items()})
    return result, torch_operator(name)(*given, **named)


def assert_like(result, expected, strides=True):
    """The same dtype, sizes and, on axes that are stepped along, strides."""
    assert (result.dtype, result.sizes) == (our_dtype(expected.dtype), tuple(expected.shape))
    if strides and result.numel:
        assert [s for s, n in zip(result.strides, result.sizes, strict=True) if n > 1] == [
            s for s, n in zip(expected.stride(), expected.shape, strict=True) if n > 1
        ]


def assert_close(result, expected, strides=True):
    if isinstance(expected, list | tuple):
        for part, wanted in zip(result, expected, strict=True):
            assert_close(part, wanted, strides)
    elif isinstance(expected, torch.Tensor):
        assert_like(result, expected, strides)
        tolerance = _TOLERANCES.get(expected.dtype, 2e-5)
        wanted = ours(expected.detach()).to_numpy().astype(np.float64)
        scale = max(np.abs(wanted[np.isfinite(wanted)]).max(initial=0), 1)
        np.testing.assert_allclose(result.to_numpy().astype(np.float64), wanted, tolerance, tolerance * scale)
    else:
        assert expected is None or result == expected


def agree(name, *given, strides=True, **named):
    assert_close(*both(name, *given, **named), strides)
