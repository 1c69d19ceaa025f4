"""How the analyses and `optimize` grow with the graph: python benchmarks/analyses.py ZOO

ZOO holds deep_5000.ir and deep_50000.ir, residual chains with views, writes and long skips. Each row is the best of
three runs in CPU time. The peer is PyTorch's alias analysis on the same graph, where torch is installed.
"""

import gc
import sys
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from inspector.analysis.alias_sets import AliasSets
from inspector.analysis.aliases import Aliases
from inspector.analysis.audit import Audit
from inspector.analysis.devices import Devices
from inspector.analysis.liveness import Liveness
from inspector.analysis.shapes import Shapes
from inspector.formats.inputs import InputSpec, choose_inputs
from inspector.formats.loading import load
from inspector.ir.journal import Journal
from inspector.ir.types import type_of
from inspector.passes.pipeline import run_pipeline
from inspector.runtime.running import run

SIZES = (5_000, 50_000)


def seconds(work: Callable[[], object], after: Callable[[], object] = lambda: None) -> float:
    times = []
    for _ in range(3):
        gc.collect()
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
        after()
    return min(times)


def measure(path: Path) -> dict[str, float]:
    program = load(path)
    inputs = choose_inputs(program, path, InputSpec(shapes=((8, 8), (8, 8)))).values
    given = list(map(type_of, inputs))
    aliases = Aliases(program)
    shapes = Shapes(aliases, given)
    devices, journal = Devices(shapes, given), Journal(program)
    rows = {
        "aliases (s)": seconds(lambda: Aliases(program)),
        "alias sets (s)": seconds(lambda: AliasSets(aliases)),
        "liveness (s)": seconds(lambda: Liveness(aliases)),
        "shapes (s)": seconds(lambda: Shapes(aliases, given)),
        "devices (s)": seconds(lambda: Devices(shapes, given)),
        "a plain run (s)": seconds(lambda: run(program, inputs)),
        "a run with overlap and audit (s)": seconds(lambda: run(program, inputs, hooks=[Audit(devices)])),
        "optimize (s)": seconds(lambda: run_pipeline(journal, ["optimize"]), journal.clear),
    }
    if find_spec("torch"):
        import torch

        rows["PyTorch's alias analysis (s)"] = seconds(torch._C.parse_ir(path.read_text()).alias_db)
    return rows


if __name__ == "__main__":
    gc.set_threshold(100_000, 20, 100)  # As the command does.
    small, large = (measure(Path(sys.argv[1]) / f"deep_{size}.ir") for size in SIZES)
    print(f"| | {SIZES[0]:,} nodes | {SIZES[1]:,} nodes | Growth |\n|---|---|---|---|")
    for name, figure in small.items():
        print(f"| {name} | {figure:.3g} | {large[name]:.3g} | {large[name] / figure:.1f}× |")
