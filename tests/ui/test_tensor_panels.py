"""The Tensor, Module and Memory panels, and stepping the run."""

import numpy as np
import pytest
from PySide6.QtCore import QRectF

from inspector.bundled import RESOURCES
from inspector.ir.dtypes import DType
from inspector.ir.tensor import Tensor
from inspector.passes.notation import spell
from inspector.ui.charts.histogram import HistogramView
from inspector.ui.charts.tensor_view import TensorView
from inspector.ui.panels.tensor_facts import facts, panes
from inspector.ui.widgets.theme import DARK
from inspector.workspace.engine.examples import example_named
from inspector.workspace.engine.sites import all_sites
from inspector.workspace.tensors.portrait import portray

pytestmark = pytest.mark.usefixtures("worker_in_process")

CLASSIFIER = example_named("conv-bn").path
SHARED_CONV = RESOURCES / "lessons" / "quantized_twins.pt"
LOOP = """
def forward(x: Tensor):
    y = x * 1
    for i in range(3):
        y[i].mul_(10)
    return y.reshape(7).abs()
"""


def select(user, kind, nth=0):
    user.session.select([site for site, node in all_sites(user.work.program) if node.kind == kind][nth])
    settle(user)


def settle(user):
    user.look()
    user.wait()


def press(user, *keys):
    user.press(*keys)
    settle(user)


def open_source(user, folder, source, **fields):
    (folder / "f.py").write_text(source)
    np.savez(folder / "f.in.npz", np.arange(1, 7, dtype=np.float32).reshape(3, 2))
    user.open(folder / "f.py", **fields)


def click_in(user, chart, place):
    user.click(chart, chart.to_pixels(place).center().toPoint())
    settle(user)


def shown(user):
    return user.panels["tensor"].view.maps.panes[-1].values


def test_a_packed_weight_shows_its_integers(user):
    user.open(CLASSIFIER, passes=("quantize-static",))
    press(user, "End")
    select(user, "quantized::conv2d_relu")
    user.click_link("selection", "packed_weight")
    settle(user)
    weight, view = user.selected.inputs[1].constant.slots["weight"], user.panels["tensor"].view
    assert f"{weight.quantizer.scale:.6g}" in user.read("tensor")
    user.click(view.numbers)
    assert view.maps.shows_numbers
    click_in(user, view.maps, QRectF(1, 2, 1, 1))
    assert view.readout.text().startswith("[2, 0, 0, 1]")
    assert f"({weight.array[2, 0, 0, 1]} − 0) ×" in view.readout.text()
    press(user, "Shift+Down")
    assert view.readout.text().startswith("[3, 0, 0, 1]")


def test_the_slice_follows_its_boxes_and_the_link_to_the_maximum(classifier):
    select(classifier, "aten::conv2d")
    press(classifier, "Ctrl+T")
    view, values = classifier.panels["tensor"].view, shown(classifier)
    classifier.click(view.boxes[1])
    press(classifier, "Up", "Up")
    assert view.maps.slice.fixed == (0, 2, None, None)
    assert classifier.position == 0
    classifier.click_link("tensor", f"{values.max():.6g}")
    assert values[view.maps.slice.index_at(*view.maps.cell)] == values.max()


def test_a_step_leads_to_its_weights_before_and_after(classifier):
    press(classifier, "N")
    classifier.click_link("step", "weight float32")
    settle(classifier)
    before, after = classifier.panels["tensor"].view.maps.panes
    change = classifier.work.step.tensors[0]
    assert (before.values == change.before.array).all()
    assert (after.values == change.after.array).all()


def test_weights_show_without_inputs(user):
    user.open(SHARED_CONV)
    select(user, "quantized::conv2d")
    press(user, "Ctrl+T")
    assert shown(user).shape == (2, 2, 1, 1)
    assert "The rest needs a run" in user.read("tensor")
    press(user, "F7")
    assert "The run cannot be stepped" in user.banner


@pytest.mark.parametrize(
    ("tensor", "words"),
    [
        (Tensor.of(np.float32(2.5)), "[]    2.5"),
        (Tensor.of(np.zeros((0, 3), np.float32)), "no elements"),
        (Tensor.of(np.array([[True], [False]])), "True"),
        (Tensor.of(np.array([3 + 4j, 0], np.complex64)), "3+4j"),
        (Tensor.of(np.array([np.nan, np.inf])), "nan"),
        (Tensor.of(np.array([2**63 - 1, -(2**63)])), "9223372036854775807"),
        (Tensor.of(np.full(3, 1e-40, np.float32)), "e-41"),
        (Tensor.of(np.full(3, 1.5, DType.BFLOAT16.numpy)), "1.5"),
        (Tensor.of(np.full((1,) * 9 + (2,), 65504, np.float16)), "65504"),
        (Tensor.of(np.float32(7)).strided((10**7, 10**7), (0, 0)), "7"),
    ],
    ids=lambda given: repr(given),
)
@pytest.mark.filterwarnings("error")
def test_odd_tensors_are_drawn_and_read(qtbot, tensor, words):
    portrait, view, histogram = portray(tensor), TensorView(), HistogramView()
    for widget in (view, histogram):
        qtbot.addWidget(widget)
        widget.resize(400, 140)
    view.show_panes(panes(portrait), DARK)
    histogram.show_histogram(portrait.histogram, DARK)
    view.maps.go_to(0, 0)
    view.grab(), histogram.grab()
    view.numbers.click()
    view.grab()
    assert words in view.readout.text()
    assert "strides" in facts(portrait, lambda text, index: text)


