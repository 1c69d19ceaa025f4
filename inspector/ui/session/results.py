"""The queries whose answers more than one view shows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, Signal

from inspector.ui.session.query import Query
from inspector.ui.session.worker import Worker

if TYPE_CHECKING:
    from inspector.bridge.findings import KernelCheck, PassComparison
    from inspector.debug.check import Point
    from inspector.workspace.engine.checking import Checked
    from inspector.workspace.fuzzing.results import Summary
    from inspector.workspace.jobs.checking import Compared
    from inspector.workspace.jobs.explaining import Answers
    from inspector.workspace.jobs.steps import InputsInUse
    from inspector.workspace.overlays.annotations import Insight
    from inspector.workspace.overlays.divergence import ShownPair


class Results(QObject):
    """What the worker has found about the present steps and inputs. All of it is forgotten when either changes."""

    forgotten = Signal()
    points_changed = Signal()

    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        self._worker = worker
        self.inputs: Query[InputsInUse] = self.query("Choosing the inputs", quiet=True)
        self.insight: Query[Insight] = self.query("Analysing", quiet=True)
        self.answers: Query[Answers] = self.query("Explaining", quiet=True)
        self.comparison: Query[Compared] = self.query("Comparing")
        self.check: Query[Checked] = self.query("Looking for a bad step")
        self.pair: Query[ShownPair] = self.query("Fetching the pair")
        self.pytorch: Query[PassComparison | KernelCheck] = self.query("Comparing with PyTorch")
        self.fuzzing: Query[Summary] = self.query("Fuzzing")
        self.fuzzed_so_far: Summary | None = None
        """What the last run of the fuzzer had found when it last said."""
        self.fuzzing.reported.connect(self._keep_fuzzed)
        self.points: dict[int, Point] = {}
        """The verdict on each position that any check has judged."""
        self.check.reported.connect(self._plot)

    def query(self, title: str, quiet: bool = False) -> Query[Any]:
        """A new query that is forgotten with the rest."""
        query: Query[Any] = Query(self._worker, title, quiet)
        self.forgotten.connect(query.forget)
        return query

    def forget(self) -> None:
        self.points = {}
        self.forgotten.emit()
        self.points_changed.emit()

    def findings(self) -> dict[str, Any]:
        """Those that a recording keeps."""
        return {"comparison": self.comparison.latest, "blame": self.check.latest, "points": dict(self.points) or None}

    def restore(self, findings: Mapping[str, Any]) -> None:
        self.comparison.put(findings.get("comparison"))
        self.check.put(findings.get("blame"))
        self.points = dict(findings.get("points", {}))
        self.points_changed.emit()

    def _keep_fuzzed(self, summary: Summary | None) -> None:
        self.fuzzed_so_far = summary

    def _plot(self, point: Point) -> None:
        self.points[point.position] = point
        self.points_changed.emit()
