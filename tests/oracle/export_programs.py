"""Small programs that between them use each part of the export format. They export in PyTorch 2.6 and later.

Run as a script, this writes them with eager's results to tests/formats/fixtures/RELEASE.zip.
"""

import copy
import io
import re
import zipfile
from collections import namedtuple
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch._higher_order_ops.map import map as map_rows
from torch._higher_order_ops.scan import scan
from torch._higher_order_ops.while_loop import while_loop
from torch.export import Dim
from torch.utils._pytree import _register_namedtuple, tree_leaves

Pair = namedtuple("Pair", "low high")
_register_namedtuple(Pair, serialized_type_name="Pair")


class ConvNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(2, 3, 3, padding=1), nn.BatchNorm2d(3), nn.ReLU(inplace=True))
        self.features[1].running_mean.normal_()

    def forward(self, x):
        return self.features(x).mean((2, 3)) + 1


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(5, 3), nn.Linear(3, 5, bias=False)
        self.head.weight = self.embed.weight
        self.register_buffer("scale", torch.rand(5), persistent=False)
        self.register_buffer("nothing", torch.empty(0, 5))
        self.table = torch.rand(4, 10)[1:, ::2]

    def forward(self, ids):
        logits = self.head(self.embed(ids)) * self.scale + self.table
        return torch.cat([logits, self.nothing]) - torch.tensor([1.0, 2, 3, 4, 5])


class Mutating(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.ones(3))
        self.register_buffer("before", torch.zeros(3))

    def forward(self, x, y):
        self.before.copy_(self.total)
        self.total.add_(x)
        old = y.clone()
        y.copy_(x)
        x.mul_(2)
        return old + self.before, self.total * 1


class Nested(nn.Module):
    def forward(self, pair, table, times, *, shift, nothing=None):
        total = (pair[0] + pair[1]) * times + table["a"] - table["b"][0] + shift
        return {"total": total, "parts": [total.sin(), total.cos()], "more": (total.sum(), None, 3)}


class Named(nn.Module):
    def forward(self, x):
        return Pair(*x.aminmax(dim=0))


