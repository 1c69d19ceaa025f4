"""Where Play and Continue stop: at the first step of a pass, and at each step that touches an operator or a node."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from inspector.ir import edits
from inspector.ir.graph import Site
from inspector.ir.journal import Journal, Step
from inspector.ir.provenance import follow_node
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.engine.navigation import is_notable


class Anchor(NamedTuple):
    """A node, by where it is at one position."""

    site: Site
    position: int

    def moved(self, journal: Journal, position: int) -> "Anchor":
        return Anchor(follow_node(journal, self.site, self.position, position), position)


@dataclass
class _Watched:
    origin: Anchor
    latest: Anchor
    """Kept so that a step costs the same however far from the origin it is."""


class Breakpoints:
    def __init__(self) -> None:
        self.passes: set[str] = set()
        self.operators: set[str] = set()
        self._nodes: list[_Watched] = []
        self._work: Investigation | None = None
        self._stops: list[int]
        self._examined: int
        self._restart()

    def __bool__(self) -> bool:
        return bool(self.passes or self.operators or self._nodes)

    @property
    def work(self) -> Investigation:
        assert self._work is not None
        return self._work

    def attach(self, work: Investigation) -> None:
        """Call this whenever the steps start again. Only nodes of the same program, as loaded, keep theirs."""
        kept = [each.origin for each in self._nodes if work is self._work and each.origin.position == 0]
        self._work, self._nodes = work, [_Watched(origin, origin) for origin in kept]
        self._restart()

    def toggle_pass(self, name: str) -> None:
        self.passes ^= {name}
        self._restart()

    def toggle_operator(self, kind: str) -> None:
        self.operators ^= {kind}
        self._restart()

    def toggle_node(self, site: Site) -> None:
        journal = self.work.journal
        if site in (sites := self.sites()):
            self._nodes = [each for each, own in zip(self._nodes, sites, strict=True) if own != site]
        else:
            here = Anchor(site, journal.position)
            loaded = here.moved(journal, 0)
            is_original = max(loaded.site) < self.work.first_free_id and loaded.moved(journal, here.position) == here
            self._nodes.append(_Watched(loaded if is_original else here, here))
        self._restart()

    def clear(self) -> None:
        self.passes, self.operators, self._nodes = set(), set(), []
        self._restart()

    def sites(self) -> list[Site]:
        """Where the watched nodes are at the present position."""
        journal = self.work.journal
        for each in self._nodes:
            if each.latest.position != journal.position:
                # Provenance loses the way back through a merge, so only walks away from the origin are continued.
                is_onward = each.origin.position <= each.latest.position < journal.position
                each.latest = (each.latest if is_onward else each.origin).moved(journal, journal.position)
        return [each.latest.site for each in self._nodes]

    def stops(self) -> list[int]:
        """The numbers of the steps to stop after, in order, among those made so far."""
        journal = self.work.journal
        if self and self._examined != len(journal.steps):
            self._by_operator += self._examine(journal) if self.operators else []
            self._examined = len(journal.steps)
            firsts = [run.start + 1 for run in journal.passes if run.name in self.passes and run.end > run.start]
            touches = [event.step for each in self._nodes for event in self.work.selection.history_of(*each.origin)]
            self._stops = sorted({*firsts, *touches, *self._by_operator})
        return self._stops

    def stops_in(self, numbers: range) -> list[int]:
        stops = self.stops()
        return stops[bisect_left(stops, numbers.start) : bisect_left(stops, numbers.stop)]

    def _restart(self) -> None:
        self._examined = 0
        self._stops = []
        self._by_operator: list[int] = []
        self._made: set[int] = set()
        """The nodes of the chosen operators that steps make. The program has them only once it has been there."""

    def _examine(self, journal: Journal) -> Iterator[int]:
        nodes, kinds, made = journal.program.nodes, self.operators, self._made
        for number, step in enumerate(journal.steps[self._examined :], self._examined + 1):
            made.update(edit.node for edit in step.edits if isinstance(edit, edits.CreateNode) and edit.kind in kinds)
            if any(id_ in made or (id_ in nodes and nodes[id_].kind in kinds) for id_ in _concerned(step)):
                yield number


def _concerned(step: Step) -> list[int | None]:
    """The nodes that a step is about. Being copied by inlining, or handed an equal constant, does not count."""
    if step.copied:
        return [step.subject]
    minor = () if is_notable(step) else (edits.SetInput, edits.MoveNode)
    return [step.subject, *(getattr(edit, "node", None) for edit in step.edits if not isinstance(edit, minor))]
