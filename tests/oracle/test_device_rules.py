"""The device rule of every operator with several tensors, against fake CUDA tensors and real MKLDNN ones."""

import contextlib
import warnings
from fnmatch import fnmatchcase

import pytest
import torch

from inspector.errors import RunError
from inspector.ir.device import MKLDNN
from inspector.ir.schema_table import schema_named
from inspector.runtime.context import Context
from inspector.runtime.operators import operator_for
from tests.oracle.opinfo.conversion import Converter, all_arguments
from tests.oracle.opinfo.placing import RAISES, Placing, on_fake_gpu
from tests.oracle.opinfo.samples import INFOS

# Where fake tensors do not do what the real kernels do. `test_real_gpu.py` has no such lists.
FAKES_TAKE_ANYTHING = "*conv* index.* index_put* _unsafe_index_put.* copy.out prims::cat.*"
FAKES_TAKE_ANYTHING += " _unsafe_masked_index_put_accumulate.* slice_scatter.out native_dropout_backward.out"
"""Their stand-ins for these look at one argument's device alone."""
FAKES_TAKE_RANK_0 = "addcdiv.* addcmul.* lerp.* masked_fill.* masked_scatter.* index_fill.* embedding.* put.* set_.*"
FAKES_TAKE_RANK_0 += " *out *_backward.default rrelu_with_noise_functional.* prims::igamma*"
"""They let a rank-0 CPU tensor in wherever no check is generated, but these kernels check by hand, or write to it."""
FAKES_REFUSE = "*index* *_scatter.* fill* rrelu_with_noise_backward.out native_dropout_backward.out prims::pow.* mkl::*"
"""They know only some of the operators that move indices, or copy from any device."""


def is_excused(name, split, theirs):
    patterns = (
        FAKES_REFUSE if theirs == RAISES else f"{FAKES_TAKE_ANYTHING} {FAKES_TAKE_RANK_0 if 'c0' in split else ''}"
    )
    return any(fnmatchcase(name, pattern) for pattern in patterns.split())


def test_every_split_between_cuda_and_the_cpu():
    mode = Placing(on_fake_gpu)
    mode.run(INFOS)
    print(
        f"{mode.tried.total():,} splits of {len(mode.tried)} overloads, of which {len(mode.disagreements)} are excused"
    )
    assert len(mode.tried) > 800
    assert {call: found for call, found in mode.disagreements.items() if not is_excused(*call, found[0])} == {}


IMAGE, CHANNELS, aten = torch.rand(2, 3, 4, 4), torch.rand(3), torch.ops.aten


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (aten.conv2d.default, [IMAGE, torch.rand(3, 3, 1, 1), CHANNELS]),
        (aten.linear.default, [IMAGE, torch.rand(3, 4), CHANNELS]),
        (aten.batch_norm.default, [IMAGE, *[CHANNELS] * 4, False, 0.1, 1e-5, False]),
        (aten.prelu.default, [IMAGE, CHANNELS]),
        (aten.add.Tensor, [IMAGE, IMAGE]),
        (aten.mul.Tensor, [IMAGE, IMAGE]),
    ],
    ids=lambda each: getattr(each, "__name__", ""),
)
@pytest.mark.parametrize("converts", [lambda at: at == 0, lambda at: at > 0], ids=["the input", "the others"])
def test_mkldnn_is_a_layout(function, args, converts):
    schema, theirs, ours = schema_named(f"{function._schema.name}.{function._overloadname}"), RAISES, RAISES
    chosen = [at for at, x in enumerate(args) if torch.is_tensor(x) and converts(at)]
    with contextlib.suppress(RuntimeError), warnings.catch_warnings(action="ignore"):
        theirs = function(*(x.to_mkldnn() if at in chosen else x for at, x in enumerate(args))).is_mkldnn
    arguments = [Converter()(x) for x in all_arguments(schema, args, {})]
    for at in chosen:
        arguments[at].device = MKLDNN
    with contextlib.suppress(RunError):
        ours = operator_for(schema)(arguments, Context()).device == MKLDNN
    assert ours == theirs
