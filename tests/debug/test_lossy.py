"""Quantizing passes may lose as much as quantization does, and no more."""

import numpy as np
import pytest

from inspector.cli.main import main
from inspector.debug.check import CheckOptions, check
from inspector.debug.verdicts import Verdict
from inspector.ir.editor import Editor
from inspector.ir.journal import Journal
from inspector.passes.options import Options
from inspector.passes.pipeline import run_pipeline
from tests.debug.programs import Builder, noise, record, stages, tensor
from tests.pipelines import journal_of_stages

X = [noise(2, 3, 4, 16)]


def layers(scale=0.25, decides=False):
    build = Builder()
    hidden = build("relu", build("linear", build.x, build.weights(16, 16, scale=0.25), build.weights(16)))
    y = build("linear", hidden, build.weights(64, 16, scale=scale))
    return build.returning(build("floor", build("mul", y, 4)) if decides else y)


def quantized(pipeline, program=None, **options):
    journal = Journal(program or layers())
    run_pipeline(journal, [pipeline], Options(inputs=lambda: X, **options))
    return journal


def scale_result(journal, factor, pass_name):
    journal.begin_pass(pass_name)
    editor, block = Editor(journal.program), journal.program.graph.block
    editor.cursor = block.tail
    editor.set_results(block, editor.call("aten::mul", block.results[0], factor).outputs)
    record(journal, editor)
    return journal


@pytest.mark.parametrize("pipeline", ["quantize-fp16", "quantize-dynamic", "quantize-static"])
def test_every_step_of_a_sound_pipeline_is_at_worst_lossy(pipeline):
    report = check(quantized(pipeline), X, options=CheckOptions(scan=True))
    assert (report.verdict, report.first_bad) == (Verdict.LOSSY, None)
    assert 20 < report.end.snr < 90


def test_a_choice_that_quantization_changes_is_lossy():
    report = check(quantized("quantize-static", layers(decides=True)), X)
    assert report.verdict is Verdict.LOSSY and report.end.max_error >= 1


@pytest.mark.parametrize(
    ("pipeline", "factor", "verdict"),
    [
        ("quantize-fp16", 1.01, Verdict.DIFFERENT),
        ("quantize-dynamic", 1.01, Verdict.DIFFERENT),
        ("quantize-dynamic", 1.3, Verdict.DIFFERENT),
        ("quantize-static", 1.3, Verdict.DIFFERENT),
    ],
)
def test_a_step_that_rounds_nothing_is_allowed_no_loss(pipeline, factor, verdict):
    assert check(scale_result(quantized(pipeline), factor, "fuse-quantized"), X).verdict is verdict


@pytest.mark.parametrize("final", [False, True])
def test_later_steps_are_held_to_the_quantized_result(final):
    journal = scale_result(quantized("quantize-static"), 1.001, "peephole")
    report = check(journal, X, options=CheckOptions(final=final))
    assert (report.verdict, report.first_bad.step) == (Verdict.DIFFERENT, len(journal.steps))


def test_saturation_is_lossy_but_an_infinity_never_is():
    assert check(quantized("quantize-fp16", layers(scale=4e4)), X).verdict is Verdict.LOSSY
    faulty = quantized("quantize-fp16", layers(scale=4e4), faults=frozenset({"fp16-cast"}))
    assert check(faulty, X).first_bad.pass_name == "insert-quant-dequant"


def test_a_file_that_brings_quantized_operators_is_a_quantizing_stage():
    journal = journal_of_stages([("float", layers()), ("int8", quantized("quantize-dynamic").program)])
    assert check(journal, X).verdict is Verdict.LOSSY


def test_hunting_stops_where_quantization_begins():
    report = check(quantized("quantize-static"), X, options=CheckOptions(hunt=True))
    assert report.verdict is Verdict.LOSSY and "quantization begins" in report.coverage.left_out[0]


def test_a_cast_that_overflows_is_not_excused_as_a_tie(tmp_path):
    np.savez(tmp_path / "huge.npz", input=np.array([[-1e6, -2e5], [7e5, 4e4]], "f4"))
    flags = "-p", "quantize-fp16", "--inputs", str(tmp_path / "huge.npz")
    assert [main(["check", "example:mlp", *flags, *fault]) for fault in ((), ("--fault", "fp16-cast"))] == [0, 1]


def test_weights_that_are_nearly_all_beyond_float16_are_clipped_and_not_wrong(tmp_path, capsys):
    weight = "torch.tensor([[1e6, -2e6, 3e3], [-4e5, 5e4, 9e5]])"
    (path := tmp_path / "net.py").write_text(f"def f(x: Tensor):\n    return torch.linear(x, {weight})\n")
    assert main(["check", str(path), "-p", "quantize-fp16", "--shapes", "2x3"]) == 0
    assert capsys.readouterr().out.startswith("lossy")


@pytest.mark.parametrize("x", [0.08402664, 0.09, -0.16, 0.26])
def test_one_element_that_is_nearer_to_its_operand_by_chance_is_not_accused(x):
    quantize = "q = torch.quantize_per_tensor(x, 0.08332311, 88, torch.quint8)"
    journal = stages(f"{quantize}; return q.dequantize().tanh()", f"{quantize}; return q.tanh().dequantize()")
    assert check(journal, [tensor(np.array(x))]).verdict is Verdict.LOSSY


@pytest.mark.parametrize("seed", range(4))
def test_a_quantized_value_is_not_taken_for_a_later_one_that_its_grid_cannot_tell_from_it(seed):
    chance = np.random.default_rng(seed)
    is_large = chance.random((4, 4)) < 0.5
    x = np.where(is_large, chance.uniform(50, 200, (4, 4)), chance.uniform(-1e-5, 1e-5, (4, 4)))
    gate = np.where(is_large, 1, chance.uniform(0.1, 0.4, (4, 4)))
    quantized = "torch.quantize_per_tensor(x, 1.8, 0, torch.quint8).dequantize()"
    for product, verdict in (("* gate", Verdict.LOSSY), ("* gate * 1.1", Verdict.DIFFERENT)):
        journal = stages("return x * gate", f"return {quantized} {product}", signature="x, gate")
        assert check(journal, [tensor(x), tensor(gate)]).verdict is verdict


@pytest.mark.parametrize("seed", range(4))
def test_an_input_is_not_taken_for_the_weight_that_float16_clips(seed, tmp_path, capsys):
    weight = f"torch.tensor({(noise(4, 4, seed=seed).array * 3e5).tolist()})"
    (path := tmp_path / "net.py").write_text(f"def f(x: Tensor):\n    return torch.linear(x, {weight})\n")
    assert main(["check", str(path), "-p", "quantize-fp16", "--shapes", "4x4"]) == 0
    assert capsys.readouterr().out.startswith("lossy")


@pytest.mark.parametrize("seed", range(4))
def test_a_steep_sigmoid_is_not_taken_for_its_operand_clipped(seed):
    x = noise(4, 4, seed=seed).array
    x = tensor(np.sign(x) * 20 + x * 40)
    quantize = "q = torch.quantize_per_tensor(x, 1.5, 128, torch.quint8)"
    for result, verdict in (("q.sigmoid()", Verdict.LOSSY), ("q.tanh()", Verdict.DIFFERENT)):
        journal = stages(f"{quantize}; return q.dequantize().sigmoid()", f"{quantize}; return {result}.dequantize()")
        assert check(journal, [x]).verdict is verdict
