"""Painting the words on wires: under a card its values' badges, names and shapes, and above it its ports' names."""

from collections.abc import Sequence
from itertools import pairwise

from inspector.ir.graph import Site
from inspector.layout.cards import SMALL_SIZE
from inspector.layout.frames import BACK, carried_by
from inspector.layout.items import Kind
from inspector.layout.nesting import BORDER
from inspector.layout.scene import touching
from inspector.layout.wording import shortened
from inspector.ui.canvas import ink
from inspector.ui.canvas.wire_painter import WirePainter
from inspector.workspace.overlays.overlay import Mark

_HEIGHT, _GAP, _MOST_EXITS, _NARROW = 18, 6, 8, 760
_Span = tuple[float, float]


class _Band:
    """One line of labels across the scene, and what is already on it."""

    def __init__(self, cards: list[_Span], wires: list[_Span]) -> None:
        self.solid, self.wires = cards, wires
        self._reach: dict[tuple[float, int], float] = {}

    def find(self, x: float, width: float, sides: Sequence[int], may_cross: bool) -> float | None:
        """Take the first free side of a wire, and return where the words start. They may follow its badge there."""
        for side in sides:
            near = self._reach.get((x, side), x) + side * _GAP
            start = near if side > 0 else near - width
            taken = self.solid if may_cross else (*self.solid, *self.wires)
            if not any(left - 3 < start + width and start < right + 3 for left, right in taken):
                self.solid.append((start, start + width))
                self._reach[x, side] = near + side * width
                return start
        return None


