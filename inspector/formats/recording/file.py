"""The file: a zip of a manifest, the contents as JSON, and raw storages that are mapped when it is read."""

from __future__ import annotations

import json
import linecache
import os
import struct
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from inspector.errors import InspectorError
from inspector.formats.archive import Archive
from inspector.formats.outputs import replacing
from inspector.formats.recording.conformance import conforming
from inspector.formats.recording.construction import construction
from inspector.formats.recording.encoding import Decoder, Encoder
from inspector.formats.recording.paths import ShortPaths
from inspector.formats.recording.vocabulary import CONTENTS, MANIFEST
from inspector.ir import edits
from inspector.ir.journal import Journal, PassRun, Step
from inspector.ir.printer import print_graph
from inspector.ir.program import ClassDefinition, Program
from inspector.ir.sizes import Expression
from inspector.ir.tensor import Array
from inspector.ir.values import Object
from inspector.ir.verifier import verify
from inspector.runtime.running import RunSettings

FORMAT, VERSION = "pass-inspector recording", 2

_ALIGNMENT = 64
_DAMAGE = (ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError)
_SECTIONS: dict[str, Any] = {
    "entry": str,
    "next_id": int,
    "classes": dict[str, ClassDefinition],
    "root": Object | None,
    "samples": list[Any] | None,
    "guards": tuple[Expression, ...],
    "sources": dict[str, str],
    "notices": list[str],
    "graphs": tuple[edits.Edit, ...],
    "steps": list[Step],
    "passes": list[PassRun],
    "pipeline": tuple[str, ...],
    "faults": frozenset[str],
    "skip": frozenset[int],
    "settings": RunSettings,
    "tolerance": float | None,
    "min_snr": float | None,
    "backward": bool,
    "reproducer": bool,
    "rules": dict[str, str],
    "results": dict[str, Any],
    "graph": str,
    "summaries": dict[str, str],
}
"""The keys of the contents beside `table` and `view`, and what each must hold."""
_ADDED_SECTIONS: dict[str, Any] = {
    "min_snr": None,
    "backward": False,
    "guards": [],
    "graph": "",
    "summaries": {"dict": []},
}
"""Those that version 1 lacks, with the JSON that stands in for each."""


@dataclass(frozen=True)
class Recipe:
    """What to do to the program to see again what was seen."""

    pipeline: tuple[str, ...] = ()
    faults: frozenset[str] = frozenset()
    skip: frozenset[int] = frozenset()
    settings: RunSettings = field(default_factory=RunSettings)
    tolerance: float | None = None
    min_snr: float | None = None
    backward: bool = False


@dataclass
class Recording:
    """The inputs are the program's samples. A journal without steps saves the program alone."""

    journal: Journal
    recipe: Recipe = field(default_factory=Recipe)
    view: Any = None
    """How the window stood, as plain JSON data."""
    is_reproducer: bool = False
    """The recipe is there to be run again, and the steps only serve those who lack its passes."""
    rules: dict[str, str] = field(default_factory=dict)
    """The text of the files that the steps' rules are written in. Those that it lacks are read on saving."""
    results: dict[str, Any] = field(default_factory=dict)
    """What was found, by name, as plain values and `Finding`s."""
    graph: str = ""
    """Its name, if it is one of several graphs, as `torch.compile` makes at a graph break."""
    summaries: dict[str, str] = field(default_factory=dict)
    """A line about each of those graphs, this one included, by name and in order."""
    other: Callable[[str], Recording] | None = None
    """Gives any of them."""

    @property
    def program(self) -> Program:
        return self.journal.program


def write_recording(
    recording: Recording, path: Path, progress: Callable[[str, int, int], None] = lambda *_: None
) -> None:
    """The old file stays whole until the new one is."""
    progress("Gathering the steps", 0, 0)
    blobs: dict[str, Array] = {}
    members = {MANIFEST: {"format": FORMAT, "version": VERSION}, CONTENTS: _contents(recording, blobs)}
    for number, name in enumerate(recording.summaries):
        if name != recording.graph and recording.other:
            members[_member(number)] = _contents(recording.other(name), blobs)
    with replacing(path) as file:
        with zipfile.ZipFile(file, "w") as archive:
            for name, content in members.items():
                text = json.dumps(content, separators=(",", ":"))
                archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
            for done, (digest, blob) in enumerate(blobs.items()):
                progress("Writing the weights", done, len(blobs))
                _write_aligned(archive, f"storages/{digest}", blob)
        file.flush()
        if path.is_file() or not path.exists():
            os.fsync(file.fileno())


def _member(number: int) -> str:
    return f"graphs/{number}.json"


def _contents(recording: Recording, blobs: dict[str, Array]) -> dict[str, Any]:
    """It adds the storages to `blobs`, where those that several graphs have stand once."""
    encode = Encoder()
    with recording.journal.visiting(0):
        data = {name: encode(value) for name, value in _sections(recording, encode.paths).items()}
    blobs |= encode.blobs
    return data | {"table": encode.table, "view": recording.view}


