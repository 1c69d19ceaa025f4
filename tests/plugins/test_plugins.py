import re
from dataclasses import replace

import numpy as np
import pytest

import inspector.plugin
from inspector.bundled import RESOURCES
from inspector.errors import InspectorError, RunError
from inspector.ir.journal import Status
from inspector.ir.printer import print_graph
from inspector.ir.tensor import Tensor
from inspector.passes.notation import parse_pipeline
from inspector.runtime.running import run
from inspector.workspace.engine.catalogue import with_kernels
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.engine.request import Request
from inspector.workspace.overlays.annotations import annotate
from tests.plugins.writing import EXAMPLE, write

GRAPH = "graph(%x : Float(2)):\n  %a = aten::neg(%x)\n  %b = aten::neg(%a)\n  %c = aten::relu(%b)\n  return (%c)\n"
X = np.array([-1, 2], np.float32)


@pytest.fixture
def opened(tmp_path):
    def open_with(plugin, *passes, graph=GRAPH, **fields):
        (tmp_path / "graph.ir").write_text(graph)
        work = Investigation(Request((tmp_path / "graph.ir",), plugins=(write(tmp_path, plugin),), **fields))
        work.request = with_kernels(work.request)
        work.run_passes(parse_pipeline(passes))
        return work

    return open_with


def rule(*body, on='rewrite("aten::relu")', takes=""):
    return f"@graph_pass\n@{on}\ndef mine(node, edit{takes}):\n" + "".join(f"    {line}\n" for line in body)


def result(work):
    return run(work.program, [Tensor.of(X.copy())], work.request.settings).last.results[0].to_numpy().tolist()


def test_a_pattern_binds_values_and_its_near_miss_is_a_declined_candidate(opened):
    body = "edit.replace(node, x)", "return Applied(f'{inner} and {x}')"
    work = opened(rule(*body, on='pattern("neg(inner := neg(x))")', takes=", x, inner"), "mine")
    (step,), (refusal,) = work.journal.steps, work.journal.passes[0].refusals
    assert (step.reason, step.rule, step.rule_source.line) == ("%a and %x", "mine", 2)
    assert step.rule_source.file.endswith("mine.py") and result(work) == [0, 2]
    assert refusal.reason == "The pattern stopped at `self` of neg: it wants neg(x), but %x is a parameter."


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("add(x, x)", "at `other` of add: it wants x, but x is %x and this is %y"),
        ("add(_, _, alpha=1)", "at `alpha` of add: it wants 1, but %two is 2"),
        ("add(_, 3)", "%y is not known to be constant"),
        ("add(_, neg(_))", "%y comes from relu"),
        ("aten::add(_, relu(prim::If()))", "at `self` of relu"),
        ("add(beta=1)", "add, which has no argument beta"),
    ],
)
def test_each_kind_of_miss_says_where_it_stopped(opened, text, why):
    graph = "graph(%x):\n %two : int = prim::Constant[value=2]()\n %y = aten::relu(%x)\n %z = aten::add(%x, %y, %two)\n"
    work = opened(rule("pass", on=f'pattern("{text}")', takes=", **values"), "mine", graph=graph + " return (%z)")
    assert why in work.journal.passes[0].refusals[0].reason


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (["edit.replace(node, node.inputs[0])", "1 / 0"], "mine.py, line 6, in mine\n    1 / 0\nZeroDivisionError"),
        (["raise SystemExit(3)"], "SystemExit: 3"),
        (["edit.replace(node, node.inputs[0])"], "returned None"),
        (["return True"], "this one returned True"),
        (["return Applied(node)"], "A reason is a string"),
        (["edit.set_input(node, 0, node.output)", "return Applied('')"], "%c is used where it is not defined"),
        (["edit.move(node.inputs[0].node, node.next)", "return Applied('')"], "%b is used where it is not defined"),
        (["edit.set_input(node, 0, edit.constant('a'))", "return Applied('')"], "malformed aten::relu"),
    ],
)
def test_a_bad_rewrite_is_a_failed_step_and_the_pipeline_goes_on(opened, body, said):
    work = opened(rule(*body), "mine", "dce")
    (step,) = work.journal.steps
    assert step.status is Status.FAILED and said in step.reason
    assert print_graph(work.program.graph) == print_graph(opened(rule("pass")).program.graph)
    assert [each.name for each in work.journal.passes] == ["mine", "dce"]


