import numpy as np
import pytest

from inspector.errors import InspectorError, TextError
from inspector.ir.printer import print_graph
from inspector.passes.notation import PassCall, parse_pipeline
from inspector.passes.table import BUILT_IN, PASSES, PIPELINES
from inspector.runtime.running import run
from inspector.workspace.engine.examples import example_named
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.engine.request import Request
from inspector.workspace.models import pipeline_editor
from inspector.workspace.models.drafts import GraphDraft, SourceDraft
from inspector.workspace.models.pipeline_editor import Entry


def entry(text, loop=0):
    return Entry(*parse_pipeline([text]), loop)


def after(example, *passes):
    work = Investigation(Request((example_named(example).path,), passes=passes or ("-dce",)))
    work.make_steps()
    work.is_recorded = True
    return work


def reasons(work):
    return [(step.rule, step.status) for step in work.journal.steps]


def output(work, program):
    return run(program, work.inputs().values).last.results[0].to_numpy()


@pytest.mark.parametrize("passes", [(), ("inline",), ("freeze",), ("quantize-static",), ("static-runtime",)])
def test_an_edit_keeps_the_weights_the_modules_and_the_origins(passes):
    work = after("conv-bn", *passes)
    draft, (result,) = GraphDraft(work.program, work.program.graph), work.program.graph.results
    edited = draft.read(draft.text.replace(f"  return ({result})", f"  %new = aten::neg({result})\n  return (%new)"))
    np.testing.assert_array_equal(output(work, edited), -output(work, work.program))
    scopes = [[node.origin for node in each.graph.walk() if node.outputs] for each in (work.program, edited)]
    assert scopes[1][:-1] == scopes[0]


def test_a_called_function_can_be_edited():
    work = after("wasteful")
    draft = GraphDraft(work.program, work.program.functions["__torch__.length"])
    assert not np.allclose(output(work, draft.read(draft.text.replace("sqrt", "exp"))), output(work, work.program))
    with pytest.raises(InspectorError, match="does not fit"):
        draft.read(draft.text.replace("):", ", %more : int):", 1))


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("<Tensor @", "<Tensor @99999", "no constant has the handle"),
        ("aten::relu(", "prim::If(", "the number of its blocks"),
        ("aten::relu(", "aten::relu(%nothing, ", "%nothing is not defined"),
    ],
)
def test_a_mistake_has_its_line(old, new, said):
    program = after("mlp", "freeze").program
    draft = GraphDraft(program, program.graph)
    with pytest.raises(TextError, match=said) as caught:
        draft.read(draft.text.replace(old, new, 1))
    assert caught.value.line == draft.text[: draft.text.index(old)].count("\n") + 1


def test_only_a_program_that_was_compiled_from_source_has_a_source_to_edit():
    assert "def length" in SourceDraft.of(after("wasteful", "optimize").program).text
    assert SourceDraft.of(after("mlp").program) is None


@pytest.mark.parametrize("name", PIPELINES)
def test_a_pipeline_opened_into_its_passes_makes_the_same_steps(name):
    assert reasons(
        after("mlp", *pipeline_editor.spelled(pipeline_editor.entries((PassCall(name),), BUILT_IN)))
    ) == reasons(after("mlp", name))


def test_passes_that_are_switched_off_keep_their_place():
    listed = [entry("-inline"), entry("cse", 1), entry("-dce", 1)]
    assert pipeline_editor.entries(parse_pipeline(pipeline_editor.spelled(listed)), BUILT_IN) == listed
    assert {each.name for each in after("wasteful", *pipeline_editor.spelled(listed)).journal.passes} == {"cse"}


def test_an_entry_joins_the_loop_that_it_lands_in_and_leaves_the_one_that_it_lands_away_from():
    listed = [entry("a"), entry("b", 1), entry("c", 1)]
    assert pipeline_editor.spelled(pipeline_editor.placed(listed, entry("x"), 2)) == ("a", "b+x+c")
    assert pipeline_editor.spelled(pipeline_editor.placed(listed, entry("x", 1), 0)) == ("x", "a", "b+c")


def test_a_pass_can_be_applied_after_any_step():
    work = after("wasteful", "optimize")
    for position in range(len(work.journal.steps) + 1):
        work.seek(position)
        again = after("wasteful", *pipeline_editor.continued(work, "dce"))
        assert again.journal.passes[-1].start == position
        assert reasons(again)[:position] == reasons(work)[:position]


def test_trying_the_passes_counts_their_steps_and_changes_nothing():
    work = after("wasteful", "optimize")
    found, before = pipeline_editor.try_passes(work, lambda _: None, 2, PASSES), print_graph(work.program.graph)
    assert "inline" not in found and found["cse"] == len(after("wasteful", "inline", "cse").journal.steps) - 2
    assert before == print_graph(after("wasteful", "inline").program.graph)
