"""Where does each tensor live? One answer depends on the branch, and one on how often the loop runs."""

import torch
from torch import Tensor


def forward(x: Tensor, weight: Tensor, offload: bool, trips: int) -> tuple[Tensor, Tensor, Tensor]:
    hidden = torch.relu(x.cuda() @ weight.cuda())

    if offload:
        kept = hidden.cpu()
    else:
        kept = hidden * 0.5

    # Both start where x is.
    previous = x
    current = x
    for _ in range(trips):
        previous = current
        current = torch.tanh(current.cuda() + hidden)
    return kept, previous, hidden.sum().cpu()
