"""Tensors grouped by the memory that they may share, for colouring."""

from __future__ import annotations

from dataclasses import dataclass

from inspector.analysis import effects
from inspector.analysis.aliases import Aliases
from inspector.analysis.explanation import Explanation, label
from inspector.analysis.points_to import Location, Source
from inspector.ir.graph import Value

_MOST_NAMES = 6


@dataclass(eq=False)
class AliasSet:
    """Values linked by may-alias, in program order. Two of them need not alias each other directly."""

    number: int
    values: list[Value]

    @property
    def name(self) -> str:
        """A, B, … Z, A1, B1, …"""
        cycle, letter = divmod(self.number, 26)
        return f"{chr(ord('A') + letter)}{cycle or ''}"


class AliasSets:
    def __init__(self, aliases: Aliases) -> None:
        from networkx.utils import UnionFind

        self.aliases = aliases
        self._owners: dict[Value, Value] = {}
        linked: UnionFind[Location] = UnionFind()
        memory: dict[Value, Location] = {}
        for node in aliases.program.graph.walk(ends=True):
            for value in node.outputs:
                if locations := [location for location in aliases.locations(value) if location.is_tensor]:
                    memory[value] = locations[0]
                    base = effects.certain_base(value)
                    self._owners[value] = self._owners.get(base, base) if base else value
                    if len(locations) > 1:
                        linked.union(*locations)
        groups: dict[Location, list[Value]] = {}
        for value, location in memory.items():
            groups.setdefault(linked[location], []).append(value)
        shared = [values for values in groups.values() if len(values) > 1]
        self.sets = [AliasSet(number, values) for number, values in enumerate(shared)]
        self.set_of = {value: group for group in self.sets for value in group.values}

    def is_certain(self, value: Value) -> bool:
        """Whether the value must alias the first of its set, and does not merely have the chance to."""
        return self._owners[value] is self.set_of[value].values[0]

    def why(self, value: Value) -> Explanation:
        aliases, group = self.aliases, self.set_of.get(value)
        if group is None:
            has_memory = value in self._owners
            return Explanation(
                [f"{value!r} " + ("shares memory with no other value." if has_memory else "is no tensor.")],
                [value],
            )
        lines, chain = [], [value]
        for location in list(aliases.locations(value))[:_MOST_NAMES]:
            if path := aliases.path(value, location):
                through = "".join(f", through {link!r} ({label(link.node)})" for link in path[-2:0:-1][:_MOST_NAMES])
                start = "has" if len(path) == 1 else f"may have, from {path[-1]!r}{through},"
                lines.append(f"{value!r} {start} {_memory_text(location, path[-1])}.")
                chain += path
        others = [other for other in group.values if other is not value]
        must = [other for other in others if self._owners[other] is self._owners[value]]
        may = [
            other
            for other in others
            if self._owners[other] is not self._owners[value] and aliases.may_alias(value, other)
        ]
        lines += [f"It {verb} alias {_names(found)}." for verb, found in (("must", must), ("may", may)) if found]
        writers = list(dict.fromkeys(aliases.writers(value)))
        written = ", ".join(dict.fromkeys(map(label, writers)))
        lines.append(f"It may be written by {written}." if writers else "Nothing writes to it.")
        return Explanation(lines, [*chain, *writers])


def _memory_text(location: Location, first: Value) -> str:
    if location.source is Source.FRESH:
        return f"memory that {label(first.node)} makes"
    if location.source is Source.INPUT:
        return "the caller's memory, which any two inputs may share"
    return f"memory that is {location.source.value}"


def _names(values: list[Value]) -> str:
    more = f" and {len(values) - _MOST_NAMES} more" if len(values) > _MOST_NAMES else ""
    return ", ".join(map(repr, values[:_MOST_NAMES])) + more
