"""Layout beside Graphviz: python benchmarks/layout.py MODEL...

Each program is inlined and laid out with every box open and nothing cached. `dot` gets it twice: with a node for each
node of the IR, as other viewers draw it, and with just our cards and boxes. Times are processor seconds.
Stillness is the share of cards that keep their place across the page over a step of `freeze`, in a sample of its steps.
"""

import argparse
import gc
import random
import resource
import shutil
import subprocess
import time
from pathlib import Path

import networkx  # noqa: F401 - imported here so that no layout is charged for it

from inspector.formats.loading import load
from inspector.ir.journal import Journal
from inspector.ir.parser import parse_ir
from inspector.ir.program import Program
from inspector.layout.diagram import Diagram
from inspector.layout.export import to_dot
from inspector.layout.folding import Folding
from inspector.layout.layered import solve
from inspector.passes.pipeline import run_pipeline


def irregular(size: int) -> Program:
    """No two stretches of it are alike, so none can borrow another's layout."""
    chance, lines = random.Random(0), ["graph(%v0 : Tensor):"]
    for index in range(1, size + 1):
        near, far = (max(0, index - 1 - int(chance.expovariate(rate))) for rate in (1.5, 0.15))
        call = f"mul(%v{near}, %v{far})" if chance.random() < 0.4 else f"tanh(%v{near})"
        lines.append(f"  %v{index} : Tensor = aten::{call}")
    return parse_ir("\n".join([*lines, f"  return (%v{size})"]))


def every_node(program: Program) -> str:
    nodes = list(program.graph.walk(ends=True))
    lines = [f'n{node.id} [label="{node.kind}"];' for node in nodes]
    lines += [f"n{value.node.id} -> n{node.id};" for node in nodes for value in node.inputs]
    return "\n".join(["digraph { node [shape=box];", *lines, "}"])


def time_ours(program: Program) -> tuple[float, Diagram]:
    times = []
    for _ in range(3):
        solve.cache_clear()
        start = time.process_time()
        diagram = Diagram(program, Folding(everything=True))
        times.append(time.process_time() - start)
    return sorted(times)[1], diagram


def stillness(program: Program, steps: int = 12) -> str:
    journal, diagram = Journal(program), Diagram(program, Folding(everything=True))
    run_pipeline(journal, ["freeze"])
    diagram.follow(journal.steps)

    def across(position: int) -> dict[object, float]:
        low, high = sorted((journal.position, position))
        journal.seek(position)
        diagram.follow(journal.steps[low:high])
        diagram.arrange()
        scene = diagram.scene
        return {key: scene.anchor(index)[0] for key, index in scene.by_key.items() if not scene.is_box[index]}

    kept: list[bool] = []
    for position in sorted(random.Random(0).sample(range(len(journal.steps)), min(len(journal.steps), steps))):
        before, after = across(position), across(position + 1)
        kept += [before[key] == after[key] for key in before.keys() & after.keys()]
    return f"{sum(kept) / len(kept):.1%}" if kept else "no steps"


def time_dot(text: str, ours: float, patience: float) -> str:
    if not shutil.which("dot") or not patience:
        return "not run"
    start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    try:
        subprocess.run(["dot", "-Tplain"], input=text.encode(), capture_output=True, timeout=patience, check=True)
    except subprocess.TimeoutExpired:
        return f"no answer in {patience:.0f} s"
    except subprocess.CalledProcessError:
        return "failed"
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start
    return f"{seconds:.2f} s ({seconds / ours:.0f} times ours)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--irregular", type=int, nargs="*", default=[5_000], help="sizes of random graphs to add")
    parser.add_argument("--patience", type=float, default=60, help="seconds to wait for dot; 0 leaves it out")
    arguments = parser.parse_args()
    gc.set_threshold(100_000, 20, 100)  # as the command does
    print("| Graph | Nodes | Cards and boxes | Ours | dot, every node | dot, our cards | Stillness |")
    print("|---" * 7 + "|")
    for source in (*arguments.models, *arguments.irregular):
        name, program = (source.name, load(source)) if isinstance(source, Path) else ("irregular", irregular(source))
        run_pipeline(Journal(program), ["inline"])
        ours, diagram = time_ours(program)
        peers = [time_dot(text, ours, arguments.patience) for text in (every_node(program), to_dot(diagram.scene))]
        sizes = f"{sum(1 for _ in program.graph.walk()):,} | {len(diagram.scene.drawings):,}"
        print(f"| {name} | {sizes} | {ours:.2f} s | {' | '.join(peers)} | {stillness(program)} |", flush=True)


if __name__ == "__main__":
    main()
