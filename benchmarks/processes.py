"""Whole processes, ours beside a PyTorch script's: processes.py resnet50.pt [--rows check open quantize]

`check` checks freezing on a scripted model that has its inputs in NAME.in.npz. `open` prints the graph of a model of
1 GB, and `quantize` checks dynamic quantization on one of 2 GB, once. Those are stacks of linear layers, which are
written to a temporary folder first. It needs the `oracle` extra, and Linux to measure memory.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CHECK = """
import sys, numpy, torch
model = torch.jit.load(sys.argv[1]).eval()
inputs = [torch.from_numpy(array) for array in numpy.load(sys.argv[2]).values()]
with torch.no_grad():
    torch.testing.assert_close(torch.jit.freeze(model)(*inputs), model(*inputs), rtol=1e-3, atol=1e-3)
"""
QUANTIZE = """
import sys, torch
from torch.ao.quantization import default_dynamic_qconfig, quantize_dynamic_jit
model, x = torch.jit.load(sys.argv[1]).eval(), torch.randn(8, 4096)
quantized = quantize_dynamic_jit(model, {"": default_dynamic_qconfig})
with torch.no_grad():
    torch.testing.assert_close(quantized(x), model(x), rtol=0, atol=0.1)
"""
WRITE = """
import sys, torch
torch.manual_seed(0)
model = torch.nn.Sequential(*(torch.nn.Linear(4096, 4096) for _ in range(16 * int(sys.argv[1])))).eval()
torch.jit.script(model).save(sys.argv[2])
for path in sys.argv[3:]:
    torch.export.save(torch.export.export(model, (torch.ones(1, 4096),)), path)
"""
ROWS = ("check", "open", "quantize")
OPEN = {
    "large.pt": "import sys, torch; print(torch.jit.load(sys.argv[1]).inlined_graph)",
    "large.pt2": "import sys, torch; print(torch.export.load(sys.argv[1]).graph)",
}


def measure(arguments, environment):
    """Seconds on the clock, seconds of CPU, and the peak of resident memory in MB."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"this failed: {arguments}")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def compare(name, ours, theirs, environment, repeats):
    commands = ["-m", "inspector", *ours], ["-c", *theirs]
    # Taking turns spreads any other load on the machine over both.
    rounds = [[measure(command, environment) for command in commands] for _ in range(repeats)]
    best = [[min(figures) for figures in zip(*side, strict=True)] for side in zip(*rounds, strict=True)]
    cells = (f"{a:.4g} / {b:.4g} = {a / b:.2f}" for a, b in zip(*best, strict=True))
    print(f"{name:<22}", *(f"{cell:>24}" for cell in cells), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("--repeats", type=int, default=4, help="runs of each, of which the best counts")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        # Each gets one thread, the BLAS kernels of this processor and, as when it is installed, cached bytecode.
        unset = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")
        environment = {name: value for name, value in os.environ.items() if name not in unset}
        environment |= {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "PYTHONWARNINGS": "ignore"}
        environment.setdefault("PYTHONPYCACHEPREFIX", folder)

        print(f"{'ours / PyTorch':<22}", *(f"{title:>24}" for title in ("clock, s", "CPU, s", "peak memory, MB")))
        if "check" in options.rows:
            ours = ["check", options.model, "-p", "freeze", "--final"]
            theirs = [CHECK, options.model, options.model.with_suffix(".in.npz")]
            compare(f"check {options.model.name}", ours, theirs, environment, options.repeats)
        if "open" in options.rows:
            measure(["-c", WRITE, "1", *(Path(folder, name) for name in OPEN)], environment)
            for name, script in OPEN.items():
                path = Path(folder, name)
                compare(f"open {name}", ["opt", path, "-p", "inline"], [script, path], environment, options.repeats)
        if "quantize" in options.rows:
            path = Path(folder, "large.pt")
            measure(["-c", WRITE, "2", path], environment)
            ours = ["check", path, "-p", "quantize-dynamic", "--shapes", "8x4096"]
            compare("quantize 2 GB", ours, [QUANTIZE, path], environment, repeats=1)


if __name__ == "__main__":
    main()
