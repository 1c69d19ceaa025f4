"""The 8-bit floats, the wide unsigned integers and 4-bit tensors, and the dtypes that autocast gives."""

import contextlib
import warnings

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from inspector.formats.loading import load
from inspector.ir.dtypes import DType, promote
from inspector.ir.schema_table import schema_named
from inspector.ir.values import tensors_in
from inspector.runtime.autocast import autocast_arguments
from inspector.runtime.context import Context
from inspector.runtime.operators import operator_for
from inspector.runtime.promotion import cast
from inspector.runtime.running import run
from tests.oracle.opinfo.conversion import DTYPES, Converter, Foreign, all_arguments
from tests.oracle.opinfo.replaying import Replay
from tests.oracle.opinfo.samples import INFOS, few_samples

FLOAT8 = [dtype for dtype, ours in DTYPES.items() if ours.is_floating and ours.itemsize == 1]


@pytest.mark.parametrize("dtype", FLOAT8, ids=str)
def test_every_bfloat16_and_half_rounds_to_the_same_float8(dtype):
    bits = torch.arange(-(2**15), 2**15, dtype=torch.int16)
    x = torch.cat([bits.view(torch.bfloat16).float(), bits.view(torch.float16).float()])
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(cast(x.numpy(), DTYPES[dtype]).astype(np.float32), x.to(dtype).float())


def test_every_pair_of_dtypes_promotes_alike():
    def answer(function, a, b):
        with contextlib.suppress(RuntimeError, ValueError):
            return str(function(a, b)).removeprefix("torch.")

    plain = [dtype for dtype in DTYPES if "float4" not in str(dtype)]
    wrong = [
        (a, b)
        for a in plain
        for b in plain
        if answer(torch.promote_types, a, b) != answer(promote, DTYPES[a], DTYPES[b])
    ]
    assert wrong == []


@pytest.mark.parametrize("dtype", [*FLOAT8, torch.uint16, torch.uint32, torch.uint64], ids=str)
def test_what_pytorch_can_do_with_them(dtype):
    mode, x = Replay(), (torch.rand(4, 6) * 9 + 1).to(dtype)
    for function in (
        *(torch.clone, torch.zeros_like, torch.ones_like, torch.Tensor.double, torch.Tensor.long, torch.t_copy),
        *(lambda x: torch.cat([x, x]), lambda x: x[[1, 0]], lambda x: x.view(torch.uint8), lambda x: x == x[0]),
        *(lambda x: x * x, lambda x: x * 1.5, lambda x: x.float().to(dtype), lambda x: torch.where(x == x, x, x)),
    ):
        mode.run(function, x)
    assert len(mode.calls) > 8 and list(map(str, mode.faults)) == []


def test_products_in_low_precision():
    mode, x, weight = Replay(), torch.randn(16, 32), torch.randint(-128, 128, (16, 32), dtype=torch.int8)
    a, b = x.to(torch.float8_e4m3fn), x.flip(0).to(torch.float8_e5m2).T
    mode.run(torch._scaled_mm, a, b, torch.tensor(0.5), torch.tensor(3.0), x[0, :16], None, torch.float32)
    mode.run(torch._scaled_mm, a, a.T, torch.tensor(0.5), torch.tensor(0.25), out_dtype=torch.bfloat16)
    mode.run(torch._int_mm, weight, weight.T)
    mode.run(torch._weight_int8pack_mm, x, weight, torch.rand(16) / 100)
    assert mode.calls.total() >= 4 and list(map(str, mode.faults)) == []


@pytest.mark.parametrize("layer", [nn.Embedding, nn.EmbeddingBag])
def test_a_table_of_four_bits(layer, tmp_path):
    model = nn.Sequential(
        layer(10, 12, **({"mode": "sum", "include_last_offset": False} if layer is nn.EmbeddingBag else {}))
    )
    model[0].qconfig = torch.ao.quantization.float_qparams_weight_only_qconfig_4bit
    model, indices = torch.ao.quantization.convert(torch.ao.quantization.prepare(model)), torch.tensor([[1, 9], [0, 4]])
    model[0].dtype = torch.quint4x2  # `convert` forgets it.
    torch.jit.trace(model, indices).save(tmp_path / "a.pt")
    (result,) = run(load(tmp_path / "a.pt"), [Converter()(indices)]).last.results
    np.testing.assert_allclose(result.to_numpy(), model(indices), atol=1e-6)


class Calls(TorchDispatchMode):
    """Collects the calls that we have a kernel for."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs, schema = kwargs or {}, schema_named(f"{function._schema.name}.{function._overloadname}")
        result = function(*args, **kwargs)
        is_small = all(x.numel() < 2000 for x in tree_leaves(args) if torch.is_tensor(x))  # bfloat16 can be very slow.
        if schema and operator_for(schema) and not schema.is_mutable and is_small:
            self.calls.append((schema, function, args, kwargs))
        return result


def test_autocast_gives_each_operator_the_same_dtypes():
    mode, x, wrong, compared = Calls(), torch.randn(3, 4), {}, set()
    layers = [layer(4, 5) for layer in (nn.RNN, nn.GRU, nn.LSTM, nn.RNNCell, nn.GRUCell, nn.LSTMCell)]
    with warnings.catch_warnings(action="ignore"), torch.inference_mode():
        for info in INFOS:
            for sample in few_samples(info, [torch.float32], 3):
                with mode, contextlib.suppress(Exception):
                    info.op(sample.input, *sample.args, **sample.kwargs)
        with mode:
            for layer in layers:
                layer(x)
        for schema, function, args, kwargs in mode.calls:
            with contextlib.suppress(Foreign, RuntimeError, ValueError), np.errstate(all="ignore"):
                with torch.autocast("cpu", torch.bfloat16):
                    theirs = [DTYPES.get(y.dtype) for y in tree_leaves(function(*args, **kwargs)) if torch.is_tensor(y)]
                given = Converter()(all_arguments(schema, args, kwargs))
                result = operator_for(schema)(autocast_arguments(schema.name, given, "cpu", DType.BFLOAT16), Context())
                compared.add(schema)
                if (ours := [y.dtype for y in tensors_in([result])]) != theirs:
                    wrong[schema.full_name] = f"{[*map(str, ours)]} for {[*map(str, theirs)]}"
    assert len(compared) > 400 and wrong == {}


@pytest.mark.parametrize("layer", [nn.RNN, nn.GRU, nn.RNNCell, nn.GRUCell, nn.LSTMCell])
def test_recurrent_layers_round_under_autocast_as_pytorch_does(layer, tmp_path):
    class Model(nn.Sequential):
        def forward(self, x):
            with torch.autocast("cpu", torch.bfloat16):
                return tree_leaves(self[0](x))[0]

    torch.manual_seed(0)
    model, x = Model(layer(6, 5)), torch.randn(4, 6)
    torch.export.save(torch.export.export(model, (x,)), tmp_path / "a.pt2")
    (result,), expected = run(load(tmp_path / "a.pt2"), [Converter()(x)]).last.results, model(x).detach()
    assert result.dtype is DTYPES[expected.dtype]
    np.testing.assert_allclose(result.to_numpy(), expected.float(), atol=1e-6)
