"""Every lesson is played through the window. The answers here were worked out by hand, not taken from the engine."""

from unittest.mock import patch

import pytest
from PySide6.QtWidgets import QMessageBox

from inspector.bundled import RESOURCES
from inspector.workspace.engine.examples import example_named
from inspector.workspace.lessons.reading import bundled_lessons, find_lesson, read_lesson

pytestmark = pytest.mark.usefixtures("worker_in_process")


@pytest.fixture(autouse=True)
def fuzzes_without_torch(monkeypatch):
    monkeypatch.setattr("inspector.workspace.fuzzing.running.find_spec", lambda name: None)


@pytest.fixture(autouse=True)
def drops_edits(monkeypatch, tmp_path):
    monkeypatch.setattr("inspector.ui.controllers.saving.Saving._ask", lambda _: QMessageBox.StandardButton.Discard)
    monkeypatch.setattr("PySide6.QtWidgets.QFileDialog.getSaveFileName", lambda *_: (str(tmp_path / "mine.py"), ""))


def settle(user):
    user.qtbot.waitUntil(user.window.is_settled, timeout=120_000)  # The last lesson fuzzes.
    user.wait(lambda: user.window.tutor.worked is not None and user.window.is_settled())
    user.wait()


def answer(user, text):
    panel = user.panels["lesson"]
    if panel.choices:
        user.click(next(button for button in panel.choices if button.text() == text))
    else:
        user.press("Ctrl+L")
        user.type(text)
        user.press("Return")
    settle(user)


def editing(*replacements):
    def edit(user):
        editable = user.panels["source"].editable
        if not editable.text:
            user.press("F2")
        for old, new in zip(replacements[::2], replacements[1::2], strict=True):
            editable.editor.moveCursor(editable.editor.textCursor().MoveOperation.Start)
            assert editable.editor.find(old)
            editable.editor.insertPlainText(new)
        user.press("Ctrl+Return")

    return edit


def in_plugin(link, *replacements):
    def edit(user):
        user.click_link("lesson", link)
        settle(user)
        editing(*replacements)(user)

    return edit


def without_the_guilty_pass(user):
    user.press("Ctrl+E", "Home", "Space")


def without_the_guilty_step(user):
    user.press("Ctrl+B")
    user.wait(lambda: user.work.step.rule == "addmm")
    with patch("inspector.bridge.find_spec", return_value=None):  # With PyTorch, it would be compiled again.
        user.window.menus.actions["skip"].trigger()
        settle(user)


def per_channel(user):
    chooser = user.window.toolbar.pipeline
    chooser.setCurrentText("quantize-static-per-channel")
    chooser.activated.emit(chooser.currentIndex())


TRUE_VIEWS = [
    text
    for lying in (
        "flatten()",
        "reshape(3, 2)",
        "reshape_as(x)",
        "view_as(x)",
        "expand_as(x)",
        "contiguous()",
        "detach()",
    )
    for text in (f"y.{lying}", "y.t()")
]
GUARD = 'if edit.aliases.writer(x):\n        return Declined("It is written to.")\n    scaled ='
SOLUTIONS = {
    "reading": ["3", "If", "1", "3", editing("for _ in range(trips):", "for i in range(trips):\n      if i > 0:")],
    "conv-bn": [
        *("0", "8", "1e-6", "0"),
        editing("normal), raw", "normal), torch.conv2d(x.reshape(-1, 2, 6, 6), weight, torch.zeros(2))"),
    ],
    "suffix": ["1", "0", "broken", "fold-conv-bn", without_the_guilty_pass],
    "devices": ["cuda", "cpu or cuda", "cpu or cuda", "cpu", editing("+ offsets", "+ offsets.to(hidden.device)")],
    "aliasing": ["yes", "7", "0", "64", editing(*TRUE_VIEWS)],
    "memory": [
        *("partial", "too hard", "12,288", "1"),
        editing("early = torch.sin(x)", "pass", "normal + early", "normal + torch.sin(x)"),
    ],
    "quantization": ["infinity", "lossy", "lossy", "1", per_channel],
    "your-pass": [
        "2",
        in_plugin("Save a copy", "new_factor = None", "new_factor = factor + 1"),
        "different",
        "2",
        in_plugin("Edit mine.py", "scaled =", GUARD),
        in_plugin("Edit mine.py", "writer(x)", "writer(x) or edit.aliases.writer(product)"),
    ],
    "inductor": ["yes", "no", "0", "different", "pass_pattern_2", without_the_guilty_step],
    "accuracy": [
        "no",
        "fourth",
        "2",
        lambda user: user.session.rerun(passes=("quantize-dynamic{keep-float=third|fourth}",)),
    ],
}


