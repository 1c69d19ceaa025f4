"""A scene as JSON, and as Graphviz text."""

import json
from hashlib import blake2b
from typing import Any

from inspector.layout.items import Item, Kind
from inspector.layout.problem import Point
from inspector.layout.scene import Edge, Scene


def to_json(scene: Scene, steps: int) -> str:
    ids = {index: _id(scene.item(index)) for index in _drawn(scene)}
    nodes: list[dict[str, Any]] = []
    for index, id_ in ids.items():
        (left, top, right, bottom), item = scene.rect(index), scene.item(index)
        place = {"x": left, "y": top, "w": right - left, "h": bottom - top}
        words = {"label": scene.drawings[index].card.title, "module": ".".join(item.scope), "site": item.site}
        parent = next((ids[box] for box in scene.around(index)), None)
        nodes.append({"id": id_, "op": _operator(item), **place, "parent": parent, **words})
    edges = [{"from": ids[e.source], "to": ids[e.target], "points": _corners(scene, e)} for e in scene.edges()]
    return json.dumps({"steps": steps, "nodes": nodes, "edges": edges}) + "\n"


def to_dot(scene: Scene) -> str:
    """The same cards and boxes, for Graphviz to lay out in its own way."""
    edges = list(scene.edges())
    joined = {end for edge in edges for end in edge[:2]}
    lines = ["digraph {", '  node [shape=box, style=rounded, fontname="Helvetica", fontsize=11];']

    def add(index: int, indent: str) -> None:
        card, level = scene.drawings[index].card, scene.level_of.get(index)
        rows = [(card.title, card.caption), *([word for field in line for word in field] for line in card.lines)]
        label = "\\n".join(" ".join(filter(None, row)).replace("\\", "\\\\").replace('"', '\\"') for row in rows)
        label = label.replace("&", "&amp;")
        is_cluster = level is not None and scene.item(index).kind is not Kind.SECTION
        if is_cluster:
            lines.append(f'{indent}subgraph cluster_{index} {{ label="{label}"; fontname="Helvetica";')
        if level is None or index in joined:
            lines.append(f'{indent}n{index} [label="{label}"];')
        for child in range(level.first, level.first + len(level.inside.children)) if level else ():
            add(child, indent + "  " * is_cluster)
        if is_cluster:
            lines.append(indent + "}")

    add(0, "  ")
    lines += [f"  n{edge.source} -> n{edge.target};" for edge in edges]
    return "\n".join([*lines, "}", ""])


def _drawn(scene: Scene) -> list[int]:
    return [index for index, drawing in enumerate(scene.drawings) if drawing.item.kind is not Kind.SECTION]


def _id(item: Item) -> int:
    """A node of the entry graph has its own id. All else has a number made from its key, exact in a double."""
    match item.key:
        case (int(id_),):
            return id_
    return (1 << 52) + int.from_bytes(blake2b(repr(item.key).encode(), digest_size=6).digest())


def _operator(item: Item) -> str:
    return item.node.kind if item.node and item.kind is not Kind.BRANCH else item.kind.value


def _corners(scene: Scene, edge: Edge) -> list[Point]:
    corners: list[Point] = []
    for point in (point for wire in edge.wires for point in scene.points(wire)):
        if len(corners) > 1 and corners[-2][0] == corners[-1][0] == point[0]:
            corners.pop()
        corners.append(point)
    return corners
