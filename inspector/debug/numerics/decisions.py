"""Operators that jump, such as `floor` and `argmax`: the least change to an operand can change the result a lot.

The reference's run records what each decided. Another run whose operands there differ only by rounding is given the
same decision, so a tie that falls the other way is not taken for a bug, and does not hide one either.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from inspector.debug.numerics.measures import (
    distance,
    few_ulps,
    identical,
    is_inexact,
    is_numeric,
    largest_finite,
    magnitudes,
    shape,
    snapshot,
)
from inspector.debug.numerics.perturbation import Disturbance
from inspector.ir.graph import Node, Site
from inspector.ir.program import Program
from inspector.ir.tensor import Tensor
from inspector.ir.values import Forker, tensors_in
from inspector.runtime.interpreter import Hook
from inspector.runtime.operators import functional_name
from inspector.runtime.structure import Results

_NAMES = (
    "floor ceil round trunc frac sign sgn signbit heaviside floor_divide floordiv remainder fmod threshold hardshrink "
    "eq ne lt le gt ge equal isclose argmax argmin argsort sort topk max min median kthvalue mode nonzero bucketize "
    "searchsorted histc Bool Int max_pool2d_with_indices quantize_per_tensor quantize_per_channel "
    "quantize_per_tensor_dynamic fake_quantize_per_tensor_affine _choose_qparams_per_tensor "
    "div to _to_copy type_as"
)
_QUANTIZING_INSIDE = {"quantized::linear_dynamic", "quantized::linear_relu_dynamic"}
_KINDS = frozenset(f"aten::{name}" for name in _NAMES.split()) | _QUANTIZING_INSIDE
_CASTS = frozenset({"aten::to", "aten::_to_copy", "aten::type_as"})
_SEARCHED = 64
"""How many recorded decisions of one kind are tried for a match."""


def _kind(node: Node) -> str:
    return node.kind if node.kind in _KINDS else functional_name(node.kind) or node.kind


def may_decide(program: Program) -> bool:
    return any(_kind(node) in _KINDS for graph in program.functions.values() for node in graph.walk())


def _jumps(node: Node, arguments: Sequence[Any], results: Results) -> bool:
    kind = _kind(node)
    if kind not in _KINDS or not any(map(is_inexact, arguments)):
        return False
    if kind in _CASTS:
        source, target = arguments[0].dtype, results[0].dtype
        keeps_all = target.category >= source.category and target.itemsize > source.itemsize
        return source is not target and not keeps_all
    if kind == "aten::div":
        return any(isinstance(argument, str) for argument in arguments)
    return len(results) > 1 or kind not in ("aten::max", "aten::min")


@dataclass
class _Decision:
    operands: Sequence[Any]
    results: Results
    noise: list[float]
    """For each operand, the most that a disturbed run moved it."""

    def fits(self, operands: Sequence[Any], margin: float) -> bool:
        for recorded, operand, noise in zip(self.operands, operands, self.noise, strict=True):
            if is_inexact(recorded) and is_numeric(operand):
                floor = few_ulps(recorded) * magnitudes(recorded)
                if (distance(recorded, operand) > margin * noise + floor).any():
                    return False
            elif not identical(recorded, operand):
                return False
        return True

    def impose(self, node: Node, results: Results) -> Results:
        assert node.schema is not None
        if not node.schema.is_mutable:
            return list(Forker()(list(self.results)))
        for target, decided in zip(tensors_in(list(results)), tensors_in(list(self.results)), strict=True):
            target.writable()[...] = decided.array
        return results


class Decisions:
    def __init__(self) -> None:
        self._at: dict[Site, list[_Decision]] = defaultdict(list)
        self._of_kind: dict[tuple[Any, ...], list[_Decision]] = defaultdict(list)

    def __bool__(self) -> bool:
        return bool(self._of_kind)

    def record(self, site: Site, node: Node, arguments: Sequence[Any], results: Results) -> None:
        if node.schema and _jumps(node, arguments, results):
            decision = _Decision(snapshot(list(arguments)), snapshot(list(results)), [0.0] * len(arguments))
            self._at[site].append(decision)
            self._of_kind[_signature(node, arguments)].append(decision)

    def follower(self, disturbance: Disturbance) -> Hook:
        """For a disturbed run of the same program. It notes how far each operand moved."""
        visits: Counter[Site] = Counter()

        def follow(site: Site, node: Node, arguments: Sequence[Any], results: Results) -> Results | None:
            if site not in self._at or visits[site] >= len(self._at[site]):
                return None
            decision = self._at[site][visits[site]]
            visits[site] += 1
            if _signature(node, arguments) != _signature(node, decision.operands):
                return None
            for index, (recorded, operand) in enumerate(zip(decision.operands, arguments, strict=True)):
                if is_inexact(recorded):
                    moved = largest_finite(distance(recorded, operand)) / disturbance.gain
                    decision.noise[index] = max(decision.noise[index], moved)
            return decision.impose(node, results)

        return follow

    def steerer(self, margin: float) -> Hook:
        """For a run of another program. It needs no pairing of nodes: the operands say which decision it is."""
        cursors: Counter[tuple[Any, ...]] = Counter()

        def steer(site: Site, node: Node, arguments: Sequence[Any], results: Results) -> Results | None:
            if not node.schema or not _jumps(node, arguments, results):
                return None
            signature = _signature(node, arguments)
            recorded = self._of_kind.get(signature, [])
            for offset in range(min(len(recorded), _SEARCHED)):
                index = (cursors[signature] + offset) % len(recorded)
                decision = recorded[index]
                if _dtypes(decision.results) == _dtypes(results) and decision.fits(arguments, margin):
                    cursors[signature] = index + 1
                    return decision.impose(node, results)
            return None

        return steer


def _signature(node: Node, arguments: Sequence[Any]) -> tuple[Any, ...]:
    return node.kind, *map(shape, arguments)


def _dtypes(results: Results) -> list[Any]:
    return [(result.dtype, result.device) if isinstance(result, Tensor) else type(result) for result in results]
