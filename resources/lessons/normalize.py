"""A chain of results that can take turns in one buffer, and one node that makes two at once."""

import torch
from torch import Tensor


def forward(x: Tensor) -> Tensor:
    early = torch.sin(x)
    hidden = torch.tanh(torch.relu(x * 2))
    variance, mean = torch.var_mean(hidden, [1], keepdim=True)
    normal = (hidden - mean) / torch.sqrt(variance + 1)
    return normal + early
