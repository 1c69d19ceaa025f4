"""Inlining: a call becomes a copy of the code that it calls."""

from inspector import limits
from inspector.errors import InspectorError
from inspector.ir.copying import Copier, callee_scope
from inspector.ir.graph import CALLS, Node
from inspector.ir.program import call_arguments
from inspector.passes.driver import Driver
from inspector.passes.rules import Applied, Declined, Outcome, Rewrite, rewrite


@rewrite(*CALLS)
def inline_call(node: Node, edit: Rewrite) -> Outcome:
    """Other passes cannot see into a call, and must assume that it writes to all that it is given."""
    callee = edit.program.callee(node)
    if callee is None:
        return Declined("The code that it calls is not in the file.")
    arguments = call_arguments(node)
    scope = callee_scope(node, arguments, node.origin.scope)
    results = Copier(edit, scope).splice(callee.block, arguments)
    for output, result in zip(node.outputs, results, strict=True):
        if output.base_name and not result.base_name:
            edit.rename(result, output.base_name)
    edit.replace(node, *results)
    name = callee.name.rpartition(".")[2]
    return Applied(
        f"Replaced the call to {name} by a copy of its body, so that later passes can see what it does.",
        title=f"{name} · {scope}" if scope else name,
    )


def inline(driver: Driver) -> None:
    """Outermost first and in program order, so the model unfolds from its input down."""
    program = driver.program
    pending = [(node, 1) for node in program.graph.walk() if node.kind in CALLS][::-1]
    while pending:
        call, depth = pending.pop()
        if depth > limits.NESTING or len(program.nodes) > limits.NODES:
            raise InspectorError("the calls are nested too deep or are too many to inline")
        if step := driver.attempt(inline_call, call):
            copies = (program.nodes.get(copy) for _, copy in reversed(step.copied))
            pending += [(node, depth + 1) for node in copies if node and node.kind in CALLS]
