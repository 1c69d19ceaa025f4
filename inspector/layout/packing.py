"""Across the page. Each strand hangs on the one that it branches from, and is pushed up against its outline.

Short strands go inside and long ones around them, so nested skip connections do not cross. Where a strand goes depends
only on what shares its rows, which is why a rewrite moves little.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from math import inf
from operator import add

from inspector.layout.problem import Problem
from inspector.layout.rows import Rows
from inspector.layout.strands import Strand, Weave

_BODY_MARGIN, _LANE_MARGIN, _DEEPEST = 12, 6, 6
_LEFT, _RIGHT, _INSISTENCE = -1, 1, 1000


@dataclass(eq=False, slots=True)
class _Bough:
    """A strand with all that hangs on it. It takes the rows from `top` up to, but not including, `end`."""

    strand: Strand
    top: int
    end: int
    rank: int
    """Its strand's place among all, heaviest first."""
    path: tuple[_Bough, ...] = ()
    """From the spine down to this one."""
    twigs: list[_Bough] = field(default_factory=list)
    side: int = 0
    offset: float = 0
    pull: int = 0
    """The side that ports on its parent's boxes ask for."""
    outside: int = 0
    """How many of its links lead past its parent, towards the spine."""
    cluster: list[_Bough] = field(default_factory=list)
    """It and the siblings that it is linked to, which all go on one side."""
    outline: dict[int, list[float]] = field(default_factory=dict)
    """By side and row, how far it reaches."""


def pack(problem: Problem, rows: Rows, weave: Weave) -> tuple[float, float]:
    """Set each strand's `x`, and return how far the whole reaches to the left and to the right."""
    by_strand = _grow(problem, weave)
    boughs = list(by_strand.values())
    for bough in reversed(boughs[1:]):
        parent = bough.path[-2]
        parent.top, parent.end = min(parent.top, bough.top), max(parent.end, bough.end)
    if siblings := _weigh_links(problem, weave, by_strand):
        _cluster(siblings)
    for bough in boughs:
        if bough.twigs:
            _choose_sides(bough)
    for bough in reversed(boughs):
        _gather(problem, rows, bough)
    for bough in boughs[1:]:
        bough.strand.x = bough.path[-2].strand.x + bough.offset
    return max(boughs[0].outline[_LEFT]), max(boughs[0].outline[_RIGHT])


def _grow(problem: Problem, weave: Weave) -> dict[Strand, _Bough]:
    """A strand hangs on the lightest of the heavier ones that it is linked to and runs beside, else on their fork."""
    linked: dict[Strand, dict[Strand, None]] = {strand: {} for strand in weave.strands}
    for link in problem.links:
        source, target = weave.of_body[link.source], weave.of_body[link.target]
        carrier = weave.carriers.get(link, source)
        for end in (source, target):
            linked[carrier][end] = linked[end][carrier] = None
    boughs: dict[Strand, _Bough] = {}
    for strand in weave.strands:
        bough = _Bough(strand, strand.top, strand.bottom + 1, len(boughs))
        others = [boughs[other] for other in linked[strand] if other in boughs]
        beside = [b for b in others if b.strand.top <= strand.top + 1 and b.strand.bottom >= strand.bottom - 1]
        if beside:
            path = max((other.path for other in beside), key=len)
        elif others:
            path = others[0].path[: min(_shared(others[0], other) for other in others)]
        else:
            path = boughs[weave.strands[0]].path if boughs else ()
        bough.path, bough.cluster = (*path[:_DEEPEST], bough), [bough]
        bough.pull = _INSISTENCE * sum(problem.bodies[index].side for index in strand.bodies)
        if path:
            bough.path[-2].twigs.append(bough)
        boughs[strand] = bough
    return boughs


def _shared(a: _Bough, b: _Bough) -> int:
    """How long their paths from the spine are the same."""
    depth = 0
    for mine, theirs in zip(a.path, b.path, strict=False):
        if mine is not theirs:
            break
        depth += 1
    return depth


