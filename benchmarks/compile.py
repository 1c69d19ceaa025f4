"""Blaming a miscompile, beside CompilerBisector and a plain compilation: python benchmarks/compile.py [PROGRAM.py]

A program has a `build()` that gives a model and a tuple of inputs, and is run without gradients. The default is a
transformer of 12 layers with one residual that PyTorch 2.13 compiles wrongly. Each way runs in a new process with an
empty Inductor cache. Times are processor seconds, and those of the C++ compiler are counted apart. It needs torch.
"""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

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


def note(stage, said=""):
    """The seconds so far, in this process and in those that it started."""
    times = os.times()
    print(json.dumps([stage, times.user + times.system, times.children_user + times.children_system, str(said)]))


def plain(model, inputs):
    torch.compile(model)(*inputs)
    note("plain")


def blamed(model, inputs):
    import inspector

    timeline = inspector.load(torch.compile(model), inputs)
    note("recorded", repr(timeline))
    report = timeline.check()
    note("blamed", f"{report.verdict}: {report.phase}, {report.rule}, in {report.modules}")


def bisected(model, inputs):
    from torch._inductor.compiler_bisector import CompilerBisector

    def agrees():
        torch.compiler.reset()
        return torch.allclose(torch.compile(model)(*inputs), expected, 1e-4, 1e-4)

    expected = model(*inputs)
    note("bisected", CompilerBisector.do_bisect(agrees))


WAYS = {way.__name__: way for way in (plain, blamed, bisected)}


def timed(way, program):
    """For each stage, the seconds in Python and in the C++ compiler since the model was built, and what it found."""
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "TORCHINDUCTOR_CACHE_DIR": cache, "TORCHINDUCTOR_COMPILE_THREADS": "1"}
        command = [sys.executable, __file__, program, "--here", way]
        said = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout
    built, *stages = (json.loads(line) for line in said.splitlines() if line.startswith('["'))
    return {stage: (own - built[1], others - built[2], found) for stage, own, others, found in stages}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", nargs="?", type=Path, default=__file__)
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
    parser.add_argument("--here", choices=WAYS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.here:
        # Dynamo imports the module of each function that it traces, so the program needs a name that imports.
        sys.path.insert(0, str(options.program.parent))
        with torch.no_grad():
            model, inputs = importlib.import_module(options.program.stem).build()
            note("built")
            WAYS[options.here](model, inputs)
        return
    seconds = {}
    for way in options.ways:
        for stage, (own, others, found) in timed(way, options.program).items():
            seconds[stage] = own, others
            print(f"{stage:9}{own:7.1f} s and {others:5.1f} s of C++   {found}", flush=True)
    for ours, peer in (("recorded", "plain"), ("blamed", "bisected")):
        if ours in seconds and peer in seconds:
            whole, in_python = sum(seconds[ours]) / sum(seconds[peer]), seconds[ours][0] / seconds[peer][0]
            print(f"{ours} / {peer}: {whole:.2f}, and {in_python:.2f} without the C++ compiler")


if __name__ == "__main__":
    main()
