"""Getting about in a graph: along its edges, and by its structure of boxes."""

from inspector.layout.folding import Folding, handle
from inspector.layout.items import Kind
from inspector.layout.walking import sibling, step_along
from inspector.ui.canvas.stage import Stage


class Navigator(Stage):
    """A stage with the commands that keys, menus and double clicks give."""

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

    def follow_crumb(self, index: int) -> None:
        if index:
            self.pick(index)
        elif self.alone:
            self.show_whole()
        else:
            self.fit()

    # Boxes

    def nearest_box(self, index: int | None = None) -> int | None:
        """The innermost box that is, or holds, something; by default the selection."""
        chosen, scene = index or self.look.selected, self.scene
        around = [chosen, *scene.around(chosen)] if scene and chosen else []
        return next((each for each in around if scene and scene.item(each).is_foldable), None)

    def toggle(self, index: int | None = None) -> None:
        """Open or close a box, by default the selected one. For a selected card inside a box, that box closes."""
        box = self.nearest_box(index)
        if self.diagram and box and (index in (None, box) or self.diagram.scene.is_box[index]):
            scene = self.diagram.scene
            self.diagram.folding.choose(scene.item(box), not scene.is_box[box])
            self._rearrange(box)

    def zoom_to_box(self, index: int | None = None) -> None:
        """Open a box, by default the selection's, and fill the view with it. A card that is in none is centred."""
        chosen = self.nearest_box(index) or index or self.look.selected
        if self.diagram is None or chosen is None:
            return
        item = self.diagram.scene.item(chosen)
        if item.is_foldable and not self.diagram.scene.is_box[chosen]:
            self.toggle(chosen)
        if found := self.diagram.scene.by_key.get(item.key):
            self.fit_to(self.diagram.scene.rect(found), closest=1)

    def show_alone(self) -> None:
        """Show only the selection's box, with what it takes and gives."""
        if self.diagram is None or (box := self.nearest_box()) is None:
            return
        item = self.diagram.scene.item(box)
        self.diagram.folding.choose(item, True)
        self.diagram.alone = handle(item)
        self.settle()
        self._arrange()
        self._first_view(self._area(self.look.selected))

    def show_whole(self) -> None:
        """Go back from one box to the whole graph, in which what is in view keeps its place."""
        if self.diagram and self.diagram.alone is not None:
            self.diagram.alone = None
            self._rearrange(self.look.selected)

    def open_all(self) -> None:
        self.set_folding(Folding(everything=True))

    def close_all(self) -> None:
        self.collapse_to(0)

    def collapse_to(self, levels: int) -> None:
        """Open so many levels of modules, counted from the top of what is shown, and close all others."""
        if self.diagram is None:
            return
        top = self.diagram.box_alone()
        folding, boxes = Folding(depth=0, chosen={handle(top): True} if top else {}), [top or self.diagram.root]
        for _ in range(levels):
            inner = [child for box in boxes for child in box.children]
            for item in inner:
                inner += item.children if item.kind is not Kind.MODULE else ()
            boxes = [item for item in inner if item.kind is Kind.MODULE and not item.starts_closed]
            folding.chosen.update((handle(box), True) for box in boxes)
        self.set_folding(folding)
        if self.look.selected is None:
            self._first_view()

    def reset_boxes(self) -> None:
        if self.diagram:
            self.diagram.alone = None
            self.set_folding(Folding())
            self.set_folding(Folding.at_first(self.diagram.root))

    def set_folding(self, folding: Folding) -> None:
        if self.diagram:
            self.diagram.folding = folding
            self._rearrange(self.look.selected)
