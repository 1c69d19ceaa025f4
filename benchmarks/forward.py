"""Our forward pass beside PyTorch's, on one thread: forward.py ZOO [NAME ...]

ZOO is a folder of scripted models, NAME.pt, with their inputs in NAME.in.npz. It needs the `oracle` extra.
PyTorch runs the same file with its optimizer off, so with eager's kernels and less overhead than eager has.
A quantized model, NAME_int8.pt, is also compared with our own time for NAME.pt.
"""

import os
import sys

# OpenBLAS reads these as it loads. Like PyTorch, it gets one thread and picks its own kernels for the processor.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
if "--keep-blas-settings" not in sys.argv:
    os.environ.pop("OPENBLAS_CORETYPE", None)
    os.environ.pop("OPENBLAS_L2_SIZE", None)

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import torch

from inspector.formats.loading import load
from inspector.ir.tensor import Tensor
from inspector.runtime.interpreter import Interpreter
from inspector.runtime.running import leaves


def cpu_seconds(function):
    start = time.process_time()
    function()
    return time.process_time() - start


def measure(path, repeats):
    """Our best time, PyTorch's, and the largest difference in the first output as a share of its largest value."""
    inputs = list(np.load(path.with_suffix(".in.npz")).values())
    interpreter, module = Interpreter(load(path)), torch.jit.load(path)

    def ours():
        return leaves(interpreter.call([Tensor.of(array.copy()) for array in inputs]))[0].to_numpy()

    def theirs():
        with torch.no_grad(), torch.jit.optimized_execution(False):
            return leaves(module(*(torch.tensor(array) for array in inputs)))[0].numpy()

    expected = theirs()
    error = np.abs(ours() - expected).max() / np.abs(expected).max()
    # Taking turns spreads any other load on the machine over both.
    times = [(cpu_seconds(ours), cpu_seconds(theirs)) for _ in range(repeats)]
    return *np.min(times, axis=0), error


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("zoo", type=Path)
    parser.add_argument("names", nargs="*", help="the models to run; all by default")
    parser.add_argument("--repeats", type=int, default=9, help="runs of each, of which the best counts")
    parser.add_argument("--keep-blas-settings", action="store_true", help="obey OPENBLAS_CORETYPE and OPENBLAS_L2_SIZE")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.backends.quantized.engine = "fbgemm"

    print(f"{'model':<22}{'ours, ms':>10}{'PyTorch, ms':>13}{'ratio':>8}{'error':>10}")
    best = {}
    for name in sorted(options.names or (path.stem for path in options.zoo.glob("*.pt"))):
        best[name], reference, error = measure(options.zoo / f"{name}.pt", options.repeats)
        line = (
            f"{name:<22}{best[name] * 1e3:>10.1f}{reference * 1e3:>13.1f}{best[name] / reference:>8.2f}{error:>10.0e}"
        )
        if name.endswith("_int8") and (in_float := best.get(name.removesuffix("_int8"))):
            line += f"   {best[name] / in_float:.2f} times our float time"
        print(line, flush=True)


if __name__ == "__main__":
    main()
