"""What a rewrite rule is: a function that looks at one node, and edits the program or says why not."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from inspector.analysis.aliases import Aliases
from inspector.analysis.shapes import Shapes
from inspector.ir.editor import Editor
from inspector.ir.graph import Node, Value
from inspector.ir.journal import TensorChange
from inspector.ir.program import Program
from inspector.ir.tensor import Tensor
from inspector.passes.options import Options

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True, slots=True)
class Applied:
    reason: str
    formula: str = ""
    tensors: tuple[TensorChange, ...] = ()
    title: str = ""
    """The step's name in the pass list, if the node's own will not do."""
    provisional: bool = False


@dataclass(frozen=True, slots=True)
class Declined:
    """The node is a candidate, but the rewrite would be wrong or pointless. Any edits are undone."""

    reason: str


Outcome = Applied | Declined | None
"""None means that the node is no candidate, and is not recorded."""


class Surroundings(Protocol):
    """What a rule may use of the driver that runs it."""

    program: Program
    options: Options
    previews: dict[Node, tuple[object, Tensor]]

    @property
    def aliases(self) -> Aliases: ...

    @property
    def shapes(self) -> Shapes: ...

    def logic(self, sound: F) -> F: ...


class Rewrite(Editor):
    """The editor for one rewrite, with its cursor in front of the node, and the analyses that a rule may ask.

    Ask before editing: the analyses hear of a rewrite only once it is done.
    """

    def __init__(self, driver: Surroundings, node: Node) -> None:
        super().__init__(driver.program)
        self.driver, self.options = driver, driver.options
        self.cursor = node.next if node.kind == "prim::Param" else node
        self.origin = node.origin

    @property
    def aliases(self) -> Aliases:
        return self.driver.aliases

    @property
    def shapes(self) -> Shapes:
        return self.driver.shapes

    def known(self, value: Value) -> Any:
        """The value if it is a constant to which nothing writes, else `NOT_CONSTANT`."""
        return self.aliases.constant(value)


@dataclass(frozen=True, slots=True)
class Rule:
    function: Callable[..., Outcome]
    kinds: frozenset[str]
    """The kinds of node that it looks at; none for all."""

    @property
    def name(self) -> str:
        return self.function.__name__


def rewrite(*kinds: str) -> Callable[[Callable[..., Outcome]], Rule]:
    """Declare a rule `(node, edit) -> Outcome`. A pass may hand it further arguments."""
    return lambda function: Rule(function, frozenset(kinds))
