"""`torch.compile`, with faults that are planted in each of its phases, so that they hold on any PyTorch."""

import json
import subprocess
import sys
from functools import partial

import pytest
import torch
from torch import nn
from torch._inductor import config, lowering, pattern_matcher
from torch._inductor.decomposition import decompositions, fast_random_decomps

import inspector
from inspector.bridge.inductor import hooks, running
from inspector.cli.main import main
from inspector.errors import InspectorError

aten = torch.ops.aten
pytestmark = pytest.mark.skipif(torch.__version__ < "2.13", reason="older releases lack some hooks")


@pytest.fixture
def graphs_only(monkeypatch):
    monkeypatch.setattr(running, "record", partial(running.record, generates_code=False))


class Layer(nn.Module):
    def __init__(self, activation=torch.tanh):
        super().__init__()
        self.linear, self.activation = nn.Linear(6, 6), activation

    def forward(self, x):
        return self.activation(self.linear(x))


class Sine(nn.Module):
    def forward(self, x):
        return x.sin()


SINE = Sine()


def layers():
    """Only the third has a sine."""
    return nn.Sequential(Layer(), Layer(), Layer(torch.sin), Layer()).eval().requires_grad_(False)


def sine_to_cosine(graph):
    for node in graph.nodes:
        node.target = {torch.sin: torch.cos, aten.sin.default: aten.cos.default}.get(node.target, node.target)


def patterns(check=lambda match: True):
    table = pattern_matcher.PatternMatcherPass()
    sine = pattern_matcher.CallFunction(aten.sin.default, pattern_matcher.Arg())

    @pattern_matcher.register_graph_pattern(sine, extra_check=check, pass_dict=table)
    def small_angle(match, x):
        match.replace_by_example(lambda x: x * 1.0, [x])

    return table.apply


def steps_of(timeline):
    return timeline._journal.steps


def swapping(old, new):
    def swap(graph):
        for node in graph.find_nodes(op="call_function", target=old):
            node.target = new

    return swap


def changing_results(change):
    """A back end that runs Dynamo's graph in eager."""
    return lambda module, inputs: lambda *given: list(map(change, module(*given)))


X = torch.linspace(-2, 2, 18).reshape(3, 6)


