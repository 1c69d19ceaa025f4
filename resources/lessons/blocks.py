"""A value is assigned once. A name that changes becomes many values, and blocks hand them on."""

import torch
from torch import Tensor


def forward(x: Tensor, weight: Tensor, trips: int = 3) -> Tensor:
    hidden = torch.relu(x @ weight)
    gated = hidden * torch.sigmoid(hidden)

    total = gated
    for _ in range(trips):
        total = torch.tanh(total + hidden)

    if bool(total.sum() > 0):
        result = total - 1
    else:
        result = total * 2
    return result
