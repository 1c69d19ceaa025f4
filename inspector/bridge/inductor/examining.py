"""Setting a real run beside PyTorch's own run of the reference, so that our kernels alone never accuse it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from inspector.bridge.fx.signature import Input
from inspector.bridge.inductor.log import GraphCall
from inspector.bridge.inductor.outcomes import gap, rerun
from inspector.bridge.inductor.real_runs import real_run
from inspector.bridge.values import Exchange
from inspector.debug.compare import Judge
from inspector.debug.real_runs import real_observation
from inspector.errors import InspectorError
from inspector.ir.families import Family, family_of
from inspector.ir.graph import Value
from inspector.ir.journal import Journal, RealRun
from inspector.ir.types import TensorType
from inspector.passes.driver import Driver

_WITHOUT_SUMS = (Family.SHAPE, Family.ACTIVATION, Family.CAST)
_GROSS = 60.0
"""In decibels. Our kernels sum in another order than PyTorch's, which leaves far less noise than this."""


class Examiner:
    """`reference` is the driver's program, as it now is, in PyTorch. `inputs` says what a call's are in it."""

    def __init__(
        self, driver: Driver, exchange: Exchange, inputs: Sequence[Input], reference: Callable[..., Any]
    ) -> None:
        self._driver, self._exchange, self._inputs, self._reference = driver, exchange, inputs, reference
        self.needs_pytorchs_kernels = False

    def examine(self, call: GraphCall) -> tuple[RealRun, GraphCall | None]:
        """The record of a call; and PyTorch's run of the reference, if the call plainly differs from that."""
        real = self._recorded(call)
        on_aten = None if real.unrepeatable else rerun(self._reference, call)
        if on_aten is None:
            return real, None
        largest, longest = self._largest_tensor_and_longest_sum()
        if gap(on_aten, call, longest, is_strict=True) <= 1:
            return replace(real, agrees_with_eager=True), None
        if gap(on_aten, call, largest) <= 1:
            return real, None
        if not self.needs_pytorchs_kernels and (reason := self._how_our_kernels_differ(on_aten)):
            self.needs_pytorchs_kernels = True
            self._driver.program.notices.append(
                f"Our kernels do not compute what PyTorch's do: in PyTorch, {reason}. Only a check of the live model, "
                "which then uses PyTorch's, can be trusted for this graph."
            )
        return real, on_aten

    def _largest_tensor_and_longest_sum(self) -> tuple[int, int]:
        """An operator may add along an axis, or add as many of an operand's elements as there are for each result."""
        largest = longest = 0
        for node in self._driver.program.graph.walk():
            given, made = _sizes(node.inputs), _sizes(node.outputs)
            largest = max([largest, *map(math.prod, made)])
            if given and made and family_of(node.kind) not in _WITHOUT_SUMS:
                shrinking = max(map(math.prod, given)) // math.prod(made[0])
                longest = max(longest, shrinking, *given[0])
        return largest, longest

    def _recorded(self, call: GraphCall) -> RealRun:
        return real_run(call, self._inputs, self._driver.program, self._exchange)

    def _how_our_kernels_differ(self, on_aten: GraphCall) -> str:
        program, settings, real = self._driver.program, self._driver.options.settings, self._recorded(on_aten)
        try:
            with Judge(Journal(program), real.arguments, settings) as judge:
                seen = real_observation(real, program, real.arguments, settings, judge.reference)
                pairs = judge.against_reference(seen).pairs if seen else []
        except InspectorError:
            return ""
        return next((pair.reason for pair in pairs if pair.verdict.is_bad and pair.snr < _GROSS), "")


def _sizes(values: Sequence[Value]) -> list[list[int]]:
    types = (value.type for value in values)
    return [[size or 1 for size in each.sizes or ()] for each in types if isinstance(each, TensorType)]
