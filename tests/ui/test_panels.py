import numpy as np
import pytest
from pygments.token import Error
from PySide6.QtCore import QPoint
from PySide6.QtGui import QColor, QTextDocument
from PySide6.QtWidgets import QApplication

from inspector.ir.device import CUDA
from inspector.ui.charts.thumbnail import heat_map
from inspector.ui.shell.actions import ACTIONS
from inspector.ui.widgets import code_view, markup
from inspector.ui.widgets.code_view import CodeView
from inspector.ui.widgets.lexer import IRLexer
from inspector.ui.widgets.theme import LIGHT
from inspector.workspace.engine.examples import example_named

pytestmark = pytest.mark.usefixtures("worker_in_process")


def pass_row(user, name):
    return next(row for row in user.panels["passes"].model.root.children if row.text == name and row.fill)


def test_one_selection_links_the_text_the_details_the_source_and_the_timeline(classifier):
    user = classifier
    user.click_row(pass_row(user, "inline"))
    user.click_line("ir", "aten::conv2d")
    page = user.read("selection")
    assert user.selected.kind == "aten::conv2d" and "stem.conv" in page and "padding\n[1, 1]" in page
    user.click_link("selection", "fold-frozen-conv-bn")
    assert user.work.step.tensors and "aten::conv2d" in user.chosen_line("ir")
    assert "weight\nfloat32 8x1x3x3" in user.read("selection")

    timeline = user.window.workbench.timeline
    made = timeline.events[0]
    user.click(timeline, QPoint(round(timeline.x_of(made.step)), 7))
    assert made.what == "made" and user.position == made.step
    user.click(timeline, QPoint(timeline.width() - 2, 25))
    assert user.position == len(user.work.journal.steps)

    user.press("Ctrl+5")
    assert "conv2d(" in user.chosen_line("source")
    user.click_line("source", "conv2d(")
    assert user.selected.kind == "aten::conv2d"
    user.press("Shift+N")
    user.click_link("step", ".py:")
    assert user.chosen_line("source").startswith(("@", "def"))


def test_search_selects_each_match_in_turn_even_inside_calls(classifier):
    classifier.press("/")
    classifier.type("aten::relu")
    classifier.press("Return")
    first = classifier.work.selection.site
    assert len(first) > 1 and "aten::relu" in classifier.chosen_line("ir")
    assert classifier.window.toolbar.search.count.text().startswith("1 of ")
    classifier.press("F3")
    assert classifier.work.selection.site != first and classifier.selected.kind == "aten::relu"
    second = classifier.work.selection.site
    classifier.press("Esc", "End", "Alt+Left")
    assert (classifier.position, classifier.work.selection.site) == (0, first)
    classifier.press("Alt+Right")
    assert classifier.work.selection.site == second


def test_a_declined_candidate_shows_its_node_and_reason(user, tmp_path):
    path = tmp_path / "call.ir"
    path.write_text('graph(%m : __torch__.M):\n  %y : Tensor = prim::CallMethod[name="<i>f</i>"](%m)\n  return (%y)\n')
    user.open(path)
    (declined,) = pass_row(user, "inline").children
    user.click_row(declined.children[0])
    assert "not in the file" in user.read("step") and user.selected.kind == "prim::CallMethod"
    assert "<i>f</i>" in user.read("step") and "<i>f</i>" in user.read("selection")


def test_inputs_are_changed_checked_and_used(classifier):
    user, panel = classifier, classifier.panels["inputs"]
    user.click(user.window.toolbar.inputs)
    assert "from conv-bn.in.npz" in panel.summary.text()
    user.click(panel.fields[0].shape)
    user.type("2x1xten")
    user.press("Return")
    assert "is not a shape" in panel.problem.text() and not user.work.request.inputs.shapes
    user.press("Ctrl+A")
    user.type("2x1x9x9")
    user.press("Return", "F5")
    user.wait()
    assert "float32 2x4" in user.read("compare") and "random with seed 0" in user.read("compare")
    assert user.window.toolbar.inputs.text() == "Inputs: 2x1x9x9 cpu"

    user.click(user.window.toolbar.inputs)
    user.click(panel.fields[0].device)
    user.press("Down", "Down", "Return")
    assert user.work.request.inputs.devices == (CUDA,) and not user.session.results.comparison.has_outcome
    user.press("F5")
    user.wait()
    user.click_link("compare", "Show the node")
    assert "cuda" in user.read("compare") and user.selected.kind == "aten::conv2d"

    user.click_link("compare", "Change the inputs")
    user.click(panel.buttons["reset"])
    user.wait()
    assert "from conv-bn.in.npz" in panel.summary.text() and not panel.fields[0].shape.text()


