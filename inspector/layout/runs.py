"""Runs of small operators in a module that read better as one card: reshapes, mask arithmetic and rotation."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from inspector.ir.graph import Site, Value
from inspector.ir.types import TensorType
from inspector.layout.frames import Literal, Scope
from inspector.layout.items import Item, Kind

_Run = tuple[int, int, str]
"""Its start, its end and its name."""

MASKS, ROTARY = "masks and indices", "rotary embedding"
_FEWEST_MASK_NODES = 6
_LIST = "prim::ListConstruct"
_JOINS = frozenset({"aten::cat", "aten::concat", "aten::stack"})
_RESHAPES = frozenset(
    {"aten::view", "aten::_unsafe_view", "aten::reshape", "aten::flatten", "aten::unflatten", "aten::expand"}
    | {"aten::permute", "aten::transpose", "aten::t", "aten::squeeze", "aten::unsqueeze"}
    | {"aten::contiguous", "aten::clone", "aten::alias", "aten::detach"}
)
_ROTATIONS = [
    ("aten::mul", *halving, "aten::neg", _LIST, "aten::cat", "aten::mul", "aten::add")
    for halving in (("aten::slice", "aten::slice"), ("aten::chunk", "prim::ListUnpack"))
]
"""x·cos + cat(−x₂, x₁)·sin, in the order that Python evaluates it."""


def may_have_runs(items: Sequence[Item], scope: Scope) -> bool:
    """A quick test, since most blocks of a scripted model are a few checks on sizes. A run makes tensors."""
    return sum([item.weight for item in items if item.kind is Kind.OPERATOR and item.scope == scope]) > 1


def find_runs(items: Sequence[Item], scope: Scope, last_use: Mapping[Site, int]) -> Iterator[_Run]:
    """The runs among a module's items, in order."""
    start = 0
    for is_mask, group in groupby(_mask_flags(items, scope)):
        end = start + len(list(group))
        if is_mask and end - start >= _FEWEST_MASK_NODES:
            yield start, end, MASKS
        else:
            kinds = {
                i: node.kind if (node := items[i].node) and _is_own(items[i], scope) else "" for i in range(start, end)
            }
            rotations = list(_rotations(items, kinds, last_use))
            kinds.update((index, "") for first, last, _ in rotations for index in range(first, last))
            yield from sorted([*rotations, *_chains(items, kinds, last_use)])
        start = end


def _mask_flags(items: Sequence[Item], scope: Scope) -> Iterator[bool]:
    """For each item, whether it is the module's own operator, and neither an activation nor a weight flows into it."""
    made: set[Site] = set()

    def is_data(item: Item, value: Value) -> bool:
        assert item.frame
        found, type_ = item.frame.resolve(value), value.type
        if isinstance(type_, TensorType):
            return found not in made and (type_.dtype is None or type_.dtype.is_floating)
        return not isinstance(found, Literal) and found not in made and "Tensor" in str(type_)

    for item in items:
        node = item.node if _is_own(item, scope) else None
        is_mask = node is not None and not (item.weight and any(is_data(item, value) for value in node.inputs))
        made.update(item.outputs if is_mask else ())
        yield is_mask


def _rotations(items: Sequence[Item], kinds: dict[int, str], last_use: Mapping[Site, int]) -> Iterator[_Run]:
    for start in (index for index, kind in kinds.items() if kind == "aten::mul"):
        for rotation in _ROTATIONS:
            end = start + len(rotation)
            if tuple(map(kinds.get, range(start, end))) == rotation:
                is_used = (
                    start < last_use.get(wire, end) < end for it in items[start : end - 1] for wire in it.outputs
                )
                if all(is_used) and items[start + 1].inputs[:1] == items[start].inputs[:1]:
                    yield start, end, ROTARY


def _chains(items: Sequence[Item], kinds: dict[int, str], last_use: Mapping[Site, int]) -> Iterator[_Run]:
    """Reshapes that each feed only the next, or a list that only its `cat` uses."""
    span = range(min(kinds), max(kinds) + 1)
    start = span.start
    for end in range(span.start + 1, span.stop + 1):
        if end < span.stop and items[end].inputs == items[end - 1].outputs:
            pair = kinds[end - 1], kinds[end]
            fits = _RESHAPES.issuperset(pair) or (pair[0] == _LIST and pair[1] in _JOINS)
            if fits and last_use[items[end].inputs[0]] == end:
                continue
        if end - start > 1:
            names = [kinds[index].removeprefix("aten::") for index in range(start, end) if kinds[index] != _LIST]
            yield start, end, " · ".join(names if len(names) < 4 else [names[0], "…", names[-1]])
        start = end


def _is_own(item: Item, scope: Scope) -> bool:
    return item.kind is Kind.OPERATOR and item.scope == scope and not item.writes and not item.calls
