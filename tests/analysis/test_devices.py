import pytest

from inspector.analysis.audit import Severity
from inspector.analysis.device_facts import Certainty
from inspector.analysis.survey import Survey
from inspector.errors import RunError
from inspector.formats.inputs import InputSpec, argument_types, choose_inputs, parse_devices, parse_shapes
from inspector.formats.loading import load
from inspector.ir.device import CPU
from inspector.ir.types import TensorType
from inspector.workspace.engine.examples import example_named
from tests.pipelines import journal_of, program_of

SIGNATURE = "def forward(a: Tensor, b: Tensor, flag: bool, n: int):\n"


def spec_of(devices, shapes="?,?"):
    return InputSpec(devices=parse_devices(f"{devices},?,?"), shapes=parse_shapes(f"{shapes},?,?"))


def survey_of(body, devices, shapes="?,?"):
    program = program_of(SIGNATURE + "".join(f"    {line}\n" for line in body.split("|")))
    return Survey(program, argument_types(program, None, spec_of(devices, shapes)))


def result_of(survey):
    where = survey.devices.of(survey.flat.program.graph.results[0])
    return str(where) if where.is_bounded else where.certainty


@pytest.mark.parametrize(
    ("body", "devices", "expected"),
    [
        ("return a + b", "cuda:1,cuda:1", "cuda:1"),
        ("return a + b", "cuda,?", Certainty.UNKNOWN),
        ("return a + b", "cuda,cuda:0", Certainty.UNKNOWN),
        ("return a + b", "cuda,vulkan", Certainty.CONFLICT),
        ("return a + b", "cuda,cpu", Certainty.LIKELY_CONFLICT),
        ("return a + b.sum()", "cuda,cpu", "cuda"),
        ("return a.sum() + b.sum()", "cpu,cpu", "cpu"),
        ("return a.view_as(b)", "cuda,?", "cuda"),
        ("return a.type_as(b)", "?,meta", "meta"),
        ("return a.to(b)", "cuda,cpu", "cpu"),
        ("return a.copy_(b)", "cuda,cpu", "cuda"),
        ("return a.slice_scatter(b)", "cpu,cuda", "cpu"),
        ("return a.diff(prepend=b)", "cuda,cpu", Certainty.CONFLICT),
        ("return torch.rnn_tanh(a, b, [b, b], False, 1, 0.0, False, False, False)[0]", "cuda,cpu", Certainty.CONFLICT),
        ("return torch._pack_padded_sequence(a, b, False)[0]", "cuda,cpu", "cuda"),
        ("return torch._pack_padded_sequence(a, b, False)[1]", "cuda,cpu", "cpu"),
        ("return torch._pack_padded_sequence(a, b, False)[0]", "cuda,cuda", Certainty.CONFLICT),
        ("return a[b]", "cuda,cpu", "cuda"),
        ("return a[b]", "cuda,?", "cuda"),
        ("return a[b]", "cpu,cuda", Certainty.CONFLICT),
        ("return a.index_put([b], b.flatten())", "cuda,cpu", Certainty.CONFLICT),
        ("return a.index_put([b], b.sum())", "cuda,cpu", "cuda"),
        ("return torch.addmm(b.sum(), a, a)", "cuda,cpu", Certainty.CONFLICT),
        ("return torch.stack([a.sum(), b.sum()])", "cuda,cpu", Certainty.CONFLICT),
        ("return b.sum().add_(a.sum())", "cuda,cpu", Certainty.CONFLICT),
        ("return torch.conv2d(a.to_mkldnn(), b)", "cpu,cpu", "mkldnn"),
        ("return torch.conv2d(a, b.to_mkldnn())", "cpu,cpu", Certainty.CONFLICT),
        ("return torch.zeros(2, device=a.to_mkldnn().device)", "cpu,?", "cpu"),
        ("return torch.broadcast_tensors(a, b)[n]", "cuda,cpu", "cpu or cuda"),
        ("return a.to_mkldnn()", "cpu,?", "mkldnn"),
        ("return a.to_mkldnn().to_dense()", "cpu,?", "cpu"),
        ("return a.to('cuda:2')", "?,?", "cuda:2"),
        ("return a.to(b.device)", "cpu,cuda", "cuda"),
        ("return torch.zeros(2)", "?,?", "cpu"),
        ("return torch.zeros(2, device=b.device)", "?,cuda", "cuda"),
        ("return torch.zeros_like(a)", "vulkan,?", "vulkan"),
        ("return torch.cat([a, b.cuda()])", "cuda,cpu", "cuda"),
        ("return [a, b][1]", "cpu,cuda", "cuda"),
        ("return [a, b][n]", "cpu,cuda", "cpu or cuda"),
        ("return a.chunk(2)[n]", "cuda,?", "cuda"),
        ("xs = [a]|for _ in range(n): xs.append(b)|return xs[-1]", "cpu,cuda", "cpu or cuda"),
        ("return a if flag else b", "cpu,cuda", "cpu or cuda"),
        ("if flag: raise ValueError('no')|return a", "cuda,?", "cuda"),
        ("for _ in range(n): a = a.cuda()|return a", "cpu,?", "cpu or cuda"),
        ("c = a|for _ in range(n): c, a = a, b|return c", "cpu,cuda", "cpu or cuda"),
    ],
)
def test_rules(body, devices, expected):
    assert result_of(survey_of(body, devices)) == expected


