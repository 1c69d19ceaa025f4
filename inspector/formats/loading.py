"""Opening a program, whatever its format. Files are recognised by content."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from inspector import limits
from inspector.errors import InspectorError
from inspector.formats import unsupported
from inspector.formats.archive import ZIP_SIGNATURES, Archive, map_file
from inspector.formats.logs import Log, read_log
from inspector.formats.text import DEFINITION, decode, graph_starts, graph_text, is_python, plain, source_text
from inspector.ir.parser import parse_ir
from inspector.ir.program import Program
from inspector.ir.verifier import verify

if TYPE_CHECKING:
    from inspector.formats.recording.file import Recording


def load(path: Path, entry: str | None = None, training: bool = False) -> Program:
    """A verified program. Without `training`, modules are put in eval mode."""
    found = load_with_history(path, entry, training)
    return found if isinstance(found, Program) else found.program if isinstance(found, Log) else found.journal.program


def load_with_history(path: Path, entry: str | None = None, training: bool = False) -> Program | Recording | Log:
    """As `load`, but a file that also holds what was done to its program gives all of that."""
    with reading(path):
        data = map_file(path)
        if not data:
            raise InspectorError("the file is empty")
        if bytes(data[:4]) in ZIP_SIGNATURES:
            archive = Archive(data)
            if "recording.json" in archive:
                return _read_recording(archive, entry)
            return _verified(_read_archive(archive, entry, training))
        if what := unsupported.by_signature(bytes(data[:512])):
            raise InspectorError(what)
        if len(data) > limits.TEXT_BYTES:
            raise InspectorError(f"this is no zip, and over the size limit of {limits.TEXT_BYTES >> 20} MiB for text")
        text = decode(bytes(data))
        if text is None:
            raise InspectorError(
                "this binary file is damaged or of an unknown format: it is not a TorchScript archive (.pt), "
                "an exported program (.pt2), IR text or TorchScript source"
            )
        return read_log(text, entry) or _read_text(text, path.name, entry)


def load_text(text: str, entry: str | None = None) -> Program:
    """A verified program from IR text or TorchScript source, as it was typed or pasted."""
    with reading(None):
        return _read_text(text, "<text>", entry)


@contextmanager
def reading(path: Path | None) -> Iterator[None]:
    """Name the file in whatever goes wrong. A `TextError` keeps its place, as the cause."""
    # Reading makes many objects and frees few, so looking for garbage on the way is time lost.
    collecting = gc.isenabled()
    gc.disable()
    where = f"{path}: " if path else ""
    try:
        yield
    except InspectorError as error:
        if not path:
            raise
        raise InspectorError(f"{where}{error}") from error
    except RecursionError:
        raise InspectorError(f"{where}it is nested too deeply to be read") from None
    except MemoryError:
        raise InspectorError(f"{where}there is not enough memory to read it") from None
    finally:
        if collecting:
            gc.enable()


def _read_archive(archive: Archive, entry: str | None, training: bool) -> Program:
    # Each reader is imported when its format turns up, to keep start-up short.
    if "data.pkl" in archive and any(name.startswith("code/") for name in archive.names):
        from inspector.formats.torchscript.archive import read_torchscript

        return read_torchscript(archive, entry, training)
    if "archive_format" in archive or "serialized_exported_program.json" in archive:
        from inspector.formats.export.reader import read_export

        return read_export(archive, entry)
    raise InspectorError(unsupported.of_zip(archive))


def _read_recording(archive: Archive, entry: str | None) -> Recording:
    from inspector.formats.recording.file import read_recording

    recording = read_recording(archive)
    own = recording.journal.program.entry
    if entry not in (None, own, own.rpartition(".")[2]):
        raise InspectorError(f"there is no entry {entry}: a recording keeps the one that it was made with, {own}")
    return recording


def _read_text(text: str, file_name: str, entry: str | None) -> Program:
    text = plain(text)
    starts = graph_starts(text)
    if starts and not is_python(text):
        return _read_graph(text, starts, entry)
    if not DEFINITION.search(text):
        raise InspectorError(unsupported.of_text(text))
    from inspector.formats.torchscript.source import compile_source

    return _verified(compile_source(source_text(text), file_name, entry))


def _read_graph(text: str, starts: list[int], entry: str | None) -> Program:
    """The parser checks each node as it reads it, so that a flaw has a line; that leaves nothing for the verifier."""
    numbers = {str(number): start for number, start in enumerate(starts, 1)}
    chosen = "1" if entry in (None, "forward") else entry
    if chosen not in numbers:
        choices = f"a number from 1 to {len(starts)}" if len(starts) > 1 else "no entry, as it has one graph"
        raise InspectorError(f"there is no entry {entry}; graphs in IR text have no names, so give {choices}")
    program = parse_ir(graph_text(text, numbers[chosen]))
    if len(starts) > 1:
        program.notices.append(f"The text holds {len(starts)} graphs and this is number {chosen}; --entry N picks one.")
    return program


def _verified(program: Program) -> Program:
    if flaw := verify(program):
        source = flaw.node and flaw.node.origin.source
        raise InspectorError(f"the program is not well formed: {flaw}{f' (at {source})' if source else ''}")
    return program
