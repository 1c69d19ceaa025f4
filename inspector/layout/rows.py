"""Which rows each body is in."""

from dataclasses import dataclass

from inspector.layout.problem import Pin, Problem

_USUAL_ROW, _MOST_ROWS = 72, 12


@dataclass(slots=True)
class Rows:
    first: list[int]
    last: list[int]
    """By body. A tall box reaches over several rows, so that cards can run down beside it."""
    count: int


def assign_rows(problem: Problem) -> Rows:
    """Each body goes as high as it can, but what depends on no input sinks to just above its first user."""
    import networkx as nx

    bodies = problem.bodies
    graph: nx.DiGraph[int] = nx.DiGraph()
    graph.add_nodes_from(range(len(bodies)))
    graph.add_edges_from([(link.source, link.target) for link in problem.links] + list(problem.order))
    order, users = list(nx.topological_sort(graph)), dict(graph.adjacency())
    spans = [1 if body.exits is None else max(1, min(int(body.height // _USUAL_ROW), _MOST_ROWS)) for body in bodies]
    floats = [body.pin is Pin.FREE for body in bodies]
    # Among bodies that are all tall, as sections are, finer rows would only be more work.
    unit = min((span for span, is_free in zip(spans, floats, strict=True) if is_free), default=1)
    spans = [max(span // unit, 1) for span in spans]
    has_top = any(body.pin is Pin.TOP for body in bodies)

    first = [int(has_top and body.pin is not Pin.TOP) for body in bodies]
    for index in order:
        for user in users[index]:
            first[user] = max(first[user], first[index] + spans[index])
            floats[user] &= floats[index]
    bottom = max((first[i] + spans[i] for i in order if bodies[i].pin is not Pin.BOTTOM), default=0)
    for index in reversed(order):
        if bodies[index].pin is Pin.BOTTOM:
            first[index] = bottom
        elif floats[index] and users[index]:
            first[index] = min(first[user] for user in users[index]) - spans[index]
    last = [row + span - 1 for row, span in zip(first, spans, strict=True)]
    return Rows(first, last, max(last) + 1)
