"""The layered layout of one level: rows, then strands, then routes."""

from functools import lru_cache

from inspector.layout.problem import Problem, Solution
from inspector.layout.routing import route
from inspector.layout.rows import assign_rows, size_rows
from inspector.layout.strands import add_lanes, pack, thread


@lru_cache(maxsize=4096)
def solve(problem: Problem) -> Solution:
    """A problem has no names in it, so the repeated blocks of a model share one solution."""
    if not problem.bodies:
        return Solution([], [], 0, 0, 0)
    first = assign_rows(problem)
    weave = thread(problem, first)
    rows = size_rows(problem, first, set(weave.strands[0].bodies))
    add_lanes(problem, rows, weave)
    left, right = pack(problem, rows, weave)
    tops, routes, height = route(problem, rows, weave)
    places = [(strand.x, tops[row]) for strand, row in zip(weave.of_body, first, strict=True)]
    return Solution(places, routes, left, right, height)
