"""The script behind `example:inductor`. PyTorch 2.13 compiles its third layer wrongly.

inspector record -o inductor.recording streaming.py
"""

import torch
from torch import nn


class Mixer(nn.Module):
    """A linear layer with a residual, of which a share `keep` is kept."""

    def __init__(self, width, keep):
        super().__init__()
        self.weight, self.keep = nn.Parameter(torch.randn(width, width) / width**0.5), keep

    def forward(self, x):
        return torch.add(x @ self.weight, x, alpha=self.keep).tanh()


class Streaming(nn.Module):
    """It remembers each frame in a ring, and mixes the frame with the ring's mean."""

    def __init__(self, width=8, slots=4):
        super().__init__()
        self.register_buffer("ring", torch.randn(slots, width))
        self.layers = nn.Sequential(Mixer(width, 1), Mixer(width, 1), Mixer(width, 0.5))

    def forward(self, frames, slots):
        self.ring[slots] = frames
        return self.layers(frames + self.ring.mean(0)).softmax(-1)


torch.manual_seed(0)
model = torch.compile(Streaming().eval())
with torch.no_grad():
    print(model(torch.randn(2, 8), torch.tensor([1, 3])).argmax(-1))
