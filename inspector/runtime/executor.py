"""The executor decides who computes each node of a run: a plugin's kernel, one of ours, or a fallback."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from inspector.errors import CannotRunError, RunError
from inspector.ir.graph import STRUCTURAL, Node
from inspector.ir.program import Program
from inspector.ir.schema import Schema
from inspector.runtime.context import Context
from inspector.runtime.declare import Function
from inspector.runtime.operators import Operator, adopt, find_operator, operator_for
from inspector.runtime.placement import LENIENT
from inspector.runtime.structure import STRUCTURE, Results

PLUGIN = "a plugin"
_KERNEL_ERRORS = (ArithmeticError, AttributeError, LookupError, MemoryError, TypeError, ValueError)


class Fallback(Protocol):
    """Runs the nodes that no kernel can, as live PyTorch runs a custom operator."""

    name: str
    """Who it is, as the coverage says it."""

    def can_run(self, node: Node) -> bool: ...

    def run(self, node: Node, arguments: Sequence[Any], context: Context) -> Results:
        """One result for each of the node's outputs."""


class Executor:
    """Our numpy kernels, with `kernels` in their place where given, and `fallback` where they fall short.

    `kernels` is keyed by operator or by overload. An executor holds live code, so it stays in its process: pickling
    one gives the plain executor, and recordings do not store it.
    """

    def __init__(self, kernels: Mapping[str, Function] | None = None, fallback: Fallback | None = None) -> None:
        self.kernels, self.fallback = dict(kernels or {}), fallback
        self._operators: dict[Schema, Operator | None] = {}

    def __reduce__(self) -> str | tuple[Any, ...]:
        return "NUMPY" if self is NUMPY else (Executor, ())

    def __deepcopy__(self, memo: object) -> Executor:
        return self

    def with_kernels(self, kernels: Mapping[str, Function]) -> Executor:
        return Executor(kernels, self.fallback)

    def with_fallback(self, fallback: Fallback) -> Executor:
        return Executor(self.kernels, fallback)

    def can_run(self, node: Node) -> bool:
        return self._has_kernel(node) or (self.fallback is not None and self.fallback.can_run(node))

    def borrowed(self, program: Program) -> dict[str, str]:
        """The program's operators that our kernels will not run, each with who will. `Run.borrowed` says who did."""
        nodes = (node for graph in program.functions.values() for node in graph.walk())
        return {operator_name(node): runner for node in nodes if (runner := self._other_runner(node))}

    def evaluate(self, node: Node, arguments: Sequence[Any], context: Context) -> Results:
        """The results of one node that has no blocks and is no call or constant."""
        try:
            if node.schema is None and node.kind in STRUCTURE:
                return STRUCTURE[node.kind](node, arguments)
            return self._run_kernel(node, arguments, context)
        except CannotRunError:
            if self.fallback is None or not self.fallback.can_run(node):
                raise
            context.borrowed[operator_name(node)] = self.fallback.name
            return _counted(node, self.fallback.run(node, arguments, context))
        except _KERNEL_ERRORS as error:
            raise RunError(str(error) or type(error).__name__) from error

    def _run_kernel(self, node: Node, arguments: Sequence[Any], context: Context) -> Results:
        if node.schema is None:
            if node.kind not in self.kernels:
                raise CannotRunError(f"{operator_name(node)} is not known")
            context.borrowed[operator_name(node)] = PLUGIN
            result = adopt(self.kernels[node.kind](*arguments), LENIENT.place(arguments), arguments)
            return _counted(node, (result,) if len(node.outputs) == 1 else tuple(result or ()))
        operator = self._operators.get(node.schema) or self._operator(node.schema)
        if operator is None:
            raise CannotRunError(f"there is no kernel for {operator_name(node)}")
        if operator.is_overridden:
            context.borrowed[operator_name(node)] = PLUGIN
        context.attributes = node.attributes
        result = operator(arguments, context)
        if len(node.outputs) == 1 and not node.schema.variadic_results:
            return (result,)
        return result if node.outputs else ()

    def _operator(self, schema: Schema) -> Operator | None:
        if schema not in self._operators:
            self._operators[schema] = find_operator(schema, self.kernels) if self.kernels else operator_for(schema)
        return self._operators[schema]

    def _has_kernel(self, node: Node) -> bool:
        if node.schema:
            return self._operator(node.schema) is not None
        return node.kind in STRUCTURAL or node.kind in self.kernels

    def _other_runner(self, node: Node) -> str | None:
        if not self._has_kernel(node):
            return self.fallback.name if self.fallback and self.fallback.can_run(node) else None
        operator = node.schema and self._operator(node.schema)
        return PLUGIN if (operator.is_overridden if operator else node.kind not in STRUCTURAL) else None


NUMPY = Executor()


def operator_name(node: Node) -> str:
    if node.schema:
        return node.schema.full_name.removesuffix(".default")
    return f"{node.kind}({', '.join(str(value.type) for value in node.inputs)})"


def _counted(node: Node, results: Results) -> Results:
    if len(results) != len(node.outputs):
        raise RunError(f"its kernel gave {len(results)} results for {len(node.outputs)} outputs")
    return results
