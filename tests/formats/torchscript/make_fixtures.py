"""Write the archives in fixtures/. It needs torch: `python -m tests.formats.torchscript.make_fixtures`."""

import enum
import io
import linecache
import sys
import types
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.ao import quantization

from tests.formats.torchscript.samples import FIXTURES, entries_of, write_archive

# Compiled under a plain file name, so that its debug records hold no path.
LOCATED = """\
import torch


class Located(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("shift", torch.ones(2))

    def forward(self, x):
        y = x + self.shift
        return torch.relu(y)
"""


class Sign(enum.Enum):
    PLUS = 1
    MINUS = -1


class Limits(NamedTuple):
    low: float
    high: float


@torch.jit.interface
class Stage(nn.Module):
    def forward(self, input: Tensor) -> Tensor:
        pass


class Doubled(nn.Module):
    def __init__(self):
        super().__init__()
        self.factor = 2

    @torch.jit.export
    def __getstate__(self):
        return str(self.factor), self.training

    @torch.jit.export
    def __setstate__(self, state: tuple[str, bool]):
        self.factor, self.training = int(state[0]), state[1]

    def forward(self, input):
        return input * self.factor


class Everything(nn.Module):
    limits: Limits

    def __init__(self):
        super().__init__()
        self.stages = nn.ModuleList([nn.ReLU(), Doubled(), nn.Identity()])
        self.named = nn.ModuleDict({"lambda": nn.Dropout(1.0), "in": nn.Identity()})
        self.sign, self.limits, self.calls = Sign.MINUS, Limits(-5.0, 5.0), 0

    def forward(self, x, index: int):
        self.calls += 1
        stage: Stage = self.stages[index]
        for module in self.named.values():
            x = module(x)
        x = torch.jit.wait(torch.jit.fork(self.clipped, stage.forward(x)))
        return x * self.sign.value, self.calls

    @torch.jit.export
    def clipped(self, x):
        return x.clamp(self.limits.low, self.limits.high)


def add_one(module, inputs: tuple[Tensor]) -> Tensor:
    return inputs[0] + 1


def with_input(module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    return output * inputs[0]


def located():
    linecache.cache["located.py"] = len(LOCATED), None, LOCATED.splitlines(keepends=True), "located.py"
    module = sys.modules["located"] = types.ModuleType("located")
    module.__file__ = "located.py"
    exec(compile(LOCATED, "located.py", "exec"), vars(module))
    return module.Located().eval()


def hooked():
    model = Doubled().eval()
    model.register_forward_pre_hook(add_one)
    model.register_forward_hook(with_input)
    return model


def quantized():
    """A convolution that doubles, then a linear layer that adds up."""
    layers = nn.Sequential(nn.Conv2d(1, 1, 1, bias=False), nn.Flatten(), nn.Linear(4, 1, bias=False))
    nn.init.constant_(layers[0].weight, 2.0)
    nn.init.constant_(layers[2].weight, 1.0)
    model = quantization.QuantWrapper(layers).eval()
    model.qconfig = quantization.default_qconfig
    quantization.prepare(model, inplace=True)(torch.ones(1, 1, 2, 2))
    return quantization.convert(model)


def save(name, module):
    entries = entries_of(io.BytesIO(module.save_to_buffer()))
    kept = {key: data for key, data in entries.items() if not key.endswith(".debug_pkl") or "located" in key}
    write_archive(FIXTURES / f"{name}.pt", kept)


if __name__ == "__main__":
    for make in (located, hooked, quantized, Everything):
        save(make.__name__.lower(), torch.jit.script(make()))
    save("quantized_frozen", torch.jit.freeze(torch.jit.script(quantized())))
