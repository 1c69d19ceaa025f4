"""The quantizing pipelines: what they make, what they decline, and that every position in between can be judged."""

import numpy as np
import pytest

from inspector.bundled import RESOURCES
from inspector.debug.check import CheckOptions, check
from inspector.debug.values.layer_noise import layer_noise, value_rows
from inspector.debug.values.pairing import pair_values
from inspector.debug.verdicts import Verdict
from inspector.errors import InspectorError
from inspector.formats.loading import load
from inspector.ir.editor import Editor
from inspector.ir.families import precision_of
from inspector.ir.journal import Journal
from inspector.ir.tensor import Tensor
from inspector.ir.values import Object, walk
from inspector.passes.options import Options
from inspector.passes.pipeline import run_pipeline
from tests.pipelines import assert_same_outputs, journal_of, operators, outputs, program_of, refusals, tensor

X = tensor(2, 4, 6, 6)
WEIGHTS = {"k": tensor(4, 4, 3, 3), "p": tensor(4, 4, 1, 1), "b": tensor(4), "w": tensor(5, 6), "head": tensor(3, 144)}
CONV = "torch.conv2d(x, k, b, 1, 1)"
LINEAR = "torch.nn.functional.linear"
STATIC = "quantize-static"


def model(body, **weights):
    """A function of `x`, in which the weights are constants."""
    weights = WEIGHTS | weights
    program = program_of(f"def forward(x, {', '.join(weights)}):\n    " + body.replace("\n", "\n    "))
    editor, block = Editor(program), program.graph.block
    editor.cursor = block.head.next
    for parameter, (name, weight) in zip(block.parameters[1:], weights.items(), strict=True):
        editor.replace_uses(parameter, editor.constant(weight, name=name))
        editor.remove_output(parameter)
    return program


def quantized(body, pipeline=STATIC, x=X, scan=False, **weights):
    """The journal, once `check` has found nothing wrong with it."""
    journal = journal_of(model(body, **weights), pipeline, inputs=lambda: [x])
    report = check(journal, [x], options=CheckOptions(scan=scan))
    assert not report.verdict.is_bad, report.first_bad
    return journal


def kernels(journal):
    return [node.kind.split("::")[1] for node in journal.program.graph.walk() if node.kind.startswith("quantized::")]


RESIDUAL = f"""y = {CONV}.relu_()
z = torch.conv2d(y, p)
z += y
return {LINEAR}(z.relu_().view(x.size(0), -1), head)"""


@pytest.mark.parametrize(
    ("pipeline", "wanted"),
    [
        ("quantize-fp16", ["linear_dynamic_fp16"]),
        ("quantize-dynamic", ["linear_dynamic"]),
        (STATIC, ["conv2d_relu", "conv2d", "add_relu", "linear"]),
        ("quantize-static-per-channel", ["conv2d_relu", "conv2d", "add_relu", "linear"]),
    ],
)
def test_every_step_runs_and_the_weights_stay_as_they_were(pipeline, wanted):
    before = {name: weight.array.copy() for name, weight in WEIGHTS.items()}
    journal = quantized(RESIDUAL, pipeline, scan=True)
    assert kernels(journal) == wanted
    assert operators(journal).count("dequantize") == ("static" in pipeline)
    assert all(np.array_equal(WEIGHTS[name].array, array) for name, array in before.items())
    assert check(journal, [X]).verdict is Verdict.LOSSY
    assert kernels(quantized(RESIDUAL, f"{pipeline},{pipeline}")) == wanted


@pytest.mark.parametrize(
    "use",
    [
        "y.clamp(-1., 2.)",
        "torch.nn.functional.relu6(y)",
        "torch.nn.functional.hardsigmoid(y)",
        "y.sigmoid()",
        "(y * y).tanh()",
        "torch.max_pool2d(y, 2)",
        "torch.nn.functional.avg_pool2d(y, 2)",
        "torch.nn.functional.adaptive_avg_pool2d(y, 1)",
        "y.mean([2, 3])",
        "y.mean()",
        "torch.nn.functional.avg_pool2d(y, 4, 4, 0, True, False)",
        "torch.nn.functional.leaky_relu(y)",
        "torch.nn.functional.interpolate(y, scale_factor=2.)",
        "torch.nn.functional.interpolate(y, [5, 9], mode='bilinear')",
        "y.clone().repeat(2, 1, 1, 1)",
        "y.view_as(x)",
        "torch.group_norm(y, 2, b, b)",
        "y.permute(0, 2, 3, 1).contiguous()",
        "y.transpose(1, 2).flatten(1).t()",
        "y[1, :2].unsqueeze(0).squeeze()",
        "torch.cat([y, y.relu()], 1)",
        "torch.nn.functional.hardswish(y)",
        "torch.layer_norm(y, [6])",
        "torch.batch_norm(y * y, b, b, b, b.abs(), False, 0.1, 1e-5, False).relu()",
    ],
)
def test_these_stay_quantized(use):
    made = operators(quantized(f"y = {CONV}\nreturn {use}"))
    assert (made.count("quantize_per_tensor"), made.index("dequantize")) == (1, len(made) - 1)


