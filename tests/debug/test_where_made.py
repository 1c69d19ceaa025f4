"""One wrong layer among many is caught in any precision, and sound rewrites that look wrong halfway are not accused."""

import ml_dtypes
import numpy as np
import pytest

from inspector.debug.check import CheckOptions, check
from inspector.debug.verdicts import Verdict
from inspector.ir.graph import Origin
from tests.debug.programs import Builder, noise, stages, tensor
from tests.pipelines import journal_of_stages

DTYPES = [np.float32, np.float16, ml_dtypes.bfloat16]
WIDTH, DEPTH, ODD = 32, 6, 3


def plain(b, x, w, bias):
    return b("linear", x, tensor(w, b.dtype), tensor(bias, b.dtype))


def network(odd=plain, others=plain, dtype=np.float32, head=lambda b, x: x):
    """Residual blocks whose branches are small beside the stream. `odd` makes the first layer of one of them."""
    b, random = Builder(dtype=dtype), np.random.default_rng(1)
    x = b.x
    for index in range(DEPTH):
        up, down, bias = (random.standard_normal(size) for size in ((WIDTH, WIDTH), (WIDTH, WIDTH), WIDTH))
        b.editor.origin = Origin(f"blocks.{index}.up")
        hidden = (odd if index == ODD else others)(b, b("layer_norm", x, [WIDTH]), up / 6, bias / 3)
        b.editor.origin = Origin(f"blocks.{index}.down")
        x = b("add", x, b("linear", b("gelu", hidden), tensor(down / 60, dtype)))
    return b.returning(head(b, x))


def judged(reference, candidate, dtype=np.float32, x=None, **options):
    journal = journal_of_stages([("a", reference), ("b", candidate)])
    return check(journal, [x or noise(1, 2, 12, WIDTH, dtype=dtype)], options=CheckOptions(**options))


def rescaled(b, x, w, bias):
    return b("div", plain(b, x, w * 1.3, bias * 1.3), 1.3)


FAULTS = {
    "3% too large": lambda b, x, w, bias: plain(b, x, w * 1.03, bias * 1.03),
    "no bias": lambda b, x, w, bias: plain(b, x, w, bias * 0),
    "transposed": lambda b, x, w, bias: plain(b, x, w.T, bias),
    "zeroed": lambda b, x, w, bias: plain(b, x, w * 0, bias * 0),
    "one bias": lambda b, x, w, bias: plain(b, x, w, bias + (np.arange(WIDTH) == 5) * 0.1),
    "a factor that is not undone": lambda b, x, w, bias: b("div", plain(b, x, w * 1.3, bias * 1.3), 1.25),
    "an extra relu": lambda b, x, w, bias: b("relu", plain(b, x, w, bias)),
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("fault", FAULTS)
def test_one_wrong_layer_among_rewritten_ones_is_placed(fault, dtype):
    report = judged(network(dtype=dtype), network(FAULTS[fault], rescaled, dtype), dtype)
    assert report.verdict is Verdict.DIFFERENT
    assert report.first_bad.modules[0] == f"blocks.{ODD}.up"


def with_tiny_bias_apart(b, x, w, bias):
    return b("add", plain(b, x, w, bias * 0.99), tensor(bias * 0.01, b.dtype))


def permuted(b, x, w, bias):
    order = np.roll(np.arange(WIDTH), 3)
    return b("index_select", plain(b, x, w[order], bias[order]), -1, tensor(np.argsort(order), np.int64))


def transposed(b, x, w, bias):
    product = b("matmul", tensor(w, b.dtype), b("transpose", x, -1, -2))
    return b("transpose", b("add", product, tensor(bias[:, None], b.dtype)), -1, -2)


def shifted(b, x, w, bias):
    return plain(b, b("add", x, 0.25), w, bias - 0.25 * tensor(w, b.dtype).to_numpy().sum(1))


@pytest.mark.parametrize("dtype", [*DTYPES, np.float64])
@pytest.mark.parametrize("rewrite", [rescaled, with_tiny_bias_apart, permuted, transposed, shifted])
def test_a_sound_rewrite_of_every_layer_is_the_same(rewrite, dtype):
    report = judged(network(dtype=dtype), network(rewrite, rewrite, dtype), dtype)
    assert report.verdict is Verdict.SAME, report.deciding.reason


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return (x * 3).softmax(-1)", "return (x * 3 + 0.5).softmax(-1)"),
        ("return (x * 3).masked_fill(x > 0, 0)", "return (x * 3 + (x > 0)).masked_fill(x > 0, 0)"),
        ("return (x * 3).argmax(-1)", "return (x * 4).argmax(-1)"),
        ("return torch.layer_norm(x.sin() * 9, [16], eps=0.)", "return torch.layer_norm(x.sin() * 8, [16], eps=0.)"),
        ("return torch.max_pool1d(x.exp() - 1, 2).relu()", "return torch.max_pool1d((x.exp() - 1).relu(), 2)"),
        ("return (x.sin() @ x.cos().t()) * 0.8", "return (x.sin() * 0.8) @ x.cos().t()"),
    ],
)
def test_a_difference_that_cannot_matter_is_no_fault(before, after, dtype):
    report = check(stages(before, after), [noise(16, 16, dtype=dtype)])
    assert report.verdict is Verdict.SAME, report.deciding.reason


