"""Quantization is known by what the graph does, however it is spelled, and is held to its own grid."""

from dataclasses import replace

import numpy as np
import pytest

from inspector.debug.values.pairing import pair_values
from inspector.debug.verdicts import Verdict
from inspector.ir import types
from inspector.ir.dtypes import DType
from inspector.ir.graph import Origin
from inspector.ir.tensor import PerTensor
from inspector.runtime.kernels.quantized.packing import linear_prepack
from tests.debug.programs import Builder, noise, optimized, tensor
from tests.debug.test_where_made import ODD, WIDTH, judged, network, plain
from tests.pipelines import journal_of_stages

FLOAT, INT8, QUINT8 = DType.FLOAT32.code, DType.INT8.code, DType.QUINT8.code


def codes(w, most=127, group=WIDTH, shrink=1.0, rounding=np.rint):
    groups = w.reshape(WIDTH, -1, group)
    scales = np.abs(groups).max(-1, keepdims=True) / most * shrink
    return rounding(groups / scales).clip(-most, most), scales


def dequantized(**how):
    def layer(b, x, w, bias):
        integers, scales = codes(w, **how)
        weight = b("mul", b("to", tensor(integers, np.int8), FLOAT), tensor(scales))
        return b("linear", x, b("flatten", weight, 1), tensor(bias))

    return layer


def scaled_after(shrink=1.0):
    def layer(b, x, w, bias):
        integers, scales = codes(w, shrink=shrink)
        product = b("linear", x, b("to", tensor(integers[:, 0], np.int8), FLOAT))
        return b("add", b("mul", product, tensor(scales.ravel())), tensor(bias))

    return layer


def nibbles(b, x, w, bias):
    integers, scales = codes(w, 7)
    pairs = (integers[:, 0] + 8).reshape(WIDTH, -1, 2)
    stored = b("clone", tensor(pairs[..., 0] + 16 * pairs[..., 1], np.uint8))
    halves = [b("unsqueeze", half, -1) for half in (b("bitwise_and", stored, 15), b("bitwise_right_shift", stored, 4))]
    both = b.editor.insert("prim::ListConstruct", halves, [types.ListType(types.TENSOR)]).output
    weight = b("sub", b("to", b("flatten", b("cat", both, -1), 1), FLOAT), 8)
    return b("linear", x, b("mul", weight, tensor(scales[:, 0])), tensor(bias))


def codebook(b, x, w, bias):
    table = np.sinh(np.linspace(-2, 2, 16)) / np.sinh(2) * np.abs(w).max()
    indices = b("to", tensor(np.abs(w[..., None] - table).argmin(-1), np.uint8), DType.INT64.code)
    return b("linear", x, b("take", tensor(table), indices), tensor(bias))


def rounded_input(scale=0.03, undo=1.0):
    def layer(b, x, w, bias):
        steps = b("clamp", b("round", b("div", x, scale)), -128, 127)
        return plain(b, b("mul", b("to", b("to", steps, INT8), FLOAT), scale * undo), w, bias)

    return layer


def integer_product(scale=0.03):
    def layer(b, x, w, bias):
        integers, scales = codes(w)
        steps = b("clamp", b("round", b("div", x, scale)), -128, 127)
        product = b("linear", steps, b("to", tensor(integers[:, 0], np.int8), FLOAT))
        return b("add", b("mul", product, tensor(scales.ravel() * scale)), tensor(bias))

    return layer


def faked(scale=0.03):
    return lambda b, x, w, bias: plain(b, b("fake_quantize_per_tensor_affine", x, scale, 0, -128, 127), w, bias)


def packed(w, bias, shrink=1.0):
    scale = np.abs(w).max() / 127 * shrink
    weight = replace(
        tensor(np.rint(w / scale).clip(-128, 127), np.int8), dtype=DType.QINT8, quantizer=PerTensor(scale, 0)
    )
    return linear_prepack(weight, tensor(bias))


def static(inside=0.03, outside=0.04, zero_point=128, kind="linear", shrink=1.0):
    def layer(b, x, w, bias):
        x = b("quantize_per_tensor", x, inside, 128, QUINT8)
        return b(
            "dequantize", b.editor.call(f"quantized::{kind}", x, packed(w, bias, shrink), outside, zero_point).output
        )

    return layer


def dynamic(b, x, w, bias):
    return b.editor.call("quantized::linear_dynamic", x, packed(w, bias), True).output


