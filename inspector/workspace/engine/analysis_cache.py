"""The analyses of an investigation at one position, kept for as long as it stays there."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property

from inspector.analysis.audit import Audit
from inspector.analysis.survey import Survey
from inspector.errors import InspectorError
from inspector.ir.graph import Node, Site, Value
from inspector.workspace.engine.investigation import Investigation


class Look:
    def __init__(self, work: Investigation) -> None:
        self.work, self.survey = work, Survey(work.program, work.known_types())
        self.run_failure: InspectorError | None = None

    @staticmethod
    def at(work: Investigation, position: int) -> Look:
        work.seek(position)
        return work.cache.get(Look, _key(work), lambda: Look(work))

    @cached_property
    def audit(self) -> Audit | None:
        """Runs the program. If the run raises, this is what was seen until then; None if it could not start."""
        try:
            self.survey.run(self.work.inputs().values, self.work.request.settings)
        except InspectorError as error:
            self.run_failure = error
        return self.survey.audit

    def values(self) -> Iterator[tuple[Site, Value]]:
        return iter(self.survey.flat.values.items())

    def outputs(self, site: Site) -> list[tuple[Value, Value]]:
        """The outputs of the node at a site, each beside the value that the analyses have for it.

        A return node stands for the values that it returns.
        """
        node, found = self.work.program.nodes.get(site[-1]), self.survey.flat.values
        own = () if node is None else node.inputs if node.kind == "prim::Return" else node.outputs
        return [(value, found[*site[:-1], value.id]) for value in own if (*site[:-1], value.id) in found]

    def sites(self, nodes: Iterable[Node]) -> list[Site]:
        return [self.survey.sites[node] for node in nodes if node in self.survey.sites]


def _key(work: Investigation) -> object:
    # Going back and forward makes nodes anew, so coming back to a position is not the same as staying there.
    return work.journal.moves, work.request.inputs, work.request.settings