def _sections(recording: Recording, paths: ShortPaths) -> dict[str, Any]:
    journal, program, recipe = recording.journal, recording.journal.program, recording.recipe
    return {
        "entry": program.entry,
        "next_id": program.next_id,
        "classes": program.classes,
        "root": program.root,
        "samples": program.samples,
        "guards": program.guards,
        "sources": {paths(name): text for name, text in program.sources.items()},
        "notices": [paths.within(notice) for notice in program.notices],
        "graphs": tuple(construction(program.functions.values())),
        "steps": [replace(step, reason=paths.within(step.reason)) for step in journal.steps],
        "passes": [
            replace(run, refusals=[replace(each, reason=paths.within(each.reason)) for each in run.refusals])
            for run in journal.passes
        ],
        "pipeline": recipe.pipeline,
        "faults": recipe.faults,
        "skip": recipe.skip,
        "settings": recipe.settings,
        "tolerance": recipe.tolerance,
        "min_snr": recipe.min_snr,
        "backward": recipe.backward,
        "reproducer": recording.is_reproducer,
        "rules": {paths(file): rule_text(file, recording.rules) for file in _rule_files(journal)},
        "results": recording.results,
        "graph": recording.graph,
        "summaries": {name: paths.within(summary) for name, summary in recording.summaries.items()},
    }


def rule_text(file: str, saved: Mapping[str, str]) -> str:
    """The text of a rule's file. A recording that was read has a text for each, so it can never have a file opened."""
    return saved[file] if file in saved else "".join(linecache.getlines(file))


def _rule_files(journal: Journal) -> list[str]:
    return sorted({step.rule_source.file for step in journal.steps if step.rule_source})


def _write_aligned(archive: zipfile.ZipFile, name: str, blob: Array) -> None:
    """Padding in the entry's header puts its bytes where BLAS can use them as they are mapped."""
    entry = zipfile.ZipInfo(name)
    header = 30 + len(name) + 4 + 20  # The fixed part, the name, the padding's own header, and the zip64 sizes.
    padding = -(archive.start_dir + header) % _ALIGNMENT
    entry.extra = struct.pack("<2sH", b"PI", padding) + bytes(padding)
    with archive.open(entry, "w", force_zip64=True) as stream:
        stream.write(np.ascontiguousarray(blob).data)


def read_recording(archive: Archive) -> Recording:
    """The graph that was on show when it was saved. Its journal stands at position 0."""
    first = _read_contents(archive, CONTENTS)
    members = {name: _member(number) for number, name in enumerate(first.summaries)} | {first.graph: CONTENTS}

    def other(name: str) -> Recording:
        return replace(_read_contents(archive, members[name]), graph=name, summaries=first.summaries, other=other)

    return replace(first, other=other)


def _read_contents(archive: Archive, member: str) -> Recording:
    try:
        _require_known_version(json.loads(archive.read(MANIFEST)))
        data = _ADDED_SECTIONS | json.loads(archive.read(member))
        decode = Decoder(data["table"], lambda digest: np.frombuffer(archive.view(f"storages/{digest}"), np.uint8))
        parts = {name: decode(data[name]) for name in _SECTIONS}
        for name, annotation in _SECTIONS.items():
            if not conforming(annotation)(parts[name]):
                raise ValueError(f"its {name} cannot be read")
        recipe = Recipe(
            parts["pipeline"],
            parts["faults"],
            parts["skip"],
            parts["settings"],
            parts["tolerance"],
            parts["min_snr"],
            parts["backward"],
        )
        journal = _journal(parts)
        rules = {file: parts["rules"].get(file, "") for file in _rule_files(journal)}
        saved = parts["reproducer"], rules, parts["results"], parts["graph"], parts["summaries"]
        return Recording(journal, recipe, data["view"], *saved)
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


def _journal(parts: dict[str, Any]) -> Journal:
    program = Program(classes=parts["classes"], entry=parts["entry"], samples=parts["samples"])
    program.sources, program.notices, program.guards = parts["sources"], parts["notices"], parts["guards"]
    for edit in (edits.SetRoot(None, parts["root"]), *parts["graphs"]):
        edit.apply(program)
    if flaw := verify(program):
        raise ValueError(f"its program is not well formed: {flaw}")
    print_graph(program.graph)
    if program.samples is not None and len(program.samples) != len(program.arguments):
        raise ValueError("its inputs are not those of its program")
    journal = Journal(program)
    journal.steps, journal.passes = parts["steps"], parts["passes"]
    if [run.start for run in journal.passes] + [len(journal.steps)] != [0] + [run.end for run in journal.passes]:
        raise ValueError("its passes and its steps disagree")
    # Whatever is wrong with a step shows now, and not when the user gets to it.
    journal.seek(len(journal.steps))
    journal.seek(0)
    program.next_id = max(parts["next_id"], 1 + max([*program.nodes, *program.values, *program.objects]))
    return journal
