"""Plant one bad fold among a model's conv-bn folds, then time blaming it and reducing the model.

    python benchmarks/blame.py resnet50.pt [--fold 30] [--mistake shift|epsilon]

Processor times are given as multiples of one plain run of the model too, measured in the same process.
"""

import argparse
import gc
import tempfile
import time
from pathlib import Path

import numpy as np

from inspector.debug.check import check
from inspector.debug.graph_diff.contents import content_key
from inspector.debug.reduction.reduce import reduce
from inspector.formats.inputs import InputSpec, choose_inputs
from inspector.formats.loading import load
from inspector.formats.recording.file import Recipe, write_recording
from inspector.ir.journal import Journal
from inspector.ir.tensor import Tensor
from inspector.ir.values import walk
from inspector.passes.folding import batch_norm
from inspector.passes.pipeline import run_pipeline
from inspector.runtime.running import run

MISTAKES = {
    "shift": lambda norm: norm._replace(mean=Tensor.of(np.roll(norm.mean.array, 1))),
    "epsilon": lambda norm: norm._replace(epsilon=0.0),
}


def plant(program, fold, mistake):
    """Make the fold of one batch norm wrong, in this model and in any piece of it. Returns the layer's path."""
    path, variance = [pair for pair in walk(program.root) if pair[0].endswith(".running_var")][fold - 1]
    sound, victim = batch_norm.with_batch_norm, content_key(variance)

    def folded(layer, norm):
        return sound(layer, mistake(norm) if content_key(norm.variance) == victim else norm)

    batch_norm.with_batch_norm = folded
    return path.removesuffix(".running_var")


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("--fold", type=int, default=30, help="which batch norm, counted from 1")
    parser.add_argument("--mistake", choices=MISTAKES, default="shift")
    options = parser.parse_args()

    gc.set_threshold(100_000, 20, 100)  # As the command does.
    program, loading = timed(lambda: load(options.model))
    arguments = choose_inputs(program, options.model, InputSpec()).values
    layer = plant(program, options.fold, MISTAKES[options.mistake])
    plain = min(timed(lambda: run(program, arguments))[1] for _ in range(3))

    journal = Journal(program)
    _, passes = timed(lambda: run_pipeline(journal, ["freeze"]))
    report, blaming = timed(lambda: check(journal, arguments))
    if report.first_bad is None:
        raise SystemExit(f"the mistake in {layer} changes no result by more than rounding does")
    step = journal.step(report.first_bad.step)
    if program.nodes[step.subject].origin.scope != layer:
        raise SystemExit(f"the mistake is in {layer}, but {step.title} is blamed")
    reduction, reducing = timed(lambda: reduce(journal, report, Recipe(("freeze",))))
    with tempfile.TemporaryDirectory() as folder:
        write_recording(reduction.recording, Path(folder) / "reproducer")
        size = (Path(folder) / "reproducer").stat().st_size

    print(f"Blamed step {report.first_bad.step} of {len(journal.steps)}, {step.title}: {report.first_bad.reason}")
    print(f"Reduced {reduction.operators_before} operators to {reduction.operators}, in a file of {size / 1e6:.1f} MB")
    for name, seconds in (
        ("one run", plain),
        ("load and passes", loading + passes),
        ("blame", blaming),
        ("reduce", reducing),
    ):
        print(f"{name:16}{seconds:6.2f} s {seconds / plain:6.1f} runs")


if __name__ == "__main__":
    main()
