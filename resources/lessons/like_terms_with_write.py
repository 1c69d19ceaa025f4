"""Two sums of the form x * c + x, or so it seems."""

import torch
from torch import Tensor


def forward(x: Tensor) -> Tensor:
    hidden = torch.relu(x * 3.0 + x)
    half = hidden * 0.5
    hidden[0].zero_()
    return half + hidden
