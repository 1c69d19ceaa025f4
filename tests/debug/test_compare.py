import math
import pickle

import numpy as np
import pytest

from inspector.debug.check import check
from inspector.debug.compare import compare
from inspector.debug.verdicts import Verdict
from inspector.runtime.running import RunSettings
from tests.debug.programs import Builder, noise, stages, tensor
from tests.pipelines import journal_of_stages


def test_a_pair_has_both_values_and_their_error():
    comparison = pickle.loads(pickle.dumps(compare(stages("return x * 2", "return x * 2.2"), 1, [tensor([3, 4])])))
    (pair,) = comparison.pairs
    assert pair.name == "output 0"
    assert pair.eager.array.tolist() == [6, 8]
    assert pair.optimized.array.tolist() == pytest.approx([6.6, 8.8])
    assert (pair.max_error, pair.snr) == pytest.approx((0.8, 20), rel=1e-5)


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        ("return x", "return x.double()", "is float64 2 on cpu, not float32 2 on cpu"),
        ("return x", "return x[None]", "is float32 1x2 on cpu"),
        ("return x", "return x.cuda()", "on cuda"),
        ("return 1", "return 1.0", "is float, not int"),
        ("return x.dim()", "return 4", "is 4, not 1"),
        ("return x, x", "return x", "output 1 is missing"),
        ("return {'a': x, 'b': -x}", "return {'b': x, 'a': -x}", "output a is off"),
        ("return x", "return x / (x - 1)", "has inf in place of 1"),
        ("return x / 0", "return x / 0 * 0", "has nan in place of inf"),
        ("return x.add_(1)", "return x + 1", "input 0 is off by 1"),
        ("return x + 1", "return x.add_(1)", "input 0 is off by 1"),
    ],
)
def test_what_counts_as_different(before, after, reason):
    comparison = compare(stages(before, after), 1, [tensor([1, 2])])
    assert comparison.verdict is Verdict.DIFFERENT
    assert reason in comparison.reason


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return x / 0 * (x - 1)", "return (x - 1) * (x / 0)"),
        ("return x, (x + 1, [x + 2])", "return x, x + 1, x + 2"),
        ("return x[:0]", "return x[:0] * 2"),
    ],
)
def test_what_counts_as_the_same(before, after):
    assert compare(stages(before, after), 1, [tensor([1, 2])]).verdict is Verdict.SAME


def counter(step=1, returns_count=False, copies=False):
    build = Builder(slots={"count": tensor([0]), "unused": tensor([step])})
    count = build("add_", build.attribute("count"), step)
    return build.returning((build("clone", count) if copies else count) if returns_count else build.x)


def between(a, b, calls=1):
    return compare(journal_of_stages([("a", a), ("b", b)]), 1, [noise(1, 1, 1, 1)], RunSettings(calls))


def test_attributes_that_the_reference_changes_are_compared():
    comparison = between(counter(1), counter(2))
    assert [pair.name for pair in comparison.pairs] == ["output 0", "attribute count"]
    assert comparison.verdict is Verdict.DIFFERENT


def test_an_attribute_that_a_frozen_stage_lacks_is_only_noted():
    build = Builder()
    comparison = between(counter(), build.returning(build.x))
    assert comparison.verdict is Verdict.SAME
    assert "the attribute count" in comparison.unpaired[0]


def test_lost_state_shows_on_the_second_call():
    def frozen():
        build = Builder()
        return build.returning(build("clone", tensor([1])))

    assert between(counter(returns_count=True), frozen()).verdict is Verdict.SAME
    assert "output 0 of call 2" in between(counter(returns_count=True), frozen(), calls=2).reason


def test_a_result_is_taken_as_its_call_left_it():
    assert between(counter(1, True), counter(1, True, copies=True), calls=3).verdict is Verdict.SAME


def test_the_journal_and_the_inputs_are_left_as_they_were():
    journal, x = stages("return x.mul_(2)", "return x.mul_(3)", "return x"), tensor([1, 2])
    journal.seek(1)
    assert math.isfinite(check(journal, [x]).end.max_error)
    assert journal.position == 1
    assert np.array_equal(x.array, [1, 2])
