"""What a lesson is made of."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from inspector.formats.inputs import InputSpec
from inspector.workspace.engine.request import NO_PASSES, Request
from inspector.workspace.lessons.bundled import name_of


@dataclass(frozen=True)
class Setup:
    """What is run. It lasts from one stop to the next."""

    program: Path
    passes: tuple[str, ...] = ()
    faults: frozenset[str] = frozenset()
    inputs: InputSpec = field(default_factory=InputSpec)

    def request(self, own_passes: tuple[str, ...] = ()) -> Request:
        # A request with no passes would get the default ones, or a recording's own steps.
        passes = (*self.passes, *own_passes) or (() if self.program.suffix == ".recording" else NO_PASSES)
        return Request((self.program,), passes=passes, faults=self.faults, inputs=self.inputs)


@dataclass(frozen=True)
class Scene:
    """What the window shows, and what is said of it. `say` may hold formulas in braces."""

    setup: Setup
    say: str = ""
    step: int | str = "start"
    declined: int = 0
    """Show this candidate, counted from 1, of those that the pass named by `step` declined."""
    select: str = ""
    overlay: str | None = None
    panel: str = ""

    def anew(self) -> "Scene":
        """The start of the next stop, which keeps only the setup."""
        return Scene(self.setup)

    def silent(self) -> "Scene":
        """The start of this stop's reveal, which keeps all but the words."""
        return replace(self, say="")


@dataclass(frozen=True)
class Question:
    """`answer` is a formula, worked out in the scene `reveal`. With no choices, the student types."""

    ask: str
    answer: str
    reveal: Scene
    choices: tuple[str, ...] = ()
    within: float = 0.0
    """How far a typed number may be from the answer, as a share of it."""


@dataclass(frozen=True)
class Goal:
    say: str
    holds: str


@dataclass(frozen=True)
class Stop:
    """With goals, it is an exercise."""

    title: str
    scene: Scene
    question: Question | None = None
    goals: tuple[Goal, ...] = ()
    hint: str = ""


@dataclass(frozen=True)
class Lesson:
    path: Path
    title: str
    summary: str
    stops: tuple[Stop, ...]
    starter: Path | None = None
    """A plugin for the student to copy. Opening the lesson never runs it."""

    @property
    def name(self) -> str:
        return name_of(self.path)
