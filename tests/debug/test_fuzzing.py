"""From a program on which a rule is right, the fuzzer finds one on which it is wrong, and says what was changed."""

import json
import mmap
import os
import re
import sys
from random import Random

import numpy as np
import pytest

import inspector
from inspector.cli.main import main
from inspector.debug.fuzzing.cases import program_of
from inspector.debug.fuzzing.drafts import Invalid, varied
from inspector.debug.fuzzing.mutations.arguments import choices
from inspector.debug.fuzzing.mutations.tensors import resizing
from inspector.debug.fuzzing.search import MUTATIONS
from inspector.debug.fuzzing.seeds import case_of, generated, rule_sites
from inspector.errors import InspectorError
from inspector.formats.loading import load
from inspector.ir.verifier import verify
from inspector.plugin import Applied, Declined, DType, graph_pass, pattern, rewrite
from inspector.runtime.running import RunSettings, run
from inspector.workspace.fuzzing.sandbox import CAN_FORK, Sandbox
from tests.pipelines import journal_of, tensor

X = np.random.default_rng(0).normal(size=(3, 4)).astype("f4")


@pytest.fixture(autouse=True)
def without_eager(monkeypatch, tmp_path):
    monkeypatch.setattr("inspector.workspace.fuzzing.running.find_spec", lambda name: None)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))


@pytest.fixture
def source(tmp_path):
    def write(body):
        (tmp_path / "net.py").write_text(f"def forward(x: Tensor):\n    {body}\n")
        return tmp_path / "net.py"

    return write


def replacing(text, new):
    def slip(node, edit, **values):
        edit.replace(node, new(edit, **values))
        return Applied("")

    return pattern(text)(slip)


SLIPS = {
    "alpha is not 1": ("x * 3.0 + x", "add(mul(x, 3.0), x)", lambda edit, x: edit.call("aten::mul", x, 4.0).output),
    "keepdim of": (
        "x.sum([1]) / 4",
        "div(sum(x, dims), _)",
        lambda edit, x, dims: edit.call("aten::mean", x, dims).output,
    ),
    "dim": ("x.softmax(1).log()", "log(softmax(x))", lambda edit, x: edit.call("aten::log_softmax", x, 1).output),
    "x is (int|uint|bool)": ("(x / 1).neg()", "neg(div(x, 1))", lambda edit, x: edit.call("aten::neg", x).output),
    "NaN": ("x - x", "sub(x, x, 1)", lambda edit, x: edit.call("aten::zeros_like", x).output),
    r"written to before \w+$": ("x.clone().sin()", "sin(clone(x))", lambda edit, x: edit.call("aten::sin", x).output),
    "size|shape": ("x.unsqueeze(0).squeeze()", "squeeze(unsqueeze(x, 0))", lambda edit, x: x),
    "other of add": ("(x + 9).log().exp().sin()", "exp(log(x))", lambda edit, x: x),
    "rounding_mode": ("x / 2.0", "div(x, 2.0)", lambda edit, x: edit.call("aten::mul", x, 0.5).output),
}


@pytest.mark.parametrize("said", SLIPS)
def test_each_kind_of_slip_is_found_and_worded(said, source, tmp_path):
    body, text, new = SLIPS[said]
    path, rule = source(f"return {body}"), replacing(text, new)
    assert inspector.check(path, X, rule).verdict == "same"
    found = inspector.fuzz(path, X, rule, programs=150, save_to=tmp_path / "found")
    named = [report for report in found if re.search(f"when .*({said})", report.reason.partition(": ")[0])]
    assert named, found
    assert named[0].pass_name == "slip" and not inspector.check(named[0].path)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("said", ["rounding_mode", "alpha is not 1"])
def test_each_argument_is_varied_early_whatever_the_seed(said, seed, source):
    body, text, new = SLIPS[said]
    assert said in str(inspector.fuzz(source(f"return {body}"), X, replacing(text, new), programs=40, seed=seed))


@pattern("neg(inner := neg(x))")
def cancel_negations(node, edit, x, inner):
    writes = any(map(edit.aliases.writer, (x, inner, node.output)))
    if writes or edit.aliases.escapes(node.output) or edit.shapes.tensor_of(x).dtype is DType.BOOL:
        return Declined("The results must stay apart.")
    edit.replace(node, x)
    return Applied("Two negations cancel.")


def test_a_sound_rule_is_not_accused_and_the_summary_says_how_often_it_fired(source):
    found = inspector.fuzz(source("return (-(-x)).sin()"), X, cancel_negations, programs=200)
    assert found == [] and found.valid == 200 < found.made and found.fired > 80
    assert f"fired on {found.fired}" in str(found)


def test_a_rule_that_fires_nowhere_is_found_by_growing_programs(source):
    rule = replacing("relu(relu(x))", lambda edit, x: x)
    for model, inputs in ((source("return x.sin()"), X), (None, None)):
        assert any(report.path is None for report in inspector.fuzz(model, inputs, rule, programs=250))


def test_finding_nothing_to_test_says_so(source):
    found = inspector.fuzz(source("return x.sin()"), X, replacing("mine::none(x)", None), programs=5)
    assert "nothing was tested" in str(found)


