"""Programs as text that the user edits."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, NamedTuple

from inspector.errors import InspectorError
from inspector.formats.loading import reading
from inspector.formats.recording.construction import duplicate
from inspector.ir.graph import Graph
from inspector.ir.printer import graph_lines
from inspector.ir.program import Program
from inspector.ir.reparsing import parse_in_place
from inspector.ir.types import ClassType
from inspector.ir.verifier import verify


class GraphDraft:
    """One graph as it stands now. Its weights, its modules and the other functions outlast any edit of the text."""

    def __init__(self, program: Program, graph: Graph) -> None:
        self._base = duplicate(program)
        self._old = self._base.functions[graph.name]
        self.text = "".join(f"{line.text}\n" for line in graph_lines(self._old, handles=True))

    def read(self, text: str) -> Program:
        """A new program. A mistake at a known place is a `TextError`."""
        base, old = self._base, self._old
        program = duplicate(base, [graph for graph in base.functions.values() if graph is not old])
        program.notices = []
        with reading(None):
            parse_in_place(text, program, old)
        first = next(iter(program.graph.parameters), None)
        if program.root and not (first and first.type == ClassType(program.root.class_name)):
            raise InspectorError(f"the first parameter must stay the module, a {program.root.class_name}")
        if flaw := verify(program):
            raise InspectorError(f"the rest of the program does not fit this: {flaw}")
        if len(program.arguments) != len(base.arguments):
            program.samples = None
        return program


class SourceDraft(NamedTuple):
    name: str
    text: str
    entry: str
    samples: list[Any] | None

    @staticmethod
    def of(program: Program) -> SourceDraft | None:
        """None unless the program was compiled from a source of its own, and not merely carries one."""
        for name, text in () if program.root else program.sources.items():
            draft = SourceDraft(name, text, program.entry.rpartition(".")[2], program.samples)
            with suppress(InspectorError):
                if draft.read(text).entry == program.entry:
                    return draft
        return None

    def read(self, text: str) -> Program:
        """The entry stays the same function for as long as there is one of that name."""
        from inspector.formats.torchscript.source import compile_source

        with reading(None):
            program = compile_source(text, self.name, self.entry if f"def {self.entry}(" in text else None)
        if flaw := verify(program):
            raise InspectorError(f"the program is not well formed: {flaw}")
        if self.samples is not None and len(self.samples) == len(program.arguments):
            program.samples = self.samples
        return program


def check_syntax(text: str) -> None:
    """Python is parsed here, and never run."""
    from inspector.formats.torchscript import syntax

    with reading(None):
        syntax.parse(text, type_comments=False)
