"""Right values, taken from PyTorch, at places where the kernels once gave others without a word."""

import numpy as np
import pytest

from inspector.errors import InspectorError, RunError
from inspector.formats.export.operators import arithmetic_schema, as_printed
from inspector.formats.torchscript.packed import native_object
from inspector.ir import types
from inspector.ir.device import CUDA
from inspector.ir.dtypes import DType
from inspector.ir.parser import parse_ir
from inspector.ir.printer import print_graph
from inspector.ir.schema_table import overloads, schema_named
from inspector.ir.tensor import Storage, Tensor, unpacked
from inspector.ir.values import NATIVE_CLASS_PREFIX
from inspector.runtime.operators import operator_for, runnable_schemas
from inspector.runtime.running import leaves, run
from tests.pipelines import checked, program_of
from tests.runtime.nn.calling import call

X = np.array([1, 5, 2], np.float32)


def results(text, *arguments):
    program = program_of(text) if isinstance(text, str) else text
    given = [Tensor.of(each.copy()) if isinstance(each, np.ndarray) else each for each in arguments]
    return [x.to_numpy().tolist() if isinstance(x, Tensor) else x for x in leaves(run(program, given).last.results)]


def test_strings_are_bytes():
    source = "def forward(s: str): return len(s), s.find('t'), s[:2], s.upper(), s[0] + s[1], s.isalpha(), s.ljust(6)"
    assert results(source, "été") == [5, 2, "é", "éTé", "é", False, "été "]


def test_a_tensor_on_cuda_has_an_index():
    source = "def forward(x): return x.cuda().device == x.to('cuda:0').device, x.cuda().device == torch.device('cuda')"
    assert results(source, X) == [True, False]


def test_only_a_single_value_may_be_put_from_the_cpu():
    x, index = Tensor.of(X.copy(), CUDA), np.array([0])
    assert call("index_put", x, [index], np.array(7, np.float32)).device == CUDA
    with pytest.raises(RunError, match="one device"):
        call("index_put", x, [index], np.array([7], np.float32))


def test_a_negative_scale_factor_stands_for_none():
    resized = call("upsample_nearest1d", X.reshape(1, 1, 3), [6], -1.0)
    assert resized.array.ravel().tolist() == [1, 1, 5, 5, 2, 2]


def test_a_power_of_sizes_keeps_every_digit():
    assert operator_for(arithmetic_schema("pow", (types.INT, types.INT)))([3, 39], None) == 3**39


def test_every_overload_survives_reading():
    """The overload that is kept stores in the same arguments, and is served by the same kernel."""
    for schema in runnable_schemas():
        if not operator_for(schema).is_builtin and len(overloads(schema.name)) > 1:
            given = tuple(types.members(argument.type)[0] for argument in schema.arguments)
            kept = operator_for(as_printed(schema, given, tuple(result.type for result in schema.results)))
            assert kept and kept.targets == operator_for(schema).targets, schema


def test_text_names_an_overload_that_its_types_do_not():
    node = '%y : Tensor = aten::max[overload="unary_out"](%x, %o)'
    text = f"graph(%x : Tensor,\n      %o : Tensor):\n  {node}\n  return (%y)\n"
    program = parse_ir(text)
    assert program.graph.results[0].node.schema is schema_named("aten::max.unary_out")
    assert print_graph(program.graph) == text
    assert results(program, X, np.zeros((), np.float32)) == [5]


def test_an_out_form_gives_its_kernel_only_the_other_arguments():
    out = Tensor.empty([0], DType.FLOAT32)
    assert call("select_scatter.out", X, np.array(9, np.float32), 0, 1, out).array.tolist() == [1, 9, 2]


@pytest.mark.parametrize(
    "write",
    ["torch.flatten_dense_tensors([y]).add_(1)", "torch.ops.aten._cast_Float(y).add_(1)"],
)
def test_a_write_through_a_hidden_alias_is_kept(write):
    source = f"def forward(x):\n    y = x * 2\n    {write}\n    return y"
    assert results(source, X) == [[3, 11, 5]]
    checked(source, "optimize", Tensor.of(X.copy()))


def test_renormalizing_an_embedding_is_a_write():
    source = (
        "def forward(x):\n    y = x.view([1, 3]) * 2\n"
        "    torch.ops.aten._no_grad_embedding_renorm_(y, torch.tensor([0]), 1.0, 1.0)\n    return y"
    )
    np.testing.assert_allclose(results(source, X), [[X / 8]], rtol=1e-6)
    checked(source, "optimize", Tensor.of(X.copy()))


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [(DType.FLOAT8_E4M3FN, [0.3125, 448, -18]), (DType.FLOAT8_E5M2, [0.3125, 1024, -20])],
)
def test_float8_rounds_and_saturates(dtype, expected):
    narrow = call("_to_copy", np.array([0.3, 1000, -18.5], np.float32), dtype=dtype.code)
    assert narrow.dtype is dtype and narrow.to_numpy().tolist() == expected


def test_four_bit_elements_are_unpacked_low_bits_first():
    assert unpacked(Storage(np.array([0x21, 0xF0], np.uint8)), DType.QUINT4X2).data.tolist() == [1, 2, 0, 15]


def test_the_layers_of_optimize_for_mobile_clamp_their_results():
    def packed(name, weight, *settings):
        state = Tensor.of(np.array(weight, np.float32)), Tensor.of(np.array([0.5], np.float32)), *settings
        return native_object(f"{NATIVE_CLASS_PREFIX}xnnpack.{name}OpContext", state)

    image = X.reshape(1, 1, 1, 3)
    assert call("prepacked::linear_clamp_run", X, packed("Linear", [[1, -1, 1]], -1.0, None)).array.tolist() == [-1]
    layer = packed("Conv2d", [[[[1, 1]]]], [1, 1], [0, 0], [1, 1], 1, None, 7.0)
    assert call("prepacked::conv2d_clamp_run", image, layer).array.ravel().tolist() == [6.5, 7]
    layer = packed("TransposeConv2d", [[[[2]]]], [1, 2], [0, 0], [0, 1], [1, 1], 1, 1.0, 6.0)
    assert call("prepacked::conv2d_transpose_clamp_run", image, layer).array.ravel().tolist() == [2.5, 1, 6, 1, 4.5, 1]


INFERRED = """
graph(%x : Tensor):
  %none : NoneType = prim::Constant()
  %a : Tensor = aten::to_mkldnn(%x, %none)
  %w : Tensor = prim::ConstantMKLDNNTensor[value=WEIGHT]()
  %b : Tensor, %c : Tensor = prim::BroadcastMKLDNNTensors(%a, %w)
  %d : Tensor = aten::mul(%b, %c)
  %e : Tensor = prim::MKLDNNHardTanh_[min_val=3., max_val=6.](%d)
  %y : Tensor = aten::to_dense(%e, %none, %none)
  return (%y)
"""


def test_a_printed_graph_of_optimize_for_inference_runs_if_its_weights_are_shown():
    assert results(INFERRED.replace("WEIGHT", "MKLDNN Tensor:  2 [ MkldnnCPUFloatType{1} ]"), X) == [[3, 6, 4]]
    with pytest.raises(InspectorError, match="not in the file"):
        results(INFERRED.replace("WEIGHT", "<Tensor>"), X)