class LabelPainter:
    def __init__(self, wires: WirePainter, zoom: float) -> None:
        """Labels have room to spare, so from further away they are set a little larger."""
        self._size = SMALL_SIZE + (zoom < 0.9) + (zoom < 0.8)
        self._wires, self.painter, self.scene, self.look = wires, wires.painter, wires.scene, wires.look
        self._bands: dict[int, _Band] = {}
        near = touching(self.scene.rects, wires.window)
        self._cards = self.scene.rects[near[~self.scene.is_box[near]]]
        self._lines = self.scene.segments[touching(self.scene.segments, wires.window)]

    def paint(self, cards: Sequence[int], wires: Sequence[int]) -> None:
        """Badges go first, as they must be there. A name or a shape is left out where it would cover anything."""
        scene, look = self.scene, self.look
        exits: dict[int, dict[float, int]] = {}
        for wire in wires:
            if scene.wires[wire].value[-1] == BACK:
                self._back_flag(wire)
                continue
            self._port(wire)
            source = scene.ends(wire)[0]
            if scene.wires[wire].source != BORDER and scene.drawings[source].body.has_labels:
                exits.setdefault(source, {})[scene.level_of_wire(wire).x + scene.wires[wire].route.points[0][0]] = wire
        sources = [index for index in cards if scene.drawings[index].body.has_labels]
        for index in sources if look.overlay else ():
            self._badges(index, exits.get(index, {}))
        lit = look.selected_wires | look.hovered_wires | look.highlighted_wires | look.placed.deciding_wires
        named = {scene.wires[wire].value for wire in lit}
        for index in sorted(sources, key=lambda index: index not in look.highlighted):
            is_lit = index in look.highlighted or index in look.placed.at_work
            for x, wire in sorted(exits.get(index, {}).items(), reverse=True)[:_MOST_EXITS]:
                self._label(index, x, wire, is_lit or scene.wires[wire].value in named)

    def _band(self, top: float) -> _Band:
        if (key := round(top)) not in self._bands:
            scene, (left, _, right, _) = self.scene, self._wires.window
            area = left, top + 3, right, top + _HEIGHT - 2
            ghosts = [ghost.rect for ghost in self.look.marks.ghosts if ghost.rect[1] < area[3] and ghost.rect[3] > top]
            cards = [*self._cards[touching(self._cards, area)].tolist(), *ghosts]
            lines = self._lines[touching(self._lines, area)].tolist()
            # A wide graph that is fitted to the view has little room beyond its sides.
            overhang = max(_HEIGHT, (_NARROW - scene.bounds[2] + scene.bounds[0]) / 2)
            lines += [(x, 0, x, 0) for x in (scene.bounds[0] - overhang, scene.bounds[2] + overhang)]
            lines += [(x, 0, x, 0) for x, y0, y1 in self._wires.detoured if y0 < area[3] and y1 > area[1]]
            self._bands[key] = _Band([(it[0], it[2]) for it in cards], [(it[0], it[2]) for it in lines])
        return self._bands[key]

    def _begin(self, index: int, value: Site | None = None) -> tuple[float, float]:
        """Fade as the card does, or a box's value, and return how far the card still is from its place."""
        look, motion = self.look, self._wires.motion
        is_dimmed = look.is_dimmed(index, self.scene.item(index))
        if value and self.scene.is_box[index] and look.highlighted:
            is_dimmed = value not in look.highlighted_values
        elif value and self.scene.is_box[index] and look.overlay and look.overlay.dimmed:
            is_dimmed = not look.mark_on(value)
        self.painter.setOpacity((motion.opacity(index) if motion else 1) * (ink.DIMMED if is_dimmed else 1))
        return motion.lag(index, 3) if motion else (0, 0)

    def _badges(self, index: int, exits: dict[float, int]) -> None:
        """The overlay's colour in words: one for each value that leaves, or one for a card that is a summary."""
        scene, look, item = self.scene, self.look, self.scene.item(index)
        assert look.overlay
        if item.kind is Kind.OUTPUT or (item.kind is Kind.PILL and not item.is_parameter):
            return
        values = {x: scene.wires[wire].value for x, wire in sorted(exits.items())[:_MOST_EXITS]}
        marks: list[tuple[float, Mark | None]] = [(x, look.mark_on(value)) for x, value in values.items()]
        if not scene.is_box[index] and (len(marks) < 2 or item.children):
            marks = [(min(exits, default=scene.anchor(index)[0]), look.summary_of(item))]
        top = scene.rects[index, 3]
        for rank, (x, mark) in enumerate(marks):
            dx, dy = self._begin(index, values.get(x))
            flag = look.overlay.flags.get(carried_by(look.program, values[x])) if x in values else None
            if mark and (text := shortened(flag or mark.badge, 20)):
                band, width = self._band(top), ink.tag_width(text)
                start = band.find(x, width, (-1, 1), False)
                start = band.find(x, width, (-1, 1), True) if start is None else start
                if start is not None or not rank:
                    left, color = x - _GAP - width if start is None else start, look.swatch_color(mark.swatch)
                    ink.tag(self.painter, left + dx, top + 11 + dy, text, color, look.theme.node, mark.hollow)

    def _label(self, index: int, x: float, wire: int, is_lit: bool) -> None:
        look, item, value = self.look, self.scene.item(index), self.scene.wires[wire].value
        is_pill = item.kind in (Kind.PILL, Kind.INPUT)
        label = None if item.kind is Kind.PILL else look.label_of(value)
        name = "" if is_pill and not (is_lit and item.is_parameter) else look.name_of(value, is_lit)
        shape, plain = shortened(label.text) if label else "", (self._size, False, False)
        face = self._size, False, bool(label and label.observed)
        top = self.scene.rects[index, 3]
        # The value that is being talked about keeps its name, and any other its shape.
        choices = [(name, shape), (name, "") if is_lit or not shape else ("", shape)]
        for (name, shape), may_cross in ((choices[0], False), (choices[1], False), (choices[1], True)):
            indent = ink.width_of(name, plain) + 5 * bool(name and shape)
            width = indent + ink.width_of(shape, face)
            if width and (start := self._band(top).find(x, width, (1, -1), may_cross)) is not None:
                dx, dy = self._begin(index, value)
                ink.write(self.painter, start + dx, top + 11 + dy, name, plain, look.theme.text)
                ink.write(self.painter, start + dx + indent, top + 11 + dy, shape, face, look.theme.muted)
                return

    def _port(self, wire: int) -> None:
        """To the right of its arrow, but for the first of two, which has the other's arrow there."""
        scene, target = self.scene, self.scene.ends(wire)[1]
        names, window = scene.drawings[target].card.ports, self._wires.window
        if not names or scene.is_box[target] or not window[1] < scene.rects[target, 1] < window[3]:
            return
        name, (x, y) = names[scene.item(target).inputs.index(scene.wires[wire].value)], self._wires.points(wire)[-1]
        level = scene.level_of_wire(wire)
        arriving = [level.inside.wires[at].route for at in level.inside.by_end["target", target - level.first]]
        is_first = len(names) == 2 and scene.wires[wire].route is min(arriving, key=lambda route: route.points[-1])
        self._begin(target)
        face = self._size - 1, False, False
        start = x - 6 - ink.width_of(name, face) if is_first else x + 6
        ink.write(self.painter, start, y - 9, name, face, self.look.theme.muted)

    def _back_flag(self, wire: int) -> None:
        """On a loop's back edge, at the first height where it covers no card."""
        scene, look, value = self.scene, self.look, self.scene.wires[wire].value
        text, mark = look.overlay.back_flags.get(value[:-1]) if look.overlay else None, look.mark_on(value)
        if not text or not mark:
            return
        (x, top), (_, bottom) = max(pairwise(scene.points(wire)), key=lambda ends: ends[1][1] - ends[0][1])
        width, cards = ink.tag_width(text), self._cards
        heights = sorted(range(round(top), round(bottom) + 1, 4), key=lambda y: abs(2 * y - top - bottom))
        free = (y for y in heights if not len(touching(cards, (x - width / 2, y - 8 - _HEIGHT, x + width / 2, y + 8))))
        self.painter.setOpacity(1)
        ink.tag(
            self.painter, x - width / 2, next(free, heights[0]), text, look.swatch_color(mark.swatch), look.theme.node
        )