@pytest.mark.usefixtures("graphs_only")
class TestGraphs:
    @pytest.mark.parametrize(
        "option, phase",
        [
            ("pre_grad_custom_pass", "pre_grad"),
            ("joint_custom_post_pass", "joint_graph"),
            ("post_grad_custom_pre_pass", "post_grad"),
        ],
    )
    def test_a_users_pass_is_blamed_by_name_and_confirmed(self, option, phase):
        with config.patch({option: sine_to_cosine}):
            timeline = inspector.load(torch.compile(layers()), X)
        report = timeline.check()
        assert (report.verdict, report.phase, report.rule) == ("different", phase, "sine_to_cosine")
        assert report.modules == ["2"] and report.source.startswith("test_compile.py:")
        assert timeline.without(report.step).check().verdict == "same"

    def test_a_later_pass_that_undoes_a_mistake_does_not_excuse_it(self):
        undo = swapping(aten.cos.default, aten.sin.default)
        with config.patch(joint_custom_post_pass=sine_to_cosine, post_grad_custom_post_pass=undo):
            report = inspector.check(torch.compile(layers()), X)
        assert (report.verdict, report.rule) == ("different", "sine_to_cosine")

    def test_a_graph_that_inductor_has_yet_to_finish_is_no_fault(self):
        """Reinplacing drops the write back to the input one pass before the operator itself writes there."""

        @torch.library.custom_op("inspector_tests::double_", mutates_args=["x"])
        def double_(x: torch.Tensor) -> None:
            x.mul_(2)

        assert inspector.check(torch.compile(lambda x: (double_(x), x + 1)[1]), X).verdict == "same"

    def test_the_call_that_shows_a_fault_is_found_without_running_code(self):
        def without_floor(graph):
            graph.find_nodes(op="call_function", target=aten.clamp_min.default)[0].update_arg(1, -9)

        model = nn.Module()
        model.layer = torch.compile(nn.Hardtanh(-1, 1))
        model.forward = lambda x: (model.layer(x.abs()), model.layer(x))
        with config.patch(post_grad_custom_post_pass=without_floor):
            assert inspector.check(model, X).rule == "without_floor"

    def test_a_pattern_is_a_step_and_its_check_a_refusal(self):
        with config.patch(post_grad_custom_post_pass=patterns()):
            assert inspector.check(torch.compile(layers()), X).rule == "small_angle"
        with config.patch(post_grad_custom_post_pass=patterns(lambda match: False)):
            timeline = inspector.load(torch.compile(layers()), X)
        refusals = [refusal for run in timeline._journal.passes for refusal in run.refusals]
        assert timeline.check() and [each.title for each in refusals if each.rule == "small_angle"] == ["sin · 2"]

    def test_a_global_module_belongs_to_the_layer_that_calls_it(self):
        with config.patch(post_grad_custom_post_pass=sine_to_cosine):
            assert inspector.check(torch.compile(nn.Sequential(Layer(lambda x: SINE(x)))), X).modules == ["0"]

    def test_a_decomposition(self, monkeypatch):
        monkeypatch.setitem(decompositions, aten.sin.default, lambda x: x - x**3 / 6)
        fast_random_decomps.cache_clear()
        try:
            report = inspector.check(layers(), X, "torch:compile")
        finally:
            fast_random_decomps.cache_clear()
        assert (report.phase, report.rule, report.modules) == ("decomposition", "decompose aten.sin.default", ["2"])

    def test_a_pass_that_raises(self):
        def fragile(graph):
            raise KeyError("val")

        with config.patch(post_grad_custom_post_pass=fragile):
            report = inspector.check(torch.compile(layers()), X)
        assert (report.verdict, report.rule) == ("broken", "fragile") and "KeyError" in report.reason

    def test_a_list_follows_its_items_when_they_are_reordered(self):
        def late_items(graph):
            cat = graph.find_nodes(op="call_function", target=aten.cat.default)[0]
            first, second = cat.args[0]
            second.append(first)

        with config.patch(post_grad_custom_post_pass=late_items):
            assert inspector.check(torch.compile(lambda x: torch.cat([x.sin(), x.exp().cos()])), X)

    def test_dynamo(self):
        function = torch.compile(lambda x: x * (2.002 if torch.compiler.is_compiling() else 2))
        report = inspector.check(function, X.repeat(32, 32))
        assert (report.verdict, report.phase) == ("different", "dynamo")

    def test_a_number_that_dynamo_sets(self):
        class Counting(nn.Module):
            count = 0

            def forward(self, x):
                self.count += 2 if torch.compiler.is_compiling() else 1
                return x + 1

        assert "attribute count is 2, not 1" in inspector.check(torch.compile(Counting()), X).reason

    def test_graph_breaks_and_recompilations(self):
        model = layers()

        def twice(x):
            for layer in model[:2]:
                x = layer(x)
            torch._dynamo.graph_break()
            return model[2](x)

        with config.patch(post_grad_custom_post_pass=sine_to_cosine):
            timeline = inspector.load(torch.compile(twice, dynamic=True), X)
        report = timeline.check()
        assert "graph 2 of 2" in str(report) and report.modules == ["model.2"]
        assert "graph_break" in timeline._work.source.summaries["1"]

    def test_only_the_gradient(self):
        def function(x):
            return x.cos()

        with config.patch(post_grad_custom_post_pass=sine_to_cosine):
            timeline = inspector.load(torch.compile(function), X.clone().requires_grad_())
        assert timeline.check().verdict == "same"
        assert "1-backward" in str(report := timeline.check(backward=True)) and report.rule == "sine_to_cosine"

    def test_writes_views_and_state_are_followed_and_left_alone(self):
        class Stateful(nn.Module):
            def __init__(self):
                super().__init__()
                self.norm, self.calls = nn.BatchNorm1d(6), []

            def forward(self, x, y):
                self.calls.append(1)
                x[0].mul_(2)
                return x[1:], self.norm(x + y)

        model, x = Stateful(), X.clone()
        assert inspector.check(torch.compile(model), (x, x[0])).verdict == "same"
        assert torch.equal(x, X) and not model.calls and not model.norm.running_mean.any()

    def test_dropout_is_no_fault_and_hides_none(self):
        model = nn.Sequential(nn.Dropout(), *layers(), nn.Dropout()).train()
        assert inspector.check(torch.compile(model), X).verdict == "same"
        with config.patch(post_grad_custom_post_pass=sine_to_cosine):
            assert inspector.check(torch.compile(model), X).rule == "sine_to_cosine"

    def test_freezing_folds_a_batch_norm(self):
        model = nn.Sequential(nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3), nn.ReLU()).eval()
        model[1].running_mean.normal_()
        with config.patch(freezing=True), torch.no_grad():
            timeline = inspector.load(torch.compile(model), torch.randn(1, 2, 5, 5))
        assert timeline.check() and "sub" not in str(timeline)
        assert "freezing" in {run.phase for run in timeline._journal.passes}

    def test_the_verdict_says_that_no_code_ran(self):
        assert "not run" in str(inspector.check(torch.compile(layers()), X)).partition("\n")[0]

    def test_a_missing_hook_gives_coarser_steps(self, monkeypatch):
        renamed = [
            hook._replace(name=hook.name + "_gone") if "Entry" in hook.name else hook for hook in hooks.PASS_HOOKS
        ]
        monkeypatch.setattr(hooks, "PASS_HOOKS", renamed)
        with config.patch(post_grad_custom_post_pass=patterns()):
            report = inspector.check(torch.compile(layers()), X)
        assert report.phase == "post_grad" and "cannot be seen: single patterns" in str(report)

    def test_the_recorder(self):
        recorder = inspector.Recorder(layers(), X)
        with config.patch(post_grad_custom_post_pass=sine_to_cosine):
            recorder.apply(torch.compile)
        assert recorder.timeline.check().rule == "sine_to_cosine"

    def test_no_patch_is_left(self):
        def patchable():
            owners = (torch.fx.Node, torch.fx.Graph, torch._inductor.compile_fx, pattern_matcher.GraphPatternEntry)
            return [dict(vars(owner)) for owner in owners], config.fx_graph_cache

        inspector.check(torch.compile(layers()), X)
        before = patchable()
        inspector.check(torch.compile(layers()), X)
        assert patchable() == before and not hasattr(pattern_matcher.GraphPatternEntry.apply, "__wrapped__")

    def test_eager_must_run(self):
        with pytest.raises(InspectorError, match="raises on these inputs"):
            inspector.check(torch.compile(layers()), torch.zeros(5))


