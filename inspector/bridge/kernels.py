"""Our kernels beside PyTorch's. Both get the same arguments at each node of a run, so no error is carried along."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch.utils import _pytree as pytree

from inspector.bridge.findings import KernelCheck, KernelResult
from inspector.bridge.operators import their_argument, their_operator
from inspector.bridge.values import Exchange, cloned
from inspector.debug.numerics import measures
from inspector.debug.verdicts import Progress
from inspector.formats.inputs import Inputs
from inspector.ir.device import CPU, Device
from inspector.ir.families import Family, family_of
from inspector.ir.graph import Node, Site
from inspector.ir.journal import Journal
from inspector.ir.program import Program
from inspector.ir.tensor import PerTensor, Tensor
from inspector.ir.values import Forker, tensors_in
from inspector.runtime.context import Context
from inspector.runtime.executor import Executor, operator_name
from inspector.runtime.interpreter import Interpreter
from inspector.runtime.runnable import require_runnable
from inspector.runtime.running import RunSettings, leaves
from inspector.runtime.schedules import Frame
from inspector.runtime.structure import Results

_TRIPS = 4
"""How many runs of one node are compared."""
_MARGIN = 8
"""Past a few units in the last place, our error may be this many times PyTorch's own, which a float64 run shows."""


class _Skip(Exception):
    pass


def check_kernels(journal: Journal, inputs: Inputs, settings: RunSettings, progress: Progress) -> KernelCheck:
    """On the program as it stands. The worst come first."""
    require_runnable(journal.program, settings.executor)
    checker = _Checker(journal.program, settings.context(), settings.executor, progress)
    with _engine(settings.engine), torch.no_grad(), torch.random.fork_rng(devices=[]):
        checker.call(Forker()(list(inputs.values)))
    results = sorted(checker.results.values(), key=lambda r: (not r.problem, not r.compared, -r.error, r.operator))
    return KernelCheck(journal.position, results, inputs.description, str(torch.__version__))


@contextmanager
def _engine(name: str) -> Iterator[None]:
    backend = torch.backends.quantized
    usual, backend.engine = backend.engine, name if name in backend.supported_engines else backend.engine
    try:
        yield
    finally:
        backend.engine = usual


class _Checker(Interpreter):
    """A hook would see a node's arguments only after the node has written to them."""

    def __init__(self, program: Program, context: Context, executor: Executor, progress: Progress) -> None:
        super().__init__(program, context, executor=executor)
        self.results: dict[str, KernelResult] = {}
        self._runs, self._progress = Counter[Site](), progress

    def _node(self, node: Node, inputs: Sequence[Any], frame: Frame) -> Results:
        site = (*self._calls, node.id)
        if node.schema is None or node.schema.variadic or not _has_tensors(node) or self._runs[site] >= _TRIPS:
            return super()._node(node, inputs, frame)
        self._runs[site] += 1
        self._progress(f"Checking {node.kind}", 0, 0)
        before = [measures.snapshot(value) for value in inputs]
        results = super()._node(node, inputs, frame)
        found = self.results.setdefault(operator_name(node), KernelResult(operator_name(node), site))
        try:
            if self.context.autocast:
                raise _Skip("under autocast")
            error, problem = _compare(node, before, inputs, results)
        except _Skip as skip:
            found.skipped = str(skip)
        else:
            found.compared += 1
            if (bool(problem), error) > (bool(found.problem), found.error):
                found.site, found.error, found.problem = site, error, problem
        return results


def _has_tensors(node: Node) -> bool:
    return (
        any("Tensor" in str(formal.type) for formal in (*node.schema.arguments, *node.schema.results))
        if node.schema
        else False
    )


def _compare(node: Node, before: Sequence[Any], after: Sequence[Any], results: Results) -> tuple[float, str]:
    assert node.schema is not None
    operator, exchange = their_operator(node.schema), Exchange()
    if operator is None:
        raise _Skip("this PyTorch lacks it")
    if family_of(node.kind) is Family.UNINITIALIZED:
        raise _Skip("its contents are undefined")
    if not tensors_in(list(results)) and any(tensor.device != CPU for tensor in tensors_in(list(before))):
        raise _Skip("its device is simulated")
    written = [
        i for i, formal in enumerate(node.schema.arguments) if formal.is_written and isinstance(after[i], Tensor)
    ]

    def run(arguments: list[Any]) -> list[Any]:
        formals = operator._schema.arguments
        given = [(formal, their_argument(formal, value)) for formal, value in zip(formals, arguments, strict=True)]
        returned = operator(*(v for f, v in given if not f.kwarg_only), **{f.name: v for f, v in given if f.kwarg_only})
        return leaves(Exchange().ours([returned, *(arguments[index] for index in written)]))

    try:
        arguments = exchange.theirs([CPU if isinstance(value, Device) else value for value in before])
        random_state = torch.get_rng_state()
        expected = run(cloned(arguments) if node.schema.is_mutable else arguments)
    except Exception as error:
        raise _Skip(f"PyTorch raised: {str(error).partition(chr(10))[0][:120]}") from None
    if not torch.equal(random_state, torch.get_rng_state()):
        raise _Skip("it draws random numbers")
    actual = leaves([list(results), *(after[index] for index in written)])
    if len(expected) != len(actual):
        return float("inf"), f"it gives {len(actual)} values, and PyTorch {len(expected)}"
    found = [_weigh(want, got) for want, got in zip(expected, actual, strict=True)]
    if any(problem for _, problem in found) and (exact := _in_float64(run, arguments)):
        found = [_weigh(*values) for values in zip(expected, actual, exact, strict=False)]
    return max(found, key=lambda each: (bool(each[1]), each[0]), default=(0.0, ""))


def _in_float64(run: Any, arguments: list[Any]) -> list[Any] | None:
    try:
        wide: list[Any] = run(
            pytree.tree_map_only(torch.Tensor, lambda t: t.double() if t.is_floating_point() else t, arguments)
        )
    except (RuntimeError, TypeError):
        return None
    return wide


def _weigh(expected: Any, actual: Any, exact: Any = None) -> tuple[float, str]:
    """The relative error, and what is wrong if it is too large."""
    actual = replace(actual, device=CPU) if isinstance(actual, Tensor) else actual
    if measures.describe(expected) != measures.describe(actual):
        return float("inf"), f"ours is {measures.describe(actual)}, and PyTorch's {measures.describe(expected)}"
    if not measures.is_numeric(expected) or measures.identical(expected, actual):
        return 0.0, ""
    error = measures.measure(expected, actual).max_error
    size = measures.largest_finite(measures.magnitudes(expected)) or 1.0
    allowed = measures.few_ulps(expected) * size
    if isinstance(expected, Tensor) and isinstance(expected.quantizer, PerTensor):
        allowed = expected.quantizer.scale * 1.01  # A tie may round either way.
    elif exact is not None and measures.is_inexact(expected):
        allowed = max(allowed, _MARGIN * measures.largest_finite(measures.distance(exact, expected)))
    return error / size, "" if error <= allowed else f"off by {error:.3g} where {allowed:.3g} is allowed"
