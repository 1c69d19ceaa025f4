import re

from PySide6.QtWidgets import QFileDialog

from inspector.formats.inputs import InputSpec
from inspector.ui.controllers.fuzzing import fuzz
from inspector.workspace.engine.request import Request
from inspector.workspace.fuzzing.campaign import Plan


def opened(user, tmp_path, *faults):
    (path := tmp_path / "net.py").write_text("def f(x: Tensor):\n    y = x * 2\n    y.flatten().sin()\n    return y\n")
    user.window.files.open(
        Request((path,), passes=("dce",), faults=frozenset(faults), inputs=InputSpec(shapes=[(2, 3)]))
    )
    user.wait()


def test_a_failure_is_listed_saved_and_opened(worker_in_process, user, tmp_path, monkeypatch):
    monkeypatch.setattr("inspector.workspace.fuzzing.running.find_spec", lambda name: None)  # Importing torch is slow.
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "kept"), ""))
    opened(user, tmp_path, "missing-alias-annotations")
    user.window.menus.actions["fuzz"].trigger()
    user.qtbot.waitUntil(user.window.is_settled, timeout=120_000)
    user.wait()
    page = user.read("fuzz")
    assert re.search("in dce, is wrong when .* is written to", page) and "300 were valid" in page
    user.click_link("fuzz", "Save…")
    assert (tmp_path / "kept").is_file()
    user.click_link("fuzz", "Open it")
    user.wait()
    user.press("Ctrl+B")
    user.wait()
    assert "Different" in user.read("blame")


def test_a_run_that_is_stopped_keeps_its_counts(user, tmp_path):
    opened(user, tmp_path)
    fuzz(user.session, Plan(10**6))
    user.qtbot.waitUntil(lambda: bool((so_far := user.session.results.fuzzed_so_far) and so_far.fired), timeout=60_000)
    user.look()
    user.click_link("fuzz", "Stop")
    user.wait()
    assert "No failure in" in user.read("fuzz") and "stopped early" in user.read("fuzz")
