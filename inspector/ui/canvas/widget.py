"""The canvas: a program's graph, with a selection, a step's marks and an overlay on it."""

from collections.abc import Hashable, Iterable, Sequence

from PySide6.QtCore import Signal
from PySide6.QtGui import QContextMenuEvent, QKeyEvent
from PySide6.QtWidgets import QWidget

from inspector.ir.graph import Site
from inspector.ir.journal import Step
from inspector.ir.program import Program
from inspector.layout.cards import main_operator
from inspector.layout.diagram import Diagram
from inspector.layout.folding import Folding
from inspector.layout.items import Item
from inspector.layout.scene import Rect, Scene, touching
from inspector.layout.walking import neighbourhood, sibling, step_along
from inspector.ui.canvas import controls
from inspector.ui.canvas.changes import Marks, StepView
from inspector.ui.canvas.focus import Focus
from inspector.ui.canvas.look import Look
from inspector.ui.canvas.motion import Motion
from inspector.ui.canvas.painting import READABLE_ZOOM
from inspector.ui.canvas.viewport import Viewport
from inspector.ui.widgets.theme import Theme
from inspector.workspace.overlays.overlay import EdgeLabel, Overlay


class Canvas(Viewport):
    selected = Signal(object)
    """The user chose a node, given by its site, or nothing. `select` does not emit it."""
    menu_opening = Signal(object)
    """A context menu is about to show for the selection, and more actions may be added to it."""
    focus_changed = Signal(object)

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.diagram: Diagram | None = None
        self.follow_step = True
        """The view goes to each step. Otherwise the selected node keeps its pixel."""
        self.focus = Focus.ALL
        self.selection: Site | None = None
        self.pins: list[Site] = []
        self._box: Hashable | None = None
        """The key of what was clicked, which may be a box or a pill that no site names."""
        self._highlights: list[Site] = []
        self._stops: list[Site] = []
        self._step: StepView | None = None
        self.setAccessibleName("Graph")
        self.picked.connect(self.pick)
        self.toggled.connect(self.toggle)

    # What is shown

    def show_program(self, program: Program | None) -> None:
        self.show_diagram(Diagram(program) if program else None)

    def show_diagram(self, diagram: Diagram | None) -> None:
        self.diagram, self.scene = diagram, diagram.scene if diagram else None
        self.look = Look(diagram.program if diagram else Program(), self.look.theme)
        self.selection = self._box = self._step = None
        self.pins, self._highlights, self._stops = [], [], []
        self.set_focus(Focus.ALL)
        self._first_view()
        self._repaint_minimap()

    def forget_steps(self) -> None:
        """The program is as loaded, and the ids that steps made will be given out again."""
        self.look.set_overlay(None)
        self.look.set_labels({})
        self._highlights = []
        if self.diagram:
            self.look.place_links(self.diagram)
            self.set_pins(filter(self.diagram.item_at, self.pins))

    def show_change(self, steps: Sequence[Step], step: Step | None) -> None:
        """Call it after the journal has moved, with the steps that were applied or reverted, and the one on show."""
        if self.diagram is None:
            return
        self.settle()
        self.diagram.follow(steps)
        self._follow_pins(steps)
        self._step = StepView(self.diagram, step) if step else None
        self.diagram.folding.revealed = set()
        if self._step and (self.follow_step or self.focus is Focus.STEP):
            self.diagram.folding.revealed = self._step.to_reveal()
        motion = self._arrange()
        self._hold(motion, self.look.selected)
        self._move(motion, self._step_area() if self.follow_step or self.focus is Focus.STEP else None)

    def set_overlay(self, overlay: Overlay | None, pending: bool = False) -> None:
        """A pending overlay is out of date, and is dimmed until the new one comes."""
        is_new = overlay is not self.look.overlay
        self.look.set_overlay(overlay, pending)
        if self.diagram and is_new:
            self.look.place_links(self.diagram)
        self._repaint_all()

    def set_edge_labels(self, labels: dict[Site, EdgeLabel]) -> None:
        self.look.set_labels(labels)
        self.update()

    def set_theme(self, theme: Theme) -> None:
        self.look.theme = theme
        self._repaint_minimap()

    def set_focus(self, focus: Focus) -> None:
        """Show only the neighbourhood of the selection, only what the step touched, or all."""
        if focus is self.focus:
            return
        self.focus = focus
        if self.diagram:
            self.settle()
            motion = self._arrange()
            self._hold(motion, self.look.selected)
            self._move(motion, self.diagram.scene.bounds if self.diagram.only else self._area(self.look.selected))
        self.focus_changed.emit(focus)

    # Selection and highlights

    def select(self, site: Site | None, reveal: bool = True) -> None:
        """A site that is drawn inside another node selects that. To reveal it, boxes open and the view moves."""
        if site != self.selection:
            self.selection, self._box = site, None
        elif self._box is not None:
            return
        if self.diagram is None:
            return
        item = self.diagram.item_at(site) if site and reveal else None
        hidden = self.diagram.closed_around([item]) if item else set()
        self.diagram.folding.chosen.update(dict.fromkeys(hidden, True))
        motion = self._arrange() if hidden or self.focus is Focus.NEIGHBOURHOOD else None
        self._mark()
        if motion:
            self._hold(motion, self.look.selected)
        if item and self.camera.zoom < READABLE_ZOOM:
            self.reset_zoom()
        if item or motion:
            self._move(motion, self._area(self.look.selected) if item else None)

    def pick(self, index: int | None) -> None:
        """Select something in the scene, as a click does. A module that is no longer a call goes by its main node."""
        item = self.scene.item(index) if self.scene and index else None
        stand_in = item if item is None or item.site else main_operator(item)
        self.selection, self._box = stand_in.site if stand_in else None, item.key if item else None
        if self.focus is Focus.NEIGHBOURHOOD and item:
            self._rearrange(index)
        else:
            self._mark()
        self.selected.emit(self.selection)

    def highlight(self, sites: Iterable[Site]) -> None:
        """Ring some nodes and the wires between them, such as the chain behind an answer."""
        self._highlights = list(sites)
        self._mark()

    def toggle_pin(self, site: Site | None = None) -> None:
        """Pin a node, by default the selected one, so that it stays ringed from step to step."""
        if site := site or self.selection:
            self.set_pins([pin for pin in self.pins if pin != site] if site in self.pins else [*self.pins, site])

    def set_pins(self, sites: Iterable[Site]) -> None:
        self.pins = list(sites)
        self._mark()

    def set_breakpoints(self, sites: list[Site], kinds: frozenset[str]) -> None:
        if (sites, kinds) != (self._stops, self.look.stop_kinds):
            self._stops, self.look.stop_kinds = sites, kinds
            self._mark()

    def go_to_producer(self) -> None:
        self._walk(step_along(self.scene, self.look.selected, down=False) if self.scene else None)

    def go_to_user(self) -> None:
        self._walk(step_along(self.scene, self.look.selected, down=True) if self.scene else None)

    def go_sideways(self, to_right: bool) -> None:
        self._walk(sibling(self.scene, self.look.selected, to_right) if self.scene and self.look.selected else None)

    def _walk(self, index: int | None) -> None:
        if index:
            self.pick(index)
            self._move(None, self._area(self.look.selected))

    # Boxes

    def toggle(self, index: int | None = None) -> None:
        """Open or close a box, by default the selected one. For a card inside a box, that box closes."""
        chosen = index or self.look.selected
        if self.diagram is None or chosen is None:
            return
        scene = self.diagram.scene
        candidates = [chosen, *scene.around(chosen)] if index is None or scene.is_box[chosen] else [chosen]
        if box := next((each for each in candidates if scene.item(each).is_foldable), None):
            self.diagram.folding.choose(scene.item(box), not scene.is_box[box])
            self._rearrange(box)

    def open_all(self) -> None:
        self.set_folding(Folding(everything=True))

    def close_all(self) -> None:
        self.set_folding(Folding(depth=0))

    def reset_boxes(self) -> None:
        if self.diagram:
            self.set_folding(Folding.at_first(self.diagram.root))

    def set_folding(self, folding: Folding) -> None:
        if self.diagram:
            self.diagram.folding = folding
            self._rearrange(self.look.selected)

    # Keeping the picture up to date

    def _rearrange(self, held: int | None) -> None:
        assert self.scene
        self.settle()
        key = self.scene.item(held).key if held else None
        motion = self._arrange()
        held = self.scene.by_key.get(key)
        self._hold(motion, held)
        self._move(motion, (*self.scene.anchor(held), *self.scene.anchor(held)) if held else None)

    def _arrange(self) -> Motion:
        diagram, old = self.diagram, self.scene
        assert diagram and old
        diagram.only = None
        diagram.arrange()
        centres = self._centres(diagram)
        if centres:
            diagram.only = neighbourhood(diagram.scene, centres, 2 if self.focus is Focus.NEIGHBOURHOOD else 1)
            diagram.arrange()
        self.scene, self.look.hovered, self.breadcrumbs.crumbs = diagram.scene, None, []
        self.look.marks = self._step.marks() if self._step else Marks()
        self.look.place_links(diagram)
        self._mark()
        return Motion(old, diagram.scene)

    def _centres(self, diagram: Diagram) -> list[int]:
        found: list[int | None] = []
        if self.focus is Focus.NEIGHBOURHOOD:
            found = [self._selected_index(diagram)]
        elif self.focus is Focus.STEP and self._step:
            found = [diagram.index_of(item) for item in self._step.subjects()]
        return [index for index in found if index]

    def _selected_index(self, diagram: Diagram) -> int | None:
        return diagram.scene.by_key.get(self._box) or (self.selection and diagram.locate(self.selection)) or None

    def _mark(self) -> None:
        """Find the selection, the highlights and the pins in the present scene."""
        diagram, look = self.diagram, self.look
        if diagram is None:
            return
        scene = diagram.scene
        look.selected = index = self._selected_index(diagram)
        edges = [*scene.edges_into(index), *scene.edges_from(index)] if index and not scene.is_box[index] else []
        look.selected_wires = {wire for edge in edges for wire in edge.wires}
        look.highlighted = set(filter(None, map(diagram.locate, self._highlights)))
        between = [edge for each in look.highlighted for edge in scene.edges_into(each)]
        look.highlighted_wires = {wire for edge in between if edge.source in look.highlighted for wire in edge.wires}
        look.pinned = set(filter(None, map(diagram.locate, self.pins)))
        look.stops = set(filter(None, map(diagram.locate, self._stops)))
        self.setAccessibleDescription(_spoken(scene.item(index), scene.drawings[index].card.title) if index else "")
        self._repaint_all()

    def _follow_pins(self, steps: Sequence[Step]) -> None:
        assert self.diagram
        self.pins = [self.diagram.renamed(pin, steps) for pin in self.pins]
        if self.selection:
            self.selection = self.diagram.renamed(self.selection, steps)

    def _hold(self, motion: Motion, preferred: int | None) -> None:
        """Keep one thing on its pixel: the preferred one, else the first card in view that is still there."""
        if preferred and (not self.follow_step or self._was_in_view(motion, preferred)) and motion.hold(preferred):
            return
        old = motion.old
        visible = touching(old.rects, self.camera.window)[:400].tolist()
        for index in sorted(
            visible, key=lambda index: (old.is_box[index], abs(old.rects[index, 1] - self.camera.window[1]))
        ):
            if (found := motion.new.by_key.get(old.item(index).key)) and motion.hold(found):
                return

    def _was_in_view(self, motion: Motion, index: int) -> bool:
        origin = motion.origin(index)
        return origin is not None and bool(len(touching(motion.old.rects[[origin]], self.camera.window)))

    def _area(self, index: int | None) -> Rect | None:
        return self.scene.rect(index) if self.scene and index else None

    def _step_area(self) -> Rect | None:
        """Around the step's marks, or as many as are near the first."""
        scene, marks = self.scene, self.look.marks
        assert isinstance(scene, Scene)
        rects = [rect for ghost in marks.ghosts for rect in (scene.rect(ghost.beside), ghost.rect)]
        rects += [scene.rect(index) for index in list(marks.changes)[:50]]
        near = [rect for rect in rects if abs(rect[1] - rects[0][1]) < self.height() / self.camera.zoom / 2]
        left, top, right, bottom = zip(*near, strict=True) if near else ((),) * 4
        return (min(left), min(top), max(right), max(bottom)) if near else None

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not controls.press(self, event):
            super().keyPressEvent(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if self.scene:
            controls.show_menu(self, event)


def _spoken(item: Item, title: str) -> str:
    return f"{title} in {'.'.join(item.scope)}" if item.scope else title
