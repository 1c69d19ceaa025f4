"""The layered layout of one level: rows, then strands, then routes."""

from functools import lru_cache

from inspector.layout.packing import pack
from inspector.layout.precedence import Precedence
from inspector.layout.problem import Problem, Solution
from inspector.layout.routing import route
from inspector.layout.rows import assign_rows, row_spans
from inspector.layout.strands import add_lanes, thread


@lru_cache(maxsize=4096)
def solve(problem: Problem) -> Solution:
    """A problem has no names in it, so the repeated blocks of a model share one solution."""
    if not problem.bodies:
        return Solution([], [], 0, 0, 0)
    spans = row_spans(problem)
    precedence = Precedence(problem, spans)
    rows = assign_rows(problem, spans, precedence)
    weave = thread(problem, rows.first, precedence.spine())
    add_lanes(problem, rows, weave)
    left, right = pack(problem, rows, weave)
    tops, routes, height = route(problem, rows, weave)
    places = [(strand.x, tops[row]) for strand, row in zip(weave.of_body, rows.first, strict=True)]
    return Solution(places, routes, left, right, height)