def test_without_any_hook_the_result_is_still_compared(monkeypatch):
    monkeypatch.setattr(hooks, "DYNAMO_HOOKS", [hook._replace(name="gone") for hook in hooks.DYNAMO_HOOKS])
    negating = torch.compile(layers(), backend=lambda module, inputs: lambda *given: [-module(*given)[0]])
    report = inspector.check(negating, X)
    assert (report.verdict, report.phase) == ("different", None) and "cannot be seen: any graph" in str(report)


def test_a_users_back_end():
    def careless(module, inputs):
        sine_to_cosine(module.graph)
        module.recompile()
        return module.forward

    assert "sine_to_cosine" in inspector.check(torch.compile(layers(), backend=careless), X).rule
    hidden = torch.compile(layers(), backend=lambda module, inputs: lambda *given: [-module(*given)[0]])
    assert (report := inspector.check(hidden, X)).verdict == "different" and report.phase is None


def test_a_users_back_end_that_spoils_only_the_gradient():
    doubling = torch.compile(layers(), backend=changing_results(lambda y: 2 * y - y.detach()))
    assert inspector.check(doubling, X).verdict == "same"
    assert "the gradient of input 0" in inspector.check(doubling, X, backward=True).reason
    assert inspector.check(torch.compile(layers(), backend="aot_eager"), X, backward=True).verdict == "same"


