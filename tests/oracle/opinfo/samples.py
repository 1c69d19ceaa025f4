"""PyTorch's OpInfo samples, in each dtype and in several layouts."""

import contextlib
import warnings
from itertools import islice

import torch
from torch.testing._internal.common_methods_invocations import op_db

from tests.oracle.opinfo.replaying import Replay

INFOS = [info for info in op_db if info.supported_dtypes("cpu") and not info.name.startswith(("sparse", "jiterator"))]
DTYPES = (torch.float32, torch.float64, torch.float16, torch.bfloat16, torch.int64, torch.uint8, torch.bool)
SAMPLES = {torch.float32: 150}
OTHER_SAMPLES = 24
"""The most samples of one OpInfo in a dtype. Where it has more, they are picked at even steps."""


def _spread(samples, most):
    samples = list(islice(samples, 50 * most))
    return samples[:: -(-len(samples) // most) or 1]


def _channels_last(x):
    """The same values with dimension 1 innermost, which for a matrix is its transpose in memory."""
    if not isinstance(x, torch.Tensor) or x.layout != torch.strided or x.dim() < 2:
        return x
    dim = 1 if x.dim() > 2 else 0
    return x.movedim(dim, -1).contiguous().movedim(-1, dim)


def _calls(info):
    """Each sample as it is, and in float32 also with gaps, with permuted strides and in place."""
    supported = info.supported_dtypes("cpu")
    for dtype in [dtype for dtype in DTYPES if dtype in supported] or supported & {torch.complex64}:
        torch.manual_seed(0)
        samples = _spread(info.sample_inputs("cpu", dtype), SAMPLES.get(dtype, OTHER_SAMPLES))
        yield from ((info.op, sample) for sample in samples)
        if dtype is torch.float32:
            for sample in _spread(samples, OTHER_SAMPLES):
                with contextlib.suppress(RuntimeError):
                    yield info.op, sample.noncontiguous()
                yield info.op, sample.transform(_channels_last)
        if info.inplace_variant and dtype in (torch.float32, torch.int64):
            yield from ((info.inplace_variant, sample) for sample in _spread(samples, OTHER_SAMPLES))


def replay(info):
    """Run one OpInfo's samples, and those on which PyTorch is meant to raise."""
    mode = Replay()
    with warnings.catch_warnings(action="ignore"):
        for function, sample in _calls(info):
            mode.run(function, sample.input, *sample.args, **sample.kwargs)
        mode.expects_errors = True
        for error in info.error_inputs("cpu") if info.error_inputs_func else ():
            sample = error.sample_input
            mode.run(info.op, sample.input, *sample.args, **sample.kwargs)
    return mode
