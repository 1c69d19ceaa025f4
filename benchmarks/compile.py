"""Blaming a miscompile, beside CompilerBisector and a plain compilation: python benchmarks/compile.py [PROGRAM.py]

A program has a `build()` that gives a model and a tuple of inputs, and is run without gradients. The default is a
transformer of 12 layers with one residual that PyTorch 2.13 compiles wrongly. Each way runs in a new process with an
empty Inductor cache, and its processor time includes that of the C++ compiler. It needs torch.
"""

import os
import resource
import runpy
import subprocess
import sys
import tempfile

import torch
from torch import nn


class Leaky(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(64, 64) / 8)

    def forward(self, x):
        rows = x.flatten(0, 1)
        return torch.add(rows @ self.weight, rows, alpha=0.5).view_as(x)


def build():
    torch.manual_seed(0)
    layers = [nn.TransformerEncoderLayer(64, 4, 128, 0.0, "gelu") for _ in range(12)]
    return nn.Sequential(*layers[:6], Leaky(), *layers[6:]).eval(), (torch.randn(16, 2, 64),)


def plain(model, inputs):
    torch.compile(model)(*inputs)


def recorded(model, inputs):
    import inspector

    return inspector.load(torch.compile(model), inputs)


def blamed(model, inputs):
    report = recorded(model, inputs).check()
    return f"{report.phase}, {report.rule}, in {report.modules}"


def bisected(model, inputs):
    from torch._inductor.compiler_bisector import CompilerBisector

    def agrees():
        torch.compiler.reset()
        return torch.allclose(torch.compile(model)(*inputs), expected, 1e-4, 1e-4)

    expected = model(*inputs)
    return CompilerBisector.do_bisect(agrees)


def timed(way, program):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "TORCHINDUCTOR_CACHE_DIR": cache, "TORCHINDUCTOR_COMPILE_THREADS": "1"}
        command = [sys.executable, __file__, program, way.__name__]
        said = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, said.strip().rpartition("\n")[2]


def main(program=__file__, way=None):
    if way:
        with torch.no_grad():
            print(repr(globals()[way](*runpy.run_path(program)["build"]())))
        return
    seconds = {}
    for each in (plain, recorded, blamed, bisected):
        seconds[each], said = timed(each, program)
        print(f"{each.__name__:9}{seconds[each]:7.1f} s   {said}", flush=True)
    print(f"Recording takes {seconds[recorded] / seconds[plain]:.2f} times a compilation.")
    print(f"Blaming takes {seconds[blamed] / seconds[bisected]:.2f} times the bisector.")


if __name__ == "__main__":
    main(*sys.argv[1:])