@pytest.mark.parametrize(
    "change, use, verdict",
    [
        (torch.clone, lambda y, row: (row.zero_(), y)[1], "different"),
        (lambda y: y.t().contiguous().t(), lambda y, row: y.view(-1), "broken"),
        (lambda y: y.nextafter(y + 1), lambda y, row: y - (X + 1), "same"),
    ],
    ids=["lost sharing", "strides", "only rounding"],
)
def test_what_the_code_after_a_graph_relies_on(change, use, verdict):
    use = torch.compiler.disable(use)
    function = torch.compile(lambda x: use(y := x + 1, y[0]), backend=changing_results(change))
    report = inspector.check(function, X)
    assert (report.verdict, report.phase) == (verdict, None)


def test_a_wrong_rewrite_counts_though_the_compiled_labels_are_right():
    with config.patch(post_grad_custom_post_pass=swapping(aten.exp.default, aten.sinh.default)):
        assert inspector.check(torch.compile(lambda x: x.exp().argmax(-1)), X).rule == "swap"


@pytest.mark.parametrize("x, factor", [(X.repeat(32, 32), 1.001), (X.bfloat16(), 1.06)], ids=["large", "bfloat16"])
def test_code_that_is_slightly_wrong(monkeypatch, x, factor):
    sine = lowering.lowerings[aten.sin.default]
    monkeypatch.setitem(lowering.lowerings, aten.sin.default, lambda x: lowering.mul(sine(x), factor))
    assert inspector.check(torch.compile(lambda x: x.sin()), x).phase == "codegen"


@pytest.mark.parametrize("dtype, masked", [(torch.float32, -1e9), (torch.float32, -1e6), (torch.float16, -100)])
@pytest.mark.parametrize("factor, verdict", [(1, "same"), (1.1, "different")])
def test_a_mask_over_most_of_a_result_hides_no_wrong_code(monkeypatch, dtype, masked, factor, verdict):
    sine = lowering.lowerings[aten.sin.default]
    monkeypatch.setitem(lowering.lowerings, aten.sin.default, lambda x: lowering.mul(sine(x), factor))
    x, mask = torch.linspace(-2, 2, 1024).reshape(32, 32), torch.full((32, 32), masked).triu(-16)
    assert inspector.check(torch.compile(lambda x, m: x.sin() + m), (x.to(dtype), mask.to(dtype))).verdict == verdict


@pytest.mark.parametrize("dtype, factor", [(torch.float16, 1.05), (torch.bfloat16, 1.2), (torch.bfloat16, 1)])
def test_large_boxes_hide_no_wrong_code_for_their_scores(monkeypatch, dtype, factor):
    sigmoid = lowering.lowerings[aten.sigmoid.default]
    monkeypatch.setitem(lowering.lowerings, aten.sigmoid.default, lambda x: lowering.mul(sigmoid(x), factor))
    head = torch.compile(lambda x: torch.cat([(x[:, :4].tanh() * 0.9 + 1.1).exp() * 77.7, x[:, 4:].sigmoid()], 1))
    assert bool(inspector.check(head, torch.linspace(-2, 2, 320).reshape(64, 5).to(dtype))) == (factor == 1)


@pytest.mark.parametrize("factor, verdict", [(1, "same"), (1.01, "different")])
def test_a_tie_in_the_forward_code_excuses_no_wrong_backward_code(monkeypatch, factor, verdict):
    """The forward code puts one element on the other side of the ReLU. Only the backward code has a cosine."""
    sine, cosine = lowering.lowerings[aten.sin.default], lowering.lowerings[aten.cos.default]
    monkeypatch.setitem(lowering.lowerings, aten.sin.default, lambda x: lowering.add(sine(x), 1e-9))
    monkeypatch.setitem(lowering.lowerings, aten.cos.default, lambda x: lowering.mul(cosine(x), factor))
    x = torch.linspace(0, 1, 128 * 128).reshape(128, 128).requires_grad_()
    function = torch.compile(lambda x, identity: (x.sin() @ identity).relu())
    assert inspector.check(function, (x, torch.eye(128)), backward=True).verdict == verdict


