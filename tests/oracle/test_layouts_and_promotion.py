"""What the OpInfo samples leave thin: mixed dtypes, odd layouts, overlap, and the errors that these cause."""

import random

import pytest
import torch
from torch.nn import functional

from tests.oracle.opinfo.replaying import Replay
from tests.oracle.opinfo.shortfalls import fail_on_new

DTYPES = [torch.float32] * 5 + [
    *(torch.float64, torch.float16, torch.bfloat16, torch.complex64),
    *(torch.int64, torch.int32, torch.int8, torch.uint8, torch.bool),
]
REAL_DTYPES = [dtype for dtype in DTYPES if not dtype.is_complex]


class Maker(random.Random):
    def sizes(self):
        return [self.choice([1, 2, 2, 3, 4]) for _ in range(self.choice([0, 1, 2, 3, 4, 4, 4, 5]))]

    def tensor(self, sizes, dtypes=REAL_DTYPES):
        """Permuted, and sometimes with gaps or expanded."""
        order = list(range(len(sizes)))
        order = self.choice([order, order[:1] + order[2:] + order[1:2], self.sample(order, len(order))])
        step, expanded = self.choice([1, 1, 1, 2]), self.randrange(-12, 5)
        stored = [step * (1 if dim == expanded else sizes[dim]) for dim in order]
        x = torch.randint(1, 6, stored).to(self.choice(dtypes))[(slice(None, None, step),) * len(sizes)]
        return x.permute([order.index(dim) for dim in range(len(sizes))]).expand(sizes)

    def partner(self, sizes, dtypes=REAL_DTYPES):
        """A tensor that broadcasts to the sizes."""
        kept = sizes[self.choice([0, 0, 0, 1, 9]) :]
        return self.tensor([size if self.random() < 0.8 else 1 for size in kept], dtypes)

    def operand(self, sizes, dtypes=REAL_DTYPES):
        return self.choice([2, 1.5, True]) if self.random() < 0.2 else self.partner(sizes, dtypes)

    def dim(self, sizes):
        return self.randrange(-len(sizes) or -1, len(sizes) or 1)

    def regrouped(self, sizes):
        merged = [1]
        for size in sizes:
            merged = [*merged[:-1], merged[-1] * size] if self.random() < 0.5 else [*merged, size]
        return merged

    def key(self, sizes):
        def part(size):
            return self.choice(
                [
                    slice(None),
                    slice(1, None, 2),
                    -1,
                    torch.tensor([0, -1]),
                    torch.zeros(2, 1, dtype=torch.int64),
                    torch.arange(size) == 0,
                ]
            )

        return tuple(map(part, sizes[: self.randrange(6)]))

    def memory_format(self):
        return self.choice([torch.contiguous_format, torch.channels_last, torch.channels_last_3d])

    def overlapping(self):
        base = torch.arange(18.0)
        return [base[self.choice([0, 2, 9]) :][:9].view(3, 3).transpose(0, self.choice([0, 1])) for _ in range(2)]


CALLS = {
    "add": lambda m, s: (torch.add, m.partner(s, DTYPES), m.operand(s, DTYPES)),
    "sub": lambda m, s: (torch.sub, m.partner(s, DTYPES), m.operand(s, DTYPES)),
    "div": lambda m, s: (torch.div, m.partner(s), m.operand(s)),
    "pow": lambda m, s: (torch.pow, m.partner(s), m.operand(s)),
    "less": lambda m, s: (torch.lt, m.partner(s), m.operand(s)),
    "where": lambda m, s: (torch.where, m.partner(s, [torch.bool]), m.operand(s), m.operand(s)),
    "clamp": lambda m, s: (torch.clamp, m.tensor(s, DTYPES[:8]), m.partner(s), m.partner(s)),
    "masked_fill": lambda m, s: (torch.masked_fill, m.tensor(s), m.partner(s, [torch.bool]), m.choice([2, -1e9])),
    "exp": lambda m, s: (torch.exp, m.tensor(s, DTYPES)),
    "abs": lambda m, s: (torch.abs, m.tensor(s, DTYPES)),
    "add_": lambda m, s: (torch.Tensor.add_, m.tensor(s), m.operand(s)),
    "mul_": lambda m, s: (torch.Tensor.mul_, m.partner(s), m.operand(s)),
    "div_": lambda m, s: (torch.Tensor.div_, m.tensor(s), m.operand(s)),
    "copy_": lambda m, s: (torch.Tensor.copy_, m.partner(s), m.partner(s)),
    "overlap": lambda m, s: (getattr(torch.Tensor, m.choice(["add_", "sub_", "copy_"])), *m.overlapping()),
    "cat": lambda m, s: (torch.cat, [m.tensor(s), m.tensor(m.choice([s, s, [0]]))], m.dim(s)),
    "stack": lambda m, s: (torch.stack, [m.tensor(s), m.tensor(s)], m.dim([*s, 1])),
    "view": lambda m, s: (torch.Tensor.view, m.tensor(s), m.regrouped(s)),
    "reshape": lambda m, s: (torch.reshape, m.tensor(s), m.regrouped(s)),
    "flatten": lambda m, s: (torch.flatten, m.tensor(s), m.dim(s), m.dim(s)),
    "contiguous": lambda m, s: (lambda x, form: x.contiguous(memory_format=form), m.tensor(s), m.memory_format()),
    "to": lambda m, s: (lambda x, form: x.to(torch.float32, memory_format=form), m.tensor(s), m.memory_format()),
    "type_as": lambda m, s: (torch.Tensor.type_as, m.tensor(s), m.tensor([])),
    "zeros_like": lambda m, s: (torch.zeros_like, m.tensor(s)),
    "index": lambda m, s: (torch.Tensor.__getitem__, m.tensor(s), m.key(s)),
    "index_put": lambda m, s: (torch.Tensor.__setitem__, m.tensor(s).clone(), m.key(s), 1),
    "pad": lambda m, s: (functional.pad, m.tensor(s), [m.randrange(-1, 3) for _ in range(m.choice([2, 4]))]),
    "roll": lambda m, s: (torch.roll, m.tensor(s), 1, m.dim(s)),
    "flip": lambda m, s: (torch.flip, m.tensor(s), [m.dim(s)]),
    "repeat": lambda m, s: (torch.Tensor.repeat, m.tensor(s), [m.choice([1, 2]) for _ in [*s, 1]]),
    "sum": lambda m, s: (torch.sum, m.tensor(s, DTYPES), [m.dim(s), m.dim(s)], m.random() < 0.5),
    "mean": lambda m, s: (torch.mean, m.tensor(s, DTYPES), m.dim(s), m.random() < 0.5),
    "max": lambda m, s: (torch.max, m.tensor(s), m.dim(s), m.random() < 0.5),
    "cumsum": lambda m, s: (torch.cumsum, m.tensor(s), m.dim(s)),
    "chunk": lambda m, s: (torch.chunk, m.tensor(s), m.choice([1, 2, 3]), m.dim(s)),
}


@pytest.mark.parametrize("name", CALLS)
def test_random_calls_agree_with_pytorch(name):
    torch.manual_seed(0)
    maker, replay = Maker(0), Replay()
    replay.expects_errors = True
    for _ in range(200):
        replay.run(*CALLS[name](maker, maker.sizes()))
    assert replay.calls
    fail_on_new(replay.faults)
