"""Rounding or bug: sound rewrites are never called different, and small real mistakes are."""

import ml_dtypes
import numpy as np
import pytest

from inspector.debug.check import CheckOptions, check
from inspector.debug.compare import compare
from inspector.debug.verdicts import Verdict
from inspector.ir.editor import Editor
from tests.debug.programs import Builder, nodes, noise, optimized, record, stages, tensor

TAILS = {
    "plain": lambda b, y: y,
    "one number": lambda b, y: b("sum", y),
    "cancelling": lambda b, y: b("sub", b("mean", y), b("mean", b("flip", y, [2]))),
    "softmax": lambda b, y: b("softmax", b("mul", b("relu", y), 20), 1),
    "floor": lambda b, y: b("floor", b("mul", b("relu", y), 2e4)),
    "integers": lambda b, y: b("to", b("mul", b("relu", y), 2e4), 4),
    "half": lambda b, y: b("to", b("to", y, 5), 6),
    "argmax of ties": lambda b, y: b("argmax", b("add", b("mul", b("tanh", y), 1e-4), 1), 1),
    "quantized": lambda b, y: b("quantize_per_tensor", b("to", y, 6), 1e-4, 0, 14),
}


def folded(tail, dtype=np.float32, offset=0.0, seed=0):
    build = Builder(seed, dtype)
    journal = optimized(build.returning(TAILS[tail](build, build.conv_bn(build.x, offset=offset))))
    assert not nodes(journal.program, "aten::batch_norm")
    return journal, [noise(2, 4, 16, 16, seed=seed, dtype=dtype)]


@pytest.mark.parametrize("offset", [0.0, 300.0])
@pytest.mark.parametrize("tail", TAILS)
def test_a_sound_fold_is_the_same_whatever_follows_it(tail, offset):
    assert check(*folded(tail, offset=offset)).verdict is Verdict.SAME


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float64])
@pytest.mark.parametrize("tail", ["plain", "one number", "softmax"])
def test_a_sound_fold_is_the_same_in_any_precision(tail, dtype):
    assert check(*folded(tail, dtype, offset=3.0)).verdict is Verdict.SAME


@pytest.mark.parametrize(("poles", "verdict"), [(1, Verdict.SAME), (100, Verdict.DIFFERENT)])
def test_a_stray_element_at_a_pole_is_rounding_but_many_are_not(poles, verdict):
    x = noise(400)
    x.writable()[:poles] = 1e-5
    journal = stages("return torch.log(((x + 300.7) - 300.7).abs())", "return torch.log(x.abs())")
    assert check(journal, [x]).verdict is verdict


def test_a_tie_that_falls_the_other_way_is_explained():
    report = check(*folded("floor", offset=300.0))
    assert report.end.max_error >= 1
    assert "near tie" in report.end.reason


@pytest.mark.parametrize("tail", ["plain", "softmax", "floor", "integers"])
def test_a_dropped_epsilon_is_different(tail):
    build = Builder()
    program = build.returning(TAILS[tail](build, build.conv_bn(build.x, variance=0.3)))
    journal, editor = optimized(program, "dce"), Editor(program)
    (norm,) = nodes(program, "aten::batch_norm")
    with editor.before(norm):
        editor.set_input(norm, norm.position_of("eps"), editor.constant(0.0))
    record(journal, editor)
    assert check(journal, [noise(2, 4, 16, 16)]).verdict is Verdict.DIFFERENT


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ("return (x + 1000.3) - 1000.3", "return x * 1", Verdict.SAME),
        ("return x * 0.1 * 0.3", "return x * 0.03", Verdict.SAME),
        ("return float(x.sum() * 0.1)", "return float((x * 0.1).sum())", Verdict.SAME),
        ("return x * 0.1", "return x * 0.10001", Verdict.DIFFERENT),
        ("return x.half().float()", "return x * 1", Verdict.DIFFERENT),
        ("return torch.floor(x * 3)", "return torch.trunc(x * 3)", Verdict.DIFFERENT),
        ("return x.round() > 0", "return x.round() >= 0", Verdict.DIFFERENT),
        ("return torch.cat([x * 1e9, x])", "return torch.cat([x * 1e9, x * 1.01])", Verdict.DIFFERENT),
        ("return x.masked_fill(x > 0, -1e30)", "return (x * 1.001).masked_fill(x > 0, -1e30)", Verdict.DIFFERENT),
        # In float64 the cast copies and the write is lost, which must not be taken for the reference's own error.
        ("y = x * 3; y.float().add_(1); return y", "return x * 3", Verdict.DIFFERENT),
    ],
)
def test_rounding_is_told_from_a_bug(before, after, verdict):
    assert check(stages(before, after), [noise(40)]).verdict is verdict


def test_the_reference_is_run_in_float64_only_when_that_is_needed():
    close = compare(stages("return x * 0.1 * 0.3", "return x * 0.03"), 1, [noise(40)])
    far = compare(stages("return x.half().float() * 0.1", "return x * 0.1"), 1, [noise(40)])
    assert close.max_error > 0 and close.pairs[0].float64_error is None
    assert 0 < far.pairs[0].float64_error < 1e-7


def test_a_tolerance_overrides_the_measurement_both_ways():
    def verdict(after, tolerance):
        options = CheckOptions(tolerance=tolerance)
        return check(stages("return x * 0.1 * 0.3", after), [noise(40)], options=options).verdict

    assert verdict("return x * 0.0301", 0.01) is Verdict.SAME
    assert verdict("return x * 0.03", 0.0) is Verdict.DIFFERENT


def test_large_integers_are_compared_exactly():
    assert check(stages("return x", "return x + 1"), [tensor([2**62], np.int64)]).verdict is Verdict.DIFFERENT
