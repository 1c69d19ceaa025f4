import random

import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QColor, QContextMenuEvent, QWheelEvent
from PySide6.QtWidgets import QApplication, QMenu

from inspector.debug.fuzzing.generator import random_source
from inspector.formats.inputs import InputSpec, parse_devices
from inspector.layout.diagram import Diagram
from inspector.layout.items import Kind
from inspector.ui.canvas.camera import Camera
from inspector.ui.canvas.changes import Change
from inspector.ui.canvas.focus import Focus
from inspector.ui.canvas.tooltips import tooltip
from inspector.ui.canvas.widget import Canvas
from inspector.ui.widgets.theme import DARK, LIGHT
from inspector.workspace.overlays.overlay import EdgeLabel, Link, Mark, Overlay, Swatch, Tone
from tests.layout.drawings import example, index_titled, long_graph, move, titles
from tests.pipelines import journal_of, program_of
from tests.ui.pixels import in_view

LEFT, CONTROL = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ControlModifier


@pytest.fixture
def journal():
    return example()


@pytest.fixture
def canvas(qtbot, journal):
    canvas = Canvas()
    canvas.animated = False
    qtbot.addWidget(canvas)
    canvas.resize(800, 500)
    with qtbot.waitExposed(canvas):
        canvas.show()
    canvas.show_diagram(Diagram(journal.program))
    return canvas


def go(canvas, journal, position):
    canvas.show_change(move(journal, position), journal.step(position) if position else None)


def folds(journal):
    return [number for number, step in enumerate(journal.steps, 1) if step.formula]


def pixel_of(canvas, index):
    """A little inside the top of a card, beside its wire."""
    x, y = canvas.scene.anchor(index)
    return in_view(canvas.camera, x - 12, y + 5).toPoint()


def is_in_view(canvas, index):
    return canvas.rect().contains(pixel_of(canvas, index))


def wheel(canvas, at, angle, modifiers=Qt.KeyboardModifier.NoModifier):
    no_button, phase = Qt.MouseButton.NoButton, Qt.ScrollPhase.NoScrollPhase
    event = QWheelEvent(QPointF(at), QPointF(at), QPoint(), QPoint(0, angle), no_button, modifiers, phase, False)
    QApplication.sendEvent(canvas, event)


def overlay_of(canvas, swatch):
    items = [item for item in canvas.diagram.root.walk() if item.kind is Kind.OPERATOR]
    marks = {wire: Mark(swatch, "mark") for item in items for wire in item.outputs}
    links = [Link(items[0].site, items[-1].site, "writes")] if items else []
    return Overlay("Test", [swatch], marks, dict.fromkeys(list(marks)[:3], "cpu → cuda"), links, "A note.")


def test_the_first_view_is_readable_and_at_the_input(canvas):
    assert canvas.camera.zoom >= 0.65
    assert is_in_view(canvas, 1) and canvas.scene.item(1).kind is Kind.INPUT


def test_a_click_selects_and_a_drag_pans(canvas, qtbot):
    conv = index_titled(canvas.scene, "conv2d")
    canvas.select(canvas.scene.item(conv).site)
    canvas.select(None)
    at = pixel_of(canvas, conv)
    with qtbot.waitSignal(canvas.selected) as signal:
        qtbot.mouseClick(canvas, LEFT, pos=at)
    assert canvas.diagram.program.nodes[signal.args[0][-1]].kind == "aten::conv2d"
    with qtbot.assertNotEmitted(canvas.selected):
        qtbot.mousePress(canvas, LEFT, pos=at)
        qtbot.mouseMove(canvas, at + QPoint(30, -40))
        qtbot.mouseRelease(canvas, LEFT, pos=at + QPoint(30, -40))
    assert pixel_of(canvas, conv) == at + QPoint(30, -40)


def test_zooming_keeps_what_is_under_the_pointer(canvas):
    at, zoom = QPoint(380, 200), canvas.camera.zoom
    before = canvas.camera.to_scene(QPointF(at))
    wheel(canvas, at, 240, CONTROL)
    assert canvas.camera.zoom > zoom and canvas.camera.to_scene(QPointF(at)) == pytest.approx(before)


