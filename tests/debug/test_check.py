import pickle

import pytest

from inspector.debug.check import CheckOptions, check
from inspector.debug.verdicts import Verdict
from inspector.errors import CannotRunError, InspectorError
from inspector.formats.loading import load_text
from inspector.ir import types
from inspector.ir.device import CUDA
from inspector.ir.editor import Editor
from inspector.ir.journal import Journal, RealRun, Status
from inspector.runtime.executor import Executor
from tests.debug.programs import function, nodes, noise, record, stages, tensor

X = [tensor([[1, 2], [3, 4]])]


def scaling(*passes):
    """`x * 1`, with a pass for each list of factors, and a step that sets each."""
    journal = Journal(function("return x * 1"))
    (node,) = nodes(journal.program, "aten::mul")
    for index, factors in enumerate(passes):
        journal.begin_pass(f"pass{index}")
        for factor in factors:
            editor = Editor(journal.program)
            with editor.before(node):
                editor.set_input(node, 1, editor.constant(factor))
            record(journal, editor)
    return journal


def test_the_first_bad_step_is_found_by_bisection():
    report = pickle.loads(pickle.dumps(check(scaling([1] * 3, [], [1] * 40 + [2] * 24, [2]), X)))
    assert (report.first_bad.stage, report.first_bad.pass_name, report.first_bad.step) == (2, "pass2", 44)
    verdicts = {point.position: point.verdict for point in report.points}
    assert verdicts[43] is Verdict.SAME
    assert len(verdicts) <= 3 + 6


def test_an_error_that_a_later_pass_hides_is_found_unless_only_the_end_is_judged():
    journal = scaling([1, 2], [1])
    assert check(journal, X).first_bad.step == 2
    final = check(journal, X, options=CheckOptions(final=True))
    assert final.verdict is Verdict.SAME and len(final.points) == 1
    assert check(scaling([1, 2], [1, 3]), X, options=CheckOptions(final=True)).first_bad.step == 2


def test_a_scan_finds_an_error_that_comes_and_goes_within_a_pass():
    journal = scaling([1, 3, 1])
    assert check(journal, X).verdict is Verdict.SAME
    report = check(journal, X, options=CheckOptions(scan=True))
    assert [point.max_error for point in report.points] == [0, 8, 0]
    assert report.first_bad.step == 2


def test_the_verdict_is_the_worst_seen_and_the_blame_the_first():
    report = check(stages("return x", "return -x", "return x.view(7)"), X)
    assert (report.verdict, report.first_bad.stage) == (Verdict.BROKEN, 1)


def test_raising_is_broken_and_points_at_the_node():
    journal = stages("return x", "return x.view(7)")
    evidence = check(journal, X).first_bad.evidence
    assert evidence.verdict is Verdict.BROKEN
    assert journal.program.nodes[evidence.site[-1]].kind == "aten::view"


def test_a_malformed_program_is_broken():
    journal = scaling([1])
    editor = Editor(journal.program)
    (node,) = nodes(journal.program, "aten::mul")
    editor.move(node.inputs[1].node, node.next)
    record(journal, editor)
    blame = check(journal, X).first_bad
    assert blame.step == 2 and "not well formed" in blame.reason


@pytest.mark.parametrize("final", [False, True])
def test_a_failed_step_is_broken_though_it_was_rolled_back(final):
    journal = scaling([1, 1, 1, 1])
    journal.step(2).status = Status.FAILED
    report = check(journal, X, options=CheckOptions(final=final))
    assert (report.verdict, report.first_bad.step) == (Verdict.BROKEN, 2)


@pytest.mark.parametrize("wrong", [types.TensorType(device=CUDA), types.TensorType(sizes=(None,))])
@pytest.mark.parametrize(("provisional", "verdict"), [(False, Verdict.BROKEN), (True, Verdict.SAME)])
def test_a_run_is_held_against_recorded_types_unless_they_are_provisional(wrong, provisional, verdict):
    journal = scaling([1])
    editor = Editor(journal.program)
    editor.set_type(journal.program.graph.results[0], wrong)
    record(journal, editor, provisional=provisional)
    assert check(journal, X).verdict is verdict


def test_types_that_the_reference_itself_contradicts_blame_no_step():
    journal = Journal(load_text("graph(%x : Tensor):\n  %y : Float(9) = aten::relu(%x)\n  return (%y)"))
    journal.begin_pass("nothing")
    record(journal, Editor(journal.program))
    report = check(journal, X)
    assert report.verdict is Verdict.SAME
    assert "recorded sizes" in report.coverage.unpaired[0]


