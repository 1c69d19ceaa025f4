"""What other people's compilers bring to the window: several graphs, phases, generated code and options."""

import pytest
from PySide6.QtWidgets import QInputDialog

from inspector.formats.loading import load_text
from inspector.formats.recording.file import Recording, write_recording
from inspector.ir.journal import Journal, Step
from inspector.workspace.engine.examples import example_named
from tests.formats.test_printed import RIGHT, TRACED, WRONG, log

pytestmark = pytest.mark.usefixtures("worker_in_process")


def test_blame_on_a_good_graph_tells_of_the_bad_one_beside_it(user, tmp_path):
    (path := tmp_path / "log.txt").write_text(log(RIGHT, "0/0") + log(WRONG, "1/0"))
    user.open(path)
    chooser, (good, bad) = user.window.toolbar.graph, user.work.source.summaries
    assert chooser.isVisible() and chooser.count() == 2 and user.work.source.graph == good
    user.press("Ctrl+B")
    user.wait()
    user.wait()
    assert f"Graph {good}\n✓ Same\nGraph {bad}\n✗ Different" in user.read("blame")
    user.click_link("blame", f"Graph {bad}")
    user.wait()
    assert user.work.source.graph == chooser.currentData() == bad


def test_phases_group_the_passes_and_generated_code_can_be_read(user, tmp_path):
    journal = Journal(load_text(TRACED))
    for name, phase in (("a", "post_grad"), ("b", "post_grad"), ("c", "codegen")):
        journal.begin_pass(name, phase)
        journal.record(Step(name, name, "why", listing="def call(args):\n    pass" if name == "c" else ""))
    write_recording(Recording(journal), path := tmp_path / "compiled.recording")
    user.open(path)
    passes = user.panels["passes"]
    assert [row.text for row in passes.model.root.children] == ["As loaded", "post_grad", "codegen"]
    assert [(phase.name, phase.end) for phase in user.window.workbench.timeline.phases] == [
        ("post_grad", 2),
        ("codegen", 3),
    ]
    user.press("Home", "End")
    assert "codegen › c" in user.read("step") and passes.tree.currentIndex().parent().data() == "codegen"
    user.click_link("step", "generated code")
    assert user.panels["source"].view.lines[0] == "def call(args):"


def test_a_passs_options_are_edited_in_the_pipeline(user, monkeypatch):
    typed = ["per-chanel", "per-channel"]
    monkeypatch.setattr(QInputDialog, "getText", lambda *_, **__: (typed.pop(0), True))
    user.open(example_named("mlp").path, passes=("inline", "insert-observers"))
    user.press("Ctrl+E", "Down", "Return")
    assert "per-channel" in user.banner and not user.session.has_unsaved_edits
    user.press("Return")
    user.wait()
    assert user.work.request.passes == ("inline", "insert-observers{per-channel}")
    user.session.has_unsaved_edits = False
