"""The analyses of an investigation at one position, kept for as long as it stays there."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from inspector.analysis.aliases import Aliases
from inspector.analysis.audit import Audit
from inspector.analysis.device_walk import DevicesSoFar
from inspector.analysis.survey import Survey
from inspector.errors import InspectorError
from inspector.ir.graph import Node, Site, Value
from inspector.workspace.engine.investigation import Investigation

_PROPAGATION = "propagate-device"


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

    @cached_property
    def devices_so_far(self) -> DevicesSoFar | None:
        """What `propagate-device` knows at this position, if that lies in a run of it or just before one."""
        work = self.work
        journal, position = work.journal, work.journal.position
        runs = [run for run in journal.passes if run.name == _PROPAGATION and run.start <= position <= run.end]
        if not runs and (journal.steps or [str(stage) for stage in work.pipeline[:1]] != [_PROPAGATION]):
            return None
        start, end = (runs[0].start, runs[0].end) if runs else (0, 0)
        # The pass does not look into calls, so once it is over the analysis has more to say.
        if runs and position == end and (start == end or self.survey.flat.program is not work.program):
            return None
        return DevicesSoFar(Aliases(work.program), work.known_types(), journal.steps[start:end], position - start)

    def values(self) -> Iterator[tuple[Site, Value]]:
        return iter(self.survey.flat.values.items())

    def outputs(self, site: Site) -> list[tuple[Value, Value]]:
        """The outputs of the node at a site, each beside the value that the analyses have for it.

        A return node stands for the values that it returns, and a value's site for that value alone.
        """
        node, found = self.work.program.nodes.get(site[-1]), self.survey.flat.values
        own = () if node is None else node.inputs if node.kind == "prim::Return" else node.outputs
        own = (self.work.program.values[site[-1]],) if site in found else own
        return [(value, found[*site[:-1], value.id]) for value in own if (*site[:-1], value.id) in found]

    def site_of(self, thing: Node | Value) -> Site | None:
        """Where one of the analyses' nodes or values is in the program itself."""
        if isinstance(thing, Node):
            return self.survey.sites.get(thing)
        maker = self.survey.sites.get(thing.node)
        return maker and (*maker[:-1], self.work.program.nodes[maker[-1]].outputs[thing.position].id)


def _key(work: Investigation) -> object:
    # Going back and forward makes nodes anew, so coming back to a position is not the same as staying there.
    return work.journal.moves, len(work.journal.steps), work.request.inputs, work.request.settings
