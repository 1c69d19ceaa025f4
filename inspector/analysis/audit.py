"""Watching a run: what each value really was, whether each node's overlaps are allowed, and what it contradicts."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import Enum
from itertools import combinations, islice
from typing import Any, NamedTuple

from inspector.analysis import effects
from inspector.analysis.device_facts import Certainty
from inspector.analysis.devices import Devices
from inspector.analysis.explanation import label
from inspector.analysis.overlap import Footprint, Overlap, Surveyor, overlap_status, shares_memory
from inspector.analysis.points_to import Location
from inspector.analysis.shape_facts import admits, describe, fact_text
from inspector.ir.graph import Node, Site, Value
from inspector.ir.tensor import Tensor
from inspector.ir.types import TensorType
from inspector.ir.values import tensors_in
from inspector.runtime.planned import Violation

_MOST_PAIRS = 500
"""Of one node's outputs, as `unbind` can make thousands."""


class Severity(Enum):
    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"


class Finding(NamedTuple):
    severity: Severity
    node: Node
    message: str


class Observed(NamedTuple):
    """A tensor as it was when it was last computed."""

    type: TensorType
    footprint: Footprint


class Audit:
    """A hook for the interpreter. The program must be the one that was analysed, with no calls left in it."""

    def __init__(self, devices: Devices) -> None:
        self.devices, self.shapes, self.aliases = devices, devices.shapes, devices.aliases
        self.survey = Surveyor()
        self.observed: dict[Value, Observed] = {}
        self.clashing: set[Value] = set()
        """What a memory plan put in the same bytes at the same time."""
        self.closest: dict[Value, Footprint] = {}
        """For a result that shares a storage with inputs of its node, the input that it overlaps most."""
        self.contradictions: dict[tuple[Node, str], Finding] = {}
        self.overlaps: dict[tuple[Node, Severity], Finding] = {}
        self._holders: dict[int, dict[frozenset[Location], Value]] = {}

    @property
    def findings(self) -> list[Finding]:
        found = [*self.contradictions.values(), *self.overlaps.values()]
        return sorted(found, key=lambda finding: list(Severity).index(finding.severity))

    def __call__(self, site: Site, node: Node, arguments: Sequence[Any], results: Sequence[Any]) -> None:
        for value, result in zip(node.outputs, results, strict=True):
            if isinstance(result, Tensor):
                footprint = self.survey(result)
                self.observed[value] = Observed(TensorType(result.dtype, result.sizes, result.device), footprint)
                self._audit_device(value, result)
                self._audit_aliases(value, footprint)
            self._audit_shape(value, result)
        if node.kind != "prim::Param":
            self._check_overlap(node, arguments, results)

    def add_violations(self, violations: Iterable[Violation]) -> None:
        """Planned tensors have storages of their own, so only the arena can tell that they overlap."""
        program = self.aliases.program
        for violation in violations:
            node, (value, other) = program.nodes[violation.node], (program.values[id_] for id_ in violation.values)
            message = f"{violation.message[0].upper()}{violation.message[1:]}."
            self.overlaps.setdefault((node, Severity.ERROR), Finding(Severity.ERROR, node, message))
            self.clashing |= {value, other}

    def _contradict(self, value: Value, analysis: str, message: str) -> None:
        self.contradictions.setdefault((value.node, analysis), Finding(Severity.ERROR, value.node, message))

    def _audit_device(self, value: Value, tensor: Tensor) -> None:
        where = self.devices.of(value)
        is_elsewhere = where.is_bounded and tensor.device.resolved() not in {d.resolved() for d in where.devices}
        if is_elsewhere or (where.certainty is Certainty.CONFLICT and value.node.schema):
            self._contradict(value, "device", f"{value!r} was on {tensor.device}, but the analysis says {where}.")
        declared = value.type.device if isinstance(value.type, TensorType) else None
        if declared and declared.resolved() != tensor.device.resolved():
            self._contradict(value, "type", f"{value!r} was on {tensor.device}, but its type says {declared}.")

    def _audit_shape(self, value: Value, result: Any) -> None:
        fact = self.shapes.of(value)
        # None in a tensor's place is `prim::Uninitialized`, which stands for a value that is never used.
        if result is not None and not admits(fact, actual := describe(result)):
            said, seen = (fact_text(each) if isinstance(each, TensorType) else repr(each) for each in (fact, actual))
            self._contradict(value, "shape", f"{value!r} was {seen}, but the analysis says {said}.")

    def _audit_aliases(self, value: Value, footprint: Footprint) -> None:
        locations = frozenset(self.aliases.locations(value))
        holders = self._holders.setdefault(footprint.storage, {})
        if locations not in holders:
            for others, other in holders.items():
                if locations.isdisjoint(others):
                    message = f"{value!r} shared a storage with {other!r}, but the analysis says that they never alias."
                    self._contradict(value, "alias", message)
            holders[locations] = value

    def _check_overlap(self, node: Node, arguments: Sequence[Any], results: Sequence[Any]) -> None:
        """Outputs must not overlap each other, nor the inputs, unless the schema says that they may."""
        makes_lists = node.schema is not None and not effects.moves_elements(node.schema)
        outputs = self._footprints(node.outputs, results, makes_lists)
        for (a, first), (b, second) in islice(combinations(outputs, 2), _MOST_PAIRS):
            self._judge(node, a, b, first, second)
        for source, before in self._footprints(node.inputs, arguments, makes_lists) if node.schema and outputs else ():
            for value, after in outputs:
                if before.storage == after.storage:
                    known = self.closest.get(value, before)
                    self.closest[value] = max(before, known, key=lambda it: _RANK[overlap_status(it, after)[0]])
                if _declared_fresh(value):
                    self._judge(node, value, source, after, before)

    def _footprints(self, values: Sequence[Value], held: Sequence[Any], lists: bool) -> list[tuple[Value, Footprint]]:
        return [
            (value, self.survey(tensor))
            for value, item in zip(values, held, strict=False)
            if lists or isinstance(item, Tensor)
            for tensor in tensors_in(item)
        ]

    def _judge(self, node: Node, a: Value, b: Value, first: Footprint, second: Footprint) -> None:
        status, why = overlap_status(first, second)
        if status is Overlap.NO:
            return
        shared = status is not Overlap.TOO_HARD or shares_memory(first, second)
        names = f"Two elements of {a!r}" if a is b else f"{a!r} and {b!r}"
        if not (_declared_fresh(a) or (b.node is node and _declared_fresh(b))):
            severity, verdict = Severity.NOTE, f"which {label(node)} declares or only passes on"
        elif node.schema and effects.true_schema(node.schema) is not node.schema:
            severity, verdict = Severity.NOTE, f"which the schema of {label(node)} hides, and the alias analysis knows"
        else:
            severity, verdict = Severity.ERROR, f"though {label(node)} declares its result fresh"
        if shared:
            message = f"{names} share memory (status: {status}), {verdict}."
        elif severity is Severity.ERROR:
            exact = "they share no byte" if shared is False else "not known either"
            severity, message = (
                Severity.WARNING,
                f"{names} are too hard to tell apart: {why}. The exact answer: {exact}.",
            )
        else:
            return
        self.overlaps.setdefault((node, severity), Finding(severity, node, message))


_RANK = {status: rank for rank, status in enumerate((Overlap.NO, Overlap.TOO_HARD, Overlap.PARTIAL, Overlap.FULL))}


def _declared_fresh(value: Value) -> bool:
    schema = value.node.schema
    if schema is None or schema.variadic_results or effects.moves_elements(schema):
        return False
    return schema.results[value.position].alias is None