SPELLINGS = {
    "int8 weights": dequantized(),
    "int4 groups": dequantized(most=7, group=8),
    "scaled after the product": scaled_after(),
    "two to a byte": nibbles,
    "codebook": codebook,
    "rounded input": rounded_input(),
    "integer product": integer_product(),
    "fake": faked(),
    "static": static(),
    "dynamic": dynamic,
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_each_spelling_is_lossy_and_one_wrong_layer_in_it_is_placed(name):
    layer = SPELLINGS[name]
    sound = judged(network(), network(layer, layer))
    assert sound.verdict is Verdict.LOSSY and f"{sound.snr:.1f} dB" in sound.end.reason, sound.deciding.reason
    factor = 1.6 if name in ("int4 groups", "two to a byte", "codebook") else 1.1
    for wrong in (lambda b, x, w, bias: layer(b, x, w * factor, bias), lambda b, x, w, bias: layer(b, x, w.T, bias)):
        report = judged(network(), network(wrong, layer))
        assert report.verdict is Verdict.DIFFERENT and report.first_bad.modules[0] == f"blocks.{ODD}.up"


@pytest.mark.parametrize(
    "layer",
    [
        dequantized(shrink=0.5),
        scaled_after(0.5),
        rounded_input(0.004),
        rounded_input(1e-5),
        integer_product(0.004),
        faked(0.004),
        static(inside=0.002),
        static(outside=0.002),
        static(shrink=0.3),
    ],
)
def test_clipping_is_loss_and_is_named(layer):
    report = judged(network(), network(layer, dequantized()))
    assert report.verdict is Verdict.LOSSY, report.deciding.reason
    assert f"blocks.{ODD}.up" in report.end.reason and "clipping" in report.end.reason


@pytest.mark.parametrize(
    "layer",
    [
        dequantized(rounding=np.floor),
        rounded_input(undo=1.02),
        static(zero_point=0, kind="linear_relu"),
        lambda b, x, w, bias: static(outside=1e-7)(b, x, w * 1e-9, bias * 0),
        lambda b, x, w, bias: plain(b, b("floor", x), w, bias),
        lambda b, x, w, bias: plain(b, b("to", b("to", x, INT8), FLOAT), w, bias),
        lambda b, x, w, bias: b("mul", plain(b, x, w, bias), b("to", tensor(np.arange(WIDTH) > 0, np.uint8), FLOAT)),
    ],
    ids=["truncated", "another scale back", "a fused relu", "zeros", "floor", "a cast to integers", "a mask of bytes"],
)
def test_what_only_looks_like_quantization_is_different(layer):
    assert judged(network(), network(layer)).verdict is Verdict.DIFFERENT


def test_a_wrong_operand_is_not_lost_in_the_noise_of_a_coarse_layer():
    def coarse(activation):
        def layer(b, x, w, bias):
            return dynamic(
                b, b(activation, b("sub", x, 1)), w + 40 * np.eye(WIDTH)[0] * np.eye(WIDTH)[0, :, None], bias
            )

        return layer

    def exact(b, x, w, bias):
        return plain(b, b("gelu", b("sub", x, 1)), w + 40 * np.eye(WIDTH)[0] * np.eye(WIDTH)[0, :, None], bias)

    assert judged(network(exact), network(coarse("gelu"))).verdict is Verdict.LOSSY
    assert "relu in blocks.3.up" in judged(network(exact), network(coarse("relu"))).first_bad.reason


def test_a_ruined_result_says_so_and_fails_under_a_floor():
    def coarse(b, x):
        return b("fake_quantize_per_tensor_affine", x, 3.0, 0, -128, 127)

    report = judged(network(), network(head=coarse))
    assert report.verdict is Verdict.LOSSY and report.end.reason.startswith("RUINED")
    floored = judged(network(), network(head=coarse), min_snr=report.snr + 1)
    assert floored.verdict is Verdict.DIFFERENT and "below the floor" in floored.first_bad.reason
    assert judged(network(), network(head=coarse), min_snr=report.snr - 1).verdict is Verdict.LOSSY


def test_top_1_agreement_is_given_only_for_scores():
    def scores(b, x):
        return b("linear", x, noise(10, WIDTH))

    layer = SPELLINGS["int8 weights"]
    assert "top-1 agrees in 100.0%" in judged(network(head=scores), network(layer, head=scores)).end.reason
    assert "top-1" not in judged(network(), network(layer)).end.reason


def test_the_values_of_a_quantized_file_are_healthy_but_for_the_wrong_layer():
    wrong = network(lambda b, x, w, bias: static()(b, x, w.T, bias), static())
    journal = journal_of_stages([("a", network()), ("b", wrong)])
    pairing = pair_values(journal, len(journal.steps), [noise(1, 2, 12, WIDTH)])
    assert {value.module for value in pairing.values.values() if value.local.snr < 25} == {f"blocks.{ODD}.up"}
    assert pairing.first_divergence.module == f"blocks.{ODD}.up"


def with_a_massive_token(x, alpha=1.0, seed=0):
    """As in language models, one layer gives one token values that dwarf all others from there on."""
    b, random = Builder(), np.random.default_rng(seed)
    stream, token = b.x, x.to_numpy()[0, 0, 0]
    for index in range(7):
        up, down = random.standard_normal((2, WIDTH, WIDTH)) / 6
        bias, b.editor.origin = np.zeros(WIDTH), Origin(f"blocks.{index}")
        if index == 1:
            up[0], bias[0], down[:, 0] = token * 3, -2.2 * token @ token, random.standard_normal(WIDTH)
            down[5, 0] = 100
        hidden = b("relu", b("linear", b("layer_norm", stream, [WIDTH]), tensor(up), tensor(bias)))
        made = b("linear", b("mul", hidden, hidden), tensor(down / 4))
        stream = b("add", stream, made, alpha if index == 3 else 1.0)
    return b.returning(b("layer_norm", stream, [WIDTH]))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("alpha", "verdict"), [(1.0, Verdict.LOSSY), (0.9, Verdict.DIFFERENT)])
def test_a_ruined_layer_neither_hides_a_later_fault_nor_is_one(alpha, verdict, seed):
    x = noise(1, 1, 4, WIDTH, seed=seed)
    quantized = optimized(with_a_massive_token(x, alpha, seed), "quantize-dynamic").program
    report = judged(with_a_massive_token(x, seed=seed), quantized, x=x)
    assert report.verdict is verdict, report.deciding.reason
    assert not verdict.is_bad or report.deciding.fault.modules == ["blocks.3"]
