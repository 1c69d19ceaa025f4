import os
import re
from dataclasses import replace

import pytest

from inspector.debug.check import check
from inspector.debug.fuzzing.generator import random_source
from inspector.debug.graph_diff.splitting import Hint, split
from inspector.debug.graph_diff.stages import adopt, without_calls
from inspector.ir.journal import Journal, Status
from inspector.ir.printer import print_graph
from inspector.ir.verifier import verify
from tests.debug.programs import Builder, function, network, nodes, noise, optimized, tensor
from tests.passes.test_properties import shuffled_passes
from tests.pipelines import assert_same_outputs, journal_of, outputs, program_of

PROGRAMS = int(os.environ.get("INSPECTOR_PROGRAMS", 20))
X = [noise(4, 4)]


def cut(before, after, skip=(), hints=lambda program: {}):
    """The journal of the change between two programs. Without skips, it is seen to end where the whole change does."""
    before, after = (function(each) if isinstance(each, str) else each for each in (before, after))
    journal = Journal(without_calls(before))
    journal.begin_pass("change")
    whole = adopt(journal.program, after, "change")
    wanted = print_graph(journal.program.graph)
    for step in split(journal.program, whole, hints(journal.program), lambda: journal.position + 1 in skip):
        journal.record(step)
    assert skip or print_graph(journal.program.graph) == wanted
    return journal


def reasons(journal):
    return [step.reason for step in journal.steps]


def assert_right_throughout(journal, arguments, tolerance=1e-5):
    journal.seek(0)
    want = outputs(journal.program, arguments)
    for position in range(1, len(journal.steps) + 1):
        journal.seek(position)
        assert verify(journal.program) is None, position
        assert_same_outputs(outputs(journal.program, arguments), want, tolerance)


def test_a_folded_convolution_and_its_batch_norm_are_one_step():
    journal = cut(network(), optimized(network()).program)
    assert reasons(journal)[1:] == ["Removed batch_norm. conv2d gets another weight and bias."] * 3
    assert all([change.label for change in step.tensors] == ["weight", "bias"] for step in journal.steps[1:])
    assert_right_throughout(journal, [noise(1, 4, 5, 5)])


def chain():
    build = Builder()
    return build.returning(build.conv_bn(build.conv_bn(build.conv_bn(build.x))))


@pytest.mark.parametrize("skip", [(), (1,), (2,), (3,), (1, 3)])
def test_folds_with_nothing_between_them_are_apart_and_any_can_be_left_out(skip):
    journal = cut(chain(), optimized(chain()).program, skip)
    assert [number for number in (1, 2, 3) if journal.step(number).status is Status.SKIPPED] == list(skip)
    assert len(journal.steps) == 3 and len(nodes(journal.program, "aten::batch_norm")) == len(skip)
    assert_right_throughout(journal, [noise(1, 4, 5, 5)])


@pytest.mark.parametrize(
    ("before", "after", "count"),
    [
        ("(x.sin() @ x * 0.25).cos().tanh() @ x * 0.5", "((x.sin() * 0.25) @ x).cos().tanh() * 0.5 @ x", 2),
        ("(x.sin().t().relu().t()).cos().clone()", "x.sin().relu().cos()", 2),
        ("(x * 1).relu().mul(1).relu().add(0).sin()", "x.relu().relu().sin()", 3),
        ("x.sin().cos() + x.sin().exp() - x.sin()", "(y := x.sin()).cos() + y.exp() - y", 2),
        (
            "torch.sub(x.sigmoid() * x, x.tanh()).square().exp()",
            "(torch.nn.functional.silu(x) - x.tanh()).pow(2).exp()",
            2,
        ),
        ("(x.sin() + x.cos()).exp() * x.abs()", "x.abs() * (x.cos() + x.sin()).exp()", 3),
    ],
)
def test_changes_that_make_up_for_each_other_stay_together(before, after, count):
    hoisted = re.search(r"\(y := (x\.sin\(\))\)", after)
    after = f"y = {hoisted[1]}; return {after.replace(hoisted[0], 'y')}" if hoisted else f"return {after}"
    journal = cut(f"return {before}", after)
    assert len(journal.steps) == count, reasons(journal)
    assert_right_throughout(journal, X)


def equalized(gain):
    build = Builder()
    first, second = build.weights(4, 4, 1, 1).array, build.weights(4, 4, 1, 1).array
    y = build("relu", build("conv2d", build.x, tensor(first * gain)))
    y = build("sin", build("conv2d", y, tensor(second / gain)))
    return build.returning(y if gain > 1 else build("mul", y, 1))


