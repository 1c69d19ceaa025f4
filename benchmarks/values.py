"""Time `inspector check MODEL --values` on a batch, in forward passes: python benchmarks/values.py resnet50.pt

The command's processor time and peak memory are those of its whole process. The forward pass is the best of three.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

from inspector.formats.inputs import InputSpec, choose_inputs, parse_shapes
from inspector.formats.loading import load
from inspector.runtime.running import run

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("--shapes", default="16x3x224x224")
    options = parser.parse_args()

    command = [sys.executable, "-m", "inspector", "check", options.model, "--values", "--shapes", options.shapes]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        raise SystemExit("the check failed")
    program, times = load(options.model), []
    arguments = choose_inputs(program, options.model, InputSpec(shapes=parse_shapes(options.shapes))).values
    for _ in range(3):
        start = time.process_time()
        run(program, arguments)
        times.append(time.process_time() - start)
    seconds = usage.ru_utime + usage.ru_stime
    print(f"{seconds:.1f} s, or {seconds / min(times):.1f} forward passes; {usage.ru_maxrss / 1024:,.0f} MB")
