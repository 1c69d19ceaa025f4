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
from inspector.debug.verdicts import Pair
from inspector.errors import InspectorError
from inspector.ir.families import Family, family_of
from inspector.ir.graph import Value
from inspector.ir.journal import Journal, RealRun
from inspector.ir.types import TensorType
from inspector.passes.driver import Driver

_WITHOUT_SUMS = (Family.SHAPE, Family.ACTIVATION, Family.CAST)
_FEW_ROUNDINGS = 32
_GROSS = 60.0
"""In decibels. Our kernels sum in another order than PyTorch's, which leaves far less noise than this."""


class Examiner:
    """`reference` is the driver's program, as it now is, in PyTorch. `inputs` says what a call's are in it."""

    def __init__(
        self, driver: Driver, exchange: Exchange, inputs: Sequence[Input], reference: Callable[..., Any]
    ) -> None:
        self._driver, self._exchange, self._inputs, self._reference = driver, exchange, inputs, reference
        self.needs_pytorchs_kernels = False

    def examine(
        self, call: GraphCall, is_tied: Callable[[GraphCall], bool] | None = None
    ) -> tuple[RealRun, GraphCall | None]:
        """The record of a call; and PyTorch's run of the reference, if the call plainly differs from that.

        `is_tied` says whether near ties explain its difference from that run.
        """
        real = self._recorded(call)
        on_aten = None if real.unrepeatable else rerun(self._reference, call)
        if on_aten is None:
            return real, None
        largest, longest = self._largest_tensor_and_longest_sum()
        if gap(on_aten, call, longest, is_strict=True) <= 1:
            return replace(real, agrees_with_eager=True), None
        if is_tied and is_tied(on_aten):
            self._driver.program.notices.append(
                "The compiled gradients differ from eager's by rounding and by near ties, as in a ReLU. The forward "
                "and the backward code each agree with eager PyTorch on the inputs that they really got."
            )
            return replace(real, agrees_with_eager=True), None
        if gap(on_aten, call, largest) <= self._depth_in_half_precision():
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

    def _depth_in_half_precision(self) -> float:
        """How many times the rounding of a small graph may have added up."""
        types = (value.type for node in self._driver.program.graph.walk() for value in node.outputs)
        dtypes = (each.dtype for each in types if isinstance(each, TensorType) and each.dtype)
        return math.sqrt(max(sum(each.is_floating and each.itemsize <= 2 for each in dtypes) / _FEW_ROUNDINGS, 1))

    def _recorded(self, call: GraphCall) -> RealRun:
        return real_run(call, self._inputs, self._driver.program, self._exchange)

    def _how_our_kernels_differ(self, on_aten: GraphCall) -> str:
        return next((pair.reason for pair in self._bad_pairs(self._recorded(on_aten)) or () if pair.snr < _GROSS), "")

    def is_only_rounding(self, real: RealRun) -> bool:
        """By the judge's measure, which takes several runs. It is asked before compiling again, which takes longer."""
        return not self.needs_pytorchs_kernels and self._bad_pairs(real) == []

    def _bad_pairs(self, real: RealRun) -> list[Pair] | None:
        """Against our own run of the reference; None if there is none."""
        program, settings = self._driver.program, self._driver.options.settings
        try:
            with Judge(Journal(program), real.arguments, settings) as judge:
                seen = real_observation(real, program, real.arguments, settings, judge.reference)
                return [pair for pair in judge.against_reference(seen).pairs if pair.verdict.is_bad] if seen else None
        except InspectorError:
            return None


def _sizes(values: Sequence[Value]) -> list[list[int]]:
    types = (value.type for value in values)
    return [[size or 1 for size in each.sizes or ()] for each in types if isinstance(each, TensorType)]
