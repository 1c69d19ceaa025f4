"""What a viewport shows: a program as its steps change it, with a selection, highlights and an overlay."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import islice

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QWidget

from inspector.ir.graph import Site
from inspector.ir.journal import Refusal, Step
from inspector.ir.program import Program
from inspector.layout.cards import main_operator
from inspector.layout.diagram import Diagram
from inspector.layout.frames import carried_by
from inspector.layout.items import Item
from inspector.layout.scene import Rect, around, touching
from inspector.layout.walking import neighbourhood
from inspector.ui.canvas.changes import Marks, StepView
from inspector.ui.canvas.focus import Focus
from inspector.ui.canvas.look import Look
from inspector.ui.canvas.marked import Marked
from inspector.ui.canvas.motion import Motion
from inspector.ui.canvas.painting import READABLE_ZOOM
from inspector.ui.canvas.pointer import PointerViewport
from inspector.ui.widgets.theme import Theme
from inspector.workspace.overlays.overlay import EdgeLabel, Overlay

_TOGETHER = 0.62
"""The selection and the step are shown together only at a zoom above this."""
_PATIENCE_MS = 400
"""An overlay that is out of date fades after this long. Sooner, and every step would flicker."""
_ITEMS_AT_ONCE = 300


class Stage(PointerViewport):
    """Keeps a diagram arranged, and finds in each new scene what is marked by site."""

    selected = Signal(object)
    """The user chose a node or a value, given by its site, or nothing. `select` does not emit it."""
    focus_changed = Signal(object)
    arranged = Signal()

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.diagram: Diagram | None = None
        self.follow_step = True
        """The view goes to each step. Otherwise the selected node keeps its pixel."""
        self.shows_ghosts = True
        self.focus = Focus.ALL
        self.selection: Site | None = None
        self._box: Hashable | None = None
        """The key of what was clicked, which may be a box or a pill that no site names."""
        self._marked = Marked()
        self.step: Step | None = None
        """The one that is marked."""
        self._step: StepView | None = None
        self._fading = QTimer(self, singleShot=True, interval=_PATIENCE_MS)
        self._fading.timeout.connect(self._fade)
        self._unvisited: Iterator[Item] = iter(())
        self._idle = QTimer(self)
        self._idle.timeout.connect(self._visit_some)

    # What is shown

    def show_diagram(self, diagram: Diagram | None) -> None:
        self._idle.stop()
        self.diagram, self.scene = diagram, diagram.scene if diagram else None
        self.look = Look(diagram.program if diagram else Program(), self.look.theme, names_all=self.look.names_all)
        self.selection = self._box = self.step = self._step = None
        self._marked = Marked()
        self.alone, self.margin_names = None, []
        self._place_crumbs()
        self.set_focus(Focus.ALL)
        self._first_view()
        self._repaint_minimap()

    def forget_steps(self) -> None:
        """The program is as loaded, and the ids that steps made will be given out again."""
        self.look.set_overlay(None)
        self.look.set_labels({})
        self._marked.highlights, self._marked.refusals = [], {}
        if self.diagram:
            self.look.place_overlay(self.diagram)
            self.set_pins(filter(self.diagram.item_at, self.pins))

    def show_change(
        self, steps: Sequence[Step], step: Step | None, view: Callable[[Diagram, Step], StepView] = StepView
    ) -> None:
        """Call it after the journal has moved, with the steps that were applied or reverted, and the one on show."""
        diagram = self.diagram
        if diagram is None:
            return
        self.settle()
        self._idle.stop()
        diagram.follow(steps)
        self._follow_pins(steps)
        self.step, self._step = step, view(diagram, step) if step else None
        diagram.folding.revealed = set()
        follows = self.follow_step or self.focus is Focus.STEP
        if self._step and follows:
            self._leave_box_for(self._step.subjects())
            diagram.folding.revealed = self._step.to_reveal()
        motion = self._arrange()
        self._hold(motion, self.look.selected)
        area, old, bounds = self._step_area() if follows else None, motion.old.bounds, diagram.scene.bounds
        if area and self.camera.spans(old) and not self.camera.spans(motion.unshifted(bounds)):
            # A graph that was in view from side to side stays so, even if its branches have changed sides.
            across = min(area[0], bounds[0]), area[1], max(area[2], bounds[2]), area[3]
            area = across if self.camera.zoom_to_fit(across) > 0.9 * self.camera.zoom else area
        self._move(motion, area)

    def reveal_step(self) -> None:
        """Go back to the step's marks, wherever the view has gone since."""
        if self.diagram and self._step:
            self._leave_box_for(self._step.subjects())
            self.diagram.folding.revealed = self._step.to_reveal()
            self._rearrange(self.look.selected)
            if self.camera.zoom < READABLE_ZOOM:
                self.reset_zoom()
            self._move(None, self._with_step(self._area(self.look.selected), or_only_step=True))

    def set_overlay(self, overlay: Overlay | None, pending: bool = False) -> None:
        """A pending overlay is out of date, and fades if the new one is slow to come."""
        is_new = overlay is not self.look.overlay
        self.look.set_overlay(overlay, pending and self.look.pending)
        if not pending:
            self._fading.stop()
        elif not self._fading.isActive():
            self._fading.start()
        if self.diagram and is_new:
            self.look.place_overlay(self.diagram)
            self._measure()
        self._repaint_all()

    def expect_overlay(self) -> None:
        """A closed box takes its colour from its contents. Make those meanwhile, or the first frame would stall."""
        if self.diagram:
            self._unvisited = self.diagram.root.walk()
            self._idle.start()

    def _visit_some(self) -> None:
        if not list(islice(self._unvisited, _ITEMS_AT_ONCE)):
            self._idle.stop()

    def _fade(self) -> None:
        self.look.pending = True
        self._repaint_all()

    def set_refusals(self, refusals: Mapping[int, list[Refusal]]) -> None:
        """Tag the nodes, given by id, that a pass looked at and left alone."""
        if refusals != self._marked.refusals:
            self._marked.refusals = refusals
            self._mark()

    def name_all_values(self, names_all: bool) -> None:
        self.look.names_all = names_all
        self.update()

    def set_edge_labels(self, labels: dict[Site, EdgeLabel]) -> None:
        self.look.set_labels(labels)
        self._measure()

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
        has_left = item is not None and self._leave_box_for([item])
        # One of PyTorch's own layers stands for its operator, and need not open to show it.
        boxes = self.diagram.boxes_around(item) if item else []
        item = next((box for box in boxes[::-1] if box.is_library and main_operator(box) is item), item)
        hidden = self.diagram.closed_around([item]) if item else set()
        self.diagram.folding.chosen.update(dict.fromkeys(hidden, True))
        motion = self._arrange() if hidden or has_left or self.focus is Focus.NEIGHBOURHOOD else None
        self._mark()
        if motion:
            self._hold(motion, self.look.selected)
        if item and self.camera.zoom < READABLE_ZOOM:
            self.reset_zoom()
        if item or motion:
            self._move(motion, self._with_step(self._area(self.look.selected)) if item else None)

    def reveal_selection(self) -> None:
        """Go back to the selection, if it is out of sight."""
        scene, index, site = self.scene, self.look.selected, self.selection
        if (
            scene
            and site
            and not (index and len(touching(scene.rects[[index]], self.camera.clear_window(scene.bounds))))
        ):
            self.selection = None
            self.select(site)

    def pick(self, index: int | None) -> None:
        """Select something in the scene, as a click does. A module that is no longer a call goes by its main node."""
        item = self.scene.item(index) if self.scene and index else None
        stand_in = item if item is None or item.site else main_operator(item)
        site = item.outputs[0] if item and item.is_parameter else stand_in.site if stand_in else None
        self.selection, self._box = site, item.key if item else None
        if self.focus is Focus.NEIGHBOURHOOD and item:
            self._rearrange(index)
        else:
            self._mark()
            self._goal = self._area(index)
        self.selected.emit(self.selection)

    def pick_wire(self, wire: int) -> None:
        """Select the value on a wire, as a click does."""
        assert self.scene
        self.selection, self._box = carried_by(self.look.program, self.scene.wires[wire].value), None
        self._mark()
        self.selected.emit(self.selection)

    @property
    def selected_box(self) -> Item | None:
        """The box that was clicked, unlike one that only hides the selected node."""
        item = self.scene.item(self.look.selected) if self.scene and self.look.selected else None
        return item if item and item.children and self._box is not None else None

    def highlight(self, sites: Iterable[Site]) -> None:
        """Ring some nodes and the wires between them, such as the chain behind an answer."""
        self._marked.highlights = list(sites)
        self._mark()

    @property
    def pins(self) -> list[Site]:
        return self._marked.pins

    def toggle_pin(self, site: Site | None = None) -> None:
        """Pin a node, by default the selected one, so that it stays ringed from step to step."""
        if site := site or self.selection:
            self.set_pins([pin for pin in self.pins if pin != site] if site in self.pins else [*self.pins, site])

    def set_pins(self, sites: Iterable[Site]) -> None:
        self._marked.pins = list(sites)
        self._mark()

    def set_breakpoints(self, sites: list[Site], kinds: frozenset[str]) -> None:
        if (sites, kinds) != (self._marked.stops, self.look.stop_kinds):
            self._marked.stops, self.look.stop_kinds = sites, kinds
            self._mark()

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
        self.scene, self.alone = diagram.scene, diagram.box_alone()
        self._place_crumbs()
        self.look.hovered, self.look.hovered_wires, self.breadcrumbs.crumbs, self.margin_names = None, set(), [], []
        self.look.marks = self._step.marks(self.shows_ghosts) if self._step else Marks()
        self.look.place_overlay(diagram)
        self._mark()
        self.arranged.emit()
        return Motion(old, diagram.scene)

    def _place_crumbs(self) -> None:
        """A plain function has no modules to name, and its graph gets the room."""
        diagram = self.diagram
        has_modules = diagram is not None and (diagram.program.root or any(it.scope for it in diagram.root.children))
        self.camera.top = self.breadcrumbs.HEIGHT if has_modules or self.alone else 0

    def _leave_box_for(self, items: Sequence[Item]) -> bool:
        """If one box is shown alone and none of these is in it, go back to the whole graph."""
        diagram = self.diagram
        box = diagram.box_alone() if diagram else None
        if diagram and box and items and all(box not in (it, *diagram.boxes_around(it)) for it in items[:100]):
            diagram.alone = None
            return True
        return False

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
        self._marked.place(look, diagram, self.selection)
        self.setAccessibleDescription(_spoken(scene.item(index), scene.drawings[index].card.title) if index else "")
        self._repaint_all()

    def _follow_pins(self, steps: Sequence[Step]) -> None:
        assert self.diagram
        self._marked.pins = [self.diagram.renamed(pin, steps) for pin in self.pins]
        if self.selection:
            self.selection = self.diagram.renamed(self.selection, steps)

    def _hold(self, motion: Motion, preferred: int | None) -> None:
        motion.hold_something(self.camera.window, preferred, even_unseen=not self.follow_step)

    def _step_area(self) -> Rect | None:
        return self.look.marks.area(self.scene, self.height() / self.camera.zoom / 2) if self.scene else None

    def _with_step(self, rect: Rect | None, or_only_step: bool = False) -> Rect | None:
        """Around a rectangle and the step's marks too, if both can be in view."""
        step = self._step_area()
        both = around([each for each in (rect, step) if each])
        if both and self.camera.zoom_to_fit(both, self.camera.gutter) > _TOGETHER:
            return both
        return (step or rect) if or_only_step else rect

    def _area(self, index: int | None) -> Rect | None:
        return self.scene.rect(index) if self.scene and index else None


def _spoken(item: Item, title: str) -> str:
    return f"{title} in {'.'.join(item.scope)}" if item.scope else title
