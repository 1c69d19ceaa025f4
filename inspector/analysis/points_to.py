"""A solver for points-to constraints. Constraints may be added at any time, and the sets only grow."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from inspector.ir.graph import Value

MOST_LOCATIONS = 64
"""Past this many, the further tensors of a bounded cell stand behind one summary location.

A value that passes through N branches may be any of N tensors, so exact sets would take N² memory.
"""


class Source(Enum):
    FRESH = "made by the program"
    INPUT = "the caller's"
    STORED = "a constant or module attribute"
    WILDCARD = "seen by code that we cannot read"


@dataclass(eq=False, slots=True)
class Cell:
    """The locations that one value, or one place inside a container, may point to."""

    value: Value | None = None
    takes_tensors: bool = True
    takes_containers: bool = True
    is_bounded: bool = False
    points_to: dict[Location, Cell | None] = field(default_factory=dict)
    """Each with the cell from which it first came."""
    successors: dict[Cell, None] = field(default_factory=dict)
    watchers: tuple[Callable[[Location], None], ...] = ()


@dataclass(eq=False, slots=True)
class Location:
    """All the storages, or all the containers, that one place in the program can make."""

    source: Source
    is_tensor: bool
    home: Cell
    """The cell through which every other one gets this location."""
    stored: Any = None
    """The object itself, for a container that exists before the run."""
    contents: Cell | None = None
    """All that a container holds."""
    unsorted: Cell | None = None
    """For a tuple or object, what may have been put in any of its fields."""
    fields: dict[str, Cell] | None = None


class Solver:
    def __init__(self) -> None:
        self._pending: list[tuple[Cell, Location]] = []
        self._summaries = {source: self.new_tensor(source, Cell()) for source in (Source.FRESH, Source.STORED)}

    def new_tensor(self, source: Source, home: Cell) -> Location:
        return self.add(home, Location(source, True, home))

    def new_container(self, source: Source, home: Cell, has_fields: bool = False) -> Location:
        location = Location(source, False, home, contents=Cell())
        location.unsorted, location.fields = (Cell(), {}) if has_fields else (location.contents, None)
        self.flow(self.inside(location, None, storing=True), self.inside(location, None))
        return self.add(home, location)

    def inside(self, container: Location, name: str | None, storing: bool = False) -> Cell:
        """The cell of a field; with no name, the one for loading from or storing to any field."""
        assert container.contents is not None and container.unsorted is not None
        if name is None or container.fields is None:
            return container.unsorted if storing else container.contents
        if name not in container.fields:
            cell = container.fields[name] = Cell()
            self.flow(container.unsorted, cell)
            self.flow(cell, container.contents)
        return container.fields[name]

    def add(self, cell: Cell, location: Location, came_from: Cell | None = None) -> Location:
        fits = cell.takes_tensors if location.is_tensor else cell.takes_containers
        if not fits or location in cell.points_to:
            return location
        is_full = cell.is_bounded and len(cell.points_to) >= MOST_LOCATIONS and location.home is not cell
        summary = self._summaries.get(location.source, location) if is_full and location.is_tensor else location
        if summary is not location:
            # The summary now goes wherever the location does, so whatever has either may alias this cell.
            self.flow(summary.home, location.home)
            self.add(cell, summary)
        else:
            cell.points_to[location] = came_from
            if cell.successors or cell.watchers:
                self._pending.append((cell, location))
        return location

    def flow(self, source: Cell, target: Cell) -> None:
        """`target` may point to all that `source` does."""
        if target is not source and target not in source.successors:
            source.successors[target] = None
            for location in list(source.points_to):
                self.add(target, location, source)

    def for_each(self, cell: Cell, action: Callable[[Location], None]) -> None:
        """Call `action`, at least once, on every location that the cell has or gets."""
        cell.watchers += (action,)
        for location in list(cell.points_to):
            action(location)

    def load(self, containers: Cell, name: str | None, target: Cell) -> None:
        self.for_each(containers, lambda at: None if at.is_tensor else self.flow(self.inside(at, name), target))

    def store(self, source: Cell, containers: Cell, name: str | None) -> None:
        self.for_each(containers, lambda at: None if at.is_tensor else self.flow(source, self.inside(at, name, True)))

    def solve(self) -> None:
        while self._pending:
            cell, location = self._pending.pop()
            for successor in list(cell.successors):
                self.add(successor, location, cell)
            for watcher in cell.watchers:
                watcher(location)
