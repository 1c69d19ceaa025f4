"""Seeded random programs as source, for the fuzzer and for the property tests. Every tensor variable is 4x4."""

import random
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from inspector.ir.device import Device
from inspector.ir.tensor import Tensor

FRESH = [
    "{a} + {b}", "{a} * {b}", "{a} - {b} * 0.5", "torch.tanh({a})", "torch.relu({a} + {b})", "{a}.clone()",
    "{a} + 0", "{a} * 1", "{a} - 0", "{a} / 1", "({a} * 2) * 1", "torch.zeros(4, 4)", "torch.ones(4, 4) * 3.0",
    "torch.matmul({a}, {b}.t()) * 0.25", "torch.cat([{a}[:2], {b}[2:]])", "{a} + {b}.sum()", "{a} + {b}.dim()",
    "{a} * {b}.size(0)", "torch.stack([{a}, {b}]).sum(0)", "torch.zeros_like({a})", "(({a} > 0) * 1).float()",
    "torch.addmm({b}[0], {a}, {c}.t())", "({a} + {b}).relu_()", "{a}.clone().add_({b}).relu_()",
    "({a}.double() + {b}).float()", "{a} + torch.rand(4, 4)",
]  # fmt: skip
ALIASING = [
    "{a}.t()", "{a}.t().t()", "{a}.transpose(0, 1).transpose(1, 0)", "{a}.reshape(16).view(4, 4)", "{a}.detach()",
    "{a}.contiguous()", "{a}.to(torch.float32)", "{a}.type_as({b})", "{a}.view_as({a})", "{a}.expand_as({b})",
    "torch.dropout({a}, 0.5, False)", "[{a}, {b}][n % 2]", "[{a}, {b}][1]", "({a}, {b})[0]", "{a} if flag else {b}",
    "{a}.chunk(1)[0]", "{a}.unsqueeze(0).unbind(0)[0]", "{a}.relu_()", "torch.einsum('ij->ji', [{a}])",
    "torch.broadcast_tensors({a}, {b})[1]", "kept[n % len(kept)]", "kept[-1]", "pair[0]", "table['k']",
    "(kept + [{a}])[n % 2]", "list(table.values())[0]", "twice({a}, {b})",
]  # fmt: skip
MOVES = ["{a}.cpu()", "{a}.cuda()", "{a}.to({b})", "{a}.to({b}.device)", "torch.zeros(4, 4, device={a}.device)"]
STATEMENTS = [
    "{a}.add_(1.5)", "{a}.mul_(0.5)", "{a}[1].fill_(3.0)", "{a}[:, 1:3].mul_(2.0)", "{a}.reshape(-1)[2] = -4.0",
    "{a}.chunk(2)[1].zero_()", "{a}[0].copy_({b}[3] + 1)", "{a}.add_({b} * 0.5)", "{a}.t_()", "kept.append({a})",
    "kept[0] = {a}", "kept[0].sub_(1.0)", "table['k'] = {a}", "pair = ({a}, {b})", "{a}, {b} = {b}, {a}",
    "{a}, {b} = pair", "assert {a}.dim() == 2", "{a}.add_({b}.double())", "torch.mul({b} + 1, 2.0 + {c}, out={a})",
    "if {a}.dim() == 3: {b}.add_(7.0)", "if flag: {a}.unsqueeze_(0).squeeze_(0)",
]  # fmt: skip
# `w` and `u` are 4x4 weights, and `bias` and `scale` have 4 elements, which are positive in `scale`.
LAYERS = [
    "torch.linear({a}, w, bias)", "torch.linear({a}, u)", "{a} @ w + bias", "torch.mm({a}, w) + {b}",
    "torch.addmm(bias, {a}, w.t())", "torch.bmm({a}.view(1, 4, 4), {b}.reshape(1, 4, 4))[0]",
    "torch.conv1d({a}.reshape(1, 4, 4), w.view(4, 4, 1), bias).squeeze(0)",
    "(torch.conv2d({a}.reshape(1, 4, 2, 2), u.view(4, 4, 1, 1), bias) * scale.view(4, 1, 1)).view(4, 4)",
    "(torch.conv2d({a}.reshape(1, 4, 2, 2), u.view(4, 4, 1, 1)) + bias.view(4, 1, 1)).relu().view(4, 4)",
    "torch.batch_norm({a}, scale, bias, bias, scale, False, 0.1, 1e-5, False)",
    "torch.layer_norm({a}, [4], scale, bias)",
    "torch.batch_norm(torch.linear({a}, w, bias), scale, bias, bias, scale, False, 0.1, 1e-5, False)",
    "torch.batch_norm(torch.conv2d({a}.reshape(1, 4, 2, 2), w.view(4, 4, 1, 1), bias), scale, bias, bias, scale,"
    " False, 0.1, 1e-5, False).view(4, 4)", "({a} @ {b}.transpose(-2, -1) / 2.0).softmax(-1) @ {c}",
    "torch.max_pool2d({a}.reshape(1, 1, 4, 4), [3, 3], [1, 1], [1, 1]).view(4, 4)",
    "torch.avg_pool2d({a}.reshape(1, 1, 4, 4), [3, 3], [1, 1], [1, 1]).view(4, 4)",
]  # fmt: skip
ARITHMETIC = [
    "-{a}", "{a}.abs()", "{a}.relu()", "{a}.sigmoid()", "torch.gelu({a})", "torch.silu({a})", "{a}.sin()",
    "{a}.tanh().exp()", "({a}.abs() + 1).log()", "({a}.abs() + 1).sqrt()", "({a}.abs() + 1).reciprocal()",
    "{a}.pow(2)", "{a} * {a}", "{a} * 3.0 + {a}", "{a} * 0.5", "{a} / 2.0", "{a} + 1.5", "{a} * 0", "1 - {a}",
    "{a} - {b}", "{a} / ({b}.abs() + 1)", "{a} * {a}.sigmoid()", "{a}.clamp(-1.0, 1.0)", "torch.maximum({a}, {b})",
    "{a}.floor()", "torch.where({a} > 0, {a}, {b})", "{a}.masked_fill({b} < 0, 0.0)", "{a}.softmax(-1)",
    "{a}.softmax(1).log()", "{a}.cumsum(0)", "{a} - {a}.mean(1, True)", "{a} + {b}.sum(0)", "{a} - {a}.amax(1, True)",
    "{a}.half().float()", "{a}.permute(1, 0)", "{a}.flip(0)", "{a}.flatten().reshape(4, 4)", "{a}[:, 0:]",
    "{a}.unsqueeze(1).squeeze(1)", "torch.cat({a}.split(2, 1), 1)", "torch.stack({a}.unbind(0))", "{a}.tril()",
    "torch.cat([{a}, {b}], 1)[:, 2:6]", "{a}[0].expand(4, 4)", "{a} * torch.ones_like({a})", "{a}.repeat(1, 1)",
    "{a}.slice_scatter({b}[:2], 0, 0, 2)", "torch.constant_pad_nd({a}, [1, 0])[:, :4]",
]  # fmt: skip
CONDITIONS = ["flag", "not flag", "n > 1", "2 > 1", "len(kept) > 1"]
TRIPS = ["n", "2", "0", "1"]
WEIGHTS = ("w", "u", "bias", "scale")
_TANGLED = re.compile(r"\b(n|flag|kept|pair|table|twice|rand)\b")

