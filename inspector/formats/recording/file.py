"""The file: a zip of a manifest, the contents as JSON, and raw storages that are mapped when it is read."""

from __future__ import annotations

import json
import os
import struct
import zipfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from inspector.errors import InspectorError
from inspector.formats.archive import ZIP_SIGNATURES, Archive, map_file
from inspector.formats.loading import reading
from inspector.formats.outputs import replacing
from inspector.formats.recording.construction import construction
from inspector.formats.recording.encoding import Decoder, Encoder
from inspector.formats.recording.vocabulary import CONTENTS, MANIFEST, conforms, fields_of
from inspector.ir import edits
from inspector.ir.journal import Journal, PassRun, Step
from inspector.ir.printer import print_graph
from inspector.ir.program import ClassDefinition, Program
from inspector.ir.tensor import Array
from inspector.ir.values import Object
from inspector.ir.verifier import verify
from inspector.runtime.running import RunSettings

FORMAT, VERSION = "pass-inspector recording", 1

_ALIGNMENT = 64
_PACKAGE = Path(__file__).parents[2]
_DAMAGE = (ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError)


@dataclass(frozen=True)
class Recipe:
    """What to do to the program to see again what was seen."""

    pipeline: tuple[str, ...] = ()
    faults: frozenset[str] = frozenset()
    skip: frozenset[int] = frozenset()
    settings: RunSettings = field(default_factory=RunSettings)
    tolerance: float | None = None


@dataclass
class Recording:
    """The inputs are the program's samples. A journal without steps saves the program alone."""

    journal: Journal
    recipe: Recipe = field(default_factory=Recipe)
    view: Any = None
    """Whatever else the writer wants back, as plain JSON data."""


@dataclass
class _Contents:
    entry: str
    next_id: int
    classes: dict[str, ClassDefinition]
    root: Object | None
    samples: list[Any] | None
    sources: dict[str, str]
    notices: list[str]
    graphs: tuple[edits.Edit, ...]
    steps: list[Step]
    passes: list[PassRun]


def write_recording(recording: Recording, path: Path) -> None:
    """The old file stays whole until the new one is."""
    journal, encode = recording.journal, Encoder()
    position = journal.position
    journal.seek(0)
    try:
        program = journal.program
        graphs = tuple(construction(program.functions.values()))
        contents = _Contents(
            *(program.entry, program.next_id, program.classes, program.root, program.samples),
            *(program.sources, program.notices, graphs, [_portable(step) for step in journal.steps], journal.passes),
        )
        data = {name: encode(value) for part in (contents, recording.recipe) for name, value in vars(part).items()}
    finally:
        journal.seek(position)
    data |= {"table": encode.table, "view": recording.view}
    with replacing(path) as file:
        with zipfile.ZipFile(file, "w") as archive:
            for name, content in ((MANIFEST, {"format": FORMAT, "version": VERSION}), (CONTENTS, data)):
                text = json.dumps(content, separators=(",", ":"))
                archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
            for digest, blob in encode.blobs.items():
                _write_aligned(archive, f"storages/{digest}", blob)
        file.flush()
        if path.is_file() or not path.exists():
            os.fsync(file.fileno())


def _portable(step: Step) -> Step:
    """Our own rules are named from the package down, so that they are found on any machine."""
    source = step.rule_source
    if source is None or not Path(source.file).is_relative_to(_PACKAGE):
        return step
    return replace(step, rule_source=replace(source, file=Path(source.file).relative_to(_PACKAGE.parent).as_posix()))


def _local(step: Step) -> Step:
    source = step.rule_source
    if source is None or Path(source.file).parts[:1] != (_PACKAGE.name,) or ".." in source.file:
        return step
    return replace(step, rule_source=replace(source, file=str(_PACKAGE.parent / source.file)))


def _write_aligned(archive: zipfile.ZipFile, name: str, blob: Array) -> None:
    """Padding in the entry's header puts its bytes where BLAS can use them as they are mapped."""
    entry = zipfile.ZipInfo(name)
    header = 30 + len(name) + 4 + 20  # The fixed part, the name, the padding's own header, and the zip64 sizes.
    padding = -(archive.start_dir + header) % _ALIGNMENT
    entry.extra = struct.pack("<2sH", b"PI", padding) + bytes(padding)
    with archive.open(entry, "w", force_zip64=True) as stream:
        stream.write(np.ascontiguousarray(blob).data)


def open_recording(path: Path) -> Recording | None:
    """The recording in a file, at position 0; None if the file is something else."""
    if not path.is_file():
        return None
    with reading(path):
        data = map_file(path)
        archive = Archive(data) if bytes(data[:4]) in ZIP_SIGNATURES else None
        return read_recording(archive) if archive and MANIFEST in archive else None


def read_recording(archive: Archive) -> Recording:
    try:
        _require_known_version(json.loads(archive.read(MANIFEST)))
        data = json.loads(archive.read(CONTENTS))
        decode = Decoder(data["table"], lambda digest: np.frombuffer(archive.view(f"storages/{digest}"), np.uint8))
        contents, recipe = (_section(kind, data, decode) for kind in (_Contents, Recipe))
        return Recording(_journal(contents), recipe, data["view"])
    except _DAMAGE as error:
        raise InspectorError(f"the recording is damaged: {error or type(error).__name__}") from error


def _require_known_version(manifest: dict[str, Any]) -> None:
    if manifest["format"] != FORMAT or type(manifest["version"]) is not int or manifest["version"] < 1:
        raise ValueError("its manifest is not that of a recording")
    if manifest["version"] > VERSION:
        raise InspectorError(
            f"this is a version {manifest['version']} recording, and this Pass Inspector reads up to version "
            f"{VERSION}; install a newer one to open it"
        )


def _section(kind: type, data: dict[str, Any], decode: Decoder) -> Any:
    values = {name: decode(data[name]) for name in fields_of(kind)}
    for name, annotation in fields_of(kind).items():
        if not conforms(values[name], annotation):
            raise ValueError(f"its {name} cannot be read")
    return kind(**values)


def _journal(contents: _Contents) -> Journal:
    program = Program({}, contents.classes, contents.entry, None, contents.samples, contents.sources, contents.notices)
    for edit in (edits.SetRoot(None, contents.root), *contents.graphs):
        edit.apply(program)
    if flaw := verify(program):
        raise ValueError(f"its program is not well formed: {flaw}")
    print_graph(program.graph)
    if program.samples is not None and len(program.samples) != len(program.arguments):
        raise ValueError("its inputs are not those of its program")
    journal = Journal(program)
    journal.steps, journal.passes = [_local(step) for step in contents.steps], contents.passes
    if [run.start for run in journal.passes] + [len(journal.steps)] != [0] + [run.end for run in journal.passes]:
        raise ValueError("its passes and its steps disagree")
    # Whatever is wrong with a step shows now, and not when the user gets to it.
    journal.seek(len(journal.steps))
    journal.seek(0)
    program.next_id = max(contents.next_id, 1 + max([*program.nodes, *program.values, *program.objects]))
    return journal
