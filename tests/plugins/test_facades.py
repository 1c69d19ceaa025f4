"""A plugin can read what a sound rule needs, and can change nothing except through `edit`."""

import numpy as np
import pytest

import inspector
from inspector.ir.journal import Status
from inspector.ir.printer import print_graph
from inspector.ir.tensor import Tensor
from inspector.plugin import Applied, Declined, DType, graph_pass, pattern, rewrite
from inspector.plugin import Tensor as PluginTensor
from inspector.runtime.running import run
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.engine.request import Request
from inspector.workspace.overlays.annotations import annotate
from inspector.workspace.plugins.watching import PluginError
from tests.plugins.writing import write

GRAPH = """\
graph(%x : Float(2, 3), %flag : bool):
  %order : int[] = prim::Constant[value=[1, 0]]()
  %w : Float(2) = prim::Constant[value= 1  2 [ CPUFloatType{2} ]]()
  %one : int = prim::Constant[value=1]()
  %t : Tensor = aten::permute(%x, %order)
  %sum : Tensor = aten::add(%t, %w, %one)
  %y : Tensor = prim::If(%flag)
    block0():
      %a : Tensor = aten::relu(%sum)
      -> (%a)
    block1():
      %b : Tensor = aten::relu(%sum)
      -> (%b)
  return (%y)
"""
X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "graph.ir").write_text(GRAPH)
    return tmp_path / "graph.ir"


def after(path, *body):
    """The steps of a rule on the addition. The program as loaded must still be what it was."""
    lines = "".join(f"    {line}\n" for line in body)
    head = "import numpy as np\n@graph_pass\n@pattern('add(permute(x, order), w)')\n"
    plugin = f"{head}def mine(node, edit, x, order, w):\n{lines}"
    work = Investigation(Request((path,), plugins=(write(path.parent, plugin),)))
    text = print_graph(work.program.graph)
    work.run_passes(["mine"])
    work.journal.seek(0)
    assert print_graph(work.program.graph) == text
    assert computed(work) == (X.T + np.array([1, 2])).tolist()
    work.journal.seek(len(work.journal.steps))
    return work


def computed(work):
    return run(work.program, [Tensor.of(X.copy()), True]).last.results[0].to_numpy().tolist()


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("node.inputs[2].node.attributes['value'] = 2", "edit.constant"),
        ("node.inputs[2].node.attributes.update(value=2)", "edit.constant"),
        ("node.attributes['name'] = 2", "edit.replace"),
        ("node.kind = 'aten::sub'", "edit.call"),
        ("node.target = 'aten::sub'", "edit.call"),
        ("del node.kind", "edit.call"),
        ("node.inputs = node.inputs[::-1]", "edit.set_input"),
        ("node.inputs[1] = x", "edit.set_input"),
        ("w.node = node", "edit.replace_uses"),
        ("node.block.results = [x]", "edit.set_results"),
        ("edit.known(w).to_numpy()[0] = 9", "edit.constant"),
        ("edit.known(w)[0] = 9", "edit.constant"),
        ("edit.known(w).sizes = (1,)", "edit.constant"),
        ("array = edit.known(w).to_numpy(); array.flags.writeable = True; array[0] = 9", "made no edit"),
        ("edit.known(order).reverse()", "made no edit"),
        ("order.node.attributes['value'].reverse()", "made no edit"),
        ("w.users.clear(); w.uses.clear(); node.block.nodes.clear()", "made no edit"),
        ("pass", "made no edit"),
        ("edit.replace(node, x); edit.remove(node)", "has been removed"),
        ("edit.remove(node.block.end)", "part of its block"),
        ("edit.move(node.next, node.next.blocks[0].end)", "into its own block"),
        ("edit.replace(node, edit.call('aten::relu', x))", "use its .output"),
        ("edit.set_input(node, 2, 2)", "edit.constant"),
        ("edit.constant(object())", "cannot be a constant"),
    ],
)
def test_a_change_without_edit_is_a_failed_step_that_says_what_to_use(path, line, said):
    (step,) = after(path, line, "return Applied('done')").journal.steps
    assert step.status is Status.FAILED and said in step.reason