@pytest.mark.parametrize(("shape", "expected"), [("scalar", "cuda"), ("1", Certainty.CONFLICT)])
def test_only_rank_0_is_exempt(shape, expected):
    assert result_of(survey_of("return a * b", "cuda,cpu", f"2x2,{shape}")) == expected


def test_a_conflict_is_reported_and_really_raises():
    survey = survey_of("return a.relu() + b", "cuda,cpu", "2,2")
    (finding,) = survey.findings()
    assert (finding.severity, finding.node.kind) == (Severity.ERROR, "aten::add")
    with pytest.raises(RunError, match="found cuda and cpu"):
        survey.run(choose_inputs(survey.flat.program, None, spec_of("cuda,cpu", "2,2")).values)


def test_why_leads_back_to_the_transfer_and_the_input():
    survey = survey_of("c = a.relu().cuda().tanh()|return c if flag else b", "cpu,cpu")
    why = survey.devices.why(survey.flat.program.graph.results[0])
    assert [node.kind for node in why.nodes] == ["prim::If", "aten::tanh", "prim::Param", "aten::cuda"]
    assert "moves its argument to CUDA" in " ".join(why.lines)
    assert [node.kind for node in survey.flat.program.graph.walk() if survey.devices.is_transfer(node)] == [
        "aten::cuda"
    ]


def test_a_model_is_on_the_cpu_throughout_calls_and_weights():
    program = load(example_named("conv-bn").path)
    survey = Survey(program, [TensorType(device=CPU)])
    tensors = [value for value in survey.flat.values.values() if isinstance(value.type, TensorType)]
    assert len(tensors) > 20
    assert {survey.devices.of(value).device for value in tensors} == {CPU}


def test_the_pass_shows_a_loop_settle_sweep_by_sweep():
    program = survey_of("c = a|for _ in range(n): c, a = a, b|return c", "cpu,cuda").flat.program
    given = argument_types(program, None, spec_of("cpu,cuda"))
    journal = journal_of(program, "propagate-device", argument_types=lambda: given)
    merges = [step for step in journal.steps if "loop merge" in step.title]
    assert [step.title.count("cpu or cuda") for step in merges] == [0, 1, 2]
    assert all(step.provisional for step in merges)
    assert not journal.steps[-1].provisional
    assert [str(value.type.device) for value in program.arguments[:2]] == ["cpu", "cuda"]
    assert program.graph.results[0].type.device is None
