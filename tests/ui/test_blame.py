"""From a bad verdict to the guilty step, and on to a reproducer."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QApplication, QFileDialog

from inspector.debug.verdicts import Verdict
from inspector.ui.controllers.blame import blamed, checked
from inspector.workspace.engine.examples import example_named
from inspector.workspace.engine.request import Request

FAULT = frozenset({"missing-alias-annotations"})


@pytest.fixture
def faulty(worker_in_process, user):
    user.open(example_named("views").path, passes=("dce",), faults=FAULT)
    return user


def program(tmp_path, name, body, arguments="x", **inputs):
    path = tmp_path / f"{name}.py"
    path.write_text(f"def f({arguments}):\n" + "".join(f"    {line}\n" for line in body.splitlines()))
    np.savez(tmp_path / f"{name}.in.npz", **(inputs or {"x": np.ones(4, np.float32)}))
    return path


def test_one_click_leads_from_a_bad_verdict_to_the_guilty_step(faulty):
    faulty.press("F5")
    faulty.wait()
    assert "Different" in faulty.read("compare") and "views.in.npz" in faulty.read("compare")
    faulty.click_link("compare", "Find the first bad step")
    faulty.wait()
    page, guilty = faulty.read("blame"), faulty.position
    assert "add_" in faulty.work.step.title and guilty == blamed(faulty.session).step
    assert "output 0 is off by 1" in page.lower() and "nothing live reads" in page and "add_ removed" in page

    faulty.click_link("blame", "add_ removed")
    assert (faulty.position, faulty.selected.kind) == (guilty - 1, "aten::add_")
    faulty.click_link("blame", "remove_dead_node")
    assert faulty.position == guilty and faulty.panels["source"].is_in_view


def test_leaving_the_guilty_step_out_checks_again(faulty):
    faulty.press("Ctrl+B")
    faulty.wait()
    guilty = faulty.position
    faulty.click_link("blame", "Leave it out")
    faulty.wait()
    assert faulty.work.request.skip == {guilty} and f"Same without step {guilty}" in faulty.read("blame")


def test_a_scan_is_plotted_and_its_points_can_be_clicked(faulty):
    timeline = faulty.window.workbench.timeline
    plain = timeline.height()
    faulty.press("Ctrl+Shift+B")
    faulty.wait()
    verdicts = [timeline.points[step].verdict for step in range(1, 6)]
    assert verdicts == [Verdict.SAME] * 3 + [Verdict.DIFFERENT] * 2 and timeline.height() > plain
    faulty.click(timeline, QPoint(round(timeline.x_of(2)) + 3, 10))
    assert faulty.position == 2


def test_the_fault_banner_outlasts_notices_and_goes_with_the_fault(faulty):
    faults = faulty.window.faults
    faulty.window.files.take(None)
    assert faulty.banner and "missing-alias-annotations" in faults.text.text()
    faulty.press("Esc", "Esc")
    assert faults.isVisible() and not faulty.banner
    faulty.click(faults.switch)
    faulty.wait()
    assert not faults.isVisible() and not faulty.work.request.faults


def test_hunting_finds_inputs_that_every_run_can_then_use(worker_in_process, user, tmp_path):
    before, after = program(tmp_path, "before", "return x.abs() + 1"), program(tmp_path, "after", "return x + 1")
    user.window.files.open(Request((before, after)))
    user.press("Ctrl+B")
    user.wait()
    assert "no step is to blame" in user.read("blame")
    user.click_link("blame", "Hunt")
    user.wait()
    assert "With random values (seed 1)" in user.read("blame") and "Reduce" in user.read("blame")
    user.click_link("blame", "Use these inputs")
    user.wait()
    user.press("F5")
    user.wait()
    assert "Different" in user.read("compare") and "random values (seed 1), made from" in user.read("compare")


def test_a_step_between_two_files_is_saved_as_a_script_and_left_out(worker_in_process, user, tmp_path, monkeypatch):
    bodies = "return (x + x).sin().square()", "return (x * 3).sin().pow(2)"
    user.window.files.open(Request(tuple(program(tmp_path, *each) for each in zip("ab", bodies, strict=True))))
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *given: (str(tmp_path / "bug"), given[3].split(";;")[1]))
    user.press("Ctrl+B")
    user.wait()
    user.click_link("blame", "Reduce")
    user.wait()
    assert "aten.mul(x, 3)" in (tmp_path / "bug.py").read_text() and "sin" not in (tmp_path / "bug.py").read_text()
    user.click_link("blame", "Leave it out")
    user.wait()
    assert "no step is to blame" in user.read("blame") and len(user.work.journal.steps) == 2


def test_the_reproducer_is_saved_and_fails_again_when_opened(faulty, tmp_path, monkeypatch):
    path = tmp_path / "small.recording"
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(path), ""))
    faulty.press("Ctrl+B")
    faulty.wait()
    size = len(faulty.work.program.graph.block.nodes)
    faulty.click_link("blame", "Reduce")
    faulty.wait()
    assert "Reduced" in faulty.banner
    faulty.click(faulty.window.banner.offer)
    faulty.wait()
    assert faulty.work.path == path and len(faulty.work.program.graph.block.nodes) < size
    faulty.press("Ctrl+B")
    faulty.wait()
    assert blamed(faulty.session).pass_name == "dce"


def test_the_tolerance_the_calls_and_the_engine_are_set_beside_the_verdict(faulty):
    faulty.press("F5")
    faulty.wait()
    faulty.click_link("compare", "Change")
    dialog = QApplication.activePopupWidget()
    faulty.type("much")
    faulty.press("Return")
    assert "must be a number" in dialog.problem.text() and faulty.work.request.tolerance is None
    faulty.press("Ctrl+A")
    faulty.type("10")
    faulty.press("Tab", "Up", "Tab", "Down", "Tab", "Return")
    faulty.wait()
    page = faulty.read("compare")
    assert "Same" in page and "2 calls, qnnpack, tolerance 10" in page and "of call 2" in page


def test_coverage_names_a_branch_that_never_ran(worker_in_process, user, tmp_path):
    user.open(program(tmp_path, "branch", "y = x * 2\nif bool(x.sum() < 0):\n    x = x.neg()\nreturn x"))
    user.press("F5")
    user.wait()
    assert "Never ran: the then branch of the If at branch.py:3" in user.read("compare")


def test_a_kernel_that_raises_is_pointed_at(worker_in_process, user, tmp_path):
    before, after = program(tmp_path, "before", "return x.sin()"), program(tmp_path, "after", "return x.view(3).sin()")
    user.window.files.open(Request((before, after)))
    user.press("Ctrl+B")
    user.wait()
    assert "Broken" in user.read("blame") and (user.position, user.selected.kind) == (1, "aten::view")

    user.open(after)
    steps = list(user.work.journal.steps)
    user.press("F5")
    user.wait()
    user.click_link("compare", "Show the node")
    assert user.selected.kind == "aten::view" and user.work.journal.steps == steps


def test_a_cancelled_run_keeps_the_timeline_and_points_at_its_node(user, tmp_path):
    body = "y = x + 1\nfor i in range(100000):\n    x = torch.mm(x, x)\nreturn x"
    user.open(program(tmp_path, "slow", body, x=np.eye(600, dtype=np.float32)), passes=("dce",))
    steps = list(user.work.journal.steps)
    user.press("Ctrl+B")
    user.wait(lambda: user.session.worker.main.running.operator == "aten::mm")
    user.click(user.window.status.cancel)
    assert "was cancelled in aten::mm, at step 0" in user.banner and not checked(user.session)
    user.click(user.window.banner.offer)
    assert user.selected.kind == "aten::mm" and user.work.journal.steps == steps != []
