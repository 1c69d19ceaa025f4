"""The one selected node: where it is at each position, and the steps that touch it."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from inspector.ir.graph import Site
from inspector.ir.journal import Journal, Status
from inspector.ir.provenance import follow_node


class Event(NamedTuple):
    step: int
    what: Literal["made", "changed", "removed", "visited"]
    """A step visits a node if it is about that node and changes nothing, as when two devices conflict there."""


class Visit(NamedTuple):
    position: int
    site: Site


class Selection:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.site: Site | None = None
        """The node may have been removed by now, or not be made yet; it comes back when the position does."""
        self._value: int | None = None
        self._trail: dict[int, Site] = {}
        self._steps_touching: defaultdict[int, list[int]] = defaultdict(list)
        self._indexed = 0
        self._visits: list[Visit] = []
        self._visiting = -1

    @property
    def value(self) -> Site | None:
        """One output of the node, if just that was chosen: an edge, or one of a block's parameters."""
        node = self._journal.program.nodes.get(self.site[-1]) if self.site else None
        found = [value.id for value in node.outputs if value.id == self._value] if node else []
        return (*self.site[:-1], *found) if self.site and found else None

    def choose(self, site: Site | None, remember: bool = True) -> None:
        """The site is a node's or a value's."""
        value = self._journal.program.values.get(site[-1]) if site else None
        self.site = site = (*site[:-1], value.node.id) if site and value else site
        self._value = value.id if value else None
        self._trail = {self._journal.position: site} if site else {}
        if site and remember:
            self._visiting += 1
            self._visits[self._visiting :] = [Visit(self._journal.position, site)]

    def revisit(self, by: int) -> Visit | None:
        """An earlier or later choice, as a browser's Back and Forward give them. With nothing selected, the last."""
        place = self._visiting + (by if self.site else max(by, 0))
        if not 0 <= place < len(self._visits):
            return None
        self._visiting = place
        return self._visits[place]

    def follow(self, start: int) -> None:
        """Catch up with the journal, which has moved from `start`."""
        if self.site is None:
            return
        # Provenance loses the way when two nodes merge, so a position that was seen before gives what it gave then.
        position = self._journal.position
        if position not in self._trail:
            self._trail[position] = follow_node(self._journal, self.site, start, position)
        self.site = self._trail[position]

    def index_new_steps(self) -> None:
        for number, step in enumerate(self._journal.steps[self._indexed :], self._indexed + 1):
            nodes = {edit.node for edit in step.edits if hasattr(edit, "node")}
            if step.subject is not None and not step.edits and step.status is Status.APPLIED:
                nodes.add(step.subject)
            for node in nodes:
                self._steps_touching[node].append(number)
        self._indexed = len(self._journal.steps)

    def history(self) -> list[Event]:
        """All that happens to the node, before the position and after it. A copy of it counts as the same node."""
        return self.history_of(self.site, self._journal.position) if self.site else []

    def history_of(self, site: Site, position: int) -> list[Event]:
        self.index_new_steps()
        return sorted({*self._past(site, position), *self._future(site, position)})

    def ids(self) -> set[int]:
        """The ids that the node has along the timeline: its own, its original's and its copy's."""
        found = set((self.site or ())[-1:])
        made = [self._journal.step(number) for number, what in self.history() if what == "made"]
        for step in made:
            found |= {copy for original, copy in step.copied if original in found}
        for step in reversed(made):
            found |= {original for original, copy in step.copied if copy in found}
        return found

    def steps_touching(self, nodes: Iterable[int]) -> list[int]:
        self.index_new_steps()
        return sorted({number for node in nodes for number in self._steps_touching.get(node, ())})

    def _around(self, site: Site, position: int) -> tuple[int, int]:
        """The last step up to a position that touches the node or a call on its way, and the first after; or 0."""
        before, after = [], []
        for part in site:
            numbers = self._steps_touching.get(part, [])
            cut = bisect_right(numbers, position)
            before += numbers[max(cut - 1, 0) : cut]
            after += numbers[cut : cut + 1]
        return max(before, default=0), min(after, default=0)

    def _past(self, site: Site, position: int) -> Iterator[Event]:
        while number := self._around(site, position)[0]:
            step, position = self._journal.step(number), number - 1
            yield from self._events(number, site[-1])
            if any(copy == site[0] for _, copy in step.copied):
                site = follow_node(self._journal, site, number, position)

    def _future(self, site: Site, position: int) -> Iterator[Event]:
        while position := self._around(site, position)[1]:
            if len(site) > 1 and self._journal.step(position).copied:
                site = follow_node(self._journal, site, position - 1, position)
            yield from self._events(position, site[-1])

    def _events(self, number: int, node: int) -> Iterator[Event]:
        step = self._journal.step(number)
        touched = step.touched()
        if not step.edits and step.subject == node:
            yield Event(number, "visited")
        elif node in touched.added:
            yield Event(number, "made")
        elif node in touched.changed:
            yield Event(number, "changed")
        elif node in touched.removed:
            yield Event(number, "removed")
