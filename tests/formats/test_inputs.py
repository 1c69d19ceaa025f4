import io

import numpy as np
import pytest

from inspector.errors import InspectorError
from inspector.formats.inputs import InputSpec, argument_types, choose_inputs, parse_devices, parse_dtypes, parse_shapes
from inspector.formats.loading import load_text
from inspector.formats.outputs import replacing, write_outputs
from inspector.ir.device import CPU, CUDA, Device
from inspector.ir.dtypes import DType
from inspector.ir.tensor import PerTensor, Tensor
from inspector.runtime.running import Call, Run
from tests.formats.making import group, pickled, plain, tensor, torch_saved, zipped

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def taking(parameters, **defaults):
    program = load_text(f"graph({parameters}):\n  return ()")
    program.graph.defaults = defaults
    return program


@pytest.fixture
def given(tmp_path):
    def choose(program, *arrays, spec=None, **named):
        np.savez(tmp_path / "in.npz", *arrays, **named)
        return choose_inputs(program, None, InputSpec(tmp_path / "in.npz", **spec or {}))

    return choose


def test_flags_are_parsed():
    assert parse_shapes("1x3, scalar,?,0") == ((1, 3), (), None, (0,))
    assert parse_devices("cuda:1,?") == (Device("cuda", 1), None)
    assert parse_dtypes("long,torch.float16,?") == (DType.INT64, DType.FLOAT16, None)
    for parse in (parse_shapes, parse_devices, parse_dtypes):
        with pytest.raises(InspectorError, match="'2x' is not a"):
            parse("2x")


def test_arrays_go_by_position_by_name_or_both(given):
    program = taking("%x.1 : Tensor, %n : int")
    for inputs in (given(program, X, 3), given(program, n=3, x=X), given(program, X, n=3)):
        assert inputs.values[0].array.tolist() == X.tolist() and inputs.values[1] == 3
        assert inputs.description == "x: float32 2x3, n: 3 (from in.npz)"


def test_a_lone_array_may_have_any_name(given):
    assert given(taking("%x : Tensor"), image=X).values[0].sizes == (2, 3)


def test_arrays_feed_numbers_strings_and_lists(given):
    program = taking("%a : float, %b : bool, %c : int[], %d : Device, %e : str, %f : int?")
    values = given(program, 2, 1, [1, 2], "cuda", "same", 4).values
    assert values == [2.0, True, [1, 2], CUDA, "same", 4] and list(map(type, values[:2])) == [float, bool]


def test_tuples_lists_and_dicts_of_tensors_take_several_arrays(given):
    pair, rest, count = given(taking("%a : (Tensor, int), %b : Tensor[], %c : int"), X, 1, X, X, X, 2).values
    assert (pair[1], len(rest), count) == (1, 3, 2)
    assert list(given(taking("%batch : Dict(str, Tensor)"), a=X, b=X).values[0]) == ["a", "b"]


def test_what_is_left_out_takes_its_default(given):
    assert given(taking("%x : Tensor, %n : int, %mask : Tensor?", n=7), X).values[1:] == [7, None]


def test_layouts_byte_orders_and_bfloat16_are_adapted(given):
    program = taking("%a : Float(2, 3, strides=[1, 2], device=cuda), %b : BFloat16(2, *), %c : Tensor")
    a, b, c = given(program, X, X, X.astype(">f4")).values
    assert (a.strides, a.device, b.dtype, c.dtype) == ((1, 2), CUDA, DType.BFLOAT16, DType.FLOAT32)
    assert all(value.to_numpy().tolist() == X.tolist() for value in (a, b, c))


@pytest.mark.parametrize(
    ("parameters", "arrays", "named", "words"),
    [
        ("%x : Tensor", [X, X], {}, r"holds 2 values, but the program takes 1: \(x: Tensor\)"),
        ("%x : Tensor, %y : Tensor", [X], {}, "no value for y"),
        ("%x : Tensor, %y : Tensor", [], {"x": X, "z": X}, "it holds z, but the arguments are"),
        ("%n : int", [X], {}, r"n has the type int, but is given float32 values of sizes \[2, 3\]"),
        ("%n : int", [1.5], {}, "n has the type int"),
        ("%x : Tensor", ["text"], {}, "x has the type Tensor"),
        ("%x : Tensor", [np.array([{}])], {}, "pickled Python objects"),
        ("%x : Double(2, 3)", [X], {}, "x is float32, but the program declares it float64"),
        ("%x : Float(*, 4)", [X], {}, r"shape 2x3, but the program declares the shape \?x4"),
    ],
)
def test_inputs_that_do_not_fit_are_refused(given, parameters, arrays, named, words):
    with pytest.raises(InspectorError, match=words):
        given(taking(parameters), *arrays, **named)


def test_npy_and_torch_save_files(tmp_path):
    def values(parameters, data):
        path = tmp_path / str(len(data))
        path.write_bytes(data)
        return choose_inputs(taking(parameters), None, InputSpec(path)).values

    npy, saved = io.BytesIO(), tensor((2, 3), (3, 1))
    np.save(npy, np.asfortranarray(X))
    for data in (npy.getvalue(), torch_saved(saved), torch_saved(b"}" + plain("x") + saved + b"s")):
        assert values("%x : Tensor", data)[0].array.tolist() == X.tolist()
    assert values("%x : Tensor, %n : int", torch_saved(group(group(saved), plain({"n": 4}))))[1] == 4
    nested = group(group(group(saved, plain(1))), plain({"more": {"n": 4}}))
    assert values("%pair_0 : Tensor, %pair_1 : int, %more_n : int", torch_saved(nested))[1:] == [1, 4]
    with pytest.raises(InspectorError, match="truncated"):
        values("%x : Tensor", npy.getvalue()[:-1])
    with pytest.raises(InspectorError, match="none of them"):
        values("%x : Tensor", b"1,2,3")


