"""Unrolling loops whose number of trips is constant."""

from inspector.errors import counted
from inspector.ir.copying import Copier
from inspector.ir.graph import NOT_CONSTANT, Node
from inspector.passes.driver import Driver
from inspector.passes.rules import Applied, Declined, Outcome, Rewrite, rewrite


@rewrite("prim::Loop")
def unroll_loop(node: Node, edit: Rewrite, max_trips: int, max_nodes: int) -> Outcome:
    (body,) = node.blocks
    trips = node.inputs[0].constant
    if trips is NOT_CONSTANT or trips < 1 or not (node.inputs[1].constant is body.results[0].constant is True):
        return None
    size = trips * sum(inner.kind != "prim::Constant" for inner in body.walk())
    if trips > max_trips or (trips > 1 and size > max_nodes):
        return Declined(
            f"{counted(trips, 'trip')} would make {counted(size, 'node')}, which is too many to be worth it."
        )
    carried = list(node.inputs[2:])
    for trip in range(trips):
        _, *carried = Copier(edit).splice(body, [edit.constant(trip), *carried])
    edit.replace(node, *carried)
    return Applied(f"The loop always makes {counted(trips, 'trip')}, so as many copies of its body do the same.")


def unroll_loops(driver: Driver, *, max_trips: int = 64, max_nodes: int = 256) -> None:
    """Inner loops go first, so that an outer one is judged at its full size."""
    for node in reversed([node for node in driver.program.graph.walk() if node.kind == "prim::Loop"]):
        driver.attempt(unroll_loop, node, max_trips, max_nodes)
