"""What is drawn on the graph, in the window: edges, bars, structure, ghosts, two panes and slides."""

import itertools
import os
import random
from xml.etree import ElementTree

import pytest
from PySide6.QtCore import QPoint, QPointF
from PySide6.QtGui import QColor, QImage, QPainter
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog

from inspector.debug.fuzzing.generator import random_source
from inspector.formats.recording.file import Recording, write_recording
from inspector.ir.journal import Journal
from inspector.ir.verifier import verify
from inspector.layout.scene import touching
from inspector.ui.canvas.changes import Change
from inspector.ui.canvas.painting import declined_tag, paint_scene
from inspector.ui.widgets.theme import DARK, LIGHT
from inspector.workspace.engine.examples import example_named
from tests.graph_programs import SCRATCH, SCRATCH_INPUTS, TRAVEL, TRAVEL_INPUTS, named, transformer
from tests.layout.drawings import index_titled, titles
from tests.ui.pixels import in_view

pytestmark = pytest.mark.usefixtures("worker_in_process")


def canvas_of(user):
    canvas = user.window.workbench.graph.canvas
    canvas.settle()
    canvas.repaint()
    return canvas


def open_source(user, tmp_path, source, **fields):
    (path := tmp_path / "program.py").write_text(source)
    user.open(path, **fields)
    return canvas_of(user)


def middle(canvas, rect):
    return in_view(canvas.camera, (rect[0] + rect[2]) / 2, (rect[1] + rect[3]) / 2).toPoint()


def click_card(user, canvas, title):
    user.click(canvas, middle(canvas, canvas.scene.rect(index_titled(canvas.scene, title))))


def is_clear(canvas, rect):
    return canvas.camera.shows(rect, canvas.scene.bounds)


@pytest.fixture
def decoder(user, tmp_path):
    write_recording(Recording(Journal(transformer(6))), tmp_path / "decoder.recording")
    user.open(tmp_path / "decoder.recording")
    return user


def test_an_edge_lights_up_to_all_its_users_and_can_be_selected(user, tmp_path):
    canvas = open_source(user, tmp_path, SCRATCH, passes=("dce",), inputs=SCRATCH_INPUTS)
    scene, (page,) = canvas.scene, named(user.work.program, "page")
    x, y = scene.points(scene.edges_into(index_titled(scene, "t"))[0].wires[-1])[-1]
    at = in_view(canvas.camera, x, y - 8).toPoint()
    QTest.mouseMove(canvas, at + QPoint(1, 0))
    QTest.mouseMove(canvas, at)
    users = {titles(scene)[scene.ends(wire)[1] - 1] for wire in canvas.look.hovered_wires}
    assert users == {"select", "slice", "t"} and "%page" in canvas.tooltip_at(QPointF(at))
    user.click(canvas, at)
    assert user.work.selection.value == page and user.selected.kind == "aten::clone"
    assert canvas.look.selected_wires == canvas.look.hovered_wires


def test_an_input_is_selected_and_explained_as_itself(user, tmp_path):
    canvas = open_source(user, tmp_path, TRAVEL, passes=("dce",), inputs=TRAVEL_INPUTS)
    user.session.select(named(user.work.program, "wrong")[0])
    user.wait()
    user.click_link("selection", "why?", after="device")
    assert {"shift", "moved"} <= {titles(canvas.scene)[index - 1] for index in canvas.look.highlighted}
    user.click_link("selection", "%shift", after="hide")
    user.wait()
    assert titles(canvas.scene)[canvas.look.selected - 1] == "shift"
    assert {answer.subject[:6] for answer in user.session.results.answers.answer.answers} == {"%shift"}


def test_devices_spread_as_the_user_steps(user, tmp_path):
    canvas = open_source(user, tmp_path, TRAVEL, passes=("propagate-device",), inputs=TRAVEL_INPUTS, overlay="device")
    counts = []
    for _ in range(4):
        counts.append(len(canvas.look.overlay.marks))
        user.press("Right")
        user.wait()
    assert counts == [0, 3, 4, 5] and len(canvas.look.placed.at_work) == 1 and canvas.look.placed.deciding_wires