def test_a_fault_before_labels_that_it_does_not_change_is_still_a_fault():
    def labels(b, x):
        return b("argmax", x, -1)

    dtype = ml_dtypes.bfloat16
    report = judged(network(dtype=dtype, head=labels), network(FAULTS["3% too large"], plain, dtype, labels), dtype)
    assert report.end.max_error == 0 and report.verdict is Verdict.DIFFERENT


def test_a_wrong_channel_that_these_inputs_switch_off_is_still_a_fault():
    def layer(first):
        return lambda b, x, w, bias: b("relu", plain(b, x, w, np.where(np.arange(WIDTH) == 0, first, bias)))

    assert judged(network(layer(-20)), network(layer(-30))).verdict is Verdict.DIFFERENT


@pytest.mark.parametrize("dtype", DTYPES[1:])
@pytest.mark.parametrize("masked", ["x > 1", "x > -1"])
@pytest.mark.parametrize("how", ["y.masked_fill({}, -6e4)", "y - ({}) * 6e4"])
def test_masked_elements_hide_nothing(how, masked, dtype):
    before, after = (f"y = x.sin() * {factor}; return {how.format(masked)}" for factor in (3, -3))
    assert check(stages(before, after), [noise(16, 16, dtype=dtype)]).verdict is Verdict.DIFFERENT


@pytest.mark.parametrize("dtype, masked", [(np.float32, 1e6), (np.float16, 100)])
@pytest.mark.parametrize("alpha, verdict", [(0.7, Verdict.SAME), (0.74, Verdict.DIFFERENT)])
def test_an_added_mask_whose_last_bits_change_hides_nothing(dtype, masked, alpha, verdict):
    mask = f"mask = (x.t() > -1).to(x.dtype) * -{masked}"
    before, after = f"{mask}; return x * 0.7 + mask", f"{mask}; return torch.add(mask, x, alpha={alpha})"
    assert check(stages(before, after), [noise(32, 32, dtype=dtype)]).verdict is verdict


@pytest.mark.parametrize("dtype", DTYPES[1:])
@pytest.mark.parametrize("gain, verdict", [(1, Verdict.SAME), (1.05, Verdict.DIFFERENT)])
@pytest.mark.parametrize("then, rows", [(None, 24), ("tanh", 24), (None, 1)])
def test_loud_channels_hide_nothing_in_faint_ones(then, rows, gain, verdict, dtype):
    gain = gain if rows > 1 else gain**8
    w, is_faint = np.random.default_rng(2).standard_normal((WIDTH, WIDTH)), np.arange(WIDTH)[:, None] >= WIDTH - 3
    w *= np.where(is_faint, 0.03, 30)
    before, after = Builder(dtype=dtype), Builder(dtype=dtype)
    scaled = before("mul", before("linear", before.x, tensor(w, dtype)), 0.7)
    folded = after("linear", after.x, tensor(w.astype(dtype) * np.where(is_faint, 0.7 * gain, 0.7), dtype))
    sides = (b.returning(b(then, y) if then else y) for b, y in ((before, scaled), (after, folded)))
    assert judged(*sides, x=noise(rows, WIDTH, dtype=dtype)).verdict is verdict


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ("return (x * 0.3 * 0.7 + 9).max(-1)[1]", "return (x * 0.21).argmax(-1)", Verdict.SAME),
        ("return x * 0.3 * 0.7 > x.t()[0, :16] * 0.21", "return x > x.t()[0, :16]", Verdict.SAME),
        ("return torch.floor(x * 0.3 * 70)", "return torch.div(x, 1 / 21, rounding_mode='floor')", Verdict.SAME),
        ("return x * 0.3 * 0.7 > 0.1", "return x > 0.11 / 0.21", Verdict.DIFFERENT),
        ("return x.round() > 1", "return x.round() >= 1", Verdict.DIFFERENT),
        ("return (x * 0.3 * 0.7).argmax(-1)", "return (x * 0.21)[:, :-1].argmax(-1)", Verdict.DIFFERENT),
    ],
)
def test_only_elements_near_a_tie_are_excused(before, after, verdict):
    report = check(stages(before, after), [noise(512, 16, dtype=ml_dtypes.bfloat16)])
    assert report.end.max_error and report.verdict is verdict, report.deciding.reason


def test_a_tie_may_send_the_candidate_down_the_other_branch():
    body = "y = {}\nif bool(y[0] > 1):\n    return y * {}\nreturn -y"
    x = [tensor([1.0, 2.0, 3.0], ml_dtypes.bfloat16)]
    before = body.format("x * 1.003 * 1.003", 2)
    assert "near tie" in check(stages(before, body.format("x * 1.006", 2)), x).end.reason
    assert check(stages(before, body.format("x * 1.2", 2)), x).verdict is Verdict.DIFFERENT


