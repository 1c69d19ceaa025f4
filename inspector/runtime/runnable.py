"""Finding out before a run what it would lack."""

from inspector.errors import CannotRunError
from inspector.ir.graph import CALLS, Graph
from inspector.ir.program import Program
from inspector.ir.values import Missing
from inspector.runtime.executor import NUMPY, Executor, operator_name


def require_runnable(program: Program, executor: Executor = NUMPY) -> None:
    """Refuse a program that lacks weights, code or kernels, naming all that is missing at once.

    What is missing inside a branch or a loop counts only if the run gets there, or if something else is missing too.
    """
    missing: dict[str, bool] = {}
    seen: set[tuple[Graph, bool]] = set()
    pending = [(program.graph, True)]
    while pending:
        graph, certain = pending.pop()
        for node in graph.walk():
            always = certain and all(outer.kind not in ("prim::If", "prim::Loop") for outer in node.ancestors())
            if node.kind == "prim::Constant" and isinstance(node.output.constant, Missing):
                raise CannotRunError(
                    f"this graph has no weights: {node.output!r} was printed as {node.output.constant.text}, without "
                    "its data. Open the saved model (.pt or .pt2) to run it"
                )
            if node.kind in CALLS:
                callee = program.callee(node)
                if callee is None:
                    raise CannotRunError(
                        "this graph calls code that is not in the file; open the saved model to run it"
                    )
                if (callee, always) not in seen:
                    seen.add((callee, always))
                    pending.append((callee, always))
            elif not executor.can_run(node):
                missing[operator_name(node)] = always or missing.get(operator_name(node), False)
    if any(missing.values()):
        raise CannotRunError(f"there is no kernel for {', '.join(sorted(missing))}")
