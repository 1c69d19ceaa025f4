"""Finding nodes as the user sees them: from the entry graph, through calls."""

from collections.abc import Iterator
from functools import reduce
from itertools import islice

from inspector import limits
from inspector.ir.copying import callee_scope
from inspector.ir.graph import CALLS, Graph, Node, Site
from inspector.ir.journal import Journal
from inspector.ir.program import Program, call_arguments

_MOST_SITES = 1_000_000
"""Calls within calls can multiply without end."""


def node_at(program: Program, site: Site | None) -> Node | None:
    """The node at a site, if it and the calls on the way are in the program as it stands."""
    nodes = [program.nodes.get(part) for part in site or ()]
    return nodes[-1] if nodes and all(node and node.alive for node in nodes) else None


def graph_inside(program: Program, calls: Site) -> Graph:
    """The graph that a chain of calls leads to; with none, the entry graph."""
    call = node_at(program, calls)
    return (call and program.callee(call)) or program.graph


def all_sites(program: Program) -> Iterator[tuple[Site, Node]]:
    """Every node in program order. A function that is called from several places comes under the first."""
    seen = {program.graph}

    def inside(graph: Graph, calls: Site) -> Iterator[tuple[Site, Node]]:
        for node in graph.walk(ends=True):
            yield (*calls, node.id), node
            callee = program.callee(node) if node.kind in CALLS else None
            if callee and callee not in seen:
                seen.add(callee)
                yield from inside(callee, (*calls, node.id))

    return inside(program.graph, ())


def every_site(program: Program) -> Iterator[tuple[Site, Node, str]]:
    """Every node with its module's path, once for each call that leads to it. Recursion is not followed."""

    def inside(graphs: tuple[Graph, ...], calls: Site, path: str) -> Iterator[tuple[Site, Node, str]]:
        for node in graphs[-1].walk(ends=True):
            site, module = (*calls, node.id), _extended(path, node)
            yield site, node, module
            callee = program.callee(node) if node.kind in CALLS else None
            if callee and callee not in graphs and len(graphs) < limits.NESTING:
                yield from inside((*graphs, callee), site, module)

    return islice(inside((program.graph,), (), ""), _MOST_SITES)


def site_of(program: Program, node_id: int | None) -> Site | None:
    """A way to reach a node that is known only by its id, as a step's subject is."""
    node = None if node_id is None else node_at(program, (node_id,))
    if node is None:
        return None
    if list(node.ancestors())[-1].block is program.graph.block:
        return (node.id,)
    return next((site for site, found in all_sites(program) if found is node), None)


def maker_of(program: Program, value: Site) -> Site | None:
    """The site of the node that makes the value at a site."""
    return (*value[:-1], program.values[value[-1]].node.id) if value[-1] in program.values else None


def first_position(journal: Journal, site: Site) -> int:
    """The step that makes the newest node on a site's way; 0 if they were all loaded."""
    return next((number for number, step in enumerate(journal.steps, 1) if max(site) in step.touched().added), 0)


def module_path(program: Program, site: Site) -> str:
    """The module that a node belongs to, such as `features.0`; for a call of a method, the one that it calls."""
    return reduce(_extended, (program.nodes[part] for part in site), "")


def _extended(path: str, node: Node) -> str:
    own = callee_scope(node, call_arguments(node), node.origin.scope) if node.kind in CALLS else node.origin.scope
    return f"{path}.{own}" if path and own else path or own
