"""A linear layer with one weight that is a little too large for float16."""

import torch
from torch import Tensor
from torch.nn import functional


def forward(x: Tensor) -> Tensor:
    weight = torch.tensor([[65532.0, 1.0], [0.5, -2.0]])
    return functional.linear(x, weight)
