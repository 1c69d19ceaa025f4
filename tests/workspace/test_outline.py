import pytest

from inspector.ir.journal import Journal, Refusal, Status, Step
from inspector.ir.program import Program
from inspector.workspace.engine import navigation
from inspector.workspace.engine.refusals import Refusals
from inspector.workspace.models.pass_tree import Kind, outline
from inspector.workspace.models.titles import abbreviated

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
    assert [(row.text, row.hint, row.refusal) for row in declined.children] == [
        ("add", "add\nit is written later", refusal)
    ]


def test_passes_that_did_nothing_fold_into_one_row():
    journal = journal_of(idle=[], a=[SMALL], also_idle=[], b=[SMALL])
    journal.begin_pass("idle")
    rows = outline(journal).children
    assert [row.text for row in rows] == ["As loaded", "a", "b", "2 passes did nothing"]
    assert [row.text for row in rows[-1].children] == ["idle", "also_idle"]


def test_passes_are_grouped_by_their_phase():
    journal = journal_of(trace=[SMALL], a=[SMALL] * 2, idle=[], b=[FAILED], c=[SMALL])
    for run, phase in zip(journal.passes, (None, "joint", "joint", "joint", "post_grad"), strict=True):
        run.phase = phase
    root = outline(journal)
    assert [(row.text, row.note, row.failed) for row in root.children[1:]] == [
        ("trace", "1", False),
        ("joint", "3", True),
        ("post_grad", "1", False),
    ]
    assert [row.text for row in root.children[2].children] == ["a", "b", "1 pass did nothing"]
    assert [row.kind for row in root.trail(4)] == [Kind.PHASE, Kind.PASS, Kind.STEP]


def test_one_refusal_comes_before_fifty_folds_and_only_a_rules_last_word_counts():
    journal = journal_of(first=[], again=[FOLD] * 50 + [Step("fold", "later", "why", subject=8)])
    journal.passes[0].refusals += [Refusal("fold", "kept", "old", 7, 0), Refusal("fold", "later", "not yet", 8, 0)]
    journal.passes[1].refusals.append(last := Refusal("fold", "kept", "new", 7, 20))
    assert Refusals(journal).standing == [(1, last)]
    _, row, _ = outline(journal).children
    assert row.declined == 1 and row.children[0].children[0].refusal is last


@pytest.mark.parametrize(
    "title, room, shown",
    [
        ("linear · model.layers.17.self_attn.q_proj", 50, "linear · model.layers.17.self_attn.q_proj"),
        ("linear · model.layers.17.self_attn.q_proj", 30, "linear · …17.self_attn.q_proj"),
        ("linear · model.layers.17.self_attn.q_proj", 10, "…17…q_proj"),
        ("features.denseblock3.denselayer12.norm2", 14, "…d3.d12.norm2"),
        ("batch_norm · layer4.2.bn3", 22, "batch_… · layer4.2.bn3"),
        ("layer1.0.downsample.1", 15, "layer1.0.down…1"),
        ("If · %h.20 cpu or cuda", 15, "If · %h.20 cpu or cuda"),
        ("blocks.7.downsample12", 1, "…7.d…12"),
    ],
)
def test_a_shortened_title_keeps_the_number_of_its_layer(title, room, shown):
    assert abbreviated(title, lambda form: len(form) <= room) == shown
