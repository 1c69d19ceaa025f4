"""Threading bodies on strands: the straight vertical lines that a drawing is made of."""

from dataclasses import dataclass, field
from itertools import pairwise

from inspector.layout.problem import Exit, Link, Pin, Problem
from inspector.layout.rows import Rows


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


def thread(problem: Problem, rows: list[int], spine: list[int]) -> Weave:
    """The spine is the first strand. What is left goes on side strands, heaviest first."""
    bodies = problem.bodies
    incoming: list[list[Link]] = [[] for _ in bodies]
    for source, target in problem.order:
        incoming[target].append(Link(source, -1, target, -1, 2))
    for link in problem.links:
        if link.strength:
            incoming[link.target].append(link)
    strands: list[Strand] = []
    of_body: dict[int, Strand] = {}
    carriers: dict[Link, Strand] = {}

    def climb(path: list[int]) -> None:
        """Make a strand of a path, and lengthen it upwards over bodies that are still free."""
        strand = Strand(path[::-1], bottom=rows[path[-1]])
        of_body.update(dict.fromkeys(path, strand))
        for upper, lower in pairwise(path):
            carriers[next(link for link in incoming[lower] if link.source == upper)] = strand
        while up := next((link for link in incoming[strand.bodies[-1]] if link.source not in of_body), None):
            strand.bodies.append(up.source)
            of_body[up.source] = carriers[up] = strand
        strand.bodies.reverse()
        strand.top = rows[strand.bodies[0]]
        strands.append(strand)

    heft = [0] * len(bodies)
    for index, links in enumerate(incoming):
        if len(links) > 1:
            links.sort(key=lambda link: -heft[link.source] * link.strength)
        heft[index] = bodies[index].weight + (heft[links[0].source] * links[0].strength // 2 if links else 0)
    climb(spine)
    rest = [index for index in range(len(bodies)) if index not in of_body]
    for end in sorted(rest, key=lambda i: (bodies[i].pin is not Pin.BOTTOM, -heft[i], -rows[i])):
        if end not in of_body:
            climb([end])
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
        if len(links) == 1 and rows.first[links[0].target] == start:
            continue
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
