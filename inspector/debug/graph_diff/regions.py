"""Which substitutions must be made together, for a sound change to leave a sound program after each region.

A substitution is sound alone if its two values are equal. Those that make up for each other are joined: a convolution
that gets other weights and the batch norm that goes after it, or a scale that moves across a product. So are those that
share an effect or memory that is written. Nothing is run, so this is a good guess and no proof.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from inspector.analysis import effects
from inspector.debug.graph_diff.difference import Difference, Side
from inspector.debug.graph_diff.substitutions import Doubt, Substitution, doubt_about, find_substitutions
from inspector.debug.graph_diff.writes import Partition, Writes
from inspector.ir.families import UNPACKERS, Family, family_of
from inspector.ir.graph import Node, Value

_REACH = 3
"""How many operators may lie between a change and the one that makes up for it."""

# A scale or a permutation passes through these, which is what lets a pass move it.
_PASSING = (Family.SHAPE, Family.CONVOLUTION, Family.PRODUCT, Family.MAX_POOL, Family.AVERAGE_POOL, Family.MATH)
_RECTIFIERS = ("aten::relu", "aten::relu_", "aten::leaky_relu", "aten::leaky_relu_", "aten::prelu")


@dataclass(eq=False)
class Region:
    substitutions: list[Substitution] = field(default_factory=list)
    altered: list[Node] = field(default_factory=list)
    """The kept nodes of the new graph that compute something else once it is applied."""


class _Suspicion(NamedTuple):
    """Why a value may be another one than it was: these substitutions, and the kept nodes that lie between."""

    doubt: Doubt
    causes: tuple[Substitution, ...]
    path: tuple[Node, ...] = ()


def find_regions(difference: Difference, replaced: Mapping[int, int], groups: Mapping[int, Hashable]) -> list[Region]:
    """In the order of the new graph."""
    return _Finder(difference, find_substitutions(difference, replaced, groups), groups).regions()


class _Finder:
    def __init__(
        self, difference: Difference, substitutions: list[Substitution], groups: Mapping[int, Hashable]
    ) -> None:
        self._difference, self._old, self._new, self._groups = difference, difference.old, difference.new, groups
        self._partition, self._writes = Partition(), Writes(difference)
        self._stops: dict[Value, Substitution] = {}
        self._suspicions: dict[Value, _Suspicion] = {}
        """By old value."""
        self._settled: set[Substitution] = set()
        self._altered: dict[Node, Substitution] = {}
        self._at: defaultdict[Node, dict[int, Substitution]] = defaultdict(dict)
        for substitution in substitutions:
            for user, position in substitution.uses:
                self._at[user][position] = substitution
        self._depths = self._old_depths()
        self._substitutions = sorted(substitutions, key=self._when)
        ends = {node: self._new.places[node.blocks[-1].tail if node.blocks else node] for node in difference.kept}
        events: list[tuple[tuple[int, int], Node | Substitution]] = [((end, -2), node) for node, end in ends.items()]
        events += [(self._when(each), each) for each in substitutions]
        for _, event in sorted(events, key=lambda pair: pair[0]):
            if isinstance(event, Node):
                self._pass_through(event)
            else:
                self._examine(event)

    def regions(self) -> list[Region]:
        # An assertion goes with the rewrite that makes or removes what it looks at.
        ends = [end for each in self._substitutions for end in (each.old, each.new) if isinstance(end, Node)]
        inspected = {value.node for end in ends if not end.outputs for value in end.inputs}
        for substitution in self._substitutions:
            nodes = (*substitution.gone.nodes, *substitution.made.nodes)
            self._partition.join(substitution, *self._bonds(substitution), *(n.id for n in nodes if n in inspected))
        regions: defaultdict[Hashable, Region] = defaultdict(Region)
        for substitution in self._substitutions:
            regions[self._partition.find(substitution)].substitutions.append(substitution)
        for node, cause in self._altered.items():
            regions[self._partition.find(cause)].altered.append(node)
        return sorted(regions.values(), key=self._place)

    def _place(self, region: Region) -> tuple[int, int]:
        if all(self._is_cosmetic(each) for each in region.substitutions):
            return -1, 0
        # A weight counts where it is used. Unused nodes go from the last to the first, as they free one another.
        return max(
            (self._new.places[each.uses[0].node], -1) if self._is_operand(each) else self._when(each)
            for each in region.substitutions
        )

    def _old_depths(self) -> dict[Node, int]:
        """For each old node, the place in the new graph of the last kept node that it depends on."""
        depths = {twin: self._new.places[node] for node, twin in self._difference.kept.items()}
        for node in self._old.places:
            if node not in depths:
                depths[node] = max((depths.get(value.node, -1) for value in node.inputs), default=-1)
        return depths

    def _when(self, substitution: Substitution) -> tuple[int, int]:
        """Upstream substitutions come first."""
        old, new = (end.node if isinstance(end, Value) else end for end in (substitution.old, substitution.new))
        place = -1 if new is None or new in self._new.operands else self._new.places[new]
        if old is None:
            return place, 0
        return max(place, self._depths[old]), self._old.places[old]

    def _is_operand(self, substitution: Substitution) -> bool:
        return isinstance(substitution.old, Value) and substitution.old.node in self._old.operands

    def _is_cosmetic(self, substitution: Substitution) -> bool:
        return self._is_operand(substitution) and substitution.doubt is Doubt.NONE

    # Following suspicions downstream

    def _examine(self, substitution: Substitution) -> None:
        old, new = substitution.old, substitution.new
        if old:
            substitution.gone = self._old.cone(old, self._stops.__contains__)
        if new and not (new in self._stops and isinstance(new, Value) and self._new.is_changed(new.node)):
            substitution.made = self._new.cone(new, self._stops.__contains__)
        starts = {self._stops[leaf].new if leaf in self._stops else leaf for leaf in substitution.gone.leaves}
        same_start = self._as_old(starts) == self._as_old(substitution.made.leaves)
        doubt = doubt_about(substitution, self._difference, same_start)
        if doubt is Doubt.STRONG and self._writes.makes_up_for(substitution):
            doubt = Doubt.SLIGHT
        substitution.doubt = doubt
        for suspicion in self._upstream(substitution):
            if _makes_up_for(doubt, suspicion):
                self._join(substitution, suspicion)
                if doubt is not Doubt.CERTAIN and (substitution.gone.nodes or substitution.made.nodes):
                    self._settled.add(substitution)
        if isinstance(old, Value) and isinstance(new, Value) and self._old.is_changed(old.node):
            is_open = substitution not in self._settled
            if is_open and substitution.is_guess and doubt is Doubt.STRONG:
                substitution.doubt = Doubt.CERTAIN
            substitution.is_cut = substitution.doubt is not Doubt.CERTAIN and old not in self._stops
            self._stops.setdefault(old, substitution)
            if self._new.is_changed(new.node):
                self._stops.setdefault(new, substitution)
            if is_open and substitution.doubt >= Doubt.STRONG:
                self._suspicions[old] = _Suspicion(substitution.doubt, (substitution,))

    def _as_old(self, values: Iterable[Value | Node | None]) -> set[object]:
        return {self._difference.former.get(value, value) if isinstance(value, Value) else value for value in values}

    def _old_leaves(self, substitution: Substitution) -> set[Value]:
        """What it starts from, on both sides, as values of the old graph."""
        leaves = set(substitution.gone.leaves)
        ends = {self._stops[leaf].new for leaf in leaves if leaf in self._stops}
        for leaf in substitution.made.leaves:
            twin = self._stops[leaf].old if leaf in self._stops else self._difference.former.get(leaf)
            if leaf not in ends and isinstance(twin, Value):
                leaves.add(twin)
        return leaves

    def _upstream(self, substitution: Substitution) -> list[_Suspicion]:
        return [self._suspicions[leaf] for leaf in self._old_leaves(substitution) if leaf in self._suspicions]

    def _join(self, substitution: Substitution, suspicion: _Suspicion) -> None:
        self._partition.join(substitution, *suspicion.causes)
        self._altered.update(dict.fromkeys(suspicion.path, substitution))

    def _pass_through(self, node: Node) -> None:
        """Work out what is suspected of a kept node's outputs."""
        twin, own = self._difference.kept[node], self._at.get(node, {})
        weights = [each for each in own.values() if self._is_operand(each)]
        if any(each.doubt for each in weights):
            self._partition.join(*weights)
            self._altered[node] = weights[0]
        elif len(own) > 1 and self._as_old(each.new for each in own.values()) == {each.old for each in own.values()}:
            # Its operands only changed places.
            self._partition.join(*own.values())
            self._settled.update(own.values())
        arriving = [*self._arriving(node), *(each for block in node.blocks for each in self._arriving(block.tail))]
        if not arriving:
            return
        doubt = max(each.doubt for each in arriving)
        arriving = [each for each in arriving if each.doubt is doubt]
        causes = tuple(cause for each in arriving for cause in each.causes)
        path = (*dict.fromkeys(step for each in arriving for step in each.path), node)
        if any(map(self._difference.cannot_be_equal, twin.outputs, node.outputs)):
            if doubt is Doubt.CERTAIN or any(each.doubt for each in own.values()):
                self._join(causes[0], _Suspicion(doubt, causes, path))
                self._suspicions.update(dict.fromkeys(twin.outputs, _Suspicion(Doubt.CERTAIN, causes[:1])))
            return
        if doubt is Doubt.CERTAIN or (doubt is Doubt.STRONG and any(each.doubt is doubt for each in own.values())):
            self._join(causes[0], _Suspicion(doubt, causes, path[:-1]))
            causes, path = causes[:1], (node,)
        if doubt is Doubt.CERTAIN:
            self._altered[node] = causes[0]
        if len(path) == 1 or (doubt > Doubt.SLIGHT and _lets_through(path)):
            self._suspicions.update(dict.fromkeys(twin.outputs, _Suspicion(min(doubt, Doubt.STRONG), causes, path)))

    def _arriving(self, node: Node) -> Iterator[_Suspicion]:
        own = self._at.get(node, {})
        for position, value in enumerate(self._difference.kept[node].inputs):
            substitution = own.get(position)
            if substitution is None or substitution.doubt is Doubt.NONE:
                leaves = self._old_leaves(substitution) if substitution else (value,)
                found = (self._suspicions[leaf] for leaf in leaves if leaf in self._suspicions)
                yield from (each for each in found if each.doubt > Doubt.SLIGHT and substitution not in self._settled)
            elif substitution not in self._settled:
                yield _Suspicion(substitution.doubt, (substitution,))

    # What else ties substitutions together

    def _bonds(self, substitution: Substitution) -> Iterator[Hashable]:
        """Substitutions with a bond in common are in one region."""
        if self._is_cosmetic(substitution) and substitution.uses[0].node not in self._altered:
            yield "equal operands"
            return
        yield from self._writes.touched_by(substitution)
        for side, other, start, cone in (
            (self._old, self._new, substitution.old, substitution.gone),
            (self._new, self._old, substitution.new, substitution.made),
        ):
            if start and (whole := self._whole(side, start)):
                yield whole.id
            for node in cone.nodes:
                if node.id in other.nodes or not effects.is_pure(node):
                    yield node.id
                if node.id in self._groups:
                    yield "group", self._groups[node.id]
        for user, _ in substitution.uses:
            if self._is_operand(substitution) and user.id in self._groups:
                yield "group", self._groups[user.id]
        if substitution.doubt:
            for leaf in self._old_leaves(substitution):
                if leaf in self._suspicions and (path := self._suspicions[leaf].path):
                    is_strong = self._suspicions[leaf].doubt > Doubt.SLIGHT
                    yield from [self._altered[path[-1]]] if is_strong and path[-1] in self._altered else ()

    def _whole(self, side: Side, start: Value | Node) -> Node | None:
        """The changed node of whose result a value is a piece, as q, k and v are of one merged product."""
        node = start.node if isinstance(start, Value) else start
        if not side.is_changed(node):
            return None
        while node.inputs and (node.kind in UNPACKERS or family_of(node.kind) is Family.SHAPE):
            source = node.inputs[0]
            if not side.is_changed(source.node) or source in self._stops:
                break
            node = source.node
        return node


def _makes_up_for(doubt: Doubt, suspicion: _Suspicion) -> bool:
    """Whether a substitution on a suspect value is taken to put that right."""
    if Doubt.CERTAIN in (doubt, suspicion.doubt):
        return suspicion.doubt > Doubt.SLIGHT or len(suspicion.path) == 1
    if suspicion.doubt is Doubt.STRONG and len(suspicion.path) <= 1:
        return doubt > Doubt.NONE
    return doubt is Doubt.STRONG


def _lets_through(path: tuple[Node, ...]) -> bool:
    last = path[-1]
    is_passing = family_of(last.kind) in _PASSING or last.kind in _RECTIFIERS or last.kind in effects.DROPOUTS
    return is_passing and len(path) <= 4 * _REACH and sum(family_of(n.kind) is not Family.SHAPE for n in path) <= _REACH