HEADER = """import torch

def twice(a: torch.Tensor, b: torch.Tensor):
    b.mul_(2.0)
    return a

def forward(x: torch.Tensor, y: torch.Tensor, flag: bool, n: int):
    z = x + 1
    kept, pair, table = [y * 2], (z, x - y), {'k': y + 3}
"""


def random_source(seed: int, devices: bool = False) -> str:
    """A program of views, writes, containers, branches and loops."""
    draw = random.Random(seed)
    names = ["x", "y", "z"]

    def filled(template: str) -> str:
        return template.format(a=draw.choice(names), b=draw.choice(names), c=draw.choice(names))

    def block(depth: int, count: int) -> list[str]:
        indent, lines, earlier = "    " * (depth + 1), list[str](), list[str]()
        for _ in range(count):
            kind = draw.random()
            if kind < 0.1 and depth < 2:
                lines += [f"{indent}if {draw.choice(CONDITIONS)}:", *block(depth + 1, draw.randint(1, 3))]
                lines += [f"{indent}else:", *block(depth + 1, draw.randint(1, 2))]
            elif kind < 0.2 and depth < 2:
                lines += [f"{indent}for _ in range({draw.choice(TRIPS)}):", *block(depth + 1, draw.randint(1, 4))]
            elif kind < 0.45:
                lines.append(indent + filled(draw.choice(STATEMENTS)))
            else:
                # Repeating an expression is what tempts CSE.
                pool = draw.choice([FRESH, ALIASING, *[MOVES] * devices])
                earlier.append(draw.choice(earlier) if earlier and kind > 0.85 else filled(draw.choice(pool)))
                target = f"v{len(names)}" if depth == 0 and draw.random() < 0.7 else draw.choice(names)
                lines.append(f"{indent}{target} = {earlier[-1]}")
                names.extend([target] * (target not in names))
        return lines

    body = block(0, draw.randint(4, 14))
    results = ", ".join(draw.choice([*names, *names[-3:], "kept[-1]"]) for _ in range(draw.randint(1, 4)))
    return HEADER + "\n".join(body) + f"\n    return {results}\n"


def random_arguments(seed: int, devices: Sequence[str] = ("cpu", "cpu")) -> list[list[Any]]:
    """Both branches, zero and more trips, a transposed input, and one tensor passed twice."""
    generator = np.random.default_rng(seed)
    x, y = (Tensor.of(generator.normal(size=(4, 4)).astype("f4"), Device.parse(device)) for device in devices)
    twin = x if x.device == y.device else y
    return [[x, y, True, 0], [x.strided((4, 4), (1, 4)), y, False, 3], [x, twin, seed % 2 == 0, 1 + seed % 2]]


def straight_source(seed: int) -> str:
    """A short chain of operators and layers, with no container or control flow, which any compiler can take."""
    draw = random.Random(seed)
    plain = [each for each in (*FRESH, *ALIASING) if not _TANGLED.search(each)]
    names, lines, template = ["y", "x"], [], ""
    for number in range(draw.randint(2, 5)):
        # The same twice over is what most cancellations look for.
        if not template or draw.random() > 0.2:
            template = draw.choice(draw.choice([plain, LAYERS, ARITHMETIC, ARITHMETIC]))
        first = names[-1] if draw.random() < 0.8 else draw.choice(names)
        lines.append(f"    v{number} = {template.format(a=first, b=draw.choice(names), c=draw.choice(names))}\n")
        names.append(f"v{number}")
    arguments = ", ".join(f"{name}: torch.Tensor" for name in ("x", "y", *WEIGHTS))
    return f"import torch\n\ndef forward({arguments}):\n{''.join(lines)}    return {names[-1]}\n"


def straight_arguments(seed: int) -> list[Any]:
    normal = np.random.default_rng(seed).normal
    arrays = [*normal(size=(4, 4, 4)), normal(size=4), np.exp(normal(size=4) / 3)]
    return [Tensor.of(array.astype("f4")) for array in arrays]