def test_the_verdict_says_that_random_results_were_not_compared():
    assert "only the type was compared" in inspector.check(torch.compile(lambda x: torch.rand_like(x)), X).reason


def test_without_a_compiler_the_graphs_are_still_judged():
    with config.patch({"cpp.cxx": ("no-such-compiler",), "post_grad_custom_post_pass": sine_to_cosine}):
        assert inspector.check(torch.compile(layers()), X).rule == "sine_to_cosine"
    with config.patch({"cpp.cxx": ("no-such-compiler",)}):
        assert "no C++ compiler" in str(inspector.check(torch.compile(layers()), X)).partition("\n")[0]


def test_wrong_code_is_narrowed(monkeypatch):
    monkeypatch.setitem(lowering.lowerings, aten.sin.default, lowering.lowerings[aten.cos.default])
    timeline = inspector.load(torch.compile(lambda x: (x + 1).sin() * 2), X)
    report = timeline.check()
    assert (report.verdict, report.phase) == ("different", "codegen") and "no pass is" in str(report)
    assert "1 compiled alone still go wrong: sin" in str(report) and "cos" in steps_of(timeline)[-1].listing


def test_code_that_is_only_more_exact_is_not_compiled_again(monkeypatch):
    """In eager the sum is rounded to a multiple of 1/2, and generated code keeps it in float32."""
    monkeypatch.setattr("inspector.bridge.inductor.timeline.diagnose", lambda *_: pytest.fail("compiled again"))
    assert inspector.check(torch.compile(lambda x, y: (x + y) - y), (X.bfloat16(), X.bfloat16() + 96)).verdict == "same"


def test_a_lowering_pattern_is_confirmed_by_leaving_it_out():
    table = pattern_matcher.PatternMatcherPass()
    sine = pattern_matcher.CallFunction(aten.sin.default, pattern_matcher.Arg())

    @pattern_matcher.register_lowering_pattern(sine, pass_dict=table)
    def fast_sine(match, x):
        return lowering.lowerings[aten.cos.default](x)

    with config.patch(post_grad_custom_post_pass=table.apply):
        report = inspector.check(torch.compile(lambda x: x.sin() * 2), X)
    assert (report.verdict, report.phase, report.rule) == ("different", "post_grad", "fast_sine")


def test_a_file_is_compiled_and_a_step_left_out(tmp_path, capsys):
    path = str(tmp_path / "model.pt2")
    torch.export.save(torch.export.export(layers(), (X,)), path)
    with config.patch(post_grad_custom_post_pass=patterns()):
        assert main(["check", path, "-p", "torch:compile{graphs-only}", "--json"]) == 1
        blame = json.loads(capsys.readouterr().out)["first_bad"]
        assert (blame["rule"], blame["modules"]) == ("small_angle", ["2"])
        assert main(["check", path, "-p", "torch:compile", "--skip", str(blame["step"])]) == 0
    assert main(["opt", path, "-p", "torch:compile{config=cpp.cxx=sh}"]) == 2


SCRIPT = """
import os, sys
os.environ["TORCHINDUCTOR_FREEZING"] = "1"
import torch

@torch.compile(backend="aot_eager")
def step(x):
    return x.sin() * len(sys.argv)

for size in (3, 3, 4):
    step(torch.ones(size))
print(sys.argv[1:], torch._inductor.config.freezing)
raise ValueError("out of data")
"""


def test_a_script_that_raises_is_recorded(tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    command = [sys.executable, "-m", "inspector", "record", "-o", "run.recording", "train.py", "-o", "--help"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (2, "['-o', '--help'] True\n")
    assert "ValueError at line 13 (out of data); saved 2 graphs" in done.stderr
    timeline = inspector.load(tmp_path / "run.recording")
    assert timeline.check().verdict == "same"
    assert "2 calls" in timeline._work.source.summaries["1"] and "size mismatch" in timeline._work.source.summaries["2"]