def test_writes_through_views_are_followed():
    body = "y = x.exp()\nv = y[1:]\ny[0].mul_({})\nv.add_(y[0].clone())\nreturn y.sum(0) * 0.1 * 0.3"
    x = [noise(64, 32, dtype=ml_dtypes.bfloat16)]
    assert check(stages(body.format(2), body.format("2").replace("0.1 * 0.3", "0.03")), x).verdict is Verdict.SAME
    assert "mul_" in check(stages(body.format(2), body.format(2.1)), x).first_bad.reason


@pytest.mark.parametrize("dtype", DTYPES[1:])
def test_a_half_precision_twin_is_lossy_once_a_floor_allows_it(dtype):
    refused = judged(network(), network(dtype=dtype))
    assert refused.verdict is Verdict.DIFFERENT and f"narrowed to {np.dtype(dtype).name}" in refused.first_bad.reason
    assert judged(network(), network(dtype=dtype), min_snr=30).verdict is Verdict.LOSSY
    assert judged(network(), network(dtype=dtype), min_snr=90).verdict is Verdict.DIFFERENT
    wrong = judged(network(), network(FAULTS["3% too large"], dtype=dtype), min_snr=30)
    assert wrong.first_bad.modules == [f"blocks.{ODD}.up"]


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        ("return x.clone()", "return x", "output 0 shares memory with input 0"),
        ("return x[1:] * 1", "return x[1:]", "output 0 shares memory with input 0"),
        ("return x + 1, x + 1", "y = x + 1; return y, y", "output 1 shares memory with output 0"),
    ],
)
def test_new_sharing_is_different_and_lost_sharing_is_noted(before, after, reason):
    assert reason in check(stages(before, after), [noise(4, 4)]).first_bad.reason
    lost = check(stages(after, before), [noise(4, 4)])
    assert lost.verdict is Verdict.SAME and "no longer shares" in lost.coverage.notes[0]


def test_a_result_that_is_a_weight_is_new_sharing():
    def returning(copies):
        b = Builder(slots={"w": noise(4)})
        return b.returning(b("clone", b.attribute("w")) if copies else b.attribute("w"))

    assert "shares memory with a weight" in judged(returning(True), returning(False)).first_bad.reason


def test_slices_side_by_side_share_nothing_and_their_strides_are_noted():
    report = check(stages("return x[:, :2] + 1, x[:, 2:] + 1", "y = x + 1; return y[:, :2], y[:, 2:]"), [noise(4, 4)])
    assert report.verdict is Verdict.SAME and report.coverage.notes[0] == "output 0 has the strides [4, 1], not [2, 1]"


@pytest.mark.parametrize("mask", ["torch.bernoulli(torch.empty_like(x), 0.7)", "(torch.rand_like(x) < 0.7)"])
def test_random_numbers_survive_a_decomposition(mask):
    before = "return torch.dropout(x, 0.3, True) + torch.rand_like(x)"
    verdicts = [
        check(stages(before, f"return x * {mask} / {kept} + torch.rand_like(x)"), [noise(8, 8)]).verdict
        for kept in (0.7, 0.3)
    ]
    assert verdicts == [Verdict.SAME, Verdict.DIFFERENT]


def test_a_write_is_taken_in_before_the_strides_change():
    before, after = (f"y = x + 1; y[0].zero_(); {read}y.t_(); return y" for read in ("y.sin(); ", ""))
    assert check(stages(before, after), [noise(4, 4)]).verdict is Verdict.SAME


@pytest.mark.parametrize(("half", "verdict"), [(0.5, Verdict.SAME), (0.51, Verdict.DIFFERENT)])
def test_a_part_of_a_decomposition_that_looks_like_its_result_is_no_fault(half, verdict):
    after = f"gate = torch.erf(x * {0.5**0.5}) + 1; return x * {half} * gate"
    assert check(stages("return torch.gelu(x)", after), [tensor(noise(3, 4).array * 1e-8)]).verdict is verdict


@pytest.mark.parametrize(
    ("gain", "sample", "verdict"),
    [(0, 0, Verdict.SAME), (1.4e-6, slice(None), Verdict.DIFFERENT), (3e-5, 7, Verdict.DIFFERENT)],
    ids=["sound", "slightly wrong in all samples", "wrong in a later sample"],
)
def test_a_large_batch_hides_no_fault(gain, sample, verdict):
    weight, factors = noise(64, 256).to_numpy(), np.ones((16, 1, 1, 1))
    factors[sample] += gain
    before, after = Builder(), Builder()
    reference = before.returning(before("linear", before.x, tensor(weight)))
    product = after("linear", after.x, tensor(weight * 1.3 * factors.min()))
    scaled = after("div", product, 1.3) if sample != 7 else after("mul", product, tensor(factors / 1.3))
    assert judged(reference, after.returning(scaled), x=noise(16, 1, 256, 256)).verdict is verdict
