"""Two sums of the form x * c + x."""

import torch
from torch import Tensor


def forward(x: Tensor) -> Tensor:
    hidden = torch.relu(x * 3.0 + x)
    return hidden * 0.5 + hidden