@pytest.mark.parametrize("use", ["y.mean([2, 3])", "y.mean()", "y.tanh()", "y.sigmoid()"])
def test_a_result_far_smaller_than_its_inherited_scale_is_only_lossy(use):
    small = Tensor.of(WEIGHTS["k"].array * np.float32(1e-4))
    assert kernels(quantized(f"y = torch.conv2d(x, k)\nreturn {use}", x=tensor(1, 4, 48, 48), k=small)) == ["conv2d"]


@pytest.mark.parametrize(
    "call",
    [
        "torch.conv2d(x, k, b, 1, 'same')",
        "torch.conv1d(x[:, :, 0], k[:, :, 0], b, 2, 'valid')",
        "torch.conv3d(x.unsqueeze(2), p.unsqueeze(2))",
        "torch.conv_transpose2d(x, k, b, 2, 1, 1)",
        "torch.convolution(x, k, b, [1, 1], [1, 1], [2, 2], False, [0, 0], 1)",
        "torch.convolution(x, k, None, [2, 2], [0, 0], [1, 1], True, [1, 1], 2)",
        "torch.matmul(x, w.t())",
    ],
)
def test_every_spelling_of_a_layer(call):
    assert len(kernels(quantized(f"return {call}", "quantize-static-per-channel"))) == 1


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (f"k.mul_(0.5)\nreturn {CONV}", "mul_ may write to it"),
        ("return torch.conv2d(x, x)", "it is not a constant"),
        ("return torch.conv2d(x.double(), k.double())", "the weight is float64"),
        ("return torch.conv2d(x, k / 0)", "The weight holds NaN or infinity"),
        ("return torch.conv2d(x[0], k)", "no batch axis"),
        ("return torch.conv2d(x.log(), k)", "It saw NaN or infinity"),
        ("return torch.conv2d(x, k[:, :, :2, :2], b, 1, 'same')", "pads one side more"),
        (f"return {CONV}.as_strided([4], [1])", "as_strided may depend on the strides"),
        (f"y = {CONV}\ny.view(-1).mul_(2)\nreturn y", "may depend on the strides"),
        (f"if x.size(0) > 5:\n    return {CONV}\nreturn x", "never ran"),
    ],
)
def test_these_stay_float_and_say_why(body, reason):
    journal = quantized(body)
    assert [node.kind for node in journal.program.graph.walk() if precision_of(node.kind)] == []
    assert reason in refusals(journal)


def test_a_branch_that_never_ran_is_exactly_as_it_was():
    body = f"if x.size(0) > 5:\n    return torch.conv2d(x, p)\nreturn {CONV}"
    journal, many = quantized(body), tensor(6, 4, 6, 6)
    assert kernels(journal) == ["conv2d"]
    assert_same_outputs(outputs(journal.program, [many]), outputs(model(body), [many]))


@pytest.mark.parametrize(
    "body",
    [
        f"y = {CONV}\nv = y[0]\nv.mul_(-3)\nreturn torch.conv2d(y, p)",
        f"y = {CONV}\nx.mul_(-3)\nreturn y + torch.conv2d(x, p)",
        f"y = {CONV}\nz = y.relu()\nreturn torch.conv2d(z, p), y",
        f"for i in range(x.size(0)):\n    x = {CONV}.relu()\nreturn torch.conv2d(x, p)",
        f"y = {CONV}\nreturn torch.conv2d(y.sin().view(2, 4, 36, 1), p).clamp(min=900.)",
    ],
)
def test_writes_views_and_loops(body):
    assert len([kind for kind in kernels(quantized(body)) if kind.startswith("conv")]) == 2


def test_float_readers_keep_the_float_input_and_weight():
    body = f"return {CONV}, x > 0.01, k * x.sum()"
    got, want = outputs(quantized(body).program, [X]), outputs(model(body), [X])
    assert all(np.array_equal(got[name], want[name]) for name in ("output_1", "output_2"))


