"""Arithmetic that does more than it needs to. The `optimize` pipeline removes the waste."""

import torch
from torch import Tensor


def length(x: Tensor) -> Tensor:
    return torch.sqrt((x * x).sum(1, keepdim=True))


def forward(x: Tensor, y: Tensor) -> Tensor:
    scale = 2.0 * 3.0 - 2.0  # Known before the program runs.
    verbose = False
    unused = torch.tanh(x) + y

    a = x / length(x)
    b = y / length(x)  # The same length again.
    if verbose:  # Never taken.
        print(a, b)
    return (a + b) * scale + (a + b)