def test_weights_that_are_scaled_against_each_other_change_in_one_step():
    journal = cut(equalized(1), equalized(4))
    assert len(journal.steps) == 2 and len(journal.step(1).tensors) == 2
    assert_right_throughout(journal, [noise(1, 4, 5, 5)])


def test_a_write_goes_together_with_what_takes_its_place():
    before = "y = x.sin(); y.add_(1); z = y.cos(); z.mul_(2); return z.exp()"
    journal = cut(before, "return ((x.sin() + 1).cos() * 2).exp()")
    assert len(journal.steps) == 2, reasons(journal)
    assert_right_throughout(journal, X)


def test_a_stretch_in_another_type_is_one_step():
    journal = cut(
        program_of("""
        graph(%x : Float(4, 4)):
          %a : Float(4, 4) = aten::sin(%x)
          %b : Float(4, 4) = aten::cos(%a)
          %c : Float(4, 4) = aten::exp(%b)
          %d : Float(4, 4) = aten::detach(%c)
          %e : Float(4, 4) = aten::tanh(%d)
          %f : Float(4, 4) = aten::detach(%e)
          return (%f)"""),
        program_of(
            """
        graph(%x : Float(4, 4)):
          %w : Double(4, 4) = aten::_cast_Double(%x, %no)
          %a : Double(4, 4) = aten::sin(%w)
          %b : Double(4, 4) = aten::cos(%a)
          %c : Double(4, 4) = aten::exp(%b)
          %d : Float(4, 4) = aten::type_as(%c, %x)
          %e : Float(4, 4) = aten::tanh(%d)
          return (%e)""".replace("%w : Double(4, 4) = aten::_cast_Double(%x, %no)", WIDENING)
        ),
    )
    assert reasons(journal) == ["Replaced detach by to and type_as.", "Removed detach."]
    assert_right_throughout(journal, X)


WIDENING = """%no : bool = prim::Constant[value=0]()
          %none : NoneType = prim::Constant()
          %double : int = prim::Constant[value=7]()
          %w : Double(4, 4) = aten::to(%x, %double, %no, %no, %none)"""


def test_the_one_wrong_rewrite_among_many_is_blamed_and_can_be_left_out():
    before = "\n".join(["x = (x + x).sin()"] * 9) + "\nreturn x"
    after = "\n".join(f"x = (x * {3 if index == 5 else 2}).sin()" for index in range(9)) + "\nreturn x"
    journal = cut(before, after)
    assert len(journal.steps) == 9 and check(journal, X).first_bad.step == 6
    assert_right_throughout(cut(before, after, skip=[6]), X)


def test_hints_give_the_order_the_names_and_the_groups():
    def hints(program):
        first, second, third = nodes(program, "aten::mul")
        return {first.id: Hint(2, "late"), second.id: Hint(1, "early", group=0), third.id: Hint(1, "early", group=0)}

    journal = cut(
        "\n".join(["x = (x + x).sin()"] * 3) + "\nreturn x", "x = (x * 2).sin()\n" * 3 + "return x", (), hints
    )
    assert [(step.rule, step.reason) for step in journal.steps] == [
        ("early", "Replaced 2 × add by 2 × mul."),
        ("late", "Replaced add by mul."),
    ]
    assert_right_throughout(journal, X)


def weighted(*factors):
    build = Builder(slots={f"w{index}": tensor([factor]) for index, factor in enumerate(factors)})
    y = build.x
    for index in range(len(factors)):
        y = build("sin", build("mul", y, build.attribute(f"w{index}")))
    return build.returning(y)


def test_the_weights_of_a_module_change_one_at_a_time():
    journal, x = cut(weighted(1, 2, 3), weighted(4, 2, 6)), [noise(1, 1, 2, 2)]
    for position, factors in enumerate([(1, 2, 3), (4, 2, 3), (4, 2, 6), (4, 2, 6)]):
        journal.seek(position)
        assert_same_outputs(outputs(journal.program, x), outputs(weighted(*factors), x))
    assert journal.program.root.slots["w2"].array == 6


def test_a_single_rewrite_keeps_its_edits():
    program = function("return (x + x).sin()")
    whole = replace(adopt(program, function("return (x * 2).sin()"), "change"), listing="code")
    (step,) = split(program, whole)
    assert (step.edits, step.listing, step.reason) == (whole.edits, "code", "Replaced add by mul.")


@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_any_change_is_cut_into_well_formed_programs(seed):
    after = journal_of(random_source(seed), "inline," + shuffled_passes(seed)).program
    for other in (after, program_of(random_source(seed + 1))):
        for skip in ((), (1, 3)):
            journal = cut(program_of(random_source(seed)), other, skip)
            for position in (*range(len(journal.steps), -1, -1), len(journal.steps)):
                journal.seek(position)
                assert verify(journal.program) is None, position