def test_rules_that_never_settle_are_stopped(opened):
    plugin = """
    @rewrite("aten::relu")
    def again(node, edit):
        edit.replace(node, edit.call("aten::relu", node.inputs[0]).output)
        return Applied("once more")

    @graph_pass
    def mine(sweeper):
        while sweeper.sweep(again, nodes=reversed(sweeper.nodes)):
            pass
    """
    *made, last = opened(plugin, "mine").journal.steps
    assert len(made) >= 1000 and last.status is Status.FAILED
    assert "while sweeper.sweep" in last.reason and "may undo each other" in last.reason


@pytest.mark.parametrize(
    ("plugin", "said"),
    [
        ("def broken(:", r'mine.py", line 2(?s:.*)SyntaxError'),
        ("\nimport not_there", r"mine.py, line 3(?s:.*)ModuleNotFoundError"),
        ("x = 1", "offers nothing"),
        ("@graph_pass\ndef dce(sweeper): pass", "already a pass or pipeline called dce"),
        ("@kernel\ndef cube(x): pass", "takes the names of operators"),
        ("pattern('relu(x + 1)')", r"x \+ 1 in a pattern is no operator"),
        ("TIME_LIMIT = 'long'", "must be a number"),
    ],
)
def test_a_plugin_that_cannot_be_loaded_says_why(opened, plugin, said):
    with pytest.raises(InspectorError, match=said):
        opened(plugin)


def test_a_kernel_takes_the_place_of_ours_only_while_its_plugin_is_in_use(opened):
    work = opened('@kernel("aten::relu")\ndef shifted(x): return x.to_numpy() + 10')
    assert result(work) == [9, 12]
    work.request = with_kernels(replace(work.request, plugins=()))
    assert result(work) == [0, 2]


def test_a_pass_can_bring_in_an_operator_of_its_own(opened):
    insertion = "edit.replace(node, edit.insert('mine::cube', node.inputs, [node.output.type]).output)"
    assert result(opened(EXAMPLE + rule(insertion, "return Applied('')"), "mine")) == [-1, 8]


def test_a_kernel_that_raises_is_an_error_of_the_run_with_its_line(opened):
    work = opened('@kernel("aten::relu")\ndef wrong(x):\n    assert False, "no"')
    with pytest.raises(RunError, match=r"mine.py, line 4(?s:.*)AssertionError: no"):
        result(work)


def test_an_overlay_turns_words_into_categories_and_numbers_into_a_scale(opened):
    plugin = """
    @overlay
    def mixed(value, sizes):
        return {"x": f"{sizes}", "a": 1, "b": 7}.get(value.name)
    """
    found = annotate(opened(plugin, overlay="mixed"), print, 0).overlay
    assert [(mark.badge, mark.swatch.level) for mark in found.marks.values()] == [("(2,)", 0), ("1", 0), ("7", 5)]
    assert [swatch.label for swatch in found.legend] == ["(2,)", "1 to 2", "6 to 7"]


def test_the_manual_names_every_export_and_only_members_that_exist():
    manual = (RESOURCES.parent / "docs/plugins.md").read_text()
    assert all(re.search(rf"`@?{name}\b", manual) for name in inspector.plugin.__all__)
    members = re.findall(r"`(node|value|edit|tensor|block|sweeper)\.(\w+)", manual)
    classes = {name: name.capitalize() for name, _ in members} | {"edit": "Rewrite"}
    assert len(members) > 30
    assert [pair for pair in members if not hasattr(getattr(inspector.plugin, classes[pair[0]]), pair[1])] == []
