"""The history of a program: passes, their steps, and the candidates that they declined."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any, NamedTuple

from inspector.ir import edits
from inspector.ir.edits import Edit
from inspector.ir.graph import SourceLocation
from inspector.ir.program import Program
from inspector.ir.tensor import Tensor


class Status(Enum):
    APPLIED = "applied"
    FAILED = "failed"
    """The rewrite raised, or left the program invalid, and was rolled back."""
    SKIPPED = "skipped"
    """The user left it out. It keeps its number."""


class TensorChange(NamedTuple):
    label: str
    before: Tensor | None
    after: Tensor


class Touched(NamedTuple):
    """Node ids. A node with blocks stands for all that is inside it when it is removed."""

    added: frozenset[int]
    changed: frozenset[int]
    removed: frozenset[int]


@dataclass(frozen=True, slots=True)
class RealRun:
    """One call of something that cannot be run here, such as generated code. Its tensors share memory as they did."""

    arguments: tuple[Any, ...]
    results: tuple[Any, ...]
    arguments_after: tuple[Any, ...]
    attributes_after: tuple[tuple[str, Tensor], ...] = ()
    """The module's tensors as the call left them, by path."""
    unrepeatable: tuple[tuple[str, str], ...] = ()
    """The kind and path of each place that holds random numbers, of which only the type can be compared."""
    why_not: str = ""
    """If no call could be made, the reason, such as `there is no C++ compiler`."""
    agrees_with_eager: bool = False
    """Whether it was seen to give what PyTorch's own kernels do for the reference, and so cannot be to blame."""


@dataclass(slots=True)
class Step:
    """One rewrite. `subject` is the id of the node that the rule looked at, and `title` names it for a list."""

    rule: str
    title: str
    reason: str
    subject: int | None = None
    status: Status = Status.APPLIED
    edits: tuple[Edit, ...] = ()
    replaced: tuple[tuple[int, int], ...] = ()
    """The id of each value that went, with that of the equal value that took its place."""
    copied: tuple[tuple[int, int], ...] = ()
    """The id of each node or value that was copied, with that of the copy."""
    formula: str = ""
    tensors: tuple[TensorChange, ...] = ()
    rule_source: SourceLocation | None = None
    """Where the rule is written."""
    provisional: bool = False
    """The types that it leaves are a guess which a later step corrects, and are not held against a run."""
    real: RealRun | None = None
    """What the program really did at this step, which is judged in place of a run of the graph."""
    opaque: bool = False
    """What it made means something only to a back end, so it is shown but not judged where it is made."""
    redraws: bool = False
    """Random numbers are drawn in another way from here on, so its program is the reference for later steps."""
    listing: str = ""
    """The source code that it generated."""
    remedy: str = ""
    """How to avoid it in the compiler that made it, should it be to blame."""
    switch: str = ""
    """What tells that compiler to leave it out."""
    inferred: bool = False
    """It was cut out of a larger change by comparing graphs, so its bounds and its provenance are a good guess."""

    @property
    def is_rewrite(self) -> bool:
        """Whether it can be left out or reduced, which a note such as a failed capture cannot."""
        return self.inferred or self.rule_source is not None

    def touched(self) -> Touched:
        added = {edit.node for edit in self.edits if isinstance(edit, edits.CreateNode)}
        removed = {edit.node for edit in self.edits if isinstance(edit, edits.RemoveNode)}
        changed = {edit.node for edit in self.edits if hasattr(edit, "node")} - added - removed
        return Touched(frozenset(added - removed), frozenset(changed), frozenset(removed - added))


@dataclass(frozen=True, slots=True)
class Refusal:
    """A candidate that a pass looked at and left alone, when `position` steps had been made."""

    rule: str
    title: str
    reason: str
    subject: int | None
    position: int


@dataclass(slots=True)
class PassRun:
    """One run of one pass. It took the program from position `start` to position `end`."""

    name: str
    start: int
    end: int
    refusals: list[Refusal] = field(default_factory=list)
    phase: str | None = None
    """The part of a compiler that the pass belongs to, such as `post_grad`."""


class Journal:
    """A program and its steps. At position N the first N steps are applied; step numbers count from 1."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.steps: list[Step] = []
        self.passes: list[PassRun] = []
        self.position = 0
        self.moves = 0
        """Grows whenever the program changes, for caches to compare."""

    def step(self, number: int) -> Step:
        if number < 1:
            raise IndexError(number)
        return self.steps[number - 1]

    def stage_of(self, number: int) -> int:
        """The index of the pass that made this step."""
        return bisect_left(self.passes, number, key=lambda run: run.end)

    def seek(self, position: int) -> None:
        if not 0 <= position <= len(self.steps):
            raise IndexError(position)
        self.moves += position != self.position
        while self.position < position:
            for edit in self.steps[self.position].edits:
                edit.apply(self.program)
            self.position += 1
        while self.position > position:
            self.position -= 1
            for edit in reversed(self.steps[self.position].edits):
                edit.revert(self.program)

    @contextmanager
    def visiting(self, position: int) -> Iterator[None]:
        """Stand at a position for a while, and then go back."""
        home = self.position
        self.seek(position)
        try:
            yield
        finally:
            self.seek(home)

    def with_samples(self, samples: Sequence[Any] | None) -> Journal:
        """The same steps, for saving while this one stands at 0. With None the program keeps its own samples."""
        twin = Journal(self.program if samples is None else replace(self.program, samples=list(samples)))
        twin.steps, twin.passes = self.steps, self.passes
        return twin

    def begin_pass(self, name: str, phase: str | None = None) -> None:
        self.passes.append(PassRun(name, len(self.steps), len(self.steps), phase=phase))

    def append(self, step: Step) -> None:
        """Add a step to the last pass without applying it, as when it comes from another process."""
        self.steps.append(step)
        self.passes[-1].end = len(self.steps)

    def record(self, step: Step) -> None:
        """Add a step whose edits have just been made."""
        assert self.position == len(self.steps)
        self.append(step)
        self.position += 1
        self.moves += 1

    def clear(self) -> None:
        self.seek(0)
        self.steps.clear()
        self.passes.clear()
