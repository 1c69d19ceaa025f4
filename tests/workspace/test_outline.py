from inspector.ir.journal import Journal, Refusal, Status, Step
from inspector.ir.program import Program
from inspector.workspace.engine import navigation
from inspector.workspace.models.pass_tree import Kind, outline

SMALL, FOLD = Step("merge_constants", "small", "why"), Step("fold", "fold", "why", formula="w' = 2w")
FAILED = Step("fold", "bad", "raised", status=Status.FAILED)


def journal_of(**passes):
    journal = Journal(Program())
    for name, steps in passes.items():
        journal.begin_pass(name)
        for step in steps:
            journal.append(step)
    return journal


def visits(journal, move):
    seen = []
    while (position := move(journal)) != journal.position:
        journal.seek(position)
        seen.append(position)
    return seen


def test_passes_that_did_nothing_are_skipped_both_ways():
    journal = journal_of(idle=[], a=[SMALL] * 3, also_idle=[], b=[SMALL] * 2, last=[])
    assert visits(journal, navigation.next_pass) == [3, 5]
    assert visits(journal, navigation.previous_pass) == [3, 0]


def test_notable_steps_are_folds_and_failures():
    journal = journal_of(a=[SMALL, FOLD, SMALL, SMALL, FAILED, SMALL])
    assert visits(journal, navigation.next_notable) == [2, 5, 6]
    assert visits(journal, navigation.previous_notable) == [5, 2, 0]


def test_runs_of_small_steps_are_grouped_around_the_folds():
    _, row = outline(journal_of(a=[*[SMALL] * 5, FOLD, SMALL, FAILED])).children
    assert [child.text for child in row.children] == ["5 × merge constants", "fold", "small", "failed: bad"]
    assert row.failed and [child.failed for child in row.children] == [False, False, False, True]


def test_no_row_has_many_children_and_every_step_has_its_row():
    root = outline(journal_of(small=[SMALL] * 30_001, folds=[FOLD] * 450))
    for position in (1, 200, 201, 30_001, 30_002, 30_451):
        trail = list(root.trail(position))
        assert (trail[-1].kind, trail[-1].note) == (Kind.STEP, str(position))
        assert all(len(row.children) <= 200 for row in trail)


def test_a_pass_that_only_declined_lists_its_reasons():
    journal = journal_of(cse=[])
    journal.passes[0].refusals.append(refusal := Refusal("cse", "add", "it is written later", 7, 0))
    (declined,) = outline(journal).children[1].children
    assert declined.text == "1 declined"
    assert [(row.text, row.refusal) for row in declined.children] == [("add: it is written later", refusal)]