@pytest.mark.skipif(not CAN_FORK, reason="the passes run in this process")
@pytest.mark.parametrize(("said", "end"), [("crashed", os.abort), ("may never end", lambda: sum(iter(int, 1)))])
def test_a_crash_or_a_hang_costs_one_program(said, end, source, monkeypatch, tmp_path):
    monkeypatch.setattr("inspector.workspace.fuzzing.running._SECONDS", 0.5)

    @graph_pass
    @rewrite("aten::sin")
    def fragile(node, edit):
        if edit.shapes.tensor_at(node, 0).dtype in (DType.FLOAT64, DType.FLOAT16, DType.BFLOAT16):
            end()
        edit.replace(node, edit.call("aten::sin", node.inputs[0]).output)
        return Applied("")

    (path := tmp_path / "typed.ir").write_text("graph(%x : Float(3, 4)):\n  %y = aten::sin(%x)\n  return (%y)\n")
    found = inspector.fuzz(path, X, fragile, programs=100, save_to=tmp_path)
    assert found.valid == 100 and found and all(said in each.reason and "float" in each.reason for each in found)
    assert inspector.check(found[0].path).verdict == "broken"


def test_the_command_is_seeded_and_saves_reproducers(source, tmp_path, capsys):
    path = source("y = x * 2; y.flatten().sin(); return y")
    flags = ["fuzz", str(path), "--shapes", "2x3", "-p", "dce", "--programs", "100", "--json"]

    def summary(*more, status):
        assert main([*flags, *more]) == status
        return json.loads(capsys.readouterr().out)

    assert summary("-o", str(tmp_path / "none"), status=0)["valid"] == 100 and not (tmp_path / "none").exists()
    first, second = (summary("--fault", "missing-alias-annotations", "-o", str(tmp_path), status=1) for _ in range(2))
    assert [first[key] == second[key] for key in ("made", "fired", "rules")] == [True] * 3
    assert first["findings"][0]["path"] != second["findings"][0]["path"]
    assert main(["check", first["findings"][0]["path"]]) == 1
    assert main([*flags, "-o", str(path)]) == main([*flags, "--skip", "1"]) == 2


@pytest.mark.parametrize(
    ("fault", "passes", "said"),
    [("fp16-cast", "quantize-fp16", "is huge"), ("shared-output-storage", "static-runtime", "goes through")],
)
def test_magnitudes_and_further_results_are_tried_early(fault, passes, said, capsys):
    assert main(["fuzz", "example:mlp", "-p", passes, "--fault", fault, "--programs", "60"]) == 1
    assert said in capsys.readouterr().out


def test_a_large_model_gives_small_seeds():
    body = "x = torch.tanh(x @ x.t() @ x); " * 30 + "x = x.t().t().sin(); " + "x = x.cos(); " * 30
    journal = journal_of(f"def forward(x: Tensor):\n    {body}return x", "peephole")
    (site,) = rule_sites(journal, [tensor(96, 200)], RunSettings())
    seed = next(site.regions())
    assert len(seed.operators) <= 3 and max(seed.program.samples[0].sizes) <= 16


@pytest.mark.parametrize(("sizes", "new"), [((2, 1024), 32), ((2,) * 6, 40)])
def test_sizes_that_multiply_are_refused_before_they_take_memory(sizes, new):
    journal = journal_of("def forward(x: Tensor):\n    return x.sin()", "dce")
    (site,) = rule_sites(journal, [tensor(*sizes)], RunSettings())
    with pytest.raises(Invalid):
        varied(next(site.regions()), [resizing("", "", {2: new}, True, 0)], RunSettings())


@pytest.mark.parametrize("mutation", MUTATIONS, ids=lambda mutation: mutation.__name__)
def test_every_mutation_makes_valid_programs(mutation):
    chance, valid = Random(0), 0
    for seed in range(12):
        try:
            case = generated(seed, seed % 3 > 0, RunSettings())
            change = mutation(case, chance)
            program = change and program_of(varied(case, [change], RunSettings()))
        except Invalid:
            continue
        if program:
            assert verify(program) is None and change.words
            run(program, program.samples)
            valid += 1
    assert valid


def test_a_scale_stays_positive_only_where_it_is_the_step_of_a_grid(source):
    def scales(operator):
        program = load(source(f"return {operator}"))
        program.samples = [tensor(3, 4)]
        case = varied(case_of(program), (), RunSettings())
        (node,) = case.operators
        (formal,) = (each for each in node.schema.arguments if each.name == "scale")
        return [each for each in choices(case, node, formal, 0.5, Random(0)) if each is not None]

    assert min(scales("torch.quantize_per_tensor(x, 0.5, 0, torch.quint8)")) > 0
    assert min(scales("torch.scaled_dot_product_attention(x, x, x, scale=0.5)")) < 0


@pytest.mark.skipif(sys.platform != "linux", reason="only there is memory limited")
def test_the_sandbox_limits_data_and_not_what_libraries_map():
    class Mapper:
        def map(self, protection):
            return len(mmap.mmap(-1, 4 << 30, mmap.MAP_PRIVATE, protection))

    sandbox = Sandbox(Mapper())
    try:
        assert sandbox.call(10, "map", mmap.PROT_READ) == 4 << 30
        with pytest.raises(InspectorError, match="Cannot allocate memory"):
            sandbox.call(10, "map", mmap.PROT_READ | mmap.PROT_WRITE)
    finally:
        sandbox.close()


def test_a_grid_with_a_scale_of_zero_is_judged(source):
    path = source("return torch.quantize_per_tensor(x, 0.0, 0, torch.quint8).dequantize().mean([1])")
    assert inspector.check(path, X, "quantize-static")
