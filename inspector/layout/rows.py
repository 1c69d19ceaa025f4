"""Which row each body is in, and how tall the rows are."""

from dataclasses import dataclass

from inspector.layout.problem import Pin, Problem

_USUAL_CHANNEL = 30


def assign_rows(problem: Problem) -> list[int]:
    """Each body goes as high as it can, but what depends on no input sinks to just above its first user."""
    import networkx as nx

    bodies = problem.bodies
    graph: nx.DiGraph[int] = nx.DiGraph()
    graph.add_nodes_from(range(len(bodies)))
    graph.add_edges_from([(link.source, link.target) for link in problem.links] + list(problem.order))
    tops = [index for index, body in enumerate(bodies) if body.pin is Pin.TOP]
    floating = [True] * len(bodies)
    for index in tops:
        floating[index] = False
    for link in sorted(problem.links):
        floating[link.target] &= floating[link.source]
    if tops:
        graph.add_edges_from((tops[0], i) for i, free in enumerate(floating) if free)

    rows = [0] * len(bodies)
    for row, generation in enumerate(nx.topological_generations(graph)):
        for index in generation:
            rows[index] = row
    bottom = 1 + max((row for row, body in zip(rows, bodies, strict=True) if body.pin is not Pin.BOTTOM), default=-1)
    for index in reversed(range(len(bodies))):
        if bodies[index].pin is Pin.BOTTOM:
            rows[index] = bottom
        elif floating[index]:
            rows[index] = min((rows[user] for user in graph.successors(index)), default=rows[index] + 1) - 1
    return rows


@dataclass(slots=True)
class Rows:
    first: list[int]
    last: list[int]
    """By body. A tall one beside the spine reaches over several rows, so that it does not stretch the spine."""
    heights: list[float]


def size_rows(problem: Problem, first: list[int], spine: set[int]) -> Rows:
    bodies, count = problem.bodies, max(first) + 1
    limit = [count - 1 - (bodies[-1].pin is Pin.BOTTOM)] * len(bodies)
    for source, target in [(link.source, link.target) for link in problem.links] + list(problem.order):
        limit[source] = min(limit[source], first[target] - 1)
    rows = Rows(first, list(first), [0.0] * count)
    tall = []
    for index, body in enumerate(bodies):
        if body.exits is not None and body.height and index not in spine and limit[index] > first[index]:
            tall.append(index)
        elif body.height > rows.heights[first[index]]:
            rows.heights[first[index]] = body.height
    for index in tall:
        row = first[index]
        missing = bodies[index].height - rows.heights[row]
        while missing > 0 and row < limit[index]:
            row += 1
            missing -= rows.heights[row] + _USUAL_CHANNEL
        rows.last[index] = row
    return rows
