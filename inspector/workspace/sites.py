"""Finding nodes as the user sees them: from the entry graph, through calls."""

from collections.abc import Iterator

from inspector.ir.copying import callee_scope
from inspector.ir.graph import CALLS, Graph, Node, Site
from inspector.ir.program import Program, call_arguments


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


def site_of(program: Program, node_id: int | None) -> Site | None:
    """A way to reach a node that is known only by its id, as a step's subject is."""
    node = None if node_id is None else node_at(program, (node_id,))
    if node is None:
        return None
    if list(node.ancestors())[-1].block is program.graph.block:
        return (node.id,)
    return next((site for site, found in all_sites(program) if found is node), None)


def module_path(program: Program, site: Site) -> str:
    """The module that a node belongs to, such as `features.0`; for a call of a method, the one that it calls."""
    path = ""
    for node in (program.nodes[part] for part in site):
        own = callee_scope(node, call_arguments(node), node.origin.scope) if node.kind in CALLS else node.origin.scope
        path = ".".join(filter(None, (path, own)))
    return path