def test_the_bars_cover_no_part_of_a_fitted_graph_or_of_a_step(classifier):
    user = classifier
    user.press("Alt+1", "N")
    user.wait()
    canvas = canvas_of(user)
    (ghost,) = canvas.look.marks.ghosts
    assert canvas.camera.top and canvas.camera.bottom and not canvas.minimap.gutter.isEmpty()
    assert is_clear(canvas, ghost.rect) and is_clear(canvas, canvas.scene.rect(ghost.beside))
    canvas.fit()
    assert is_clear(canvas_of(user), canvas.scene.bounds) and canvas.minimap.gutter.isEmpty()


def test_the_step_stays_in_view_when_a_panel_takes_room(classifier):
    classifier.press("N", "N", "N")
    canvas = canvas_of(classifier)
    (ghost,), height = canvas.look.marks.ghosts, canvas.height()
    classifier.window.resize(1280, 520)
    classifier.shown("ir")
    assert canvas.height() < height / 1.5 and is_clear(canvas, canvas.scene.rect(ghost.beside))


def test_each_fold_reads_as_a_fold(classifier):
    folds = [number for number, step in enumerate(classifier.work.journal.steps, 1) if step.tensors]
    for number in folds:
        classifier.session.seek(number)
        canvas = canvas_of(classifier)
        scene, marks = canvas.scene, canvas.look.marks
        (ghost,), cards = marks.ghosts, scene.rects[~scene.is_box]
        scope = classifier.work.program.nodes[classifier.work.step.subject].origin.scope
        assert marks.changes == {ghost.beside: Change.CHANGED} and ghost.fate == "folded in"
        assert [d.card.title for d in scene.drawings if ".".join(d.item.scope) == scope] in ([], ["rank check"])
        assert not len(touching(cards, ghost.rect)) and not len(touching(scene.segments, ghost.rect))
        assert ghost.tether[-1][0] in scene.rect(ghost.beside)[::2]
        for (x0, y0), (x1, y1) in itertools.pairwise(ghost.tether):
            assert not len(touching(cards, (min(x0, x1) + 0.1, min(y0, y1), max(x0, x1) - 0.1, max(y0, y1))))
    assert len(folds) > 2


def test_a_ghost_is_not_tied_to_a_node_that_it_has_nothing_to_do_with(user, tmp_path):
    source = "def f(x):\n    y = x.relu()\n    unused = torch.ones(3)\n    return y\n"
    (ghost,) = open_source(user, tmp_path, source, passes=("dce",), step=1).look.marks.ghosts
    assert ghost.card.title == "ones" and not ghost.tether


def test_a_declined_node_says_so_and_a_click_says_why(user, tmp_path):
    source = "def f(x):\n    y = x.clone()\n    y[0].add_(1.0)\n    dead = x.neg()\n    return y\n"
    canvas = open_source(user, tmp_path, source, passes=("dce",))
    assert not canvas.look.declined
    user.press("End")
    (index,) = canvas_of(user).look.declined
    assert titles(canvas.scene)[index - 1] == "add_"
    assert "Not rewritten" in canvas.tooltip_at(QPointF(middle(canvas, canvas.scene.rect(index))))
    user.click(canvas, middle(canvas, declined_tag(canvas.scene.rect(index), canvas.look, False)[0]))
    assert user.work.refusal and "writes to" in user.read("step")
    user.session.conceal(True)
    assert not canvas.look.declined


def test_the_tag_of_a_declined_node_leaves_the_names_of_its_ports_readable(user, tmp_path):
    source = "def f(x, w):\n    y = x.clone()\n    y[0].sub_(w)\n    dead = x.neg()\n    return y\n"
    canvas = open_source(user, tmp_path, source, passes=("dce",))
    above = []
    for is_declined in (False, True):
        user.press("End")
        index, scene = titles(canvas.scene).index("sub_") + 1, canvas.scene
        assert scene.drawings[index].card.ports
        canvas.look.declined = {index: []} if is_declined else {}
        left, top, right, _ = scene.rect(index)
        image = QImage(round(right - left) + 120, 14, QImage.Format.Format_RGB32)
        image.fill("white")
        with QPainter(image) as painter:
            paint_scene(painter, scene, canvas.look, (left - 60, top - 17, right + 60, top - 3), 1)
        above.append(image)
    assert above[0] == above[1]


