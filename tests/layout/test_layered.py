import itertools
import random

import networkx as nx
import pytest

from inspector.layout.layered import solve
from inspector.layout.problem import Body, Link, Pin, Problem

CARD = Body(40, 40, 26, 2)


def problem_of(count, pairs, order=()):
    links = [Link(source, 0, target, entry, 2) for entry, (source, target) in enumerate(pairs)]
    return Problem((CARD._replace(pin=Pin.TOP), *[CARD] * (count - 1)), tuple(links), order)


def random_problem(seed):
    chance = random.Random(seed)
    bodies, links = [CARD._replace(pin=Pin.TOP)] * 2, []
    for index in range(2, chance.randrange(4, 40)):
        is_box = chance.random() < 0.25
        bodies.append(Body(90, 150, chance.randrange(60, 900), 4, Pin.FREE, (0, 30, -50), (0, 60)) if is_box else CARD)
        for entry in range(chance.choice((0, 1, 1, 1, 2, 2, 3))):
            source = max(0, index - 1 - int(chance.expovariate(0.3)))
            links.append(Link(source, chance.randrange(2), index, entry, chance.choice((1, 2, 2))))
    return Problem(tuple(bodies), tuple(links))


def stretches(route):
    return [(min(p[0], q[0]), p[1], max(p[0], q[0]), q[1]) for p, q in itertools.pairwise(route.points)]


def meet(a, b):
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def crossings(solution):
    pairs = itertools.combinations(solution.routes, 2)
    return sum(meet(a, b) for one, other in pairs for a in stretches(one) for b in stretches(other))


@pytest.mark.parametrize("first_seed", range(0, 300, 100))
def test_bodies_stay_apart_and_links_go_around_them(first_seed):
    for seed in range(first_seed, first_seed + 100):
        problem = random_problem(seed)
        solution = solve(problem)
        places = zip(problem.bodies, solution.places, strict=True)
        rects = [(x - body.left, y, x + body.right, y + body.height) for body, (x, y) in places]
        assert not any(meet(a, b) for a, b in itertools.combinations(rects, 2)), seed
        assert not any(meet(part, rect) for r in solution.routes for part in stretches(r) for rect in rects), seed
        assert all(-solution.left <= r[0] and r[2] <= solution.right and r[3] <= solution.height for r in rects), seed


def test_two_values_never_share_a_level_stretch():
    for seed in range(100):
        problem = random_problem(seed)
        routes = zip(problem.links, solve(problem).routes, strict=True)
        level = [(link[:2], part) for link, route in routes for part in stretches(route) if part[1] == part[3]]
        for (one, a), (other, b) in itertools.combinations(level, 2):
            assert one == other or a[1] != b[1] or a[2] <= b[0] or b[2] <= a[0], seed


def test_two_values_that_swap_places_stay_apart():
    upper = Body(60, 60, 80, 2, Pin.TOP, (), (0, 40))
    lower = Body(60, 60, 80, 2, Pin.FREE, (40, 0), ())
    one, other = solve(Problem((upper, lower), (Link(0, 0, 1, 0, 2), Link(0, 1, 1, 1, 2)))).routes
    for a, b in itertools.product(stretches(one), stretches(other)):
        assert not (a[0] == a[2] == b[0] == b[2] and a[1] <= b[3] and b[1] <= a[3])


def test_the_longest_path_is_a_straight_spine():
    solution = solve(problem_of(6, [(0, 1), (1, 2), (2, 3), (0, 4), (4, 5), (3, 5)]))
    assert [x for x, _ in solution.places[:4]] == [0] * 4 and solution.places[5][0] == 0
    assert solution.places[4][0] != 0


def test_nested_skip_connections_do_not_cross():
    chain = [(index, index + 1) for index in range(11)]
    assert crossings(solve(problem_of(12, chain + [(index, 11 - index) for index in range(5)]))) == 0


def test_interleaved_skip_connections_take_opposite_sides():
    chain = [(index, index + 1) for index in range(6)]
    assert crossings(solve(problem_of(7, [*chain, (0, 4), (2, 6)]))) == 0


def test_a_value_with_many_users_has_one_trunk():
    chain = [(index, index + 1) for index in range(9)]
    solution = solve(problem_of(10, chain + [(0, user) for user in range(2, 10)]))
    assert len({route.points[2][0] for route in solution.routes[9:]}) == 1


def test_what_needs_no_input_sinks_to_its_user():
    solution = solve(problem_of(5, [(0, 2), (2, 3), (3, 4), (1, 4)]))
    assert solution.places[1][1] == solution.places[3][1]


def test_order_puts_a_reader_below_a_write():
    solution = solve(problem_of(3, [(0, 1), (0, 2)], order=((1, 2),)))
    assert solution.places[2][1] > solution.places[1][1]


@pytest.mark.parametrize(
    ("function", "answer"),
    [
        ("topological_generations", lambda graph: [[node] for node in nx.topological_sort(graph)]),
        ("bfs_layers", lambda graph, sources: [list(graph)]),
        ("dag_longest_path", lambda graph, topo_order: [0]),
        ("connected_components", lambda graph: []),
    ],
)
def test_the_picture_depends_on_each_answer_from_networkx(monkeypatch, function, answer):
    problems = [random_problem(seed) for seed in range(30)]
    usual = [solve.__wrapped__(problem).places for problem in problems]
    generations = nx.topological_generations
    monkeypatch.setattr(nx, "topological_sort", lambda graph: itertools.chain(*generations(graph)))
    monkeypatch.setattr(nx, function, answer)
    assert [solve.__wrapped__(problem).places for problem in problems] != usual


def test_the_spine_follows_tensors_and_not_a_longer_way_through_sizes():
    pairs = [(0, 1, 1), (1, 2, 2), (2, 3, 2), (0, 4, 2), (4, 5, 2), (3, 5, 2)]
    bodies = (CARD._replace(pin=Pin.TOP, weight=1000), *[CARD] * 5)
    links = tuple(Link(source, 0, target, entry, strength) for entry, (source, target, strength) in enumerate(pairs))
    across = [x for x, _ in solve(Problem(bodies, links)).places]
    assert across[0] == across[4] == across[5] == 0 != across[2]


@pytest.mark.parametrize("strength", [2, 1])
def test_a_chain_is_laid_out_as_networkx_would(monkeypatch, strength):
    tall = Body(90, 150, 400, 4, Pin.FREE, (30,), (-20,))
    bodies = (
        CARD._replace(pin=Pin.TOP, weight=1000),
        CARD,
        tall,
        CARD._replace(weight=0),
        CARD,
        CARD._replace(pin=Pin.BOTTOM),
    )
    problem = Problem(bodies, tuple(Link(index, 0, index + 1, 0, strength) for index in range(5)))
    with monkeypatch.context() as patch:
        if strength == 2:
            patch.delattr(nx, "DiGraph")
        found = solve.__wrapped__(problem)
    monkeypatch.setattr("inspector.layout.precedence._as_chain", lambda weights: [])
    assert found == solve.__wrapped__(problem)
