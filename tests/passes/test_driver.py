import pytest

from inspector.errors import InspectorError
from inspector.ir.journal import Journal, Status
from inspector.ir.printer import print_graph
from inspector.passes.catalogue import Pass
from inspector.passes.pipeline import run_pipeline
from inspector.passes.rules import Applied, Declined, rewrite
from inspector.passes.table import PASSES
from tests.pipelines import journal_of, operators, program_of

SOURCE = "def forward(x: Tensor): x.sin(); x.cos(); x.tan(); return x.neg()"


def journal_with_rule(monkeypatch, function):
    monkeypatch.setitem(PASSES, "mine", Pass(lambda driver: driver.sweep(rewrite("aten::neg")(function)), ""))
    journal = Journal(program_of(SOURCE))
    before = print_graph(journal.program.graph)
    run_pipeline(journal, ["mine"])
    return journal, print_graph(journal.program.graph) == before


def test_a_rule_that_raises_is_rolled_back_and_shown(monkeypatch):
    def breaks(node, edit):
        edit.replace(node, node.inputs[0])
        raise KeyError("oops")

    journal, unchanged = journal_with_rule(monkeypatch, breaks)
    assert unchanged
    assert [step.status for step in journal.steps] == [Status.FAILED]
    assert "KeyError: 'oops'" in journal.steps[0].reason


def test_a_rule_that_leaves_a_malformed_node_fails(monkeypatch):
    def mistypes(node, edit):
        edit.set_input(node, 0, edit.constant("text"))
        return Applied("")

    journal, unchanged = journal_with_rule(monkeypatch, mistypes)
    assert unchanged
    assert "do not fit" in journal.steps[0].reason


def test_the_verifier_ends_a_pipeline_whose_pass_broke_the_graph(monkeypatch):
    def uses_its_own_result(node, edit):
        edit.set_input(node, 0, node.output)
        return Applied("")

    journal, _ = journal_with_rule(monkeypatch, uses_its_own_result)
    assert journal.steps[-1].status is Status.FAILED
    assert "not defined" in journal.steps[-1].reason


def test_a_refusal_undoes_the_edits_before_it(monkeypatch):
    def thinks_again(node, edit):
        edit.constant(1)
        return Declined("no")

    journal, unchanged = journal_with_rule(monkeypatch, thinks_again)
    assert unchanged
    assert [refusal.reason for refusal in journal.passes[0].refusals] == ["no"]


def test_stop_counts_rewrites():
    assert operators(journal_of(SOURCE, "dce", stop=2)) == ["sin", "neg"]


def test_a_skipped_rewrite_keeps_its_number_and_is_not_tried_again():
    journal = journal_of(SOURCE, "optimize", skip=frozenset({2}))
    assert operators(journal) == ["cos", "neg"]
    assert [step.status for step in journal.steps] == [Status.APPLIED, Status.SKIPPED, Status.APPLIED]


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(InspectorError, match="did you mean freeze"):
        journal_of(SOURCE, "frieze")
