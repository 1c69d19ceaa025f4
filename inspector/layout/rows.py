"""Which rows each body is in."""

from dataclasses import dataclass

from inspector.layout.precedence import Precedence
from inspector.layout.problem import Pin, Problem

_USUAL_ROW, _MOST_ROWS = 72, 12


@dataclass(slots=True)
class Rows:
    first: list[int]
    last: list[int]
    """By body. A tall box reaches over several rows, so that cards can run down beside it."""
    count: int


def row_spans(problem: Problem) -> list[int]:
    """How many rows each body takes."""
    bodies = problem.bodies
    spans = [1 if body.exits is None else max(1, min(int(body.height // _USUAL_ROW), _MOST_ROWS)) for body in bodies]
    # Among bodies that are all tall, as sections are, finer rows would only be more work.
    unit = min((span for span, body in zip(spans, bodies, strict=True) if body.pin is Pin.FREE), default=1)
    return [max(span // unit, 1) for span in spans]


def assign_rows(problem: Problem, spans: list[int], precedence: Precedence) -> Rows:
    """Each body goes as high as it can, but what depends on no input sinks to just above its first user."""
    bodies, first = problem.bodies, precedence.highest_rows()
    results = [index for index, body in enumerate(bodies) if body.pin is Pin.BOTTOM]
    bottom = max((first[i] + spans[i] for i, body in enumerate(bodies) if body.pin is not Pin.BOTTOM), default=0)
    for index in results:
        first[index] = bottom
    if users := {index: list[int]() for index in precedence.unfed()}:
        for source, target in [*((link.source, link.target) for link in problem.links), *problem.order, *problem.waits]:
            if source in users:
                users[source].append(target)
        for index, below in reversed(users.items()):
            if below:
                first[index] = min(first[user] for user in below) - spans[index]
    last = [row + span - 1 for row, span in zip(first, spans, strict=True)]
    return Rows(first, last, max(last) + 1)