def test_the_default_is_samples_then_the_file_beside_then_random(tmp_path):
    program, model = taking("%x : Float(2, 3)"), tmp_path / "net.v2.ir"
    assert "random with seed 0" in choose_inputs(program, model, InputSpec()).description
    np.savez(tmp_path / "net.v2.in.npz", X)
    assert "from net.v2.in.npz" in choose_inputs(program, model, InputSpec()).description
    program.samples = [Tensor.of(X * 2)]
    assert "samples" in choose_inputs(program, model, InputSpec()).description


def test_random_inputs_follow_the_seed_and_the_flags():
    program = taking("%x : Tensor, %y : Tensor, %ids : Tensor, %n : int")

    def made(seed):
        spec = InputSpec(None, parse_shapes("4,4,9,?"), parse_dtypes("?,?,int64,?"), parse_devices("cuda,?,?,?"), seed)
        return choose_inputs(program, None, spec).values

    x, y, ids, n = made(0)
    assert (x.device, y.device, x.dtype, ids.dtype, n) == (CUDA, CPU, DType.FLOAT32, DType.INT64, 2)
    assert x.array.tolist() == made(0)[0].array.tolist()
    assert x.array.tolist() not in (y.array.tolist(), made(1)[0].array.tolist())


def test_another_shape_keeps_the_sample_s_dtype_and_range_and_the_other_samples():
    program = taking("%ids : Tensor, %n : int")
    program.samples = [Tensor.of(np.array([5, 7])), 9]
    ids, n = choose_inputs(program, None, InputSpec(shapes=parse_shapes("50,?"))).values
    assert (set(ids.array.tolist()), n) == ({5, 6, 7}, 9)


def test_a_traced_model_knows_the_shapes_of_its_examples(tmp_path):
    examples = b"}" + plain("forward") + b"]" + tensor((4, 5), (5, 1), kind="Long") + b"as"
    (tmp_path / "traced.pt").write_bytes(zipped({"traced_inputs.pkl": pickled(examples), "traced_inputs/0": ""}))
    inputs = choose_inputs(taking("%x : Tensor"), tmp_path / "traced.pt", InputSpec())
    assert inputs.description == "x: int64 4x5 (random with seed 0)"


def test_unknown_shapes_and_wrong_counts_ask_for_the_flag():
    with pytest.raises(InspectorError, match="give --shapes"):
        choose_inputs(taking("%x : Float(*, 3)"), None, InputSpec())
    with pytest.raises(InspectorError, match="--devices has 2 entries, but the program takes 1 argument"):
        argument_types(taking("%x : Tensor"), None, InputSpec(devices=parse_devices("cpu,cpu")))


def test_types_are_known_without_values_and_an_unknown_device_stays_unknown():
    program = taking("%x : Tensor, %y : Float(*, 3), %n : int")
    spec = InputSpec(shapes=parse_shapes("scalar,?,?"), devices=parse_devices("cuda,?,?"))
    assert list(map(str, argument_types(program, None, spec))) == ["Tensor(device=cuda)", "Float(*, 3)", "int"]


def test_a_file_beside_that_does_not_fit_blocks_only_a_run_that_has_nothing_else(tmp_path):
    program, model = taking("%x : Float(*)"), tmp_path / "net.ir"
    np.savez(tmp_path / "net.in.npz", X)
    assert list(map(str, argument_types(program, model, InputSpec()))) == ["Float(*)"]
    assert choose_inputs(program, model, InputSpec(shapes=[(4,)])).values[0].sizes == (4,)
    with pytest.raises(InspectorError, match=r"net\.in\.npz: the input x has the shape 2x3"):
        choose_inputs(program, model, InputSpec())


def test_outputs_are_flattened_widened_and_written_under_the_exact_name(tmp_path):
    quantized = Tensor.of(np.uint8([3, 5]))
    quantized.dtype, quantized.quantizer = DType.QUINT8, PerTensor(0.5, 1)
    results = [(quantized, None, {"a": [Tensor.of(np.ones(1, DType.BFLOAT16.numpy)), 7]}, CUDA)]
    write_outputs(Run([Call(results, [3, Tensor.of(X)])], None, []), tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    with np.load(tmp_path / "out") as written:
        assert {key: array.tolist() for key, array in written.items()} == {
            "output_0": [1, 2],
            "output_1": [1],
            "output_2": 7,
            "output_3": "cuda",
            "input_1": X.tolist(),
        }
        assert written["output_1"].dtype == np.float32


def test_a_failed_write_loses_nothing(tmp_path):
    path = tmp_path / "out.npz"
    path.write_text("earlier")
    with pytest.raises(InspectorError, match="cannot be written: the disk is full"), replacing(path) as file:
        file.write(b"half")
        raise OSError("the disk is full")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_one_tensor_given_twice_stays_one():
    program = taking("%a : Tensor, %b : Tensor[]")
    program.samples = [x := Tensor.of(X.copy()), [x]]
    a, [b] = choose_inputs(program, None, InputSpec()).values
    assert a is b
