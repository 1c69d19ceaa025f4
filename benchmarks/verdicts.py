"""Plant faults and sound rewrites in pretrained models, and count the right verdicts.

    python benchmarks/pretrained.py FOLDER && python benchmarks/verdicts.py FOLDER [NAME ...] [--precisions int8 ...]

The reference is the model as exported. Each candidate is that model frozen, or for int8 quantized, with a few sound
rewrites and then the one on trial; the judge sees only the two ends. The peer is `torch.testing.assert_close` with its
default tolerances, on the same results. Each trial is a line in FOLDER, and the tables are made of all those.
"""

import argparse
import json
import math
import random
import statistics
import time
from pathlib import Path

import numpy as np
import rewrites
import torch

from inspector.debug.compare import Judge
from inspector.debug.local.operations import widened
from inspector.debug.numerics.measures import measure, snapshot
from inspector.debug.runs import Runs
from inspector.formats.loading import load
from inspector.ir.dtypes import DType
from inspector.ir.editor import Editor
from inspector.ir.journal import Journal, Step
from inspector.ir.tensor import Tensor
from inspector.ir.values import Object
from inspector.passes.options import Options
from inspector.passes.pipeline import run_pipeline
from inspector.runtime.executor import NUMPY
from inspector.runtime.running import RunSettings, run

PRECISIONS = ("float32", "float16", "bfloat16", "int8")
MODELS = {
    "resnet18": ("quantize-static-per-channel", 1.5, 12),
    "minilm": ("quantize-dynamic", 1.5, 12),
    "smollm2": ("quantize-dynamic", 0.5, 3),
}
"""The int8 pipeline, the faults of each kind on average, and the sound rewrites."""

PROMISED = 12.0
GAINS = (6, 9, 12.5, 18)
"""Faults of one more kind: a layer's result is too large, by this many decibels above the layer's rounding."""


class Trials:
    """Of one model in one precision. The reference runs once for all of them."""

    def __init__(self, folder, name, precision):
        self.name, self.precision, self.choose = name, precision, random.Random(f"{name} {precision}")
        exact = Journal(load(folder / f"{name}.float32.pt2"))
        run_pipeline(exact, ["freeze"])
        self.exact = {
            node.origin.scope: rewrites.parameters(node)
            for node in exact.program.graph.walk()
            if rewrites.is_layer(node)
        }
        self.journal = Journal(load(folder / f"{name}.{'float32' if precision == 'int8' else precision}.pt2"))
        self.program, self.arguments = self.journal.program, self.journal.program.samples
        pipeline = MODELS[name][0] if precision == "int8" else "freeze"
        run_pipeline(self.journal, [pipeline], Options(inputs=lambda: self.arguments))
        self.runs = Runs(self.journal, self.arguments, RunSettings())
        self.nodes = [node.id for node in self.program.graph.walk() if node.schema]
        for rewrite in rewrites.SOUND.values():
            self.plant(rewrite)
        self.nodes = [id_ for id_ in self.nodes if self.program.nodes[id_].alive]
        self.layers = [id_ for id_ in self.nodes if rewrites.is_layer(self.program.nodes[id_])]
        self.operands = {}
        run(
            self.program,
            self.arguments,
            before=lambda site, node, given: self.operands.update({node.id: snapshot(list(given))}),
        )

    def plant(self, rewrite, nodes=None):
        """Apply a rewrite, as a pass, to one of the nodes that it suits. Returns that node's id."""
        nodes = nodes or self.nodes
        for id_ in self.choose.sample(nodes, len(nodes)):
            node, edit = self.program.nodes[id_], Editor(self.program)
            edit.cursor, edit.origin = node, node.origin
            if node.alive and (value := rewrite(edit, node)):
                edit.set_type(value, node.outputs[0].type)
                edit.replace(node, value)
                self.journal.begin_pass("trial")
                self.journal.record(Step("trial", "trial", "", edits=tuple(edit.edits)))
                return id_
            edit.roll_back()
        return None

    def undo(self):
        self.journal.seek(len(self.journal.steps) - 1)
        del self.journal.steps[-1], self.journal.passes[-1]

    def judged(self, kind, node, is_fault):
        row = {"model": self.name, "precision": self.precision, "kind": kind, "is_fault": is_fault}
        row["module"] = self.program.nodes[node].origin.scope
        if is_fault:
            row["rounding"], row["size"] = self.rounding(node), self.size_of_fault(node)
        start, judge = time.process_time(), Judge(self.journal, self.arguments)
        judge.runs = self.runs
        found = judge.at(len(self.journal.steps))
        modules = found.fault.modules if found.fault else []
        row |= {"accused": found.verdict.is_bad, "placed": row["module"] in modules, "reason": found.reason}
        row |= {"peer": not is_close(found.pairs), "seconds": round(time.process_time() - start, 2)}
        self.undo()
        return row

    def rounding(self, id_):
        """In decibels: the node's result against that of the float32 model's node in float64, on the same operands."""
        node, given = self.program.nodes[id_], self.operands[id_]
        narrow = evaluate(node, given, None)
        if not rewrites.is_layer(node):
            return measure(evaluate(node, given, DType.FLOAT64), narrow).snr
        x, weight, bias = (
            None if each is None else as_torch(each).double() for each in (given[0], *self.exact[node.origin.scope])
        )
        if weight.ndim == 2:
            result = torch.nn.functional.linear(x, weight, bias)
        else:
            settings = (
                [given[1].slots[name] for name in ("stride", "padding")] if isinstance(given[1], Object) else given[3:5]
            )
            result = torch.nn.functional.conv2d(x, weight, bias, *settings)
        return measure(Tensor.of((result.relu() if "relu" in node.kind else result).numpy().copy()), narrow).snr

    def size_of_fault(self, id_):
        """In decibels: the last step's nodes against the node that they replace, widened and on the same operands."""
        node, wide = self.program.nodes[id_], None if self.precision == "int8" else DType.FLOAT64
        values = {value.id: given for value, given in zip(node.inputs, self.operands[id_], strict=True)}
        for new in (self.program.nodes[each] for each in sorted(self.journal.steps[-1].touched().added)):
            result = (
                evaluate(new, [values[value.id] for value in new.inputs], wide) if new.schema else new.output.constant
            )
            values[new.outputs[0].id] = result
        return measure(evaluate(node, self.operands[id_], wide), result).snr

    def some(self, things, times):
        return things * int(times) + self.choose.sample(things, round(len(things) * (times % 1)))

    def __iter__(self):
        _, each, sound = MODELS[self.name]
        for kind, fault in self.some([*rewrites.FAULTS.items()], each):
            if node := self.plant(fault):
                yield self.judged(kind, node, True)
        for above in self.some(list(GAINS), each):
            layer = self.choose.choice(self.layers)
            self.plant(rewrites.gain(10 ** ((above - self.rounding(layer)) / 20)), [layer])
            yield self.judged("gain", layer, True)
        kinds = [*rewrites.SOUND.items()] * sound
        self.choose.shuffle(kinds)
        for kind, rewrite in kinds:
            if sound and (node := self.plant(rewrite)):
                sound -= 1
                yield self.judged(kind, node, False)


