"""What the Tensor panel can ask about."""

from typing import Literal, NamedTuple

from inspector.ir.graph import Site

Move = Literal["next", "previous", "over", "out"] | Site
"""A site means the next time that its node runs, or else the first."""
SlotPath = tuple[str, ...]
"""The slots, keys and indices that lead from the root to something."""


class OfNode(NamedTuple):
    site: Site
    visit: int = 0


class OfRun(NamedTuple):
    """A moment of the run, and the moves to make from there."""

    moment: int = 0
    moves: tuple[Move, ...] = ()


class OfSlot(NamedTuple):
    path: SlotPath


class OfStep(NamedTuple):
    """The weights that a step changed."""

    number: int


Subject = OfNode | OfRun | OfSlot | OfStep


class Question(NamedTuple):
    position: int
    subject: Subject
    entry: str = ""
    """The start of a name. Without a match, the first tensor is taken."""
