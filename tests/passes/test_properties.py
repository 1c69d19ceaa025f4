"""What must hold for every pass on every program. Set INSPECTOR_PROGRAMS to try more than the quick set."""

import os
import random

import pytest

from inspector.debug.fuzzing.generator import random_arguments, random_source
from inspector.errors import CannotRunError, RunError
from inspector.formats.inputs import InputSpec, choose_inputs
from inspector.formats.loading import load
from inspector.ir.journal import Journal
from inspector.ir.parser import parse_ir
from inspector.ir.printer import print_graph
from inspector.ir.tensor import Tensor
from inspector.ir.values import Object, walk
from inspector.ir.verifier import verify
from inspector.passes.options import Options
from inspector.passes.pipeline import run_pipeline
from inspector.passes.table import PASSES
from inspector.workspace.engine.examples import example_named
from tests.passes.test_folds import NORM, RANK, with_weights
from tests.pipelines import assert_same_outputs, journal_of, outputs, program_of, tensor

PROGRAMS = int(os.environ.get("INSPECTOR_PROGRAMS", 40))
GRAPH_PASSES = [
    "inline", "constant-propagation", "constant-pooling", "peephole", "cse", "dce", "remove-dropout", "unroll-loops",
    "lower-tuples", "remove-mutation", "fuse-linear", "fuse-add-relu",
]  # fmt: skip


def shuffled_passes(seed):
    return ",".join(random.Random(seed).choices(GRAPH_PASSES, k=14))


def results_that_exist(program, seed):
    """A pipeline promises nothing for an input on which the original raises."""
    for arguments in random_arguments(seed):
        try:
            yield arguments, outputs(program, arguments)
        except CannotRunError:
            raise
        except RunError:
            continue


@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_no_pipeline_changes_a_result(seed):
    program = program_of(random_source(seed))
    expected = list(results_that_exist(program, seed))
    for passes in ("optimize", "mobile", "inline," + shuffled_passes(seed), shuffled_passes(-seed)):
        journal = journal_of(program, passes)
        for arguments, want in expected:
            assert_same_outputs(outputs(program, arguments), want, tolerance=1e-5)
        journal.clear()


def test_most_random_programs_run():
    runs = [len(list(results_that_exist(program_of(random_source(seed)), seed))) for seed in range(20)]
    assert sum(runs) >= 50


def snapshot(program):
    graphs = {name: print_graph(graph) for name, graph in program.functions.items()}
    # The text leaves out a tensor's elements, so a weight is known by its identity.
    held = [value for node in program.graph.walk() for value in node.attributes.values()]
    weights = [id(value) for value in held if isinstance(value, Tensor | Object)]
    return graphs, weights, dict(program.classes), [(path, id(held)) for path, held in walk(program.root)]


def assert_reversible(program, passes, **options):
    """Each graph, as it was when its step was recorded, comes back on the way back and on the way forward."""
    journal, recorded = Journal(program), {0: snapshot(program)}
    run_pipeline(
        journal, passes, Options(**options), lambda _: recorded.setdefault(journal.position, snapshot(program))
    )
    end = len(journal.steps)
    for position in [*range(end, -1, -1), *range(end + 1), *random.Random(end).choices(range(end + 1), k=5)]:
        journal.seek(position)
        assert snapshot(program) == recorded[position], position
        assert verify(program) is None, position
    journal.seek(end)
    return {run.name for run in journal.passes if run.end > run.start}


@pytest.mark.parametrize("seed", range(PROGRAMS // 4))
def test_stepping_reproduces_every_graph(seed):
    program = program_of(random_source(seed))
    assert assert_reversible(program, [*shuffled_passes(seed).split(","), "mobile", "propagate-device"])
    text = print_graph(program.graph)
    assert print_graph(parse_ir(text).graph) == text


def test_stepping_a_model_reproduces_its_results():
    program, inputs = example("conv-bn")
    want = outputs(program, inputs)
    assert_reversible(program, ["fold-conv-bn"])
    journal_of(program, "freeze").seek(0)
    assert_same_outputs(outputs(program, inputs), want, tolerance=1e-5)


def example(name):
    program = load(path := example_named(name).path)
    return program, choose_inputs(program, path, InputSpec()).values


ODDS_AND_ENDS = """
def forward(x: Tensor, flag: bool):
    pair = (x, x.neg()) if flag else (x.abs(), x)
    y, rows = (pair[0] + pair[1]).t().t(), []
    for _ in range(2):
        rows.append(torch.relu(y + x))
    return torch.cat(rows).relu_()
"""


def occasions():
    """Programs and pipelines that, together, give every pass something to do."""
    conv = f"{RANK.format('x', 4)}; y = {NORM.format('torch.conv2d(x, w, b, 1, padding)')}"
    conv = f"{conv}; return torch.max_pool2d(y.mul(2.0).relu(), 2).view(-1)".replace("padding", "'same'")
    for pipeline in ("quantize-static", "quantize-static-per-channel", "static-runtime", "static-runtime-pytorch"):
        yield with_weights(conv), [tensor(1, 2, 4, 4)], [pipeline]
    linear = f"{RANK.format('x', 2)}; return {NORM.format('torch.addmm(b, x, w.t())')}"
    for pipeline in ("quantize-fp16", "quantize-dynamic"):
        yield with_weights(linear, w=tensor(4, 2)), [], [pipeline]
    yield *example("conv-bn"), ["fold-conv-bn"]
    yield *example("mlp"), ["freeze"]
    yield *example("wasteful"), ["optimize"]
    yield program_of(ODDS_AND_ENDS), [], ["freeze", "remove-mutation", "fuse-add-relu"]
    yield *example("devices"), ["propagate-device"]


def test_every_pass_steps_back_and_forward():
    active = set()
    for program, inputs, passes in occasions():
        active |= assert_reversible(program, passes, inputs=inputs.copy)
    assert active == set(PASSES), "a pass that is missing needs a program in `occasions` that it rewrites"
