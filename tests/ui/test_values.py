"""Intermediate values against the eager run: the table, the pair and the overlay."""

import sys

import numpy as np
import pytest

from inspector.cli.main import main
from inspector.workspace.engine.examples import example_named
from inspector.workspace.overlays.overlay import Tone

pytestmark = pytest.mark.usefixtures("worker_in_process")

FAULTY = {"passes": ("dce",), "faults": frozenset({"missing-alias-annotations"})}


def listed(user):
    user.press("F6")
    user.wait()
    return user.panels["values"].table


def click_row(user, table, row):
    user.click(table.viewport(), table.visualRect(table.values.index(row, 0)).center())


def test_rows_and_the_graph_select_each_other_and_a_row_opens_as_a_pair(user):
    user.open(example_named("views").path, step=5, **FAULTY)
    table = listed(user)
    assert table.values.rows[0] is table.values.first and table.values.first.operator == "aten::slice"
    assert table.values.data(table.values.index(0, 0)).startswith("✗")
    click_row(user, table, 0)
    assert user.selected.kind == "aten::slice"
    user.press("Down", "Down")
    assert user.position == 5 and user.selected.kind == table.values.rows[2].operator != "aten::slice"
    relu = next(node for node in user.work.program.graph.walk() if node.kind == "aten::relu")
    user.session.select((relu.id,))
    assert table.current.operator == "aten::relu"

    user.click(user.panels["values"].first)
    table.setFocus()
    user.press("Return")
    user.wait()
    eager, optimized, difference = (pane.values for pane in user.panels["pair"].view.maps.panes)
    assert np.allclose(difference, -1) and np.allclose(optimized - eager, difference)


def test_a_quantized_model_is_listed_by_layer_and_sorted_by_any_column(user):
    user.open(example_named("conv-bn").path, passes=("quantize-static",))
    table = listed(user)
    user.panels["values"].view.setFocus()
    user.type("B")
    layers, local = [row.layer for row in table.values.rows], [row.paired.local.snr for row in table.values.rows]
    assert "stem.conv" in layers and local == sorted(local) and 10 < local[0] < 60
    click_row(user, table, 0)
    assert user.position == 0 and user.selected.alive
    user.press("5")
    errors = [row.paired.accumulated.max_error for row in table.values.rows]
    assert errors == sorted(errors, reverse=True) and errors[0] > errors[-1]
    user.press("5")
    assert [row.paired.accumulated.max_error for row in table.values.rows] == errors[::-1]


def test_the_table_follows_the_step(user):
    user.open(example_named("views").path, step=3, **FAULTY)
    table = listed(user)
    assert "none diverges" in user.panels["values"].caption.text()
    user.press("Right")
    user.wait()
    assert table.values.first and "Step 4" in user.panels["values"].caption.text()


@pytest.mark.parametrize("step", [None, 4])
def test_the_overlay_points_at_the_first_value_that_diverges(user, step):
    user.open(example_named("views").path, step=step, overlay="error", **FAULTY)
    marks = user.window.workbench.canvas.look.overlay.marks
    assert user.selected.kind == "aten::slice"
    assert [site for site, mark in marks.items() if mark.swatch.tone is Tone.ERROR] == [(user.selected.output.id,)]
    assert {"equal", "8 dB"} <= {mark.badge for mark in marks.values()}


def test_a_result_in_compare_opens_as_a_pair(user):
    user.open(example_named("views").path, **FAULTY)
    user.press("F5")
    user.wait()
    user.click_link("compare", "output 1")
    assert user.panels["pair"].caption.text().startswith("output 1, at step 5: error at most 1")


def test_a_picture_has_the_overlay_too(qapp, tmp_path):
    flags = ["-p", "dce", "--fault", "missing-alias-annotations", "--overlay", "error", "-o", str(tmp_path / "e.svg")]
    assert main(["render", str(example_named("views").path), *flags]) == 0
    assert "diverges here" in (tmp_path / "e.svg").read_text()


def test_the_local_overlay_lights_only_where_error_is_made(user):
    user.open(example_named("mlp").path, passes=("quantize-dynamic",), step=sys.maxsize, overlay="local-error")
    labels = {site: mark.badge for site, mark in user.window.workbench.canvas.look.overlay.marks.items()}
    kinds = {user.work.program.values[site[-1]].node.kind: label for site, label in labels.items()}
    assert kinds["aten::relu"] == "equal" and kinds["quantized::linear_dynamic"].endswith("dB")


def test_the_first_quantized_value_is_not_marked_as_a_fault(user):
    user.open(example_named("mlp").path, passes=("quantize-dynamic",), step=sys.maxsize, overlay="error")
    overlay, model = user.window.workbench.canvas.look.overlay, listed(user).values
    assert list(overlay.flags.values()) == ["loss starts here"]
    assert not [mark for mark in overlay.marks.values() if mark.swatch.tone is Tone.ERROR]
    assert model.first and not [row for row in range(model.rowCount()) if "✗" in model.data(model.index(row, 0))]


def test_one_click_keeps_a_layer_in_float_and_the_ratio_follows(user):
    def ratio():
        user.wait()
        return user.session.results.comparison.answer.comparison.snr

    user.open(example_named("mlp").path, passes=("quantize-dynamic",))
    user.press("Shift+F5")
    before = ratio()
    user.click_link("compare", "Keep this layer in float")
    assert ratio() != before and user.work.request.passes == ("quantize-dynamic{keep-float=second}",)
    assert "second" not in user.session.results.comparison.answer.comparison.reason
    user.click_link("compare", "Quantize it again")
    assert ratio() == before and user.work.request.passes == ("quantize-dynamic",)