@pytest.mark.parametrize("number", range(10))
def test_a_student_gets_through(user, number):
    lesson, panel = bundled_lessons()[number], user.panels["lesson"]
    user.click(user.window.start_page.lessons[number])
    assert lesson.stops[-1].goals
    for stop, solution in zip(lesson.stops, SOLUTIONS[lesson.name], strict=True):
        settle(user)
        assert stop.title in user.read("lesson") and not user.window.tutor.worked.unknown
        assert bool(user.work.selection.site) or not stop.scene.select
        assert user.work.request.overlay == stop.scene.overlay
        if stop.question:
            answer(user, solution)
            assert "✓ Right" in user.read("lesson")
        else:
            assert "Solved" not in user.read("lesson")
            solution(user)
            settle(user)
            user.wait(lambda: "Solved" in user.read("lesson"))
        assert not user.window.tutor.worked.unknown and not [each for each in user.session.notices if each.details]
        user.click(panel.next)
    assert all(user.window.tutor.done.values()) and not panel.isVisible()


def test_the_answer_follows_the_students_edit_and_reset_brings_the_program_back(user):
    user.window.menus.actions["lesson:reading"].trigger()
    settle(user)
    editing("total + hidden", "total + hidden * hidden")(user)
    settle(user)
    answer(user, "3")
    assert "You said 3, and the answer is 4" in user.read("lesson")
    user.click(user.panels["lesson"].reset)
    settle(user)
    answer(user, "3")
    assert "✓ Right" in user.read("lesson") and "1✗" in user.read("lesson")


def test_an_edit_that_takes_the_subject_away_is_explained(user):
    user.window.tutor.begin(find_lesson("5"))
    settle(user)
    editing("y.flatten()", "y.t()")(user)
    settle(user)
    answer(user, "yes")
    assert "there is no flatten at this step" in user.read("lesson") and "Right" not in user.read("lesson")


def test_nothing_of_the_reveal_shows_before_the_answer(user):
    user.window.tutor.begin(find_lesson("aliasing"))
    user.press("Ctrl+PgDown", "Ctrl+PgDown")
    settle(user)
    assert not user.work.request.faults and "off by" not in user.read("lesson")
    answer(user, "0")
    assert user.work.request.faults == {"missing-alias-annotations"} and "off by 127" in user.read("lesson")


def test_no_panel_shows_the_answer_while_the_question_is_open(user):
    user.window.tutor.begin(find_lesson("devices"))
    settle(user)
    assert "aten::mul" in user.read("selection") and "cuda" not in user.read("selection")
    assert user.window.panel_bar.buttons["problems"].text() == "Problems"
    answer(user, "cuda")
    assert "device\ncuda" in user.read("selection") and user.window.panel_bar.buttons["problems"].text() != "Problems"

    user.window.tutor.begin(find_lesson("aliasing"))
    user.press("Ctrl+PgDown")
    settle(user)
    assert "nothing to rewrite" not in user.read("step") and "alive" not in user.read("selection")
    assert "NOT REWRITTEN" not in user.read("selection") and user.window.status.place.text().endswith("Step 0")
    assert [row.text for row in user.panels["passes"].model.root.children] == ["Hidden until you have answered"]
    user.window.tutor.leave()
    user.look()
    assert "nothing to rewrite" in user.read("step")


OWN = """
format = 1
title = "<b>Mine</b>"
[[stops]]
title = "Only"
program = "example:wasteful"
passes = ["optimize"]
say = "It has {count('sqrt')} <i>roots</i>, {{really}}."
"""


def test_a_teachers_lesson_is_plain_text_and_follows_each_save(user, tmp_path):
    (path := tmp_path / "mine.toml").write_text(OWN)
    user.window.tutor.begin(read_lesson(path))
    settle(user)
    assert "<b>Mine</b>" in user.read("lesson") and "It has 2 <i>roots</i>, {really}." in user.read("lesson")
    path.write_text(f'{OWN}step = "end"')
    user.wait(lambda: "It has 1 " in user.read("lesson"))
    path.write_text(f'{OWN}stpe = "end"')
    user.wait(lambda: "did you mean step?" in user.banner)
    assert "It has 1 " in user.read("lesson")


def test_a_plugin_from_before_stays_out_of_the_lesson_that_brings_its_own(user):
    user.open(example_named("wasteful").path, plugins=(RESOURCES / "plugin.py",))
    user.window.tutor.begin(find_lesson("your-pass"))
    settle(user)
    answer(user, "2")
    assert "✓ Right" in user.read("lesson")
    user.press("Ctrl+PgDown")
    settle(user)
    assert "Save a copy" in user.read("lesson") and "Solved" not in user.read("lesson")


def test_opening_another_file_sets_the_lesson_aside(user):
    user.window.tutor.begin(find_lesson("1"))
    settle(user)
    user.window.menus.actions["example:mlp"].trigger()
    user.wait()
    user.click_link("lesson", "Go back")
    settle(user)
    assert user.work.path.name == "blocks.py" and user.selected.kind == "aten::relu"
