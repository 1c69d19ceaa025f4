"""Down the page. Links turn only in the channels between rows, each value on a track of its own."""

import math
from bisect import bisect_left, bisect_right

from inspector.layout.problem import Exit, Link, Problem, Route
from inspector.layout.rows import Rows
from inspector.layout.strands import Weave

CORNER = 7
"""The radius with which a route's corners are drawn."""

_PORT_SPACING, _TRACK_SPACING = 18, 7
_LABEL_ROOM, _PORT_ROOM, _ARROW_ROOM, _TURNING_ROOM, _BARE_ROOM = 22, 20, 15, 9, 6
_NEAR, _SIDESTEPS = 3, (9, 6, 12, 15, 4.5)
"""Lines that are near each other look like one."""

_Turn = tuple[int, float, float]
"""A channel, counted as the row above it, and from where to where a link runs along it."""


def route(problem: Problem, rows: Rows, weave: Weave) -> tuple[list[float], list[Route], float]:
    """The top of each row, the route of each link, and the whole height."""
    starts, ends = _place_ports(problem, weave)
    turns = [_turns(link, starts[link[:2]], end, rows, weave) for link, end in zip(problem.links, ends, strict=True)]
    channels: dict[int, dict[Exit, list[float]]] = {}
    for link, own in zip(problem.links, turns, strict=True):
        for channel, start, end in own:
            channels.setdefault(channel, {}).setdefault((link.source, link.exit), [start]).append(end)
    tracks = {channel: _assign_tracks(runs) for channel, runs in channels.items()}
    sidesteps = {channel: _sidesteps(runs, tracks[channel]) for channel, runs in channels.items() if len(runs) > 1}
    tops, first_tracks, height = _stack(problem, rows, tracks, _lowest_rows(problem, rows, weave, channels))

    routes: dict[int, Route] = {}
    covered: dict[tuple[Exit, float], float] = {}
    arrivals = [rows.first[link.target] for link in problem.links]
    for index in sorted(range(len(turns)), key=arrivals.__getitem__):
        link = problem.links[index]
        value = link.source, link.exit
        points = [(starts[value], tops[rows.first[link.source]] + problem.bodies[link.source].height)]
        for channel, start, end in turns[index]:
            branch, y = len(points), first_tracks[channel] + tracks[channel][value] * _TRACK_SPACING
            if channel in sidesteps and value in sidesteps[channel]:
                points += (start, first_tracks[channel]), (sidesteps[channel][value], first_tracks[channel])
                start = sidesteps[channel][value]
            points += (start, y), (end, y)
        points.append((ends[index], tops[arrivals[index]]))
        whole = own_points = tuple(points)
        if turns[index] and turns[index][-1][0] > rows.last[link.source]:
            x, y = points[branch]
            if (value, x) in covered:
                own_points = ((x, covered[value, x] - CORNER), *points[branch:])
            covered[value, x] = y
        routes[index] = Route(whole, own_points)
    return tops, [routes[index] for index in range(len(turns))], height


def _place_ports(problem: Problem, weave: Weave) -> tuple[dict[Exit, float], list[float]]:
    """Where each value leaves and each link arrives. On a card they are in the order of their other ends."""
    bodies, links, axes = problem.bodies, problem.links, [strand.x for strand in weave.of_body]
    carriers = [weave.carriers.get(link) for link in links]
    leaving: dict[int, dict[int, float]] = {}
    arriving: dict[int, list[int]] = {}
    for index, (source, exit, target, _, _) in enumerate(links):
        carrier, headings = carriers[index], leaving.setdefault(source, {})
        offset = (carrier.x if carrier else axes[target]) - axes[source]
        if exit not in headings or abs(offset) < abs(headings[exit]):
            headings[exit] = offset
        arriving.setdefault(target, []).append(index)
    starts: dict[Exit, float] = {}
    for source, headings in leaving.items():
        fixed = bodies[source].exits
        ports = [fixed[exit] for exit in headings] if fixed else _spread(list(headings.values()), bodies[source].left)
        for rank, exit in enumerate(headings):
            starts[source, exit] = axes[source] + ports[rank]
    origins = [carrier.x if carrier else starts[link[:2]] for link, carrier in zip(links, carriers, strict=True)]
    ends = [0.0] * len(links)
    for target, indices in arriving.items():
        x, fixed = axes[target], bodies[target].entries
        if fixed:
            ports = [fixed[links[index].entry] for index in indices]
        else:
            ports = _spread([origins[index] - x for index in indices], bodies[target].left, bodies[target].spacing)
        for rank, index in enumerate(indices):
            ends[index] = x + ports[rank]
    return starts, ends


