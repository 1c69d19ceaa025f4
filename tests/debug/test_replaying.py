import random

import pytest

from inspector.debug.fuzzing.generator import random_source
from inspector.debug.graph_diff.replaying import replay
from inspector.ir.journal import Status
from inspector.ir.verifier import verify
from inspector.workspace.engine.events import events_of
from tests.debug.programs import nodes, noise, optimized, stages
from tests.debug.test_splitting import PROGRAMS, assert_right_throughout, chain, weighted
from tests.passes.test_properties import shuffled_passes
from tests.pipelines import assert_same_outputs, journal_of, journal_of_stages, outputs, program_of


def without(journal, *skip):
    events = list(events_of(journal))
    journal.clear()
    assert len(list(replay(journal, events, skip))) == len(events)
    return journal


def skipped(journal):
    return [number for number, step in enumerate(journal.steps, 1) if step.status is Status.SKIPPED]


@pytest.mark.parametrize("number", [1, 2, 3])
def test_any_fold_can_be_left_out_of_two_files(number):
    journal = without(journal_of_stages([("a", chain()), ("b", optimized(chain()).program)]), number)
    assert skipped(journal) == [number] and len(nodes(journal.program, "aten::batch_norm")) == 1
    assert_right_throughout(journal, [noise(1, 4, 5, 5)])


def test_a_later_stage_does_not_bring_the_step_back():
    journal = stages("return (x + x).sin().square()", "return (x * 3).sin().square()", "return (x * 3).sin().pow(2)")
    assert skipped(without(journal, 1)) == [1] and nodes(journal.program, "aten::pow")
    assert_right_throughout(journal, [noise(3)])


def test_a_step_that_rewrites_what_was_left_out_is_left_out_too():
    journal = without(stages("return (x + x).sin()", "return (x * 3).sin()", "return (x * 4).sin()"), 1)
    assert skipped(journal) == [1, 2] and "rests on" in journal.step(2).reason


def test_the_old_weight_stays_where_its_change_is_left_out():
    journal, x = (
        without(journal_of_stages([("a", weighted(1, 2, 3)), ("b", weighted(4, 2, 6))]), 1),
        [noise(1, 1, 2, 2)],
    )
    assert_same_outputs(outputs(journal.program, x), outputs(weighted(1, 2, 6), x))


@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_whatever_is_left_out_each_position_is_well_formed(seed):
    ours = journal_of(random_source(seed), "inline," + shuffled_passes(seed))
    sources = [program_of(random_source(seed)), ours.program, program_of(random_source(seed + 1))]
    for journal in (journal_of_stages(list(zip("abc", sources, strict=True))), ours):
        without(journal, *random.Random(seed).choices(range(1, len(journal.steps) + 2), k=2))
        for position in (*range(len(journal.steps), -1, -1), len(journal.steps)):
            journal.seek(position)
            assert verify(journal.program) is None, position


def test_a_constant_that_came_with_the_step_still_serves_the_others():
    journal = without(stages("return ((x + x).sin() + x.sin()).square()", "return ((x * 2).sin() + x.sin()).pow(2)"), 1)
    assert skipped(journal) == [1] and nodes(journal.program, "aten::pow")
    assert_right_throughout(journal, [noise(3)])
