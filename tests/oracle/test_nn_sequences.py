"""Recurrent layers against PyTorch."""

import pytest
import torch

from tests.oracle.layers import agree, randn

GATES = {"lstm": 4, "gru": 3, "rnn_tanh": 1, "rnn_relu": 1}


def cell_parameters(name, features, has_biases, hidden=4):
    rows = GATES[name] * 4
    return [randn(rows, features) / 2, randn(rows, hidden) / 2, *(randn(rows) for _ in range(2 * has_biases))]


@pytest.mark.parametrize("name", GATES)
@pytest.mark.parametrize("has_biases", [False, True])
def test_cells(name, has_biases):
    state = [randn(2, 4), randn(2, 4)] if name == "lstm" else randn(2, 4)
    agree(f"{name}_cell", randn(2, 3), state, *cell_parameters(name, 3, has_biases))


@pytest.mark.parametrize(("name", "hidden"), [*((name, 4) for name in GATES), ("lstm", 2)])
@pytest.mark.parametrize("has_biases", [False, True])
@pytest.mark.parametrize("directions", [1, 2])
@pytest.mark.parametrize("batch_first", [False, True])
def test_layers(name, hidden, has_biases, directions, batch_first):
    parameters = []
    for features in [5] * directions + [hidden * directions] * directions:
        parameters += cell_parameters(name, features, has_biases, hidden) + [randn(hidden, 4)] * (hidden != 4)
    state = randn(2 * directions, 3, hidden)
    state = [state, randn(2 * directions, 3, 4)] if name == "lstm" else state
    settings = state, parameters, has_biases, 2, 0.5, False, directions == 2
    agree(f"{name}.input", randn(3, 6, 5) if batch_first else randn(6, 3, 5), *settings, batch_first)
    agree(f"{name}.data", randn(9, 5), torch.tensor([3, 3, 2, 1]), *settings)


@pytest.mark.parametrize("batch_first", [False, True])
def test_packing(batch_first):
    agree(
        "_pack_padded_sequence", randn(3, 5, 2) if batch_first else randn(5, 3, 2), torch.tensor([4, 2, 2]), batch_first
    )
    agree("_pad_packed_sequence", randn(8, 2), torch.tensor([3, 3, 1, 1]), batch_first, -1.5, 6)
