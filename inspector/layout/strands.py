"""Across the page. Bodies are threaded on straight vertical strands, which are packed on both sides of the spine.

Short strands go next to the spine and long ones around them, so nested skip connections do not cross. Where a strand
goes depends only on what shares its rows, which is why a rewrite moves little.
"""

from dataclasses import dataclass, field

from inspector.layout.problem import Exit, Link, Pin, Problem
from inspector.layout.rows import Rows

_BODY_MARGIN, _LANE_MARGIN = 12, 6


@dataclass(eq=False, slots=True)
class Strand:
    """Bodies from the top down, and the rows that it takes. With no bodies it is a lane for one value."""

    bodies: list[int] = field(default_factory=list)
    top: int = 0
    bottom: int = 0
    x: float = 0


@dataclass(slots=True)
class Weave:
    strands: list[Strand]
    """The spine comes first."""
    of_body: list[Strand]
    carriers: dict[Link, Strand]
    """The strand on which a link runs through the rows between its ends."""


def thread(problem: Problem, rows: list[int]) -> Weave:
    """Take the heaviest path for the spine, then the heaviest of what is left, and so on."""
    bodies = problem.bodies
    incoming: list[list[Link]] = [[] for _ in bodies]
    for link in problem.links:
        if link.strength:
            incoming[link.target].append(link)
    for source, target in problem.order:
        incoming[target].append(Link(source, -1, target, -1, 1))
    heft = [0] * len(bodies)
    for index, links in enumerate(incoming):
        if len(links) > 1:
            links.sort(key=lambda link: (-heft[link.source] * link.strength, link.entry))
        heft[index] = bodies[index].weight + (heft[links[0].source] * links[0].strength // 2 if links else 0)

    strands: list[Strand] = []
    of_body: dict[int, Strand] = {}
    carriers: dict[Link, Strand] = {}
    for end in sorted(range(len(bodies)), key=lambda i: (bodies[i].pin is not Pin.BOTTOM, -heft[i], -rows[i], i)):
        if end in of_body:
            continue
        strand = of_body[end] = Strand([end], bottom=rows[end])
        while up := next((link for link in incoming[strand.bodies[-1]] if link.source not in of_body), None):
            strand.bodies.append(up.source)
            of_body[up.source] = carriers[up] = strand
        strand.bodies.reverse()
        strand.top = rows[strand.bodies[0]]
        strands.append(strand)
    return Weave(strands, [of_body[index] for index in range(len(bodies))], carriers)


def add_lanes(problem: Problem, rows: Rows, weave: Weave) -> None:
    """Give each value one trunk to all its users: a strand that is there already if possible, else a new lane."""
    values: dict[Exit, list[Link]] = {}
    for link in problem.links:
        values.setdefault((link.source, link.exit), []).append(link)
    for strand in weave.strands:
        strand.bottom = rows.last[strand.bodies[-1]]
    for (source, _), links in values.items():
        start, home = rows.last[source] + 1, weave.of_body[source]
        reach = max([rows.first[link.target] for link in links if link in weave.carriers], default=start)
        far = [link for link in links if rows.first[link.target] > reach]
        weave.carriers.update((link, home) for link in links if start < rows.first[link.target] <= reach)
        if not far:
            continue
        last_user = max(far, key=lambda link: rows.first[link.target]).target
        end, lane = rows.first[last_user] - 1, weave.of_body[last_user]
        if home.bottom < start:
            lane, home.bottom = home, end
        elif lane.top > end:
            lane.top = start
        else:
            weave.strands.append(lane := Strand([], start, end))
        weave.carriers.update((link, lane) for link in far)


def pack(problem: Problem, rows: Rows, weave: Weave) -> tuple[float, float]:
    """Set each strand's `x`, and return how far the whole reaches to the left and to the right."""
    spine, count = weave.strands[0], len(rows.heights)
    skylines = {side: [0.0] * count for side in (-1, 1)}
    for side, skyline in skylines.items():
        skyline[spine.top : spine.bottom + 1] = _profile(problem, rows, spine, side)
    sides = _choose_sides(problem, weave, count)
    for strand in sorted(weave.strands[1:], key=lambda strand: (strand.bottom - strand.top, not strand.bodies)):
        side, span = sides[strand], slice(strand.top, strand.bottom + 1)
        skyline = skylines[side]
        distance = max(map(float.__add__, skyline[span], _profile(problem, rows, strand, -side)))
        skyline[span] = [distance + reach for reach in _profile(problem, rows, strand, side)]
        strand.x = side * distance
    return max(skylines[-1]), max(skylines[1])


def _profile(problem: Problem, rows: Rows, strand: Strand, side: int) -> list[float]:
    """How far a strand reaches to one side, row by row, with its margin."""
    profile = [float(_LANE_MARGIN)] * (strand.bottom - strand.top + 1)
    for index in strand.bodies:
        body = problem.bodies[index]
        if reach := body.right if side > 0 else body.left:
            for row in range(rows.first[index], rows.last[index] + 1):
                profile[row - strand.top] = float(reach + _BODY_MARGIN)
    return profile


def _choose_sides(problem: Problem, weave: Weave, count: int) -> dict[Strand, int]:
    """Linked strands share a side: the one where they cross least, then the one that is less crowded."""
    spine = weave.strands[0]
    clusters = {strand: [strand] for strand in weave.strands[1:]}
    pull = dict.fromkeys(clusters, 0)
    for link in problem.links:
        source, target = weave.of_body[link.source], weave.of_body[link.target]
        beside = [strand for strand in (source, weave.carriers.get(link, source), target) if strand is not spine]
        if not beside:
            continue
        for strand in beside[1:]:
            small, large = sorted((clusters[beside[0]], clusters[strand]), key=len)
            if small is not large:
                large += small
                clusters.update(dict.fromkeys(small, large))
        # A box on the spine has already decided on which side a value enters or leaves it.
        exits, entries = problem.bodies[link.source].exits, problem.bodies[link.target].entries
        port = exits[link.exit] if exits and source is spine else 0
        port += entries[link.entry] if entries and target is spine else 0
        pull[beside[0]] += (port > 0) - (port < 0)

    spans = [
        (min(strand.top for strand in cluster), max(strand.bottom for strand in cluster) + 1, cluster)
        for strand, cluster in clusters.items()
        if cluster[0] is strand
    ]
    passing = {side: [0] * (count + 1) for side in (1, -1)}
    load = {side: [0] * count for side in (1, -1)}
    sides: dict[Strand, int] = {}
    for top, end, cluster in sorted(spans, key=lambda span: span[1] - span[0]):
        wish, has_bodies = sum(pull[strand] for strand in cluster), any(strand.bodies for strand in cluster)
        costs = {s: (passing[s][top] + passing[s][end] - wish * s, max(load[s][top:end])) for s in (1, -1)}
        side = min(costs, key=costs.__getitem__)
        passing[side][top + 1 : end] = [number + 1 for number in passing[side][top + 1 : end]]
        load[side][top:end] = [number + (8 if has_bodies else 1) for number in load[side][top:end]]
        sides.update(dict.fromkeys(cluster, side))
    return sides