def test_one_attention_block_is_reached_by_keys_and_fits_with_its_words_readable(decoder):
    user, canvas = decoder, canvas_of(decoder)
    assert is_clear(canvas, canvas.scene.bounds) and canvas.camera.zoom >= 0.65
    for title in ("6 × Layer", "Layer"):
        click_card(user, canvas_of(user), title)
        user.press("Z")
    click_card(user, canvas_of(user), "attn")
    user.press("M")
    assert titles(canvas_of(user).scene).count("linear") == 4 and "embedding" not in titles(canvas.scene)
    assert is_clear(canvas, canvas.scene.bounds) and canvas.camera.zoom >= 0.75
    user.click(canvas, canvas.breadcrumbs.crumbs[0][0].center().toPoint())
    assert "embedding" in titles(canvas.scene) and not canvas.alone


def test_digits_collapse_to_a_depth_and_a_name_in_the_overview_leads_to_its_box(decoder):
    user, canvas = decoder, canvas_of(decoder)
    canvas.setFocus()
    user.press("1")
    assert "embedding" not in titles(canvas.scene)
    user.press("3")
    assert titles(canvas.scene).count("Layer") == 6 and "attn" not in titles(canvas.scene)
    user.press("5", "F")
    area, index = next(it for it in canvas_of(user).margin_names if canvas.scene.item(it[1]).name == "layers.3")
    user.click(canvas, area.center().toPoint())
    assert is_clear(canvas, canvas.scene.rect(index)) and canvas.camera.zoom > 0.5


def test_before_and_after_share_their_camera_their_boxes_and_the_selection(classifier):
    user, graph = classifier, classifier.window.workbench.graph
    user.press("N", "B")
    user.wait()
    after, before = canvas_of(user), graph.before.canvas
    marked = {titles(before.scene)[index - 1]: change for index, change in before.look.marks.changes.items()}
    assert marked == {"conv2d": Change.CHANGED, "BatchNorm2d": Change.REMOVED} and not after.look.marks.ghosts
    (conv,) = after.look.marks.changes
    twin = before.scene.by_key[after.scene.item(conv).key]

    def apart():
        return (
            in_view(before.camera, *before.scene.anchor(twin)) - in_view(after.camera, *after.scene.anchor(conv))
        ).manhattanLength()

    assert apart() < 2 and is_clear(before, before.scene.rect(twin))
    for pane in (before, after):
        pane.pan_by(QPointF(12, -30))
        pane.zoom_out()
        assert apart() < 2
    click_card(user, before, "BatchNorm2d")
    assert after.look.selected == conv
    click_card(user, after, "conv2d")
    assert before.look.selected == twin
    after.close_all()
    assert titles(before.scene) == titles(after.scene)
    user.press("End", "Home", "D")
    user.wait()
    assert graph.isVisible() and "BatchNorm2d" in titles(before.scene) and "BatchNorm2d" not in titles(after.scene)
    user.press("Esc", "B")
    assert not before.isVisible()


def test_a_view_and_a_step_are_exported_as_slides_with_their_title(classifier, tmp_path, monkeypatch):
    user = classifier

    def exported(kind, name):
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / name), ""))
        user.window.menus.actions[f"export:{kind}"].trigger()
        user.wait()
        return tmp_path / name

    def words(kind):
        return [text.strip() for text in ElementTree.parse(exported(kind, "slide.svg")).getroot().itertext()]

    user.press("N")
    user.wait()
    assert QImage(str(exported("step", "slide.png"))).size().toTuple() == (1920, 1080)
    canvas_of(user).pan_by(QPointF(0, -100_000))
    assert {user.work.step.title, "batch_norm"} <= set(words("step")) and "output" not in words("step")
    assert "output" in words("view")
    user.press("B")
    user.wait()
    assert {"Before", "After", "BatchNorm2d"} <= set(words("step"))