def test_a_shared_weight_is_packed_once():
    program = quantized(f"return {LINEAR}(x, w), {LINEAR}(x.sin(), w)", "quantize-dynamic").program
    assert len({node.inputs[1] for node in program.graph.walk() if node.kind == "quantized::linear_dynamic"}) == 1


def test_float16_clamps_weights_and_leaves_activations():
    weight = Tensor.of(np.array([[65532, 0], [-1e9, 0], [0, 1]], np.float32))
    x = Tensor.of(np.array([[1, 100000.5]], np.float32))
    journal = quantized(f"return {LINEAR}(x, w)", "quantize-fp16", x, w=weight)
    assert outputs(journal.program, [x])["output_0"].tolist() == [[65504, -65504, 100000.5]]
    assert any(step.reason.startswith("Clamped 2 of 6 weights") for step in journal.steps)
    assert weight.array[0, 0] == 65532


@pytest.mark.parametrize(("largest", "is_bad"), [(65532, True), (3, False)])
def test_the_cast_fault_shows_only_beyond_the_range(largest, is_bad):
    program = model(f"return {LINEAR}(x, w)", w=Tensor.of(np.full((2, 6), largest, np.float32)))
    blame = check(journal_of(program, "quantize-fp16", faults=frozenset({"fp16-cast"})), [X]).first_bad
    assert (blame and blame.pass_name) == ("insert-quant-dequant" if is_bad else None)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (None, "calibration needs inputs"),
        (lambda: [tensor(2, 3, 6, 6)], "calibration has to run the program, but it raises on these inputs"),
        (lambda: [Tensor.of(np.full((1, 4, 3, 3), np.nan, np.float32))], "input x holds NaN"),
        (lambda: [Tensor.of(np.full((1, 4, 3, 3), -np.inf, np.float32))], "input x holds infinity"),
        (lambda: [tensor(0, 4, 3, 3)], "inputs have no elements"),
    ],
)
def test_bad_calibration_data(inputs, message):
    with pytest.raises(InspectorError, match=message):
        journal_of(model(f"return {CONV}"), STATIC, inputs=inputs)


def test_the_noise_table_puts_the_worst_layer_first():
    spiky = WEIGHTS["p"].array.copy()
    spiky[0, 0] = 300
    body = f"y = {CONV}\nz = torch.conv2d(y, p)\nreturn torch.conv2d(z[:, 1:], k[:, 1:])"
    journal = quantized(body, p=Tensor.of(spiky))
    layers = layer_noise(value_rows(journal.program, pair_values(journal, journal.position, [X])))
    rows = [row for row in layers if row.operator == "quantized::conv2d"]
    assert len(rows) == 3 and rows[0] is layers[0]
    last = [node for node in journal.program.graph.walk() if node.kind == "quantized::conv2d"][-1]
    assert rows[0].site == (last.output.id,)
    assert rows[0].paired.accumulated.snr < rows[0].paired.local.snr < 20 < rows[-1].paired.local.snr


SHARED_CONV = RESOURCES / "lessons" / "quantized_twins.pt"


def test_mobile_leaves_a_shared_quantized_class_alone():
    program, x = load(SHARED_CONV), tensor(1, 2, 4, 4)
    convs = [held for path, held in walk(program.root) if isinstance(held, Object) and path.endswith("conv")]
    (name,) = {conv.class_name for conv in convs}
    before = outputs(program, [x])
    journal_of(program, "mobile")
    assert ["bias" in conv.slots for conv in convs] == [False, False]
    assert "bias" not in program.classes[name].attributes
    assert_same_outputs(outputs(program, [x]), before)


def test_the_suffix_fault_breaks_the_second_instance():
    journal = Journal(load(SHARED_CONV))
    run_pipeline(journal, ["mobile"], Options(faults=frozenset({"conv-suffix-match"})))
    report = check(journal, [tensor(1, 2, 4, 4)])
    assert (report.verdict, report.first_bad.pass_name) == (Verdict.BROKEN, "fold-conv-bn")
    assert "child.conv has no slot for the attribute bias" in report.first_bad.reason


def test_the_journal_holds_each_quantized_weight_once():
    journal = journal_of(model(f"return {LINEAR}(x, w)"), "quantize-dynamic")
    (shown,) = [change.after for step in journal.steps for change in step.tensors]
    constants = (node.output.constant for node in journal.program.nodes.values() if node.kind == "prim::Constant")
    held = [each for constant in constants for _, each in walk(constant) if isinstance(each, Tensor) and each.quantizer]
    assert len(held) == 2  # As folded, and as packed.
    assert all(np.shares_memory(each.array, shown.array) for each in held)
