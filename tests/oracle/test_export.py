"""Programs exported by the installed PyTorch give eager's results, on the sample and on other inputs."""

import copy

import numpy as np
import pytest
import torch
from torch.utils._pytree import tree_leaves

from inspector.bridge.copying import faithful_copy
from inspector.bridge.fx.follower import Follower
from inspector.bridge.fx.signature import form_of
from inspector.bridge.values import Exchange
from inspector.formats.archive import Archive
from inspector.formats.inputs import InputSpec, choose_inputs
from inspector.formats.loading import load
from inspector.formats.outputs import output_arrays
from inspector.formats.pickles import read_pickle
from inspector.ir.dtypes import DType
from inspector.ir.tensor import Tensor
from inspector.ir.values import tensors_in
from inspector.runtime.autocast import autocast_arguments
from inspector.runtime.running import RunSettings, run
from tests.oracle.export_programs import PROGRAMS, arrays, exported

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("core", [False, True], ids=["default", "core"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_an_exported_program_gives_the_results_of_eager(name, core, tmp_path):
    live, module, sample = exported(name, core)
    torch.export.save(live, tmp_path / "model.pt2")
    follower = Follower.read(form_of(live), tree_leaves(sample))
    follower.program.samples = Exchange().ours(tree_leaves(sample))
    assert follower.sync(form_of(faithful_copy(live))) is None
    other = PROGRAMS[name][1](1)
    torch.save(other, tmp_path / "other.pt")
    saved = load(tmp_path / "model.pt2")
    trials = [(saved, sample, None), (saved, other, tmp_path / "other.pt"), (follower.program, sample, None)]
    for program, arguments, path in [*trials, (follower.program, other, tmp_path / "other.pt")]:
        eager = copy.deepcopy(module)
        for _ in range(2):
            positional, keywords = copy.deepcopy(arguments)
            results = eager(*positional, **keywords)
        wanted = arrays(results, (positional, keywords))
        got = output_arrays(run(program, choose_inputs(program, None, InputSpec(path)).values, RunSettings(calls=2)))
        assert got.keys() == wanted.keys()
        for key, array in wanted.items():
            np.testing.assert_allclose(got[key], array, rtol=1e-2 if name == "modes" else 1e-5, atol=1e-6, strict=True)


def test_saved_tensors_of_every_kind_are_read_back(tmp_path):
    base, tagged = torch.randn(4, 6), torch.randn(2)
    tagged.note, packed = "an attribute", DType.FLOAT4_E2M1FN_X2  # PyTorch converts nothing to that.
    tensors = [
        *(base.to(getattr(torch, str(dtype))) for dtype in DType if not dtype.is_quantized and dtype is not packed),
        *(base[1:, ::2].t(), base[0].expand(3, 6), base[:0], base.sum(), torch.nn.Parameter(base), tagged),
        torch.complex(base, base).conj(),
        torch.quantize_per_tensor(base, 0.1, 3, torch.quint8),
        torch.quantize_per_channel(base, torch.rand(4) + 0.1, torch.arange(4), 0, torch.qint8),
    ]
    for protocol in (2, 4):
        torch.save(tensors, tmp_path / "saved.pt", pickle_protocol=protocol)
        for ours, theirs in zip(read_pickle(Archive.open(tmp_path / "saved.pt"), "data.pkl"), tensors, strict=True):
            assert (f"torch.{ours.dtype}", ours.strides) == (str(theirs.dtype), theirs.stride())
            plain = theirs.dequantize() if theirs.is_quantized else theirs.resolve_conj()
            np.testing.assert_allclose(ours.to_numpy(), arrays(plain, ())["output_0"], rtol=1e-6)


AUTOCAST_CALLS = [
    ("linear", [(2, 3), (4, 3)]),
    ("matmul", [(2, 3), (3, 2)]),
    ("addmm", [(2,), (2, 3), (3, 2)]),
    ("mv", [(2, 3), (3,)]),
    ("conv2d", [(1, 1, 3, 3), (1, 1, 2, 2)]),
    ("conv_transpose1d", [(1, 1, 3), (1, 1, 2)]),
    ("convolution", [(1, 1, 3), (1, 1, 2), None, [1], [0], [1], False, [0], 1]),
    ("scaled_dot_product_attention", [(1, 2, 4), (1, 2, 4), (1, 2, 4)]),
    ("prelu", [(2, 3), (1,)]),
    ("einsum", ["ij,jk->ik", [(2, 3), (3, 2)]]),
    ("einsum", ["ij,jk", [(2, 3), (3, 2)]]),
    ("einsum", ["ij,ij->ij", [(2, 3), (2, 3)]]),
    ("tensordot", [(2, 3), (3, 2), [1], [0]]),
    ("pad", [(1, 2, 4), [1, 1], "reflect"]),
    ("pad", [(1, 2, 4), [1, 1], "replicate"]),
    ("pad", [(1, 2, 4), [1, 1], "constant"]),
    ("avg_pool3d", [(1, 2, 2, 2), [2, 2, 2]]),
    ("avg_pool2d", [(1, 2, 2), [2, 2]]),
    ("softmax", [(2, 3), 1]),
    ("layer_norm", [(2, 3), [3]]),
    ("mse_loss", [(2,), (2,)]),
    ("prod", [(2,)]),
    ("sum", [(2,)]),
    ("cdist", [(2, 3), (2, 3)]),
    ("exp", [(2,)]),
]


@pytest.mark.parametrize("dtype", [DType.FLOAT32, DType.BFLOAT16, DType.FLOAT64], ids=str)
@pytest.mark.parametrize(("name", "arguments"), AUTOCAST_CALLS)
def test_autocast_runs_an_operator_in_the_dtype_that_pytorch_does(name, arguments, dtype):
    def built(argument, make):
        if isinstance(argument, list):
            return [built(item, make) for item in argument]
        return make(argument) if isinstance(argument, tuple) else argument

    with torch.autocast("cpu", torch.bfloat16):
        theirs = built(arguments, lambda sizes: torch.ones(sizes, dtype=getattr(torch, str(dtype))))
        result = getattr(torch.ops.aten, name)(*theirs)
    ours = built(arguments, lambda sizes: Tensor.empty(sizes, dtype))
    cast = tensors_in(autocast_arguments(f"aten::{name}", ours, "cpu", DType.BFLOAT16))
    assert {f"torch.{tensor.dtype}" for tensor in cast} == {str(result.dtype)}
