"""FX graphs as PyTorch prints them."""

import json

import numpy as np
import pytest

import inspector
from inspector.cli.main import main
from inspector.errors import InspectorError
from inspector.formats.loading import load_text
from inspector.ir.printer import print_graph
from inspector.runtime.running import leaves, run

HEAD = """class <lambda>(torch.nn.Module):
    def forward(self, arg0_1: "f32[4, 5]", arg1_1: "f32[5, 6]", arg2_1: "f32[4, 6]"):
        # File: /home/me/model.py:3 in residual, code: return torch.add(x @ weight, skip, alpha=0.25)
"""
TRACED = f"""{HEAD}        mm: "f32[4, 6]" = torch.ops.aten.mm.default(arg0_1, arg1_1);  arg0_1 = arg1_1 = None
        add: "f32[4, 6]" = torch.ops.aten.add.Tensor(mm, arg2_1, alpha = 0.25);  mm = arg2_1 = None
        return (add,)
"""
WRONG = f"""{HEAD}        addmm: "f32[4, 6]" = torch.ops.aten.addmm.default(arg2_1, arg0_1, arg1_1);  arg2_1 = None
        return (addmm,)
"""
RIGHT = WRONG.replace("arg1_1);", "arg1_1, beta = 0.25);")
DYNAMO = """class GraphModule(torch.nn.Module):
    def forward(self, L_x_: "f32[4, 5][5, 1]cpu", L_w_: "f32[5, 6][6, 1]cpu", L_skip_: "f32[4, 6][6, 1]cpu"):
        l_x_ = L_x_
        matmul: "f32[4, 6][6, 1]cpu" = l_x_ @ L_w_;  l_x_ = None
        add: "f32[4, 6][6, 1]cpu" = torch.add(matmul, L_skip_, alpha = 0.25);  matmul = None
        return (add,)
"""


def logged(title, listing, graph="0/0", rank=""):
    prefix = f"{rank}V0102 10:11:12.130000 77 torch/_inductor/{len(title)}.py:40] [{graph}] [__graphs] "
    lines = ["TRACED GRAPH", f" ===== {title} =====", *f" torch/fx/_lazy_graph_module.py {listing}".split("\n")]
    return "".join(f"{prefix}{line}\n" for line in lines)


def traced(name, listing):
    header = json.dumps({"artifact": {"name": name}, "frame_id": 0, "frame_compile_id": 0})
    return f"V0102 10:11:12.130000 77 torch/a.py:1] {header}\n" + "".join(f"\t{line}\n" for line in listing.split("\n"))


def log(last, graph="0/0"):
    stages = {"__compiled_fn_1": DYNAMO, "Forward graph 0": TRACED, "AFTER POST GRAD": last}
    return "".join(logged(title, listing, graph) for title, listing in stages.items())