def test_what_cannot_be_run_is_no_verdict():
    with pytest.raises(InspectorError, match="as loaded raises"):
        check(stages("return x.view(7)", "return x"), X)
    with pytest.raises(CannotRunError, match="no kernel"):
        check(Journal(load_text("graph(%x : Tensor):\n  %y : Tensor = my::op(%x)\n  return (%y)")), X)


def test_cancelling_leaves_the_journal_where_it_was():
    def cancel(text, done, total):
        if done == 2:
            raise TimeoutError

    journal = scaling([1, 1], [1, 2, 2, 2], [2])
    with pytest.raises(TimeoutError):
        check(journal, X, progress=cancel)
    assert journal.position == 7


BRANCHY = "if flag:\n    x = x + {}\nfor _ in range(n):\n    x = x * 2\nreturn x"


def test_coverage_names_what_never_ran():
    journal = stages(BRANCHY.format(1), BRANCHY.format(2), signature="x, flag: bool, n: int")
    report = check(journal, [*X, False, 0], inputs="mine")
    assert report.verdict is Verdict.SAME
    assert report.coverage.inputs == ["mine"]
    assert [block.description.split(" at ")[0] for block in report.coverage.unrun] == [
        "the then branch of the If",
        "the body of the Loop",
    ]


@pytest.mark.parametrize(
    ("before", "after", "found_by"),
    [
        ("return x + 1 if flag else x", "return x + 2 if flag else x", "flag = True"),
        ("for _ in range(n):\n    x = y\nreturn x", "return y", "n = 0"),
        ("return x.reshape(4)", "return x.view(4)", "non-contiguous"),
        ("x.add_(1); return y * 2", "z = y * 2; x.add_(1); return z", "one tensor as both x and y"),
        ("return x.abs()", "return x * 1", "random values"),
        ("return x.sign().abs()", "return torch.ones_like(x)", "zeros"),
        ("return x.clamp(max=1e4)", "return x * 1", "huge values"),
    ],
)
def test_hunting_finds_what_the_given_inputs_miss(before, after, found_by):
    journal, arguments = stages(before, after, signature="x, y, flag: bool, n: int"), [*X, noise(2, 2), False, 2]
    assert check(journal, arguments).verdict is Verdict.SAME
    report = check(journal, arguments, options=CheckOptions(hunt=True))
    assert report.verdict.is_bad and found_by in report.inputs
    assert check(journal, report.arguments).verdict.is_bad


def test_inputs_on_which_the_reference_raises_do_not_count():
    report = check(stages("return x.view(4)", "return x.reshape(4)"), X, options=CheckOptions(hunt=True))
    assert report.verdict is Verdict.SAME
    assert "non-contiguous" in report.coverage.left_out[0]


def test_blame_gives_the_rule_the_phase_and_the_line():
    journal = scaling([1], [2])
    journal.passes[1].phase = "post_grad"
    blame = check(journal, X).first_bad
    assert (blame.rule, blame.phase, blame.modules) == ("by_hand", "post_grad", [])
    assert blame.source.endswith(":3")


def test_the_first_line_says_when_nothing_was_compared():
    assert "nothing changed" in check(scaling([]), X).end.reason


def test_a_step_that_only_a_back_end_understands_is_not_judged():
    journal = scaling([1], [5])
    journal.step(2).opaque = True
    report = check(journal, X)
    assert report.verdict is Verdict.SAME and "step 2 was not run" in report.end.reason
    assert [point.position for point in report.points] == [1]


@pytest.mark.parametrize(
    ("result", "arguments", "words"),
    [
        (lambda x: tensor([[1, 2], [3, 4]]), X, "same: every value"),
        (lambda x: tensor([[1, 2], [3, 5]]), X, "different: output 0 is off by 1"),
        (lambda x: x, X, "different: output 0 shares memory with input 0"),
        (lambda x: x, [noise(2, 2)], "the generated code was not run"),
    ],
)
def test_what_a_back_end_really_computed_is_judged_in_place_of_a_run(result, arguments, words):
    journal = scaling([1], [1])
    journal.step(2).real = RealRun(tuple(X), (result(X[0]),), tuple(X))
    report = check(journal, arguments)
    assert words in f"{report.verdict}: {report.deciding.reason}"


def test_later_runs_skip_what_earlier_ones_computed_and_still_see_a_lost_write(monkeypatch):
    body = "y = x.exp().sin()\ny.cos_()\n{}\nreturn y.tanh().sum(0)"
    journal = stages(body.format("y[0].zero_()"), body.format("y[0].fill_(0)"), body.format("pass"))
    ran, evaluate = [], Executor._run_kernel
    monkeypatch.setattr(
        Executor, "_run_kernel", lambda self, node, *rest: ran.append(node.kind) or evaluate(self, node, *rest)
    )
    assert check(journal, [noise(64, 64)]).first_bad.pass_name == "stage2"
    assert ran.count("aten::exp") == 1
