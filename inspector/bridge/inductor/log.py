"""What was seen of one compilation and of the calls of its result. It is turned into steps afterwards."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Literal, NamedTuple, cast

from inspector.bridge.fx.watch import Note
from inspector.bridge.inductor.snapshots import Snapshot
from inspector.ir.graph import SourceLocation

Part = Literal["dynamo", "aot", "forward", "backward"]
"""Which graph is being edited. `aot` is the joint graph in training, and the only one in inference."""


class Switch(NamedTuple):
    """Something that another compilation of the same program can be told to leave out."""

    graph: int
    kind: Literal["pattern", "pass", "function", "decomposition"]
    name: str
    occurrence: int = 0

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}/{self.occurrence}"

    @staticmethod
    def parse(text: str, graph: int = 0) -> Switch | None:
        found = re.fullmatch(r"(pattern|pass|function|decomposition)/(.+)/([0-9]{1,9})", text)
        return Switch(graph, cast(Any, found[1]), found[2], int(found[3])) if found else None


class Kind(Enum):
    PATTERN = auto()
    LOWERING = auto()
    DECOMPOSITION = auto()
    CONVERSION = auto()
    """A new graph is made of the old one."""
    UNANNOUNCED = auto()
    LEFT_OUT = auto()
    FAILURE = auto()


@dataclass
class Change:
    kind: Kind
    snapshot: Snapshot
    rule: str
    source: SourceLocation | None = None
    subject: str | None = None
    switch: Switch | None = None
    detail: str = ""
    authors: Mapping[str, Note] = field(default_factory=dict)
    """For each statement that an unannounced change touched, when and where that was done."""


class Declined(NamedTuple):
    rule: str
    subject: str
    check: SourceLocation | None


@dataclass
class Stage:
    """One run of one pass."""

    name: str
    phase: str | None
    part: Part
    remedy: str = ""
    is_users: bool = False
    switch: Switch | None = None
    events: list[Change | Declined] = field(default_factory=list)


@dataclass
class Decomposition:
    """One operator that was traced as others. `results` has the key of each of its results, or None."""

    operator: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    source: SourceLocation | None
    switch: Switch
    last_before: str
    """The key of the last node that was traced before it."""
    results: list[str | None] = field(default_factory=list)
    values: Any = None
    """What it returned, as fake tensors."""
    returned: str | None = None
    """The key of the operand that it gave back as its result, if it did that."""
    is_left_out: bool = False
    outermost: Any = None
    """The operator whose decomposition it is part of, if any."""


class Role(NamedTuple):
    """What an input or output of AOT's graph is. `which` counts the inputs or outputs of Dynamo's graph."""

    kind: Literal["input", "held", "base", "tangent", "zeros", "output", "written", "gradient", "other"]
    which: int | str | None = None
    """For a tensor that the graph's module holds, its name there."""


@dataclass
class Convention:
    """How AOT's graph is called."""

    inputs: list[Role]
    outputs: list[Role]
    aliases: dict[int, int]
    """For each output that is made anew from an input when the graph has run, the position of that input."""
    is_joint: bool


class Modes(NamedTuple):
    grad: bool
    inference: bool
    autocast: tuple[tuple[str, Any], ...]
    """Each device type for which it is on, with its dtype."""


@dataclass
class GraphCall:
    """Copies of what a call was given and gave. The inputs are the arguments, and then the tensors that are held."""

    inputs: list[Any]
    modes: Modes
    identities: list[int]
    """The `id` of each original."""
    results: list[Any] | None = None
    inputs_after: list[Any] | None = None
    error: str = ""


@dataclass
class Compilation:
    """One graph of Dynamo's."""

    number: int
    function: str
    location: SourceLocation
    backend: str
    graph: Snapshot
    held: dict[str, Any]
    """The parameters and buffers that the graph holds and is not passed, as under freezing, by key."""
    sources: dict[str, str]
    """Dynamo's expression for each input, such as `L['self']._modules['conv']._parameters['weight']`, by key."""
    code: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    """Inductor's settings that were not at their defaults."""
    graph_break: str = ""
    recompiled: str = ""
    stages: list[Stage] = field(default_factory=list)
    convention: Convention | None = None
    pre_grad_held: dict[str, Any] = field(default_factory=dict)
    """The tensors that the module held when AOT traced it, by name."""
    generated: dict[Part, str] = field(default_factory=dict)
    not_run: str = ""
    """Why there is no generated code to run."""
    has_failed: bool = False
    compiled: Callable[..., Any] | None = None
    calls: list[GraphCall] = field(default_factory=list)
    call_count: int = 0
    watched_calls: dict[Part, GraphCall] | None = None
    """While this is set, it gets each call of the generated code itself."""
    unseen: list[str] = field(default_factory=list)
    """What could not be recorded, and why."""
