"""Two tensors from the cpu meet one on cuda. PyTorch allows one of the meetings."""

import torch
from torch import Tensor


def forward(x: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor]:
    hidden = torch.relu(x.cuda())
    scaled = hidden * offsets.mean()
    shifted = hidden + offsets
    return scaled, shifted
