"""Writes through views. Nothing reads their results, yet only one of the three is dead."""

import torch
from torch import Tensor


def forward(x: Tensor, counts: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    y = x * 2
    y.flatten().add_(1)  # Alive: it reaches `y` through a view.

    scratch = x.clone()
    scratch[0].zero_()  # Dead: nothing looks at `scratch` again.

    counts[0].add_(1)  # Alive: the caller sees it.

    top = y[:3]
    bottom = y[2:]  # Row 2 is in both.
    return top, bottom, torch.relu(y.t())
