"""Views of one tensor. They all alias; which of them overlap?"""

from torch import Tensor


def forward(x: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    y = x * 2
    whole = y.view(4, 4)
    top = y[:3]
    bottom = y[2:]
    even = y[:, 0::2]
    odd = y[:, 1::2]
    return whole, top, bottom, even, odd
