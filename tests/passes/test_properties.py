"""What must hold for every pass on every program. Set INSPECTOR_PROGRAMS to try more than the quick set."""

import os
import random

import pytest

from inspector.errors import CannotRunError, RunError
from inspector.formats.inputs import InputSpec, choose_inputs
from inspector.formats.loading import load
from inspector.ir.journal import Journal
from inspector.ir.parser import parse_ir
from inspector.ir.printer import print_graph
from inspector.ir.values import walk
from inspector.ir.verifier import verify
from inspector.passes.options import Options
from inspector.passes.pipeline import run_pipeline
from inspector.workspace.examples import example_named
from tests.pipelines import assert_same_outputs, journal_of, outputs, program_of
from tests.random_programs import random_arguments, random_source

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
    return graphs, dict(program.classes), [(path, id(held)) for path, held in walk(program.root)]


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


def test_stepping_a_model_reproduces_every_graph():
    path = example_named("conv-bn").path
    active = set()
    for passes in (["freeze"], ["mobile"]):
        program = load(path)
        inputs = choose_inputs(program, path, InputSpec()).values
        want = outputs(program, inputs)
        active |= assert_reversible(program, passes)
        assert_same_outputs(outputs(program, inputs), want, tolerance=1e-5)
    assert active >= {"fold-conv-bn", "fold-frozen-conv-bn", "freeze-attributes"}
