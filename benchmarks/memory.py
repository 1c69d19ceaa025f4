"""Both memory policies against the lower bound: memory.py MODEL ...

Each model is frozen and planned on the inputs that `inspector run` would choose. The figures are exact.
"""

import argparse
from pathlib import Path

from inspector.analysis.memory_map import memory_map
from inspector.formats.inputs import InputSpec, choose_inputs
from inspector.formats.loading import load
from inspector.ir.journal import Journal
from inspector.passes.options import Options
from inspector.passes.pipeline import run_pipeline


def row(path):
    journal = Journal(load(path))
    inputs = choose_inputs(journal.program, path, InputSpec()).values
    maps = []
    for passes in (["static-runtime"], ["plan-memory-pytorch"]):
        run_pipeline(journal, passes, Options(inputs=lambda: inputs))
        maps.append(memory_map(journal.program, inputs))
        if maps[-1].violations or maps[-1].stopped:
            raise SystemExit(f"{path.name}: the plan of {passes[0]} does not hold")
    bound = maps[0].lower_bound
    peaks = (f"{plan.peak:,} ({plan.peak / (bound or 1):.2f}×)" for plan in maps)
    return [path.name, len(maps[0].managed), f"{maps[0].without_reuse:,}", f"{bound:,}", *peaks]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    models = parser.parse_args().models
    print("| Model | Managed | No reuse | Lower bound | `plan-memory` | `plan-memory-pytorch` |")
    print("|---|--:|--:|--:|--:|--:|")
    for path in models:
        print("|", " | ".join(map(str, row(path))), "|", flush=True)


if __name__ == "__main__":
    main()