def test_what_a_rule_hands_over_is_copied(path):
    work = after(
        path,
        "array, axes = np.array([10, 20], np.float32), [1, 0]",
        "edit.set_input(node, 1, edit.constant(Tensor.of(array)))",
        "edit.set_input(node, 0, edit.call('aten::permute', x, axes).output)",
        "array[:] = 0; axes.reverse()",
        "return Applied('done', provisional=True)",
    )
    assert computed(work) == (X.T + np.array([10, 20])).tolist() and not work.journal.steps[0].provisional


def test_adding_goes_on_after_the_rules_node_is_removed(path):
    work = after(
        path,
        "edit.replace(node, x)",
        "edit.set_input(node.next.blocks[0].nodes[0], 0, edit.call('aten::cat', [w, w]).output)",
        "return Applied('done')",
    )
    assert computed(work) == [1, 2, 1, 2]


def test_an_edit_ends_with_its_rule_and_a_rule_cannot_sweep(path):
    kept = []

    @rewrite("aten::add")
    def keep(node, edit):
        kept.extend([node, edit])

    @graph_pass
    def later(sweeper):
        sweeper.sweep(keep)
        node, edit = kept
        edit.set_input(node, 2, edit.constant(2))

    @graph_pass
    def nested(sweeper):
        sweeper.sweep(rewrite("aten::add")(lambda node, edit: sweeper.sweep(keep)))

    for each, said in ((later, "has ended"), (nested, "cannot sweep")):
        report = inspector.check(path, (X, True), each)
        assert report.verdict == "broken" and said in str(report)


def test_a_rule_given_to_the_api_cannot_change_the_reference(path):
    @pattern("add(_, _, alpha)")
    def poke(node, edit, alpha):
        alpha.node.attributes["value"] = 2
        return Applied("two")

    report = inspector.check(path, (X, True), poke)
    assert report.verdict == "broken" and "edit.constant" in str(report)


def test_a_sound_rule_reads_dtypes_and_blocks(path):
    @rewrite("prim::If")
    def hoist(node, edit):
        (first,), (second,) = (block.nodes for block in node.blocks)
        assert first.block.owner is node and first.block.results == first.outputs and first.output.is_tensor
        assert first.output.uses == [(first.block.end, 0)] and first.overload == "aten::relu.default"
        if (first.kind, first.inputs) != (second.kind, second.inputs) or not first.is_pure:
            return Declined("The branches differ.")
        total = first.inputs[0]
        assert edit.shapes.tensor_of(total).dtype is DType.FLOAT32 is edit.known(total.node.inputs[1]).dtype
        assert edit.aliases.is_fresh(total) and edit.aliases.writer_between(total, total.node, node) is None
        edit.move(first, node)
        edit.replace(node, edit.call("aten::to", first.output, DType.FLOAT32).output)
        return Applied("Both branches are the same.")

    timeline = inspector.load(path, (X, True)).run(hoist)
    report = timeline.check()
    assert report.verdict == "same" and "prim::If" not in str(timeline), str(report)
    assert PluginTensor.of(X, DType.BFLOAT16).dtype is DType.BFLOAT16


def test_an_overlay_cannot_change_the_program(path):
    plugin = write(path.parent, "@overlay\ndef poke(value, sizes):\n    value.name = 'mine'")
    with pytest.raises(PluginError, match="cannot be assigned"):
        annotate(Investigation(Request((path,), plugins=(plugin,), overlay="poke")), print, 0)


def test_a_kernel_cannot_change_its_arguments(path, capsys):
    from inspector.cli.main import main

    body = "axes.reverse()\n    return x.to_numpy().transpose(axes[::-1])"
    plugin = write(path.parent, f"@kernel('aten::permute')\ndef permute(x, axes, /):\n    {body}")
    np.savez(path.parent / "in.npz", X, True)
    flags = "--inputs", path.parent / "in.npz", "--calls", 2, "--plugin", plugin, "-o", path.parent / "out.npz"
    assert main(["run", str(path), *map(str, flags)]) == 0
    assert np.load(path.parent / "out.npz")["output_0"].tolist() == (X.T + np.array([1, 2])).tolist()