def evaluate(node, arguments, wide):
    return NUMPY.evaluate(node, widened(snapshot(list(arguments)), wide), RunSettings().context())[0]


def as_torch(tensor):
    dtype = torch.float32 if tensor.quantizer else getattr(torch, str(tensor.dtype))
    return torch.from_numpy(np.array(tensor.to_numpy())).to(dtype)


def is_close(pairs):
    try:
        torch.testing.assert_close(
            *([as_torch(getattr(pair, side)) for pair in pairs] for side in ("optimized", "eager"))
        )
    except AssertionError:
        return False
    return True


def print_tables(rows):
    def count(some, *keys):
        return sum(all(row[key] for key in keys) for row in some)

    print("| Model | Precision | Faults | Caught | 12 dB above rounding | Of those, caught and placed", end=" ")
    print("| Of those, the peer catches | Sound rewrites | Accused | The peer accuses |")
    print("|---" * 10 + "|")
    groups = [
        (model, precision, [row for row in rows if (row["model"], row["precision"]) == (model, precision)])
        for model in MODELS
        for precision in PRECISIONS
    ]
    for model, precision, some in [*groups, ("All", "", rows)]:
        faults, sound = ([row for row in some if row["is_fault"] is side] for side in (True, False))
        gross = [row for row in faults if row["rounding"] - row["size"] >= PROMISED]
        counts = (
            len(faults),
            count(faults, "accused"),
            len(gross),
            count(gross, "accused", "placed"),
            count(gross, "peer"),
        )
        counts += len(sound), count(sound, "accused"), count(sound, "peer")
        print(f"| {model} | {precision} | {' | '.join(map(str, counts))} |")
    print("\n| Precision | A layer's rounding, median | Smallest fault caught", end=" ")
    print("| Least above rounding, caught | Most above rounding, missed |")
    print("|---" * 5 + "|")
    for precision in PRECISIONS:
        faults = [row for row in rows if row["precision"] == precision and row["is_fault"] and row["kind"] == "gain"]
        caught, missed = ([row for row in faults if row["accused"] is side] for side in (True, False))
        figures = [
            statistics.median([row["rounding"] for row in faults] or [math.nan]),
            max((row["size"] for row in caught), default=math.nan),
            min((row["rounding"] - row["size"] for row in caught), default=math.nan),
            max((row["rounding"] - row["size"] for row in missed), default=math.nan),
        ]
        print(f"| {precision} | {' | '.join(f'{figure:.0f} dB' for figure in figures)} |")
    print(f"\n{len({row['kind'] for row in rows if row['is_fault']})} kinds of fault.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(MODELS))
    parser.add_argument("--precisions", nargs="*", default=PRECISIONS)
    options = parser.parse_args()
    for name in options.names:
        for precision in options.precisions:
            with (options.folder / f"{name}.{precision}.jsonl").open("w", buffering=1) as log:
                for row in Trials(options.folder, name, precision):
                    log.write(json.dumps(row) + "\n")
    rows = [json.loads(line) for log in options.folder.glob("*.*.jsonl") for line in log.read_text().splitlines()]
    print_tables(rows)


if __name__ == "__main__":
    main()
