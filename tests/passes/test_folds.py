"""The frozen folds, on graphs whose weights are given as constants."""

import numpy as np
import pytest

from inspector.ir.editor import Editor
from inspector.ir.tensor import Tensor
from tests.pipelines import checked, operators, program_of, refusals, tensor

NORM = "torch.batch_norm({}, gamma, beta, mean, var, False, 0.1, 0.01, False)"
RANK = "assert {}.dim() == {}"


def with_weights(body, **weights):
    """`forward(x)`, with the other names bound to constants."""
    statistics = {name: tensor(4, seed=seed) for seed, name in enumerate(("gamma", "beta", "mean"))}
    weights = (
        statistics | {"var": Tensor.of(np.abs(tensor(4).array)), "w": tensor(4, 2, 3, 3), "b": tensor(4)} | weights
    )
    program = program_of(f"def forward(x, {', '.join(weights)}): {body}")
    editor, block = Editor(program), program.graph.block
    editor.cursor = block.head.next
    for parameter, weight in zip(block.parameters[1:], weights.values(), strict=True):
        editor.replace_uses(parameter, editor.constant(weight))
        editor.remove_output(parameter)
    return program


def folded(body, x, tolerance=1e-5, **weights):
    return checked(with_weights(body, **weights), "freeze", x, tolerance=tolerance)


@pytest.mark.parametrize(
    ("layer", "x", "w"),
    [
        ("torch.conv1d(x, w, b)", (2, 2, 5), (4, 2, 3)),
        ("torch.conv2d(x, w)", (2, 2, 5, 5), (4, 2, 3, 3)),
        ("torch.conv2d(x, w, b, 1, 'same', 1, 2)", (2, 4, 5, 5), (4, 2, 3, 3)),
        ("torch.conv3d(x, w, b)", (1, 2, 4, 4, 4), (4, 2, 3, 3, 3)),
        ("torch.conv_transpose2d(x, w, b)", (1, 4, 3, 3), (4, 4, 2, 2)),
        ("torch.conv_transpose2d(x, w, b, 1, 0, 0, 2)", (1, 6, 3, 3), (6, 2, 2, 2)),
        ("torch.linear(x, w, b)", (3, 2), (4, 2)),
    ],
)
def test_batch_norm_folds_once_the_rank_is_checked(layer, x, w):
    journal = folded(f"y = {layer}; {RANK.format('y', len(x))}; return {NORM.format('y')}", tensor(*x), w=tensor(*w))
    assert "batch_norm" not in operators(journal)
    assert "dim" in operators(journal)


def test_the_step_shows_its_formula_and_weights():
    norm = NORM.replace("gamma, beta", "None, None").format("torch.conv2d(x, w)")
    journal = folded(f"{RANK.format('x', 4)}; return {norm}", tensor(1, 2, 4, 4))
    (step,) = (step for step in journal.steps if step.rule == "fold_into_convolution")
    weight, bias = step.tensors
    assert "σ²" in step.formula
    assert bias.before is None
    scale = 1 / np.sqrt(np.abs(tensor(4).array) + np.float32(0.01))
    np.testing.assert_array_equal(weight.after.array, weight.before.array * scale[:, None, None, None])


@pytest.mark.parametrize(
    ("body", "x", "weights", "reason"),
    [
        (f"return {NORM.format('torch.conv2d(x, w)')}", (2, 6, 6), {}, "unbatched"),
        (
            f"{RANK.format('x', 3)}; return {NORM.format('torch.linear(x, w)')}",
            (2, 4, 2),
            {"w": tensor(4, 2)},
            "last axis",
        ),
        (
            f"{RANK.format('x', 4)}; y = torch.conv2d(x, w); return {NORM.format('y')} + y",
            (1, 2, 4, 4),
            {},
            "also uses",
        ),
        (f"{RANK.format('x', 4)}; w.mul_(2); return {NORM.format('torch.conv2d(x, w)')}", (1, 2, 4, 4), {}, "mul_ may"),
        (
            f"return {NORM.replace('False, 0.1', 'True, 0.1').format('torch.conv2d(x, w)')}",
            (2, 2, 4, 4),
            {},
            "training",
        ),
        ("return torch.conv2d(x, w) * c", (1, 2, 6, 6), {"c": tensor(1, 4, 1)}, "channels alone"),
        ("return torch.conv2d(x, w) + c", (1, 2, 6, 6), {"c": tensor(1, 4)}, "channels alone"),
        ("return torch.conv2d(x, w) + c", (2, 6, 6), {"c": tensor(1, 4, 1, 1)}, "add an axis"),
        ("return torch.conv2d(x, w) + c", (1, 2, 6, 6), {"c": tensor(4, 1, 1, dtype="f8")}, "dtype"),
        ("return torch.div(torch.conv2d(x, w), 2, rounding_mode='floor')", (1, 2, 4, 4), {}, "not linear"),
        ("return torch.conv2d(x, w) / 0.0", (1, 2, 4, 4), {}, "finite"),
        (
            "return torch.conv2d(x.half() / 1000, w) * 60000",
            (1, 2, 4, 4),
            {"w": tensor(4, 2, 3, 3, dtype="f2")},
            "finite",
        ),
        (
            "return torch.conv2d(x.half() * 1000, w) / 1e7",
            (1, 2, 4, 4),
            {"w": tensor(4, 2, 3, 3, dtype="f2")},
            "too small",
        ),
    ],
)
def test_a_fold_that_would_be_wrong_is_declined(body, x, weights, reason):
    assert reason in refusals(folded(body, tensor(*x), tolerance=0, **weights))


def test_arithmetic_folds_one_after_another():
    body = "return (c * torch.sub(torch.conv2d(x, w), c, alpha=3)).add_(2) / c"
    assert operators(folded(body, tensor(2, 4, 4), c=tensor(4, 1, 1))) == ["conv2d"]