def test_passes_that_looked_at_the_inputs_run_again_when_those_change(user):
    user.open(example_named("devices").path, passes=("propagate-device",))
    before = sum("device=cpu" in line for line in _text_at_the_end(user))
    user.press("Ctrl+6")
    user.click(user.panels["inputs"].fields[0].device)
    user.press("Down", "Down", "Return")
    user.wait()
    assert sum("device=cpu" in line for line in _text_at_the_end(user)) < before


def _text_at_the_end(user):
    user.press("Ctrl+4", "End")
    return user.panels["ir"].view.lines


def test_a_fault_makes_the_run_differ_and_its_step_is_found(user):
    user.open(example_named("views").path, passes=("optimize",))
    user.window.menus.actions["fault:missing-alias-annotations"].trigger()
    user.press("F5")
    user.wait()
    assert "Different" in user.read("compare") and "missing-alias-annotations" in user.window.faults.text.text()
    user.click_link("compare", "Find the first bad step")
    user.wait()
    assert "add_" in user.work.step.title and "dce" in user.read("blame")
    guilty = user.position
    user.click_link("step", "Leave this rewrite out")
    user.wait()
    user.press("Shift+F5")
    user.wait()
    assert user.position == guilty and "was left out" in user.read("step") and "Same" in user.read("compare")


def test_another_pipeline_starts_over_and_plays_to_its_end(user):
    user.open(example_named("wasteful").path, passes=("optimize",))
    user.press("End")
    user.click(user.window.toolbar.pipeline)
    user.type("inline")
    user.press("Return")
    user.wait()
    assert [run.name for run in user.work.journal.passes] == ["inline"] and user.position == 0
    user.press("P")
    user.wait(lambda: not user.window.player.is_playing)
    assert user.position == 2


def test_no_two_actions_share_a_key_and_the_sheet_lists_them(user):
    keys = [key for action in ACTIONS for key in action.keys]
    assert len(keys) == len(set(keys))
    user.press("F1")
    sheet = next(widget for widget in QApplication.topLevelWidgets() if widget.windowTitle() == "Keyboard shortcuts")
    assert all(action.text in sheet.browser.toPlainText() for action in ACTIONS if action.keys)


def test_only_the_lines_in_view_are_lexed(qtbot):
    view = CodeView(IRLexer)
    qtbot.addWidget(view)
    view.resize(500, 200)
    view.set_lines([f"  %{line} : int = prim::Constant[value={line}]()" for line in range(100_000)])
    view.reveal(99_999)
    code_view.spans.cache_clear()
    view.grab()
    assert 0 < code_view.spans.cache_info().misses < 40


def test_the_lexer_names_each_part_of_a_line():
    line = '%y.1 : Float(2, 3) = aten::add[name="a#b"](%x) # <file>'
    assert all(token is not Error for token, _ in IRLexer().get_tokens(line + "\x00é"))
    kinds = {text: kind for _, text, kind in code_view.spans(IRLexer, line)}
    expected = {"%y.1": "value", "Float": "type", "3": "number", "aten::add": "operator", "name": "attribute"}
    assert kinds.items() >= (expected | {'"a#b"': "string", "# <file>": "comment"}).items()


def test_plain_text_stays_text_in_markup():
    nasty, document = '<img src="x"> &amp; </td>', QTextDocument()
    document.setHtml(
        markup.join([markup.table([(nasty, markup.code(nasty))]), markup.box(nasty), markup.tooltip(nasty)])
    )
    assert document.toPlainText().count(nasty) == 4


def test_a_heat_map_tells_sign_zero_and_nan_apart():
    image = heat_map(np.array([-2, 0, 2, np.nan]), 2, LIGHT, 4, 1)
    colors = (LIGHT.categories[0], LIGHT.window, LIGHT.categories[5], LIGHT.highlight)
    assert [image.pixelColor(x, 0) for x in range(4)] == list(map(QColor, colors))
