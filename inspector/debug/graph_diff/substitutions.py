"""The places where the new graph has one value in place of another, and how safely each can be made alone."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from inspector.analysis import effects
from inspector.debug.graph_diff.difference import Cone, Difference, Side
from inspector.ir import types
from inspector.ir.families import CONSTRUCTORS, UNPACKERS, Family, family_of
from inspector.ir.graph import Node, Origin, Use, Value
from inspector.ir.tensor import Tensor

_COPIES = effects.DROPOUTS | {
    f"aten::{name}" for name in ("clone", "contiguous", "detach", "detach_", "alias", "alias_copy", "lift_fresh_copy")
}
_RESHAPING = "view view_as _unsafe_view reshape reshape_as expand flatten unflatten squeeze unsqueeze"
_RESHAPES = {f"aten::{name}{form}" for name in _RESHAPING.split() for form in ("", "_copy")}
_ROUNDING = (Family.QUANTIZE, Family.DEQUANTIZE, Family.FAKE_QUANTIZE, Family.QPARAMS, Family.CAST)
_NEUTRAL = {"add": 0, "sub": 0, "mul": 1, "div": 1, "pow": 1}
_SAMPLE, _NEAR = 4096, 0.3


class Doubt(IntEnum):
    """How much speaks against a new value being equal to the old one, supposing that the whole change is sound."""

    NONE = 0
    """Only copies and rounding came or went."""
    SLIGHT = 1
    """One computation took the place of another."""
    STRONG = 2
    """Arithmetic came or went, or a weight changed, so something nearby probably makes up for it."""
    CERTAIN = 3
    """Their types differ."""


@dataclass(eq=False)
class Substitution:
    """`new` takes the place of `old`. A node that comes or goes without a user has only its own side, as a node."""

    old: Value | Node | None
    new: Value | Node | None
    uses: list[Use] = field(default_factory=list)
    """Where the kept nodes of the new graph use `new`."""
    is_guess: bool = False
    """All that pairs the two is where they come from."""
    doubt: Doubt = Doubt.SLIGHT
    gone: Cone = Cone([], [])  # noqa: RUF009
    made: Cone = Cone([], [])  # noqa: RUF009
    is_cut: bool = False
    """Either value may stand for the other, so what is downstream can be applied before or after."""


def find_substitutions(
    difference: Difference, replaced: Mapping[int, int], groups: Mapping[int, Hashable]
) -> list[Substitution]:
    """`replaced` pairs values by id, and `groups` names the nodes that one rewrite made and removed."""
    old, new = difference.old, difference.new
    found: dict[Hashable, Substitution] = {}
    for node, twin in difference.kept.items():
        for position, (a, b) in enumerate(zip(twin.inputs, node.inputs, strict=False)):
            if difference.former.get(b) is a or (a.id == b.id and difference.hold_the_same(a, b)):
                continue
            # Unrelated nodes share constants, so each use of one is a substitution of its own.
            key = (node, position) if a.node in old.operands else (a, b)
            found.setdefault(key, Substitution(a, b)).uses.append(Use(node, position))
    gone, made = old.changed(), new.changed()
    taken = {value for each in found.values() for value in (each.old, each.new)}
    values = {value.id: value for node in new.places for value in node.outputs}
    for a in (value for node in gone for value in node.outputs if value.uses and value not in taken):
        if (heir := values.get(replaced.get(a.id, a.id))) and not difference.cannot_be_equal(a, heir):
            found[a, heir] = Substitution(a, heir)
            taken |= {a, heir}
    theirs = _exports(new, made, groups)
    for route, olds in _exports(old, gone, groups).items():
        for a, b in zip(olds, theirs[route], strict=True) if len(olds) == len(theirs[route]) else ():
            if a not in taken and b not in taken and not difference.cannot_be_equal(a, b):
                found[a, b] = Substitution(a, b, is_guess=True)
    return [
        *found.values(),
        *(Substitution(node, None) for node in _unused(gone)),
        *(Substitution(None, node) for node in _unused(made)),
    ]


def _unused(nodes: list[Node]) -> Iterator[Node]:
    return (node for node in nodes if not any(value.uses for value in node.outputs))


def _exports(side: Side, nodes: list[Node], groups: Mapping[int, Hashable]) -> defaultdict[Hashable, list[Value]]:
    """The values that leave each group, or else each line of each module, by where they come from and go."""

    def place(node: Node) -> Hashable:
        return node.id if node in side.kept else groups.get(node.id, node.origin)

    exports: defaultdict[Hashable, list[Value]] = defaultdict(list)
    for node in nodes:
        for value in node.outputs:
            home = place(node)
            users = frozenset(place(user) for user in value.users if user.outputs or user in side.kept) - {home}
            if users and node.id in groups:
                exports[home].append(value)
            elif users and Origin() not in {home, *users}:
                exports[home, users].append(value)
    return exports


def doubt_about(substitution: Substitution, difference: Difference, same_start: bool) -> Doubt:
    """`same_start` says whether its two cones start from values that stand for each other."""
    a, b, old, new = substitution.old, substitution.new, difference.old, difference.new
    if not isinstance(a, Value) or not isinstance(b, Value):
        return Doubt.SLIGHT
    if a.node in old.operands and b.node in new.operands:
        if difference.hold_the_same(a, b):
            return Doubt.NONE
        return Doubt.SLIGHT if _are_near(old.contents.held(a), new.contents.held(b)) else Doubt.STRONG
    if difference.cannot_be_equal(a, b):
        return Doubt.CERTAIN
    if not substitution.gone.leaves or not substitution.made.leaves:
        return Doubt.SLIGHT  # A constant was folded, or a weight is now computed.
    has_sizes = all(isinstance(value.type, types.TensorType) and value.type.sizes is not None for value in (a, b))
    gone, made = (_computing(cone, has_sizes) for cone in (substitution.gone, substitution.made))
    if gone and made:
        ours, theirs = _weights(old, gone), _weights(new, made)
        return Doubt.STRONG if substitution.is_guess and ours - theirs and theirs - ours else Doubt.SLIGHT
    if not gone and not made:
        return Doubt.NONE if same_start else Doubt.STRONG
    is_repeat = bool(gone) and a.node.kind == b.node.kind
    return Doubt.SLIGHT if is_repeat or _may_cancel(gone or made) else Doubt.STRONG


def _computing(cone: Cone, has_sizes: bool) -> list[Node]:
    """The nodes that change elements. Reshaping does not, if it is known to end in the sizes that were wanted."""
    return [
        node
        for node in cone.nodes
        if not (node.kind in _COPIES or node.kind in CONSTRUCTORS or node.kind in UNPACKERS)
        and family_of(node.kind) not in _ROUNDING
        and not (has_sizes and node.kind in _RESHAPES)
        and not all(isinstance(value.type, types.Primitive) for value in node.outputs)
    ]


def _may_cancel(nodes: list[Node]) -> bool:
    """Whether these might together do nothing: `x * 1`, two negations, a branch, somebody's own operator."""
    counts = Counter(node.kind for node in nodes if node.kind.startswith("aten::") and not _is_neutral(node))
    return any(node.blocks for node in nodes) or all(count > 1 for count in counts.values())


def _is_neutral(node: Node) -> bool:
    neutral = _NEUTRAL.get(node.kind.removeprefix("aten::").removesuffix("_"))
    operand = node.inputs[1].constant if len(node.inputs) > 1 else None
    if isinstance(operand, Tensor) and operand.numel == 1:
        operand = operand.array.item()
    return isinstance(operand, int | float) and operand == neutral


def _weights(side: Side, nodes: list[Node]) -> set[Hashable]:
    return {side.contents.key(value) for node in nodes for value in node.inputs if side.contents.is_weight(value)}


def _are_near(old: object, new: object) -> bool:
    """Whether a weight was only rounded, to judge by a sample."""
    if not isinstance(old, Tensor) or not isinstance(new, Tensor) or old.sizes != new.sizes:
        return False
    if old.dtype is not new.dtype or not old.dtype.is_floating:
        return False
    a, b = (tensor.array.flat[:: tensor.numel // _SAMPLE + 1].astype(np.float64) for tensor in (old, new))
    with np.errstate(all="ignore"):
        return bool(np.linalg.norm(a - b) <= _NEAR * np.linalg.norm(a))