@pytest.fixture
def saved(tmp_path):
    def save(text, name="log.txt"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


def results(text):
    program = load_text(text)
    return [sample.array if hasattr(sample, "array") else sample for sample in program.samples], [
        result.array for result in leaves(run(program, program.samples).last.results)
    ]


@pytest.mark.parametrize(
    "text",
    [
        TRACED,
        DYNAMO,
        f"It goes wrong here:\n\n```python\n{TRACED}```\nAny idea?\n",
        "".join(f"> {line}\n" for line in TRACED.split("\n")),
        "".join(f"    {line}\n" for line in TRACED.split("\n")),
        logged("Forward graph 0", TRACED, rank="[rank0]:"),
        logged("Forward graph 0", TRACED).replace("None\n", "None\nepoch 1\n", 1),
    ],
)
def test_a_listing_computes_what_it_says(text):
    (x, weight, skip), (result,) = results(text)
    np.testing.assert_allclose(result, x @ weight + 0.25 * skip, atol=1e-5)


def test_nodes_keep_their_names_types_and_lines():
    program = load_text(TRACED)
    mm = next(node for node in program.graph.walk() if node.kind == "aten::mm")
    assert (mm.output.base_name, str(mm.output.type), mm.origin.source.line) == ("mm", "Float(4, 6)", 3)
    assert program.sources["/home/me/model.py"].split("\n")[2].startswith("return torch.add")


def test_symbols_strides_indexing_and_a_branch():
    (count, _, x), (result,) = results("""class GraphModule(torch.nn.Module):
    def forward(self, s4: "Sym(s4)", s9: "Sym(s9)", x: "f32[s4, 4][1, s9]cpu"):
        split = x.split(2, -1)
        a: "f32[s4, 2]" = split[0];  split = None
        a[(slice(None, 1, None), 0)] = 5.0;  setitem = a
        mul: "Sym(2*s4)" = s4 * 2
        sum_1: "f32[]" = a.abs().sum()
        gt: "b8[]" = sum_1 > 0
        true_0 = self.true_0
        cond = torch.ops.higher_order.cond(gt, true_0, true_0, (a,))
        c: "f32[s4, 2]" = cond[0]
        flat: "f32[2*s4]" = c.reshape(mul)
        column: "f32[2*s4, 1]" = flat[(Ellipsis, None)]
        return (column,)

    class true_0(torch.nn.Module):
        def forward(self, b: "f32[s4, 2]"):
            sin: "f32[s4, 2]" = torch.ops.aten.sin.default(b);  b = None
            return (sin,)
""")
    expected = x[:, :2].copy()
    expected[0, 0] = 5
    assert x.shape == (count, 4) and x.strides[0] == 4
    np.testing.assert_allclose(result, np.sin(expected).reshape(-1, 1), atol=1e-6)


def test_a_runnable_file_is_read_and_not_run(tmp_path):
    (x, variance), (result,) = results(f"""open({str(tmp_path / "ran")!r}, "w")
class Repro(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()

    def forward(self, arg0_1, arg1_1):
        rsqrt = torch.ops.aten.rsqrt.default(arg1_1);  arg1_1 = None
        mul = torch.ops.aten.mul.Tensor(arg0_1, rsqrt);  arg0_1 = rsqrt = None
        return (mul,)

def load_args(reader):
    buf0 = reader.storage(None, 80)
    reader.tensor(buf0, (4, 50), dtype=torch.float64, is_leaf=True)  # arg0_1
    reader.tensor(buf0, (50,), is_leaf=True)  # arg1_1
""")
    assert x.dtype == np.float64 and variance.min() > 0 and not (tmp_path / "ran").exists()
    np.testing.assert_allclose(result, x / np.sqrt(variance), rtol=1e-5)


def test_an_unknown_call_still_opens():
    text = TRACED.replace("torch.ops.aten.mm.default", "torch__inductor_fx_passes_mine")
    assert "python::torch__inductor_fx_passes_mine" in print_graph(load_text(text).graph)


@pytest.mark.parametrize(
    "text, message",
    [
        (TRACED.rpartition("        return")[0], "cut off"),
        (TRACED.replace("(mm, arg2_1,", "(gone, arg2_1,"), "line 5.*gone is not defined"),
        (TRACED.replace("(arg0_1, arg1_1)", "(arg0_1, arg1_1"), "line 4"),
    ],
)
def test_a_broken_listing_is_refused_at_its_line(text, message):
    with pytest.raises(InspectorError, match=message):
        load_text(text)


@pytest.mark.parametrize("last, verdict", [(WRONG, "different"), (RIGHT, "same")])
def test_stages_are_compared(saved, last, verdict):
    trace = traced("before_joint_graph", TRACED) + traced("inductor_post_grad_graph", last)
    assert inspector.check([saved(TRACED, "a.py"), saved(last, "b.py")]).verdict == verdict
    assert inspector.check(saved(trace)).verdict == verdict
    report = inspector.check(saved(log(last)))
    assert report.verdict == verdict and report.pass_name == (None if report else "after post grad")


def test_what_a_forward_graph_saves_is_no_difference(saved):
    saving = TRACED.replace("return (add,)", "return (add, arg0_1)")
    assert inspector.check(saved(logged("__compiled_fn_1", DYNAMO) + logged("Forward graph 0", saving)))


def test_a_stage_with_constants_that_are_not_printed_is_kept_apart(saved):
    frozen = WRONG.replace("        addmm:", '        arg1_1: "f32[5, 6]" = self._frozen_param0\n        addmm:')
    report = inspector.check(saved(log(frozen)))
    assert report.verdict == "same" and "not compared with the listing before it" in str(report)
    assert "1 of the 2 graphs could not be judged" in report.reason


def test_the_wrong_graph_among_several_is_found_by_every_way_in(saved, tmp_path, capsys):
    path, recording = saved(log(RIGHT) + log(WRONG, "1/0") + log(RIGHT, "2/0")), tmp_path / "all.recording"
    inspector.load(path).save(recording)
    for file in (path, recording):
        assert "graph 2 of 3" in str(inspector.check(file))
        assert main(["check", str(file), "--json"]) == 1
        report = json.loads(capsys.readouterr().out)
        assert report["graphs"] == {"1": "same", "2": "different", "3": "same"}
        assert report["first_bad"]["phase"] == "post_grad"
        assert inspector.load(file, entry="3").check().verdict == "same"
        with pytest.raises(InspectorError, match="choose from 1, 2, 3"):
            inspector.load(file, entry="4")