def _weigh_links(problem: Problem, weave: Weave, boughs: dict[Strand, _Bough]) -> list[tuple[_Bough, _Bough]]:
    """Note the side that each link pulls its boughs to, and return the pairs of siblings that are linked."""
    siblings = []
    for link in problem.links:
        source, target = weave.of_body[link.source], weave.of_body[link.target]
        carrier = weave.carriers.get(link, source)
        exits, entries = problem.bodies[link.source].exits, problem.bodies[link.target].entries
        leaves, enters = exits[link.exit] if exits else 0, entries[link.entry] if entries else 0
        ends = (source, leaves if carrier is not source else 0), (target, enters)
        for end, port in ends:
            if end is carrier:
                continue
            a, b = boughs[end], boughs[carrier]
            depth = _shared(a, b)
            for bough in (*a.path[depth + 1 :], *b.path[depth + 1 :]):
                bough.outside += 1
            if len(a.path) == depth:
                b.path[depth].pull += (port > 0) - (port < 0)
            elif len(b.path) == depth:
                a.path[depth].pull += ((leaves > 0) - (leaves < 0)) * (link not in weave.carriers)
            else:
                siblings.append((a.path[depth], b.path[depth]))
    return siblings


def _cluster(siblings: list[tuple[_Bough, _Bough]]) -> None:
    """Each connected component of linked siblings is a cluster."""
    import networkx as nx

    graph: nx.Graph[_Bough] = nx.Graph()
    graph.add_edges_from(siblings)
    for component in nx.connected_components(graph):
        cluster = sorted(component, key=lambda bough: bough.rank)
        for bough in cluster:
            bough.cluster = cluster


def _choose_sides(parent: _Bough) -> None:
    """The side where a cluster crosses least; then the outer one; then the one that is less crowded."""
    spans = [
        (min(b.top for b in twig.cluster) - parent.top, max(b.end for b in twig.cluster) - parent.top, twig.cluster)
        for twig in parent.twigs
        if twig.cluster[0] is twig
    ]
    passing = {side: [0] * (parent.end - parent.top + 1) for side in (_RIGHT, _LEFT)}
    load = {side: list(passing[side]) for side in passing}
    for top, end, cluster in sorted(spans, key=lambda span: span[1] - span[0]):
        wish = sum(twig.pull - twig.outside * parent.side for twig in cluster)
        costs = {
            side: (passing[side][top] + passing[side][end] - wish * side, -side * parent.side, max(load[side][top:end]))
            for side in passing
        }
        side = min(costs, key=costs.__getitem__)
        bulk = 8 if any(twig.strand.bodies for twig in cluster) else 1
        passing[side][top + 1 : end] = [number + 1 for number in passing[side][top + 1 : end]]
        load[side][top:end] = [number + bulk for number in load[side][top:end]]
        for twig in cluster:
            twig.side = side


def _gather(problem: Problem, rows: Rows, bough: _Bough) -> None:
    """Work out a bough's outline, pushing its twigs up against it from the shortest to the longest."""
    strand = bough.strand
    left = [-inf] * (bough.end - bough.top)
    left[strand.top - bough.top : strand.bottom + 1 - bough.top] = [_LANE_MARGIN] * (strand.bottom + 1 - strand.top)
    right = list(left)
    for index in strand.bodies:
        body = problem.bodies[index]
        for row in range(rows.first[index] - bough.top, rows.last[index] + 1 - bough.top) if body.height else ():
            left[row], right[row] = body.left + _BODY_MARGIN, body.right + _BODY_MARGIN
    bough.outline = {_LEFT: left, _RIGHT: right}
    for twig in sorted(bough.twigs, key=lambda twig: (twig.end - twig.top, not twig.strand.bodies)):
        near, far = bough.outline[twig.side], bough.outline[-twig.side]
        span, facing = slice(twig.top - bough.top, twig.end - bough.top), twig.outline[-twig.side]
        distance = max(0, *map(add, near[span], facing))
        near[span] = map(max, near[span], [distance + reach for reach in twig.outline[twig.side]])
        if twig.top < strand.top or twig.end > strand.bottom + 1:
            far[span] = map(max, far[span], [reach - distance for reach in facing])
        twig.offset = twig.side * distance