def test_a_trip_can_be_chosen(user, tmp_path):
    open_source(user, tmp_path, LOOP)
    select(user, "aten::select")
    press(user, "Ctrl+T")
    assert shown(user).tolist() == [1, 2]
    user.click(user.panels["tensor"].trip)
    press(user, "Up")
    assert (user.panels["tensor"].trip.text(), shown(user).tolist()) == ("Trip 2 of 3", [3, 4])


def test_the_run_is_stepped_to_the_node_that_raises(user, tmp_path):
    open_source(user, tmp_path, LOOP)
    press(user, "F7")
    assert user.selected.kind == "prim::Param"
    press(user, ".", ".", ".", ".")
    assert (user.selected.kind, shown(user).tolist()) == ("aten::mul_", [10, 20])
    assert user.window.workbench.graph.canvas.selection == user.work.selection.site
    press(user, "F4")
    user.click_link("tensor", "%y")
    settle(user)
    assert shown(user).tolist() == [[10, 20], [30, 40], [5, 6]]
    press(user, ",")
    assert (user.selected.kind, shown(user).tolist()) == ("aten::select", [3, 4])
    select(user, "aten::abs")
    press(user, "F4")
    assert user.selected.kind == "aten::reshape"
    assert "The run ends here" in user.read("tensor")
    assert "do not suit" in user.read("tensor")
    press(user, "Right")
    assert user.panels["tensor"].probe.run is None


def test_a_cancelled_run_can_be_asked_for_again(classifier):
    select(classifier, "aten::conv2d")
    classifier.session.show_panel("tensor")
    classifier.panels["tensor"].probe.ask()
    classifier.session.cancel()
    settle(classifier)
    classifier.click_link("tensor", "Run it again")
    settle(classifier)
    assert shown(classifier).ndim == 4


def click_item(user, *path):
    panel = user.panels["module"]
    panel.tree.scrollToItem(item := panel.items[path])
    user.click(panel.tree.viewport(), panel.tree.visualItemRect(item).center())
    settle(user)


def test_the_module_tree_shows_a_class_that_outgrew_an_instance(user):
    user.open(SHARED_CONV, passes=("mobile",), faults=frozenset({"conv-suffix-match"}))
    press(user, "Right")
    user.click_link("step", "module tree")
    panel = user.panels["module"]
    assert panel.items["conv", "bias"].text(3) == "+ new in the class"
    assert panel.items["child", "conv", "bias"].text(3) == "× declared, but has no slot"
    assert "child.conv.bias" in panel.summary.text()
    user.session.rerun(faults=frozenset())
    press(user, "End")
    assert not [path for path in panel.items if path[-1:] == ("bias",)]


def test_modules_and_the_selection_follow_each_other(user):
    user.open(SHARED_CONV)
    user.session.show_panel("module")
    settle(user)
    panel = user.panels["module"]
    click_item(user, "child")
    press(user, "Shift+Right", "Shift+Down")
    select(user, "quantized::conv2d")
    assert panel.tree.currentItem().row.path == ("conv",)
    first = user.work.selection.site
    # The second instance runs the same code, through other calls.
    click_item(user, "child", "conv")
    assert len(user.work.selection.site) == len(first)
    press(user, "Return")
    click_item(user, "child", "conv", "_packed_params")
    assert user.selected.attributes["name"] == "_packed_params"
    press(user, "Return")
    packed = user.work.program.root.slots["child"].slots["conv"].slots["_packed_params"]
    assert user.panels["tensor"].is_in_view
    assert (shown(user) == packed.slots["weight"].to_numpy()).all()


def test_the_memory_plan_is_linked_both_ways_and_its_policy_changes(user):
    user.open(CLASSIFIER, passes=("static-runtime",))
    settle(user)
    user.click_link("memory", "whole plan")
    settle(user)
    panel = user.panels["memory"]
    managed = panel.chart.plan.managed
    assert "No overlap in a run" in user.read("memory")
    click_in(user, panel.chart, panel.chart.box(1))
    assert user.work.selection.site == (managed[1].node,)
    user.session.select((managed[0].node,))
    settle(user)
    assert panel.readout.text().startswith(managed[0].name)
    press(user, "Left")
    assert len(panel.chart.plan.managed) == len(managed) - 1
    user.click(panel.policy)
    press(user, "Down", "Return")
    settle(user)
    assert spell(user.work.pipeline) == ("static-runtime-pytorch",)
    assert len(panel.chart.plan.managed) == len(managed)


def test_a_violation_is_listed_and_leads_to_its_node(user, tmp_path):
    source = "def forward(x: Tensor):\n  a, b = torch.var_mean(x, [1])\n  return a - b"
    open_source(user, tmp_path, source, faults=frozenset({"shared-output-storage"}))
    user.session.show_panel("memory")
    settle(user)
    user.click_link("memory", "Plan memory")
    settle(user)
    settle(user)
    assert "1 violation" in user.read("memory")
    user.click_link("memory", "var_mean")
    assert user.selected.kind == "aten::var_mean"
