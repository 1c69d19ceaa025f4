"""What a comparison with PyTorch finds. It is plain data, which the window reads without torch."""

from dataclasses import dataclass, field

from inspector.debug.verdicts import Verdict
from inspector.ir.graph import Site

AGREES_WITH_EAGER = "Before any pass, it agrees with eager PyTorch on the sample inputs."


@dataclass
class KernelResult:
    """All the calls of one operator. `site` is the node of the worst."""

    operator: str
    site: Site
    compared: int = 0
    error: float = 0.0
    """The largest, as a share of the result's largest magnitude."""
    problem: str = ""
    skipped: str = ""
    """Why some calls were not compared."""


@dataclass(frozen=True)
class KernelCheck:
    position: int
    results: list[KernelResult]
    inputs: str
    torch_version: str


@dataclass(frozen=True)
class Leftover:
    """A node that only one of the two results has. It is at `site` at `position` of our timeline, if anywhere."""

    title: str
    position: int
    site: Site | None
    reason: str = ""
    """Why our pass left it alone, if it said."""


@dataclass(frozen=True)
class Side:
    """One of the two results. `verdict` holds it against the program before the pass, and is None without a run."""

    passes: str
    verdict: Verdict | None
    reason: str
    only_here: list[Leftover] = field(default_factory=list)


@dataclass(frozen=True)
class PassComparison:
    start: int
    end: int
    ours: Side
    theirs: Side
    counts: dict[str, tuple[int, int, int]]
    """How many nodes of each operator there are before, after our pass, and after PyTorch's."""
    is_whole_pipeline: bool
