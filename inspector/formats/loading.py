"""Opening a program, whatever its format. Files are recognised by content."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from inspector import limits
from inspector.errors import InspectorError
from inspector.formats import unsupported
from inspector.formats.archive import ZIP_SIGNATURES, Archive, map_file
from inspector.formats.readers import (
    ARCHIVE_READERS,
    LOG_READERS,
    TEXT_READERS,
    Contents,
    Data,
    Opening,
    Reader,
    is_recording,
)
from inspector.formats.text import decode, plain
from inspector.ir.copying import expanded_size
from inspector.ir.program import Program


def load(path: Path, entry: str | None = None, training: bool = False) -> Program:
    """A verified program. Without `training`, modules are put in eval mode."""
    return program_of(load_with_history(path, entry, training))


def load_with_history(path: Path, entry: str | None = None, training: bool = False) -> Contents:
    """As `load`, but a file that also holds what was done to its program gives all of that."""
    opening = Opening(path.name, entry, training)
    with reading(path):
        data = map_file(path)
        if not data:
            raise InspectorError("the file is empty")
        if bytes(data[:4]) in ZIP_SIGNATURES:
            return _read(ARCHIVE_READERS, Archive(data), opening, unsupported.of_zip)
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
        return _read([*LOG_READERS, *TEXT_READERS], plain(text), opening, unsupported.of_text)


def load_model(data: memoryview, opening: Opening) -> Program | None:
    """The program in a mapped file, if that is a model as PyTorch saves them."""
    if bytes(data[:4]) not in ZIP_SIGNATURES or is_recording(archive := Archive(data)):
        return None
    return program_of(_read(ARCHIVE_READERS, archive, opening, unsupported.of_zip))


def load_text(text: str, entry: str | None = None) -> Program:
    """A verified program from text, as it was typed or pasted."""
    with reading(None):
        return program_of(_read(TEXT_READERS, plain(text), Opening("<text>", entry), unsupported.of_text))


def program_of(contents: Contents) -> Program:
    return contents if isinstance(contents, Program) else contents.program


def _read(readers: Sequence[Reader[Data]], data: Data, opening: Opening, refusal: Callable[[Data], str]) -> Contents:
    for reader in readers:
        if reader.recognises(data):
            contents = reader.read(data, opening)
            if expanded_size(program_of(contents)) > limits.NODES:
                raise InspectorError(
                    f"with its calls expanded, the program is over the limit of {limits.NODES:,} nodes"
                )
            return contents
    raise InspectorError(refusal(data))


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
