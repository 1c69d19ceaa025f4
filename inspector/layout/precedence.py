"""What must lie above what, as a networkx graph, and the questions that the layout asks of it."""

from itertools import chain, pairwise

from inspector.layout.problem import Pin, Problem

_START, _END = -1, -2
"""Two nodes that are no bodies: one holds the first row for the inputs, and the spine ends in the other."""
_DETOURS = {2: 0, 1: 500, 0: 1 << 40}
"""By a link's strength, what a path loses by it. The spine follows tensors, and not sizes and flags."""
_WAY_OUT = 1 << 30
"""What a path gains by ending in a result."""


class Precedence:
    """A directed acyclic graph with a node for each row of each body. A body's first row has the body's index."""

    def __init__(self, problem: Problem, spans: list[int]) -> None:
        self._bodies = bodies = problem.bodies
        weights: dict[tuple[int, int], int] = {}
        lowest, count = list(range(len(bodies))), len(bodies)
        for index, span in enumerate(spans):
            if span > 1:
                weights.update(dict.fromkeys(pairwise([index, *range(count, count + span - 1)]), 0))
                count += span - 1
                lowest[index] = count - 1
        for source, target in problem.waits:
            weights[lowest[source], target] = -_DETOURS[0]
        for source, target in problem.order:
            weights[lowest[source], target] = bodies[source].weight
        for source, _, target, _, strength in problem.links:
            edge, weight = (lowest[source], target), bodies[source].weight - _DETOURS[strength]
            weights[edge] = max(weight, weights.get(edge, weight))
        sources, targets = {source for source, _ in weights}, {target for _, target in weights}
        self._roots = [i for i, body in enumerate(bodies) if i not in targets and body.pin is not Pin.TOP]
        if any(body.pin is Pin.TOP for body in bodies):
            weights.update(((_START, root), -1) for root in self._roots)
        for index, body in enumerate(bodies):
            if lowest[index] not in sources:
                weights[lowest[index], _END] = body.weight + (_WAY_OUT if body.pin is Pin.BOTTOM else 1)
        self._chain = [] if self._roots else _as_chain(weights)
        if self._chain:
            self._layers = [[node] for node in self._chain]
            return
        import networkx as nx

        self._graph: nx.DiGraph[int] = nx.DiGraph()
        self._graph.add_edges_from([(*edge, {"weight": weight}) for edge, weight in weights.items()])
        self._layers = list(nx.topological_generations(self._graph))

    def highest_rows(self) -> list[int]:
        """For each body, the first row that is below all that it depends on."""
        rows = {node: row for row, layer in enumerate(self._layers) for node in layer}
        return [rows[index] for index in range(len(self._bodies))]

    def unfed(self) -> list[int]:
        """The free bodies that no input reaches, in order."""
        if not self._roots:
            return []
        import networkx as nx

        inputs = [index for index, body in enumerate(self._bodies) if body.pin is Pin.TOP]
        fed = set(chain.from_iterable(nx.bfs_layers(self._graph, inputs)))
        return [index for index, body in enumerate(self._bodies) if body.pin is Pin.FREE and index not in fed]

    def spine(self) -> list[int]:
        """The bodies on the heaviest path, from the top down."""
        return [node for node in self._chain or self._heaviest_path() if 0 <= node < len(self._bodies)]

    def _heaviest_path(self) -> list[int]:
        import networkx as nx

        return nx.dag_longest_path(self._graph, topo_order=list(chain.from_iterable(self._layers)))


def _as_chain(weights: dict[tuple[int, int], int]) -> list[int]:
    """The nodes in order, if the graph is one path with no detour on it. That leaves nothing to ask networkx.

    A model's first picture mostly is such a chain, and importing networkx takes longer than drawing it.
    """
    after = dict(weights.keys())
    path = list(after.keys() - after.values())
    if len(path) != 1 or len(after) < len(weights) or min(weights.values()) < 0:
        return []
    while path[-1] in after:
        path.append(after[path[-1]])
    return path
