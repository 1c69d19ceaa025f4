"""A wrong rewrite is planted at a random step of a real pipeline, and blame must name exactly that step."""

import random

import numpy as np

from inspector.debug.check import check
from inspector.ir.editor import Editor
from inspector.ir.journal import Journal
from inspector.passes.options import Options
from inspector.passes.pipeline import run_pipeline
from inspector.runtime.running import run
from tests.debug.programs import network, nodes, noise, optimized, record


def drop_epsilon(node, editor):
    editor.set_input(node, node.position_of("eps"), editor.constant(0.0))


def swap_operands(node, editor):
    editor.set_inputs(node, [node.inputs[1], node.inputs[0], *node.inputs[2:]])


def lose_write(node, editor):
    editor.replace(node, node.inputs[0])


def take_wrong_axis(node, editor):
    editor.set_input(node, node.position_of("dim"), editor.constant(2))


MISTAKES = {
    "aten::batch_norm": drop_epsilon,
    "aten::sub": swap_operands,
    "aten::mul_": lose_write,
    "aten::softmax": take_wrong_axis,
}


def planted(seed, steps):
    """The journal and the number of its wrong step; None where that changes nothing."""
    choose, journal = random.Random(seed), Journal(network(layers=2, seed=seed))
    run_pipeline(journal, ["freeze"], Options(stop=choose.randint(1, steps)))
    kind = list(MISTAKES)[seed % len(MISTAKES)]
    if not nodes(journal.program, kind):
        return journal, None
    editor, arguments = Editor(journal.program), [noise(1, 4, 4, 4, seed=seed)]
    editor.cursor = choose.choice(nodes(journal.program, kind))
    (before,) = run(journal.program, arguments).last.results
    MISTAKES[kind](editor.cursor, editor)
    record(journal, editor)
    (after,), number = run(journal.program, arguments).last.results, journal.position
    run_pipeline(journal, ["freeze"])
    return journal, None if np.array_equal(before.array, after.array) else number


def test_blame_names_the_planted_step_in_100_trials_of_100():
    steps, blamed, seed = len(optimized(network(layers=2)).steps), [], 0
    while len(blamed) < 100:
        journal, number = planted(seed, steps)
        if number:
            first_bad = check(journal, [noise(1, 4, 4, 4, seed=seed)]).first_bad
            blamed.append((seed, number, first_bad and first_bad.step))
        seed += 1
    assert [trial for trial in blamed if trial[1] != trial[2]] == []
    assert len({number for _, number, _ in blamed}) >= steps - 1
