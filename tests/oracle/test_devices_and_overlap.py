"""Device propagation and overlap status beside PyTorch's own."""

import ctypes
import itertools
import random
import sys
from pathlib import Path

import pytest
import torch

from inspector.analysis.overlap import Overlap, Surveyor, internal_overlap, overlap_status
from inspector.analysis.survey import Survey
from inspector.ir.device import Device
from inspector.ir.dtypes import DType
from inspector.ir.parser import parse_ir
from inspector.ir.tensor import Tensor
from inspector.ir.types import TensorType

EXPRESSIONS = ["{}.relu()", "{}.cpu()", "{}.cuda()", "{}.view_as({})", "{}.type_as({})", "{} + {}", "{}.expand_as({})"]


def random_function(seed):
    draw = random.Random(seed)

    def block(depth):
        lines = []
        for _ in range(draw.randint(1, 3)):
            indent, kind = "  " * depth, draw.random()
            if kind < 0.35 and depth < 3:
                lines += [indent + draw.choice(["if flag:", "for _ in range(n):"]), *block(depth + 1)]
            else:
                lines.append(
                    f"{indent}{draw.choice('abc')} = {draw.choice(EXPRESSIONS).format(*draw.choices('abc', k=2))}"
                )
        return lines

    return torch.jit.CompilationUnit(
        "\n".join(["def f(a, b, c, flag: bool, n: int):", *block(1), "  return a, b, c", ""])
    ).f


def both_answers(graph, devices, sizes):
    program = parse_ir(str(graph))
    for value, device, shape in zip(graph.inputs(), devices, sizes, strict=False):
        value.setType(value.type().with_device(torch.device(device)).with_sizes(shape))
    torch._C._jit_pass_propagate_device(graph)
    (result,) = graph.outputs()
    theirs = list(result.node().inputs()) if result.node().kind() == "prim::TupleConstruct" else [result]
    given = [
        TensorType(None, None if s is None else tuple(s), Device.parse(d)) for d, s in zip(devices, sizes, strict=True)
    ]
    survey = Survey(program, given + [value.type for value in program.arguments[len(given) :]])
    (result,) = program.graph.results
    ours = result.node.inputs if len(theirs) > 1 else [result]
    return [str(survey.devices.of(value).device) for value in ours], [str(value.type().device()) for value in theirs]


@pytest.mark.parametrize("seed", range(150))
def test_devices_through_branches_and_loops(seed):
    devices = random.Random(seed).choices(["cpu", "cuda"], k=3)
    ours, theirs = both_answers(random_function(seed).graph, devices, [None] * 3)
    assert ours == theirs


@pytest.mark.parametrize("devices", itertools.product(["cpu", "cuda", "cuda:0"], repeat=2), ids=str)
@pytest.mark.parametrize("sizes", itertools.product([[], [1], None], repeat=2), ids=str)
def test_the_rank_0_exemption(devices, sizes):
    ours, theirs = both_answers(torch.jit.CompilationUnit("def f(a, b):\n  return a * b\n").f.graph, devices, sizes)
    assert ours == theirs


@pytest.mark.skipif(not sys.platform.startswith("linux"), reason="the C++ function is called by its Linux symbol")
def test_overlap_status():
    library = ctypes.CDLL(str(Path(torch.__file__).parent / "lib" / "libtorch_cpu.so"))
    their_status = library._ZN2at18get_overlap_statusEPKN3c1010TensorImplES3_
    their_status.argtypes = [ctypes.c_void_p] * 2
    draw, seen = random.Random(0), set()
    bases = [(torch.zeros(100), Tensor.empty([100], DType.FLOAT32)) for _ in range(2)]

    def view():
        theirs, ours = bases[draw.random() < 0.1]
        sizes = draw.choices([0, 1, 2, 2, 2, 3], k=draw.randint(0, 3))
        geometry = sizes, draw.choices([0, 1, 1, 2, 3, 4, 6], k=len(sizes)), draw.choice([0, 0, 1, 4])
        return theirs.as_strided(*geometry), ours.strided(*geometry)

    for _ in range(20_000):
        (their_a, a), (their_b, b) = view(), view()
        a, b = map(Surveyor(), (a, b))
        status = [Overlap.FULL, Overlap.PARTIAL, Overlap.NO, Overlap.TOO_HARD][
            their_status(their_a._cdata, their_b._cdata)
        ]
        assert overlap_status(a, b)[0] is status
        assert (
            internal_overlap(a)
            is [Overlap.NO, Overlap.FULL, Overlap.TOO_HARD][torch._debug_has_internal_overlap(their_a)]
        )
        seen.add(status)
    assert seen == set(Overlap)
