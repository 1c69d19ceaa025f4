"""All the analyses of one program as it stands, seen through its calls. Each is made when it is first asked for."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from inspector.analysis.alias_sets import AliasSets
from inspector.analysis.aliases import Aliases
from inspector.analysis.audit import Audit, Finding, Severity
from inspector.analysis.device_facts import Certainty
from inspector.analysis.devices import Devices
from inspector.analysis.liveness import Liveness
from inspector.analysis.shapes import Shapes
from inspector.analysis.symbolic import SymbolicShapes
from inspector.ir.copying import flatten
from inspector.ir.graph import Node, Site
from inspector.ir.program import Program
from inspector.ir.types import Type
from inspector.runtime.planned import Arena
from inspector.runtime.running import Run, RunSettings, run

_CONFLICTS = {Certainty.CONFLICT: Severity.ERROR, Certainty.LIKELY_CONFLICT: Severity.WARNING}


class Survey:
    """Its nodes and values are those of `flat`, which also says where they are in the program itself."""

    def __init__(self, program: Program, argument_types: Sequence[Type] | None = None) -> None:
        self.flat, self.argument_types = flatten(program), argument_types
        self.audit: Audit | None = None
        """What the last run showed, as far as it got."""

    @cached_property
    def aliases(self) -> Aliases:
        return Aliases(self.flat.program)

    @cached_property
    def alias_sets(self) -> AliasSets:
        return AliasSets(self.aliases)

    @cached_property
    def liveness(self) -> Liveness:
        return Liveness(self.aliases)

    @cached_property
    def shapes(self) -> Shapes:
        return Shapes(self.aliases, self.argument_types)

    @cached_property
    def symbolic(self) -> SymbolicShapes:
        return SymbolicShapes(self.shapes, self.argument_types)

    @cached_property
    def devices(self) -> Devices:
        return Devices(self.shapes, self.argument_types)

    @cached_property
    def sites(self) -> dict[Node, Site]:
        return {node: site for site, node in self.flat.nodes.items()}

    def run(self, arguments: Sequence[Any], settings: RunSettings | None = None) -> Run:
        self.audit = Audit(self.devices)
        arena = Arena(self.flat.program, strict=False)
        try:
            return run(self.flat.program, arguments, settings, [arena, self.audit])
        finally:
            self.audit.add_violations(arena.violations.values())

    def findings(self) -> list[Finding]:
        """Device conflicts, and then all that the run found."""
        conflicts = [
            Finding(_CONFLICTS[certainty], node, self.devices.sentence(node.outputs[0]))
            for node in self.devices.causes
            if node.schema and (certainty := self.devices.of(node.outputs[0]).certainty) in _CONFLICTS
        ]
        return conflicts + (self.audit.findings if self.audit else [])