@pytest.mark.parametrize("theme", [LIGHT, DARK], ids=lambda theme: theme.name)
def test_amber_is_a_warning_and_nothing_else(theme):
    others = [*theme.categories, *theme.families.values(), theme.added, theme.changed, theme.removed, theme.highlight]
    assert all(abs(QColor(color).hue() - QColor(theme.warning).hue()) > 8 for color in others)


def test_under_an_overlay_the_selection_and_a_step_have_no_hue_of_their_own(user, tmp_path):
    canvas = open_source(
        user, tmp_path, "def f(x):\n    x.neg()\n    return x.relu().cos()\n", passes=("dce",), step=1, overlay="alias"
    )
    click_card(user, canvas, "relu")
    user.wait()
    assert canvas.look.marks.ghosts and canvas.look.selected_wires
    image = canvas.grab().toImage()
    colors = {image.pixel(x, y) for x in range(0, image.width(), 2) for y in range(0, image.height(), 2)}
    assert max(max(rgb) - min(rgb) for rgb in (QColor(color).getRgb()[:3] for color in colors)) < 40


def test_the_guilty_step_comes_into_view_wherever_the_user_has_gone(user):
    user.open(example_named("views").path, passes=("dce",), faults=frozenset({"missing-alias-annotations"}))
    user.window.resize(1000, 600)
    user.window.menus.actions["blame"].trigger()
    user.wait()
    canvas = canvas_of(user)
    (ghost,) = canvas.look.marks.ghosts
    assert is_clear(canvas, ghost.rect) and is_clear(canvas, canvas.scene.rect(ghost.beside))
    canvas.zoom_by(3)
    canvas.pan_by(QPointF(5000, -5000))
    assert not is_clear(canvas, ghost.rect)
    user.click_link("blame", f"step {user.position}")
    assert is_clear(canvas_of(user), ghost.rect)


def test_choosing_the_selected_node_again_brings_it_back_into_view(classifier):
    canvas = canvas_of(classifier)
    click_card(classifier, canvas, "conv2d")
    canvas.pan_by(QPointF(0, -5000))
    classifier.session.select(classifier.work.selection.site)
    assert is_clear(canvas_of(classifier), canvas.scene.rect(canvas.look.selected))


@pytest.mark.parametrize("seed", range(int(os.environ.get("GRAPH_SEEDS", "2"))))
def test_random_use_of_two_panes_never_fails(user, tmp_path, seed):
    chance, graph = random.Random(seed), user.window.workbench.graph
    if seed % 2:
        open_source(user, tmp_path, random_source(seed), passes=("propagate-device", "optimize"))
    else:
        user.open(example_named("conv-bn").path, passes=(chance.choice(("mobile", "quantize-dynamic", "freeze")),))
    user.press("B")

    def point():
        pane = chance.choice([it for it in (user.window.workbench.canvas, graph.before.canvas) if it.isVisible()])
        if pane.scene and len(pane.scene.segments):
            spot = chance.choice([*pane.scene.rects.tolist(), *pane.scene.segments.tolist()])
            pane.bring_into_view(spot)
            pane.settle()
            QTest.mouseMove(pane, at := middle(pane, spot))
            pane.tooltip_at(QPointF(at))
            user.click(pane, at)

    def seek():
        user.session.seek(chance.randint(0, len(user.work.journal.steps)))

    def press():
        user.press(chance.choice(["Right", "Left", "B", "D", "Z", "M", "Backspace", "1", "3", "Return", "F", "Alt+2"]))

    for _ in range(40):
        chance.choices((point, seek, press, user.session.toggle_skip), (8, 4, 10, 1))[0]()
        user.window.repaint()
        if graph.is_split:
            verify(graph.before.canvas.diagram.program)
    user.wait()


def test_a_graph_that_is_in_view_from_side_to_side_stays_so_through_its_steps(user, tmp_path):
    user.window.resize(1920, 1080)
    canvas = open_source(
        user, tmp_path, SCRATCH.replace("before + after + other, edge.sum()", "after"), passes=("dce",)
    )
    for _ in user.work.journal.steps:
        user.press("Right")
        assert canvas_of(user).camera.spans(canvas.scene.bounds)
