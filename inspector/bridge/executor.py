"""PyTorch as the executor of the nodes that our kernels cannot run."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import _disable_current_modes

from inspector.analysis.effects import hidden_writes, is_random
from inspector.bridge.operators import their_argument, their_operator
from inspector.bridge.python_calls import PythonCall
from inspector.bridge.structures import plain
from inspector.bridge.values import Exchange
from inspector.errors import CannotRunError, InspectorError, RunError, first_line
from inspector.ir.device import CPU, Device
from inspector.ir.graph import Node
from inspector.ir.values import tensors_in
from inspector.runtime.context import Context
from inspector.runtime.executor import Executor, operator_name
from inspector.runtime.running import leaves
from inspector.runtime.structure import Results


class TorchFallback:
    """It runs a node on copies of the arguments, and copies back what the node wrote. Views of them stay views."""

    name = "PyTorch"

    def can_run(self, node: Node) -> bool:
        if node.schema is None:
            return isinstance(node.attributes.get("call"), PythonCall)
        operator = their_operator(node.schema)
        if node.schema.variadic or node.schema.variadic_results:  # Only TorchScript's interpreter can call these.
            return False
        return operator is not None and len(operator._schema.arguments) == len(node.schema.arguments)

    def run(self, node: Node, arguments: Sequence[Any], context: Context) -> Results:
        exchange = Exchange()
        with _disable_current_modes(), torch.no_grad(), torch.random.fork_rng(devices=[]):
            try:
                given = exchange.theirs([CPU if isinstance(each, Device) else each for each in arguments])
            except InspectorError as error:
                raise CannotRunError(f"there is no kernel for {operator_name(node)}, and {error}") from None
            # Each draw takes one number from the run's own stream, so two runs draw alike.
            is_random = node.schema is None or "nondeterministic_seeded" in node.schema.tags
            if is_random:
                torch.default_generator.manual_seed(context.seed if node.schema is None else _next_seed(context))
            try:
                returned = call_in_pytorch(node, given)
            except Exception as error:
                raise RunError(f"PyTorch raises {type(error).__name__}: {first_line(error)}") from error
            try:
                results = exchange.ours(returned)
            except InspectorError as error:
                raise CannotRunError(f"there is no kernel for {operator_name(node)}, and {error}") from None
            if node.schema is None or node.schema.is_mutable or hidden_writes(node):
                exchange.take_back_writes()
        lent = {id(tensor.storage) for tensor in tensors_in(list(arguments))}
        device = next((each for each in arguments if isinstance(each, Device)), None)
        device = device or next((each.device for each in tensors_in(list(arguments)) if each.device != CPU), None)
        for tensor in tensors_in(results) if device else ():
            tensor.device = device if device and id(tensor.storage) not in lent else tensor.device
        return results  # type: ignore[no-any-return]


TORCH = TorchFallback()


def _next_seed(context: Context) -> int:
    return int(context.random.integers(np.iinfo(np.int64).max))


def call_in_pytorch(node: Node, arguments: Sequence[Any]) -> list[Any]:
    """One of PyTorch's values for each of the node's outputs."""
    if node.schema is None:
        return leaves(plain(node.attributes["call"].function(arguments)))
    operator = their_operator(node.schema)
    given = [(f, their_argument(f, each)) for f, each in zip(operator._schema.arguments, arguments, strict=False)]
    positional = [*(each for formal, each in given if not formal.kwarg_only), *arguments[len(given) :]]
    returned = operator(*positional, **{formal.name: each for formal, each in given if formal.kwarg_only})
    return [returned] if len(node.outputs) == 1 else list(returned or ())


class _Eager(Executor):
    """Numbers, strings and containers stay with our builtins, which change a list where it is."""

    def evaluate(self, node: Node, arguments: Sequence[Any], context: Context) -> Results:
        formals = (*node.schema.arguments, *node.schema.results) if node.schema else ()
        if any("Tensor" in str(formal.type) for formal in formals) and TORCH.can_run(node):
            return TORCH.run(node, arguments, context)
        return super().evaluate(node, arguments, context)


class _EagerWithOurDraws(_Eager):
    def evaluate(self, node: Node, arguments: Sequence[Any], context: Context) -> Results:
        return (Executor.evaluate if is_random(node) else _Eager.evaluate)(self, node, arguments, context)


EAGER = _Eager(fallback=TORCH)
"""Runs every operator on tensors in PyTorch."""
EAGER_WITH_OUR_DRAWS = _EagerWithOurDraws(fallback=TORCH)
"""Leaves random operators to our kernels, so that its run can be compared with ours."""
