"""The formats that open, as tables. The first row that recognises a file reads it.

A reader is imported only when its format turns up, which keeps start-up short.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeAlias, TypeVar

from inspector.errors import InspectorError
from inspector.formats.archive import Archive
from inspector.formats.logs import Log, is_log, read_log
from inspector.formats.printed import is_printed, require_graph
from inspector.formats.text import DEFINITION, graph_starts, graph_text, is_python, source_text
from inspector.ir.program import Program

if TYPE_CHECKING:
    from inspector.formats.printed.graphs import PrintedLog
    from inspector.formats.recording.file import Recording

Contents: TypeAlias = "Program | Recording | Log | PrintedLog"
Data = TypeVar("Data", Archive, str)


class Opening(NamedTuple):
    """What a reader is told beside the file's data."""

    file_name: str
    entry: str | None = None
    training: bool = False


class Reader(NamedTuple, Generic[Data]):
    recognises: Callable[[Data], object]
    read: Callable[[Data, Opening], Contents]


def is_recording(archive: Archive) -> bool:
    return "recording.json" in archive


def _recording(archive: Archive, opening: Opening) -> Recording:
    from inspector.formats.recording.file import read_recording

    recording = read_recording(archive)
    if recording.summaries and recording.other and opening.entry not in (None, recording.graph):
        return recording.other(require_graph(opening.entry, recording.summaries))
    own = recording.program.entry
    if opening.entry not in (None, recording.graph, own, own.rpartition(".")[2]):
        raise InspectorError(
            f"there is no entry {opening.entry}: a recording keeps the one that it was made with, {own}"
        )
    return recording


def _is_torchscript(archive: Archive) -> bool:
    return "data.pkl" in archive and any(name.startswith("code/") for name in archive.names)


def _torchscript(archive: Archive, opening: Opening) -> Program:
    from inspector.formats.torchscript.archive import read_torchscript

    return _verified(read_torchscript(archive, opening.entry, opening.training))


def _is_exported(archive: Archive) -> bool:
    return "archive_format" in archive or "serialized_exported_program.json" in archive


def _exported(archive: Archive, opening: Opening) -> Program:
    from inspector.formats.export.reader import read_export

    return _verified(read_export(archive, opening.entry))


def _ir_text(text: str, opening: Opening) -> Program:
    """The parser checks each node as it reads it, so that a flaw has a line; that leaves nothing for the verifier."""
    from inspector.ir.parser import parse_ir

    starts, entry = graph_starts(text), opening.entry
    numbers = {str(number): start for number, start in enumerate(starts, 1)}
    chosen = "1" if entry in (None, "forward") else entry
    if chosen not in numbers:
        choices = f"a number from 1 to {len(starts)}" if len(starts) > 1 else "no entry, as it has one graph"
        raise InspectorError(f"there is no entry {entry}; graphs in IR text have no names, so give {choices}")
    program = parse_ir(graph_text(text, numbers[chosen]))
    if len(starts) > 1:
        program.notices.append(f"The text holds {len(starts)} graphs and this is number {chosen}; --entry N picks one.")
    return program


def _printed(text: str, opening: Opening) -> Program | PrintedLog:
    from inspector.formats.printed.graphs import read_printed

    return read_printed(text, opening.entry)


def _source(text: str, opening: Opening) -> Program:
    from inspector.formats.torchscript.source import compile_source

    return _verified(compile_source(source_text(text), opening.file_name, opening.entry))


def _verified(program: Program) -> Program:
    from inspector.ir.verifier import verify

    if flaw := verify(program):
        source = flaw.node and flaw.node.origin.source
        raise InspectorError(f"the program is not well formed: {flaw}{f' (at {source})' if source else ''}")
    return program


ARCHIVE_READERS: list[Reader[Archive]] = [
    Reader(is_recording, _recording),
    Reader(_is_torchscript, _torchscript),
    Reader(_is_exported, _exported),
]
LOG_READERS: list[Reader[str]] = [
    Reader(is_log, lambda text, opening: read_log(text, opening.entry)),
]
TEXT_READERS: list[Reader[str]] = [
    Reader(is_printed, _printed),
    Reader(lambda text: graph_starts(text) and not is_python(text), _ir_text),
    Reader(DEFINITION.search, _source),
]
