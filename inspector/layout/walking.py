"""Getting about in a scene by its edges."""

from collections.abc import Hashable, Iterable

import numpy as np

from inspector.layout.scene import Scene

_MOST_NEIGHBOURS = 24
"""Of one card. A weight that every layer uses would otherwise bring in the whole graph."""


def producers(scene: Scene, index: int) -> list[int]:
    return [edge.source for edge in scene.edges_into(index)]


def users(scene: Scene, index: int) -> list[int]:
    return [edge.target for edge in scene.edges_from(index)]


def step_along(scene: Scene, index: int | None, down: bool) -> int | None:
    """The producer or user that is most nearly straight on. From nowhere, the first card."""
    if index is None:
        cards = np.flatnonzero(~scene.is_box).tolist()
        return min(cards, key=lambda card: (scene.anchor(card)[1], abs(scene.anchor(card)[0])), default=None)
    x, y = scene.anchor(index)
    found = users(scene, index) if down else producers(scene, index)
    return min(found, key=lambda i: (abs(scene.anchor(i)[0] - x), abs(scene.anchor(i)[1] - y)), default=None)


def sibling(scene: Scene, index: int, to_right: bool) -> int | None:
    """The nearest card on one side."""
    left, top, right, _ = scene.rect(index)
    across = scene.rects[:, 0] - right if to_right else left - scene.rects[:, 2]
    found = np.flatnonzero((across > 0) & ~scene.is_box)
    return int(found[np.argmin(across[found] + 2 * abs(scene.rects[found, 1] - top))]) if len(found) else None


def neighbourhood(scene: Scene, centres: Iterable[int], reach: int) -> set[Hashable]:
    """The keys of some items, and of what is up to `reach` edges before or after them."""
    starts = list(centres)
    found = set(starts)
    for direction in (producers, users):
        front = starts
        for _ in range(reach):
            front = list({other: None for each in front for other in direction(scene, each)[:_MOST_NEIGHBOURS]})
            found.update(front)
    # An If that only takes its condition from one of them is not wanted with all that it holds.
    return {scene.item(index).key for index in found if index in starts or not scene.is_box[index]}
