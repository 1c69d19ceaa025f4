"""How the window stood when a recording was saved."""

import math
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from inspector.ir.graph import Site
from inspector.layout.folding import Folding


@dataclass(frozen=True)
class View:
    position: int = 0
    anchor: int | None = None
    selection: Site | None = None
    overlay: str | None = None
    camera: tuple[float, float, float] | None = None
    """The scene's point in the middle of the canvas's top edge, and the zoom."""
    folding: Folding | None = None
    pins: list[Site] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        boxes = self.folding and {
            "depth": self.folding.depth,
            "everything": self.folding.everything,
            "chosen": list(self.folding.chosen.items()),
            "revealed": sorted(self.folding.revealed, key=repr),
        }
        return {
            "position": self.position,
            "anchor": self.anchor,
            "selection": self.selection,
            "overlay": self.overlay,
            "camera": self.camera and [float(number) for number in self.camera],
            "boxes": boxes,
            "pins": self.pins,
        }

    @staticmethod
    def from_json(data: Any) -> "View":
        """A part that is missing or makes no sense is left out, since a view is not worth refusing a file for."""

        def part(key: str, read: Callable[[Any], Any]) -> Any:
            with suppress(ArithmeticError, LookupError, TypeError, ValueError):
                return None if data[key] is None else read(data[key])
            return None

        return View(
            position=part("position", int) or 0,
            anchor=part("anchor", int),
            selection=part("selection", _site) or None,
            overlay=part("overlay", str),
            camera=part("camera", _camera),
            folding=part("boxes", _folding),
            pins=part("pins", lambda pins: [_site(pin) for pin in pins if pin]) or [],
        )


def _site(ids: Any) -> Site:
    return tuple(map(int, ids))


def _camera(numbers: Any) -> tuple[float, float, float] | None:
    x, y, zoom = map(float, numbers)
    return (x, y, zoom) if math.isfinite(x + y) and 1e-6 < zoom < 100 else None


def _folding(boxes: Any) -> Folding:
    depth = None if boxes["depth"] is None else int(boxes["depth"])
    chosen = {_handle(key): bool(is_open) for key, is_open in boxes["chosen"]}
    return Folding(depth, bool(boxes["everything"]), chosen, set(map(_handle, boxes["revealed"])))


def _handle(key: Any) -> Hashable:
    return tuple(map(_handle, key)) if isinstance(key, list) else key
