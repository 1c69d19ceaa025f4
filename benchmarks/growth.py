"""How `check`, each pass and each analysis grow with the graph: python benchmarks/growth.py [--parts] [SHAPE ...]

Each shape of graphs.py is made at two sizes. The figures are processor time and peak memory, and the peer of the larger
program is the smaller one. It needs Linux to measure memory.
"""

import argparse
import gc
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from graphs import SHAPES

from inspector.analysis.alias_sets import AliasSets
from inspector.analysis.aliases import Aliases
from inspector.analysis.devices import Devices
from inspector.analysis.lifetimes import Lifetimes
from inspector.analysis.liveness import Liveness
from inspector.analysis.shapes import Shapes
from inspector.formats.inputs import InputSpec, choose_inputs
from inspector.formats.loading import load_text
from inspector.ir.journal import Journal
from inspector.ir.types import type_of
from inspector.passes.options import Options
from inspector.passes.pipeline import run_pipeline
from inspector.passes.table import PASSES, PIPELINES
from inspector.runtime.running import run

_WORTH_SHOWING = 0.05


def seconds(work: Callable[[], object]) -> float:
    gc.collect()
    start = time.process_time()
    work()
    return time.process_time() - start


def whole_check(source: str) -> tuple[float, float]:
    """Seconds and MB."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "program.py")
        path.write_text(source)
        command = [sys.executable, "-m", "inspector", "check", str(path), "--shapes", "8x8,8x8"]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        raise SystemExit("the check failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def parts(source: str) -> dict[str, float]:
    program = load_text(source)
    inputs = choose_inputs(program, None, InputSpec(shapes=((8, 8), (8, 8)))).values
    given, aliases, journal = list(map(type_of, inputs)), Aliases(program), Journal(program)
    shapes = Shapes(aliases, given)
    work: dict[str, Callable[[], object]] = {
        "reading": lambda: load_text(source),
        "aliases": lambda: Aliases(program),
        "alias sets": lambda: AliasSets(aliases),
        "liveness": lambda: Liveness(aliases),
        "lifetimes": lambda: Lifetimes(aliases),
        "shapes": lambda: Shapes(aliases, given),
        "devices": lambda: Devices(shapes, given),
        "a run": lambda: run(program, inputs),
    }
    options = Options(inputs=lambda: inputs, argument_types=lambda: given)
    times = {name: seconds(each) for name, each in work.items()}
    for name in PASSES:
        times[name] = seconds(partial(run_pipeline, journal, [name], options))
        journal.clear()
    # Most quantizing passes have work only after those before them.
    for stage in PIPELINES["quantize-static"].stages:
        times[f"{stage} in quantize-static"] = seconds(partial(run_pipeline, journal, [stage], options))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shapes", nargs="*", default=SHAPES, metavar="SHAPE", help=", ".join(SHAPES))
    parser.add_argument("--sizes", nargs=2, type=int, default=(300, 3000))
    parser.add_argument("--parts", action="store_true", help="time each pass and analysis, and show the steepest")
    options = parser.parse_args()
    gc.set_threshold(100_000, 20, 100)  # As the command does.
    for name in options.shapes:
        sources = [SHAPES[name](size) for size in options.sizes]
        if options.parts:
            small, large = map(parts, sources)
            growth = {part: large[part] / small[part] for part in large if large[part] > _WORTH_SHOWING}
            steepest = sorted(growth, key=growth.__getitem__, reverse=True)[:5]
            print(
                f"{name}: {', '.join(f'{part} {growth[part]:.0f}× to {large[part]:.2f} s' for part in steepest)}",
                flush=True,
            )
        else:
            (time_a, memory_a), (time_b, memory_b) = map(whole_check, sources)
            print(f"{name}: {time_b:.1f} s, {time_b / time_a:.1f}×; {memory_b:.0f} MB, {memory_b / memory_a:.1f}×")


if __name__ == "__main__":
    main()
