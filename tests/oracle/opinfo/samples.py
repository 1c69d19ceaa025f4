"""PyTorch's OpInfo samples, in each dtype and in several layouts."""

import contextlib
import warnings
from itertools import islice

import torch
from torch import nn
from torch._prims.context import TorchRefsMode
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from torch.testing._internal.common_methods_invocations import op_db, python_ref_db

from tests.oracle.opinfo.replaying import Replay
from tests.oracle.opinfo.twins import Twins

INFOS = [info for info in op_db if info.supported_dtypes("cpu") and not info.name.startswith(("sparse", "jiterator"))]
DIFFERENTIABLE = [info for info in INFOS if info.supports_autograd]
REFERENCES = [info for info in python_ref_db if info.supported_dtypes("cpu")]
"""PyTorch's reference implementations, which are written in `prims::` operators."""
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


def few_samples(info, dtypes, most, **options):
    supported = info.supported_dtypes("cpu")
    others = {torch.complex64} if options else {torch.complex64, torch.int64}
    for dtype in [dtype for dtype in dtypes if dtype in supported] or supported & others:
        torch.manual_seed(0)
        yield from _spread(islice(info.sample_inputs("cpu", dtype, **options), 20 * most), most)


def replay_backward(info, mode=None, most=OTHER_SAMPLES):
    """The backward operators that autograd calls for one OpInfo's samples, also with channels-last inputs."""
    mode = mode or Replay(only="backward")
    with warnings.catch_warnings(action="ignore"):
        for sample in few_samples(info, (torch.float32, torch.float64, torch.bfloat16), most, requires_grad=True):
            for each in (sample, sample.transform(_channels_last)):
                each = each.transform(_trainable) if each is not sample else each
                mode.run_backward(info.op, each.input, *each.args, **each.kwargs)
    return mode


def _trainable(x):
    return x.detach().requires_grad_() if isinstance(x, torch.Tensor) and x.is_floating_point() else x


def replay_primitives(info, mode=None, most=6):
    mode = mode or Replay(only="prims::")
    with warnings.catch_warnings(action="ignore"):
        for sample in few_samples(info, (torch.float32, torch.int64), most):
            with TorchRefsMode():
                mode.run(info.op, sample.input, *sample.args, **sample.kwargs)
    return mode


def _replay_layers(mode):
    """The layers and internal operators that have no OpInfo."""
    torch.manual_seed(0)
    x, image, channels, aten = torch.randn(3, 2, 4), torch.rand(2, 3, 5, 5), torch.rand(3), torch.ops.aten
    for layer in (nn.LSTM(4, 5, proj_size=3), nn.GRU(4, 5), nn.RNN(4, 5), nn.RNN(4, 5, nonlinearity="relu")):
        mode.run(layer, x)
        mode.run(lambda layer: pad_packed_sequence(layer(pack_padded_sequence(x, [3, 1]))[0]), layer)
    for layer in (nn.LSTMCell(4, 5), nn.GRUCell(4, 5)):
        mode.run(layer, x[0])
    for name in ("nearest", "nearest-exact", "bilinear", "bicubic"):
        mode.run(aten.__interpolate.size_list, image, [3, 7], None, name, None, None, name == "bicubic")
        mode.run(functional.interpolate, image, scale_factor=1.5, mode=name, antialias=name == "bicubic")
    mode.run(functional.interpolate, image, (3, 4), mode="lanczos", antialias=True)
    mode.run(functional.affine_grid, torch.rand(2, 2, 3), image.shape, False)
    mode.run(functional.fold, torch.rand(2, 4, 9), 4, 2)
    mode.run(aten.scatter.reduce, x, 0, (x > 0).long(), x, reduce="multiply")
    mode.run(aten._batch_norm_no_update, image, *[channels] * 4, 0.1, 1e-5)
    mode.run(aten._batch_norm_with_update_functional, image, *[channels] * 4, 0.1, 1e-5)
    mode.run(aten._native_batch_norm_legit_functional, image, *[channels] * 4, True, 0.1, 1e-5)
    mode.run(aten.fake_quantize_per_channel_affine, image, channels / 9, channels.int(), 1, 0, 7)
    mode.run(aten.index_select_backward, x, [5, 2, 4], 0, torch.tensor([4, 0, 4]))
    mode.run(aten.value_selecting_reduction_backward, x[0], 0, x.argmax(0), x.shape, False)
    mode.run(aten.trace_backward, x.sum(), [2, 3])
    mode.run_backward(torch._weight_norm, x.clone().requires_grad_(), torch.rand(3, 1, 1, requires_grad=True), 0)


def replay_every_overload():
    """A few samples of each OpInfo, with their twins, and then what is left from its schema."""
    mode = Replay()
    mode.twins = Twins(mode.check, mode.calls)
    with warnings.catch_warnings(action="ignore"):
        for info in INFOS:
            for sample in few_samples(info, (torch.float32, torch.int64), 5):
                mode.run(info.op, sample.input, *sample.args, **sample.kwargs)
        for only, replay_one, others in (
            ("backward", replay_backward, DIFFERENTIABLE),
            ("prims::", replay_primitives, REFERENCES),
        ):
            mode.only = only
            for info in others:
                replay_one(info, mode, most=3)
        mode.only = ""
        _replay_layers(mode)
        mode.twins.from_schemas()
    return mode
