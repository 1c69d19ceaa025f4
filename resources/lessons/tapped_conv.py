"""A convolution and a batch norm with constant weights. The caller wants the convolution's own result too."""

import torch
from torch import Tensor


def forward(x: Tensor) -> tuple[Tensor, Tensor]:
    weight = torch.linspace(-1.0, 1.0, 36).reshape(2, 2, 3, 3)
    mean, variance = torch.tensor([0.5, -1.0]), torch.tensor([4.0, 0.25])
    gamma, beta = torch.tensor([2.0, 1.5]), torch.tensor([0.0, 1.0])

    raw = torch.conv2d(x.reshape(-1, 2, 6, 6), weight)
    normal = torch.batch_norm(raw, gamma, beta, mean, variance, False, 0.1, 1e-5, False)
    return torch.relu(normal), raw
