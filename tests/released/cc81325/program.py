import torch


def forward(x: torch.Tensor, flag: bool):
    y = torch.relu(torch.relu(x * 4 + x))
    z = torch.neg(torch.neg(y)).sin()
    if flag:
        z = z * 2
    return z + torch.square(x)