class Sizes(nn.Module):
    def forward(self, x):
        rows = x.shape[0]
        flat = x.reshape(rows * 4)[: (rows + 1) // 2]
        return flat / rows, x.new_ones(rows % 3 + torch.sym_max(rows, 4)) * (rows / 2), rows - 1


class DataDependent(nn.Module):
    def forward(self, x):
        count = (x > 0).sum().item()
        torch._check(count >= 0)
        return x[x > 0] * 2, torch.zeros(count) + x.max().item(), x.nonzero()


class Results(nn.Module):
    def forward(self, x):
        first, _, last = x.split(2)
        masked = x.masked_fill(x < 0, float("-inf")).softmax(-1).nan_to_num()
        return first + last, x.unbind(1)[2], x.topk(2).indices, masked, x[:, torch.arange(2)], 1 - x.to(torch.float64)


class Branch(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(3, 3)

    def forward(self, x):
        def inner(x):
            return torch.cond(x.max() > 1, torch.sin, torch.cos, (x,)), x + 1

        return torch.cond(x.sum() > 0, lambda x: (self.linear(x), x * 2), inner, (x,))


class SizeBranch(nn.Module):
    def forward(self, x):
        return torch.cond(x.shape[0] > 4, lambda x: x + x.shape[0], lambda x: x * 2, (x,))


class While(nn.Module):
    def forward(self, x, step):
        return while_loop(lambda i, x: x.sum() < 20, lambda i, x: (i + 1, x + step), (torch.tensor(0), x))


class Map(nn.Module):
    def forward(self, rows, bias):
        return map_rows(lambda row, bias: (row.cumsum(0) + bias, row.sum()), rows, bias)


class Scan(nn.Module):
    def forward(self, start, rows, decay):
        return scan(lambda state, row: (state * decay + row, state - row), start, rows)


class Modes(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4)

    def forward(self, x):
        with torch.no_grad():
            scale = x.abs().max()
        with torch.autocast("cpu", dtype=torch.bfloat16):
            low = self.linear(x)
            with torch.autocast("cpu", enabled=False):
                exact = self.linear(x)
        return low * scale, exact


ROWS = ({0: Dim.AUTO},)


def _rand(*sizes):
    return torch.randn(sizes)


# The class, a function from a trial's number to the arguments and keywords, and the dynamic sizes.
PROGRAMS = {
    "convnet": (ConvNet, lambda n: ((_rand(2, 2, 4, 4),), {}), None),
    "tied": (Tied, lambda n: ((torch.randint(5, (3,)),), {}), None),
    "mutating": (Mutating, lambda n: ((_rand(3), _rand(3)), {}), None),
    "nested": (
        Nested,
        lambda n: (((_rand(2), _rand(2)), {"a": _rand(2), "b": [_rand(2)]}, 3), {"shift": _rand(2), "nothing": None}),
        None,
    ),
    "named": (Named, lambda n: ((_rand(3, 2),), {}), None),
    "sizes": (Sizes, lambda n: ((_rand(5 + 3 * n, 4),), {}), ROWS),
    "data_dependent": (DataDependent, lambda n: ((_rand(7),), {}), None),
    "results": (Results, lambda n: ((_rand(6, 3),), {}), None),
    "branch": (Branch, lambda n: ((_rand(2, 3) + 2 - 4 * n,), {}), None),
    "size_branch": (SizeBranch, lambda n: ((_rand(3 + 3 * n, 2),), {}), ROWS),
    "while": (While, lambda n: ((_rand(3) + 30 * n, _rand(3).abs() + 1), {}), None),
    "map": (Map, lambda n: ((_rand(4, 3), _rand(3)), {}), None),
    "scan": (Scan, lambda n: ((_rand(3), _rand(4, 3), _rand(3)), {}), None),
    "modes": (Modes, lambda n: ((_rand(2, 4),), {}), None),
}


def exported(name, core):
    """A program, as exported or lowered to Core ATen, with its module and sample."""
    build, trial, dynamic = PROGRAMS[name]
    torch.manual_seed(0)
    module, sample = build().eval(), trial(0)
    program = torch.export.export(copy.deepcopy(module), *copy.deepcopy(sample), dynamic_shapes=dynamic)
    return program.run_decompositions() if core else program, module, sample


def export(name, core, file):
    """Save a program, and give the module and its sample."""
    program, module, sample = exported(name, core)
    torch.export.save(program, file)
    return module, sample


def arrays(results, arguments):
    """What `inspector run` writes for a call."""

    def array(value):
        if not torch.is_tensor(value):
            return np.asarray(value)
        is_foreign = value.dtype == torch.bfloat16 or "float8" in str(value.dtype)
        return (value.float() if is_foreign else value).detach().numpy()

    outputs = [leaf for leaf in tree_leaves(results) if leaf is not None]
    inputs = {f"input_{k}": array(leaf) for k, leaf in enumerate(tree_leaves(arguments)) if torch.is_tensor(leaf)}
    return {f"output_{k}": array(leaf) for k, leaf in enumerate(outputs)} | inputs


def _without_folders(saved):
    """Stack traces hold the paths of the machine that exported."""
    copied = io.BytesIO()
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(copied, "w") as target:
        for name in source.namelist():
            data = source.read(name)
            if name.endswith(".json"):
                data = re.sub(rb'/[^"]*/(?:site-packages|oracle)/', b"", data)
            target.writestr(zipfile.ZipInfo(name), data)
    return copied.getvalue()


def write_fixtures():
    release = ".".join(torch.__version__.split(".")[:2])
    path = Path(__file__).parents[1] / "formats" / "fixtures" / f"{release}.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as bundle:
        for name, core in [*((name, False) for name in PROGRAMS), ("convnet", True), ("mutating", True)]:
            saved, expected = io.BytesIO(), io.BytesIO()
            module, (positional, keywords) = export(name, core, saved)
            np.savez(expected, **arrays(module(*positional, **keywords), (positional, keywords)))
            stem = f"{name}_core" if core else name
            bundle.writestr(f"{stem}.pt2", _without_folders(saved))
            bundle.writestr(f"{stem}.npz", expected.getvalue())


if __name__ == "__main__":
    write_fixtures()
