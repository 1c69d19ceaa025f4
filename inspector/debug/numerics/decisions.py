"""Operators that jump, such as `floor` and `argmax`: the least change to an operand can change the result a lot.

A disturbed run is given the reference's decisions, so that a tie that falls the other way does not widen the bounds.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from inspector.debug.numerics.measures import is_inexact, shape, snapshot
from inspector.ir.families import Family, Precision, family_of, precision_of
from inspector.ir.graph import Node, Site
from inspector.ir.program import Program
from inspector.ir.tensor import Tensor
from inspector.ir.values import Forker, tensors_in
from inspector.runtime.interpreter import Hook
from inspector.runtime.structure import Results

_JUMPING = (
    "floor ceil round trunc frac sign sgn signbit heaviside floor_divide floordiv remainder fmod threshold hardshrink "
    "eq ne lt le gt ge equal isclose argmax argmin argsort sort topk max min median kthvalue mode nonzero bucketize "
    "searchsorted histc Bool Int max_pool2d_with_indices div"
)
_NAMES = frozenset(_JUMPING.split())
_ROUNDING = (Family.QUANTIZE, Family.FAKE_QUANTIZE, Family.CAST)


def _name(kind: str) -> str:
    return kind.partition("::")[2].removesuffix("_")


def may_jump(kind: str) -> bool:
    return _name(kind) in _NAMES or family_of(kind) in _ROUNDING or precision_of(kind) is Precision.DYNAMIC


def may_decide(program: Program) -> bool:
    return any(may_jump(node.kind) for graph in program.functions.values() for node in graph.walk())


def is_decision(kind: str, arguments: Sequence[Any], results: Results, narrowing_decides: bool) -> bool:
    """A cast to a narrower float is one only if `narrowing_decides`. In half precision it is mere rounding."""
    if not may_jump(kind) or not any(map(is_inexact, arguments)):
        return False
    if family_of(kind) is Family.CAST and isinstance(arguments[0], Tensor):
        source, target = arguments[0].dtype, results[0].dtype
        return target.category < 2 or (narrowing_decides and target.itemsize < source.itemsize)
    if _name(kind) == "div":
        return any(isinstance(argument, str) for argument in arguments)
    return len(results) > 1 or _name(kind) not in ("max", "min")


class Decisions:
    """What each operator that jumps decided in the reference's run."""

    def __init__(self, narrowing_decides: bool) -> None:
        self._narrowing_decides = narrowing_decides
        self._at: dict[Site, list[tuple[list[tuple[int, ...]], Results]]] = defaultdict(list)

    def __bool__(self) -> bool:
        return bool(self._at)

    def record(self, site: Site, node: Node, arguments: Sequence[Any], results: Results) -> None:
        if node.schema and is_decision(node.kind, arguments, results, self._narrowing_decides):
            self._at[site].append(([*map(shape, arguments)], snapshot(list(results))))

    def follower(self) -> Hook:
        """For a disturbed run of the same program."""
        visits: Counter[Site] = Counter()

        def follow(site: Site, node: Node, arguments: Sequence[Any], results: Results) -> Results | None:
            if site not in self._at or visits[site] >= len(self._at[site]):
                return None
            shapes, decided = self._at[site][visits[site]]
            visits[site] += 1
            if shapes != [*map(shape, arguments)]:
                return None
            if not (node.schema and node.schema.is_mutable):
                return list(Forker()(list(decided)))
            for target, source in zip(tensors_in(list(results)), tensors_in(list(decided)), strict=True):
                target.writable()[...] = source.array
            return results

        return follow