def test_a_double_click_opens_a_box_in_place(canvas, qtbot):
    norm = index_titled(canvas.scene, "BatchNorm2d")
    canvas.select(canvas.scene.item(norm).site)
    key, at = canvas.scene.item(norm).key, pixel_of(canvas, norm)
    qtbot.mouseDClick(canvas, LEFT, pos=at)
    assert canvas.scene.is_box[canvas.scene.by_key[key]]
    assert pixel_of(canvas, canvas.scene.by_key[key]) == at


def test_keys_walk_the_graph_and_plain_arrows_are_left_alone(canvas, qtbot):
    qtbot.keyClick(canvas, Qt.Key.Key_Down)
    assert canvas.selection is None
    for _ in range(3):
        qtbot.keyClick(canvas, Qt.Key.Key_Down, CONTROL)
    assert titles(canvas.scene)[canvas.look.selected - 1] == "BatchNorm2d"
    qtbot.keyClick(canvas, Qt.Key.Key_Up, CONTROL)
    assert canvas.accessibleDescription().startswith("conv2d in ")


def test_the_minimap_moves_the_view(canvas, qtbot):
    canvas.repaint()
    qtbot.mouseClick(canvas, LEFT, pos=canvas.minimap.area.bottomLeft() + QPoint(canvas.minimap.WIDTH // 2, -1))
    assert is_in_view(canvas, index_titled(canvas.scene, "output"))


def test_a_fold_marks_its_convolution_and_leaves_a_ghost(canvas, journal):
    canvas.close_all()
    go(canvas, journal, folds(journal)[-1])
    marks = canvas.look.marks
    (ghost,) = marks.ghosts
    assert ghost.card.title == "batch_norm" and titles(canvas.scene)[ghost.beside - 1] == "conv2d"
    assert marks.changes[ghost.beside] is Change.CHANGED and is_in_view(canvas, ghost.beside)


def test_without_following_the_selected_node_keeps_its_pixel_through_every_pass(canvas, journal):
    canvas.follow_step = False
    canvas.select(canvas.scene.item(index_titled(canvas.scene, "linear")).site)
    at = pixel_of(canvas, canvas.look.selected)
    for position in (*(run.end for run in journal.passes), 3, 0):
        go(canvas, journal, position)
        assert titles(canvas.scene)[canvas.look.selected - 1] == "linear"
        assert (pixel_of(canvas, canvas.look.selected) - at).manhattanLength() <= 1


def test_a_pin_lasts_through_inlining_and_back(canvas, journal):
    site = canvas.scene.item(index_titled(canvas.scene, "conv2d")).site
    canvas.toggle_pin(site)
    go(canvas, journal, len(journal.steps))
    assert [titles(canvas.scene)[index - 1] for index in canvas.look.pinned] == ["conv2d"]
    go(canvas, journal, 0)
    assert canvas.pins == [site]


def test_selecting_a_constant_selects_its_host(canvas, journal):
    go(canvas, journal, len(journal.steps))
    conv = next(node for node in journal.program.graph.walk() if node.kind == "aten::conv2d")
    canvas.select((conv.argument("weight").node.id,))
    assert canvas.scene.item(canvas.look.selected).node is conv


def test_focus_shows_only_what_the_step_touched(canvas, journal):
    go(canvas, journal, folds(journal)[0])
    count = len(canvas.scene.drawings)
    canvas.set_focus(Focus.STEP)
    assert len(canvas.scene.drawings) < count and titles(canvas.scene).count("conv2d") <= 2 and canvas.look.marks.ghosts
    canvas.set_focus(Focus.ALL)
    assert len(canvas.scene.drawings) == count


@pytest.mark.parametrize("theme", [LIGHT, DARK], ids=lambda theme: theme.name)
def test_an_overlay_colours_a_closed_box_by_its_contents(canvas, theme):
    canvas.set_theme(theme)
    canvas.close_all()
    box = next(index for index, d in enumerate(canvas.scene.drawings) if index and d.item.children and not d.inside)
    canvas.set_overlay(overlay_of(canvas, Swatch("second", Tone.CATEGORY, 1)))
    painted = canvas.grab().toImage().pixelColor(pixel_of(canvas, box))
    assert abs(painted.hue() - QColor(theme.categories[1]).hue()) < 8


def test_a_tooltip_escapes_what_comes_from_the_file(canvas):
    text = 'graph(%x : Tensor):\n  %s : str = prim::Constant[value="<img src=a>"]()\n  %y : Tensor = my::op(%x, %s)\n  return (%y)'  # noqa: E501
    canvas.show_diagram(Diagram(program_of(text)))
    words = tooltip(canvas.scene.item(index_titled(canvas.scene, "my::op")), canvas.look)
    assert "&lt;img src=a&gt;" in words and "<img" not in words


def test_the_context_menu_acts_on_what_is_under_the_pointer(canvas):
    at = pixel_of(canvas, 1)
    QApplication.sendEvent(canvas, QContextMenuEvent(QContextMenuEvent.Reason.Mouse, at, canvas.mapToGlobal(at)))
    menu = canvas.findChild(QMenu)
    next(action for action in menu.actions() if action.text() == "Pin").trigger()
    menu.close()
    assert canvas.look.pinned == {1}


def test_a_long_graph_shows_at_every_zoom(canvas):
    canvas.show_diagram(Diagram(long_graph(3000)))
    canvas.fit()
    while canvas.camera.zoom < 3:
        image = canvas.grab().toImage()
        assert len({image.pixel(x, y) for x in range(370, 430) for y in range(200, 300, 3)}) > 1
        canvas.zoom_by(3)


@pytest.mark.parametrize("seed", range(4))
def test_random_use_never_fails(canvas, journal, qtbot, seed):
    chance = random.Random(seed)
    if seed % 2:
        journal = journal_of(random_source(seed), "optimize")
        canvas.show_diagram(Diagram(journal.program))
    canvas.animated = True

    def somewhere():
        return QPoint(chance.randrange(250, 550), chance.randrange(500))

    def some_site():
        return chance.choice([item.site for item in canvas.diagram.root.walk() if item.site] + [(10**9,), None])

    actions = [
        lambda: go(canvas, journal, chance.randint(0, len(journal.steps))),
        lambda: go(canvas, journal, min(journal.position + 1, len(journal.steps))),
        lambda: qtbot.mouseClick(canvas, LEFT, pos=somewhere()),
        lambda: qtbot.mouseDClick(canvas, LEFT, pos=somewhere()),
        lambda: wheel(canvas, somewhere(), chance.randint(-600, 600), CONTROL),
        lambda: qtbot.keyClick(canvas, chance.choice((Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_Left)), CONTROL),
        lambda: qtbot.keyClick(canvas, chance.choice((Qt.Key.Key_F, Qt.Key.Key_Return, Qt.Key.Key_0))),
        lambda: canvas.select(some_site()),
        lambda: canvas.highlight(filter(None, (some_site() for _ in range(4)))),
        lambda: canvas.set_focus(chance.choice(list(Focus))),
        lambda: canvas.set_overlay(overlay_of(canvas, Swatch("some", chance.choice(list(Tone)), 9)), seed > 1),
        lambda: canvas.set_edge_labels({(id_,): EdgeLabel("2x3", True) for id_ in journal.program.values}),
        lambda: tooltip(canvas.scene.item(chance.randrange(len(canvas.scene.drawings))), canvas.look),
        lambda: chance.choice((canvas.open_all, canvas.close_all, canvas.reset_boxes, canvas.toggle_pin))(),
    ]
    for _ in range(120):
        chance.choice(actions)()
        canvas.repaint()
        assert canvas.scene is canvas.diagram.scene and len(canvas.scene.drawings) > 1


def test_search_finds_nodes_by_their_device(worker_in_process, user, tmp_path):
    path = tmp_path / "moving.py"
    path.write_text("import torch\ndef f(x):\n    return x.relu().cuda().tanh()\n")
    user.open(path, inputs=InputSpec(shapes=((2, 3),), devices=parse_devices("cpu")))
    user.press("Ctrl+F")
    user.type("^cuda 2x3 tanh|relu")
    user.press("Return")
    assert user.selected.kind == "aten::tanh" and len(user.window.toolbar.search.matches) == 1


def test_bringing_a_node_into_view_cuts_off_no_more_than_it_must():
    camera = Camera(x=-400, y=100, width=800, height=400)
    for bounds, left in (((0, 0, 500, 200), -118), ((-900, 0, 500, 200), -208)):
        x, _ = camera.aim((420, 50, 500, 80), bounds)
        assert x - 400 == left