def _spread(headings: list[float], half_width: float, least: float = 0) -> list[float]:
    """Ports along a card's side. The one that heads straight on keeps the middle, if there is room."""
    if len(headings) == 1:
        return [headings[0] if abs(headings[0]) < half_width - 2 * CORNER else 0]
    order = sorted(range(len(headings)), key=headings.__getitem__)
    middle = next((rank for rank, index in enumerate(order) if headings[index] == 0), (len(order) - 1) / 2)
    if least:
        reach = (half_width - CORNER) / least
        middle = min(max(middle, len(order) - 1 - reach), reach)
    spacing = least or min(_PORT_SPACING, (half_width - CORNER) / max(middle, len(order) - 1 - middle))
    ports = [0.0] * len(order)
    for rank, index in enumerate(order):
        ports[index] = (rank - middle) * spacing
    return ports


def _turns(link: Link, start: float, end: float, rows: Rows, weave: Weave) -> list[_Turn]:
    first, last = rows.last[link.source], rows.first[link.target] - 1
    if first == last:
        return [] if start == end else [(first, start, end)]
    trunk = weave.carriers[link].x
    return [turn for turn in ((first, start, trunk), (last, trunk, end)) if turn[1] != turn[2]]


def _assign_tracks(runs: dict[Exit, list[float]]) -> dict[Exit, int]:
    """A run is where a value comes down, then where it goes on. Of two that head one way, the leader is on top."""
    if len(runs) == 1:
        return dict.fromkeys(runs, 0)
    targets = {x for run in runs.values() for x in run[1:]}

    def precedence(value: Exit) -> tuple[bool, bool, float]:
        start, end = runs[value][:2]
        # A value must be out of the way before another comes down on the same line.
        return start not in targets, end < start, start if end < start else -start

    # For each stretch between two neighbouring ends, the first track that is still free there.
    stops = sorted({x for run in runs.values() for x in run})
    free = [0] * len(stops)
    tracks: dict[Exit, int] = {}
    for value in sorted(runs, key=precedence):
        low, high = bisect_left(stops, min(runs[value]) - _NEAR), bisect_right(stops, max(runs[value]) + _NEAR)
        tracks[value] = max(free[low:high])
        free[low:high] = [tracks[value] + 1] * (high - low)
    return tracks


def _sidesteps(runs: dict[Exit, list[float]], tracks: dict[Exit, int]) -> dict[Exit, float]:
    """Two values that swap places would run together. One steps aside first, on a track that is freed at the top."""
    goals = sorted((x, tracks[value], value) for value, run in runs.items() for x in run[1:])
    lines = sorted(x for run in runs.values() for x in run)
    steps: dict[Exit, float] = {}
    for value, (start, end, *_) in runs.items():
        near = goals[bisect_left(goals, (start - _NEAR,)) : bisect_left(goals, (start + _NEAR,))]
        if any(other != value and track <= tracks[value] for _, track, other in near):
            options = [start + math.copysign(distance, end - start) for distance in _SIDESTEPS]
            clear = (x for x in options if bisect_left(lines, x - _NEAR) == bisect_right(lines, x + _NEAR))
            steps[value] = next(clear, options[0])
    if steps:
        tracks.update({value: track + 1 for value, track in tracks.items()})
    return steps


def _lowest_rows(problem: Problem, rows: Rows, weave: Weave, channels: dict[int, dict[Exit, list[float]]]) -> list[int]:
    """The row in which each body ends. A tall box has to end above the first link that turns across it."""
    lowest = list(rows.last)
    for index, body in enumerate(problem.bodies):
        x = weave.of_body[index].x
        for row in range(rows.first[index], rows.last[index]):
            if any(min(run) < x + body.right and max(run) > x - body.left for run in channels.get(row, {}).values()):
                lowest[index] = row
                break
    return lowest


def _stack(
    problem: Problem, rows: Rows, tracks: dict[int, dict[Exit, int]], lowest: list[int]
) -> tuple[list[float], list[float], float]:
    """The top of each row, the height of the first track under it, and the bottom of the last row."""
    under, over = [_BARE_ROOM] * rows.count, [_BARE_ROOM] * (rows.count + 1)
    for row in tracks:
        under[row] = over[row + 1] = _TURNING_ROOM
    ending: list[list[int]] = [[] for _ in under]
    for index, body in enumerate(problem.bodies):
        ending[lowest[index]].append(index)
        if body.has_labels:
            under[rows.last[index]] = _LABEL_ROOM
        if body.exits is None:
            over[rows.first[index]] = max(over[rows.first[index]], _PORT_ROOM if body.spacing else _ARROW_ROOM)
    tops: list[float] = [0]
    first_tracks: list[float] = []
    for row, indices in enumerate(ending):
        bottom = max([tops[row], *[tops[rows.first[index]] + problem.bodies[index].height for index in indices]])
        first_tracks.append(bottom + under[row])
        extra = max(tracks[row].values()) * _TRACK_SPACING if row in tracks else 0
        is_bare = not indices and row not in tracks and over[row + 1] == _BARE_ROOM
        tops.append(bottom if is_bare else first_tracks[row] + extra + over[row + 1])
    return tops[:-1], first_tracks, bottom
