"""The overlays, the reasons behind their colours, and the Problems and Storage panels."""

import pytest

from inspector.debug.verdicts import Verdict
from inspector.formats.inputs import InputSpec, parse_devices
from inspector.workspace.engine.examples import example_named
from tests.ui.loopback import Loopback

pytestmark = pytest.mark.usefixtures("worker_in_process")


def badges(user):
    overlay = user.window.workbench.graph.canvas.look.overlay
    names = {site: user.work.program.values[site[-1]].name.partition(".")[0] for site in overlay.marks}
    return {names[site]: mark.badge for site, mark in overlay.marks.items()}


def ringed(user):
    canvas = user.window.workbench.graph.canvas
    return {canvas.scene.drawings[index].card.title for index in canvas.look.highlighted}


def select(user, text):
    user.session.show_panel("ir")
    user.look()
    user.click_line("ir", text)
    user.wait()


def test_devices_are_coloured_and_follow_the_inputs(user):
    user.open(example_named("devices").path, passes=("dce",))
    user.press("Alt+1")
    user.wait()
    assert user.window.toolbar.overlay.currentText() == "Device"
    assert (badges(user)["x"], badges(user)["hidden"], badges(user)["previous"]) == ("cpu", "cuda", "cpu | cuda")
    assert "cuda → cpu" in user.window.workbench.graph.canvas.look.overlay.flags.values()

    user.session.set_inputs(InputSpec(devices=parse_devices("meta,cpu,?,?")))
    user.wait()
    assert badges(user)["x"] == "meta"
    user.press("Alt+0")
    user.wait()
    assert user.window.workbench.graph.canvas.look.overlay is None


def test_closed_boxes_are_made_ready_while_an_overlay_is_awaited(user, monkeypatch):
    def unmade(item):
        return sum(map(unmade, item.children)) if item.has_contents else 1

    user.open(example_named("conv-bn").path, passes=("dce",))
    canvas = user.window.workbench.graph.canvas
    assert unmade(canvas.diagram.root)
    monkeypatch.setattr(Loopback, "write", lambda self, frame: None)
    user.press("Alt+1")
    user.wait(lambda: not unmade(canvas.diagram.root))
    assert canvas.look.overlay is None


def test_why_a_write_is_alive_rings_its_chain(user):
    user.open(example_named("views").path, overlay="alias")
    assert badges(user)["top"] == badges(user)["y"] != badges(user)["scratch"]
    select(user, "aten::add_")
    user.click_link("selection", "why?", after="alive")
    assert "is returned" in user.read("selection")
    assert {"add_", "flatten", "mul"} <= ringed(user)
    user.click_link("selection", "hide")
    assert not ringed(user)


def test_overlap_is_measured_against_the_selection(user):
    user.open(example_named("views").path, overlay="overlap")
    select(user, "%top")
    assert (badges(user)["top"], badges(user)["bottom"]) == ("full", "partial") and "scratch" not in badges(user)
    user.session.show_panel("storage")
    user.look()
    user.wait()
    assert "storage of 80 bytes" in user.read("storage") and "%bottom" in user.read("storage")


def test_a_conflict_is_a_problem_that_leads_to_its_node(user, tmp_path):
    (path := tmp_path / "mixed.py").write_text("def forward(x: Tensor):\n    return x.cuda() * x\n")
    user.open(path, inputs=InputSpec(shapes=((2, 2),), devices=parse_devices("cpu")))
    user.session.show_panel("problems")
    user.look()
    assert "1 error" in user.read("problems")
    user.click_link("problems", "mul")
    assert user.selected.kind == "aten::mul"


def test_changing_the_overlay_keeps_the_results(classifier):
    classifier.press("F5", "Alt+2")
    classifier.wait()
    assert classifier.session.results.comparison.answer.comparison.verdict is Verdict.SAME
    assert classifier.session.results.insight.answer.was_run
