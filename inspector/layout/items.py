"""The tree of things that a drawing is made of, before they have a size or a place."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from inspector.ir.graph import Node, Site
from inspector.layout.frames import Frame, Scope


class Kind(Enum):
    OPERATOR = "operator"
    INPUT = "input"
    OUTPUT = "output"
    PILL = "pill"
    """A block's parameter, or one of its results that needs a word."""
    MODULE = "module"
    CALL = "call"
    CONTROL = "control"
    """An If, a Loop or a region."""
    BRANCH = "branch"
    CHECK = "check"
    """An If that can only raise."""
    RUN = "run"
    """Small operators in a row, which start as one card."""
    SECTION = "section"
    """A stretch of a long block, or the whole graph. It is laid out by itself but not drawn."""


Operator = tuple[str, int]
"""An operator's kind, and its weight."""


class Unopened(Sequence["Item"]):
    """A box's children, which are made when they are first looked at. Most boxes of a model are never opened."""

    __slots__ = ("_items", "_make", "operators")

    def __init__(self, make: Callable[[Unopened], Sequence[Item]], operators: list[Operator]) -> None:
        self._make, self.operators = make, operators
        self._items: Sequence[Item] | None = None

    @property
    def is_made(self) -> bool:
        return self._items is not None

    def made(self) -> Sequence[Item]:
        if self._items is None:
            self._items = self._make(self)
        return self._items

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        return len(self.made())

    def __iter__(self) -> Iterator[Item]:
        return iter(self.made())

    def __getitem__(self, index: Any) -> Any:
        return self.made()[index]


@dataclass(eq=False, repr=False, slots=True, weakref_slot=True)
class Item:
    """An item is made anew when anything in it changes, so what is worked out from one can be kept on it."""

    key: Hashable
    """The same from step to step. For a node it is its site."""
    kind: Kind
    scope: Scope
    inputs: tuple[Site, ...]
    outputs: tuple[Site, ...]
    """Wires, by the sites of their values."""
    node: Node | None = None
    frame: Frame | None = None
    children: Sequence[Item] = ()
    results: tuple[tuple[Site, ...], ...] = ()
    """For each output of a box, the wires inside that become it."""
    writes: tuple[Site, ...] = ()
    views: Site | None = None
    """The input whose memory its outputs share, if it is a view or works in place."""
    weight: int = 0
    """The number of operators in it that make tensors."""
    name: str = ""
    detail: str = ""
    calls: tuple[Site, ...] = ()
    """Calls that consist of nothing but this item, and get no box of their own."""
    is_library: bool = False
    """Part of PyTorch, and so of less interest inside."""
    is_aside: bool = False
    """A check, some bookkeeping that makes no tensor, or a branch that raises or that a flag turns off."""

    closed: Any = field(default=None, init=False)
    opened: Any = field(default=None, init=False)
    """Its two drawings, which `nesting` keeps here and nothing else reads."""
    _sites: dict[Site, Item] | None = field(default=None, init=False)
    _operators: list[Operator] | None = field(default=None, init=False)

    @property
    def site(self) -> Site | None:
        return (*self.frame.calls, self.node.id) if self.node and self.frame else None

    @property
    def is_parameter(self) -> bool:
        return self.kind in (Kind.INPUT, Kind.PILL) and self.node is not None and self.node.kind == "prim::Param"

    @property
    def has_contents(self) -> bool:
        """Whether its children, if it has any, have been made."""
        return type(self.children) is not Unopened or self.children.is_made

    @property
    def starts_closed(self) -> bool:
        return self.is_library or self.is_aside

    @property
    def is_foldable(self) -> bool:
        return bool(self.children) and self.kind is not Kind.SECTION and (self.kind is not Kind.BRANCH or self.is_aside)

    def sites(self) -> dict[Site, Item]:
        """The children by the nodes that they stand for. Of several pills, the first stands for their node."""
        if self._sites is None:
            self._sites = sites = {}
            for child in self.children[::-1]:
                if child.node and child.frame:
                    sites[*child.frame.calls, child.node.id] = child
                    if child.node.kind == "prim::Param" and child.is_parameter:
                        sites[child.outputs[0]] = child
                for site in child.calls:
                    sites[site] = child
        return self._sites

    def operators(self) -> list[Operator]:
        """Those in a box at any depth, in order. No box is opened for them."""
        if type(self.children) is Unopened:
            return self.children.operators
        if self._operators is None:
            self._operators = found = []
            for child in self.children:
                if child.children:
                    found += child.operators()
                elif child.kind is Kind.OPERATOR and child.node:
                    found.append((child.node.kind, child.weight))
        return self._operators

    def walk(self) -> Iterator[Item]:
        pending = [self]
        while pending:
            item = pending.pop()
            yield item
            pending += item.children[::-1]

    def enclose(self, children: Iterable[Item], results: Iterable[tuple[Site, ...]]) -> Item:
        """Make this a box around `children`; it takes in whatever they need from outside."""
        self.children, self.results = tuple(children), tuple(results)
        made: set[Site] = set()
        written: list[Site] = []
        needed, self.weight = list(self.inputs), 0
        for child in self.children:
            made.update(child.outputs)
            needed += child.inputs
            written += child.writes
            self.weight += child.weight
        for wires in self.results:
            needed += wires
        self.inputs = tuple({wire: None for wire in needed if wire not in made})
        self.writes = tuple({wire: None for wire in written if wire not in made}) if written else ()
        return self
