"""A scene as JSON, and as Graphviz text."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any, NamedTuple

from inspector.layout.items import Item, Kind
from inspector.layout.problem import Point
from inspector.layout.scene import Edge, Scene

Attributes = dict[str, str]

_FONT = {"fontname": "Helvetica", "fontsize": "11"}
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "&": "&amp;"})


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


class Aside(NamedTuple):
    """A card that is not in the scene, and the index of the one that it stands beside."""

    beside: int
    label: str
    attributes: Attributes


@dataclass
class Styling:
    """Graphviz's attributes for all and for single items, further lines of their labels, and what else to draw."""

    graph: Attributes = field(default_factory=dict)
    node: Attributes = field(default_factory=dict)
    edge: Attributes = field(default_factory=dict)
    items: defaultdict[int, Attributes] = field(default_factory=lambda: defaultdict(dict))
    notes: defaultdict[int, list[str]] = field(default_factory=lambda: defaultdict(list))
    asides: list[Aside] = field(default_factory=list)
    links: list[tuple[int, int, str]] = field(default_factory=list)


def to_dot(scene: Scene, style: Styling | None = None) -> str:
    """The same cards and boxes, for Graphviz to lay out in its own way."""
    edges, style = list(scene.edges()), style or Styling()
    joined = {end for edge in [*edges, *style.links] for end in edge[:2]} | {aside.beside for aside in style.asides}
    lines = [
        "digraph {",
        f"  graph {_listed(_FONT | style.graph)};",
        f"  node {_listed({'shape': 'box', 'style': 'rounded'} | _FONT | style.node)};",
        f"  edge {_listed(_FONT | style.edge)};",
    ]

    def add(index: int, indent: str) -> None:
        card, level = scene.drawings[index].card, scene.level_of.get(index)
        rows = [(card.title, card.caption), *([word for part in line for word in part] for line in card.lines)]
        label = "\n".join([*(" ".join(filter(None, row)) for row in rows), *style.notes[index]])
        attributes = _listed({"label": label} | style.items[index])
        is_cluster = level is not None and scene.item(index).kind is not Kind.SECTION
        if is_cluster:
            lines.append(f"{indent}subgraph cluster_{index} {{ graph {attributes};")
        if level is None or index in joined:
            lines.append(f"{indent}n{index} {attributes};")
        for child in range(level.first, level.first + len(level.inside.children)) if level else ():
            add(child, indent + "  " * is_cluster)
        if is_cluster:
            lines.append(indent + "}")

    add(0, "  ")
    lines += [f"  n{edge.source} -> n{edge.target};" for edge in edges]
    for number, aside in enumerate(style.asides):
        lines.append(f"  aside{number} {_listed({'label': aside.label} | aside.attributes)};")
        lines.append(f"  n{aside.beside} -> aside{number} [style=dotted, arrowhead=none];")
    for source, target, label in style.links:
        lines.append(f"  n{source} -> n{target} {_listed({'label': label, 'style': 'dashed', 'constraint': 'false'})};")
    return "\n".join([*lines, "}", ""])


def _listed(attributes: Attributes) -> str:
    pairs = (f'{name}="{text.translate(_ESCAPES)}"' for name, text in attributes.items())
    return f"[{', '.join(pairs)}]"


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
