"""Symbolic sizes, from a saved program to the edges."""

import json

import pytest

from inspector.analysis.survey import Survey
from inspector.cli.main import main
from inspector.errors import InspectorError
from inspector.formats.inputs import InputSpec, choose_inputs
from inspector.formats.loading import load
from inspector.ir.editor import Editor
from inspector.ir.size_constraints import violation
from inspector.ir.sizes import evaluate, symbol
from inspector.ir.types import TensorType
from inspector.runtime.running import run
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.engine.request import Request
from inspector.workspace.overlays.annotations import annotate
from tests.formats.making import exported, opened
from tests.pipelines import program_of, tensor

N, M = symbol("n", 2), symbol("m", 5, 64)


def with_shapes(body, *shapes):
    program = program_of(f"def forward(x: Tensor, y: Tensor):\n    return {body}")
    for argument, shape in zip(program.arguments, shapes, strict=True):
        Editor(program).set_type(argument, TensorType.of(None, shape))
    return program


@pytest.mark.parametrize(
    ("body", "shape"),
    [
        ("x + x[:1] * y[0, 0]", "n 6"),
        ("torch.cat([x, y, x]).t()", "6 m+2*n"),
        ("(x @ y.t()).softmax(-1)", "n m"),
        ("x.reshape(-1, 3)[1:]", "2*n-1 3"),
        ("(x.unsqueeze(1) * y).flatten()", "6*m*n"),
        ("torch.zeros(x.size(0) * 2 + 1, y.size(0) // 2)", "2*n+1 m//2"),
        ("y.view(y.size(0), 2, -1).sum(1, True).permute(2, 0, 1)", "3 m 1"),
        ("torch.conv1d(y.t()[None], torch.ones(4, 6, 3), None, 2)", "1 4 (m-3)//2+1"),
        ("x if bool(x.sum() > 0) else y", "None 6"),
        ("x[:4]", "None 6"),
    ],
)
def test_expressions_follow_the_shape_rules(body, shape):
    program = with_shapes(body, (N, 6), (M, 6))
    found = Survey(program).symbolic.shape(program.graph.results[0])
    assert " ".join(str(size).replace(" ", "") for size in found) == shape
    for n, m in ((2, 5), (7, 12)):
        result = run(program, [tensor(n, 6), tensor(m, 6)]).last.results[0]
        assert all(a is None or evaluate(a, {"n": n, "m": m}) == b for a, b in zip(found, result.sizes, strict=True))


@pytest.mark.parametrize(
    ("x", "y", "said"),
    [
        ((1, 5), (11,), None),
        ((3, 5), (13,), "size 0 of the input y is 13, but the program declares it 2*m + 1, which is 11 with m = 5"),
        ((3, 4), (9,), "size 1 of the input x is 4, but the program declares it m, with m from 5 to 64"),
        ((3, 65), (131,), "with m from 5 to 64"),
    ],
)
def test_inputs_are_held_to_the_symbols(x, y, said):
    reason = violation(with_shapes("x", (N, M), (M * 2 + 1,)), [tensor(*x), tensor(*y)])
    assert reason is None if said is None else said in reason


def guarded(content):
    content["guards_code"] = ["L['x'].size()[0] % 5 == 0", "L['x'].stride()[0] == 4", "open('a', 'w')"]
    next(iter(content["range_constraints"].values())).update(min_val=3, max_val=64)


def test_an_export_keeps_its_symbols_through_a_recording_and_shows_them(tmp_path, capsys):
    program = opened(tmp_path, exported("sizes", guarded))
    (name,) = map(str, program.arguments[0].type.shape[:1])
    assert main(["check", str(tmp_path / "model"), "--save", str(tmp_path / "saved")]) == 0
    for path in (tmp_path / "model", tmp_path / "saved"):
        capsys.readouterr()
        assert main(["analyze", str(path), "--json"]) == 0
        report = json.loads(capsys.readouterr().out)
        assert report["symbols"] == {name: {"min": 3, "max": 64, "sample": 5}}
        assert report["guards"] == [f"{name}%5 == 0"]
        assert report["outputs"][1]["symbolic_shape"] == [f"max(4, {name}) + {name}%3"]
        assert report["outputs"][1]["shape"] == [7]
        with pytest.raises(InspectorError, match=r"size 0 of the input x is 6 .* made only for"):
            choose_inputs(load(path), path, InputSpec(shapes=[(6, 4)]))
    labels = annotate(Investigation(Request((tmp_path / "model",))), print, 0).labels
    assert {f"{name}×4", f"(4*{name})"} <= {label.text for label in labels.values()}
