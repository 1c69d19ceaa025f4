"""An investigation as a recording."""

import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from inspector.errors import InspectorError
from inspector.formats.recording.file import Recipe, Recording, write_recording
from inspector.formats.recording.vocabulary import MANIFEST
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.jobs.checking import relaying
from inspector.workspace.jobs.messages import Report
from inspector.workspace.recordings.findings import worth_keeping
from inspector.workspace.recordings.view import View

SUFFIX = ".recording"


def recipe_of(work: Investigation) -> Recipe:
    """What made the steps. No pipeline makes those that came from several files."""
    request = work.request
    pipeline = work.saved.recipe.pipeline if work.saved and request.shows_saved_steps else request.pipeline
    if len(request.files) > 1 or not work.journal.passes:
        pipeline = ()
    return Recipe(pipeline, request.faults, request.skip, request.settings, request.tolerance)


def save(
    work: Investigation,
    report: Report,
    path: Path,
    view: View,
    results: dict[str, Any] | None = None,
    arguments: Sequence[Any] | None = None,
) -> None:
    """The inputs are those in use, if there are any, unless others are given."""
    require_harmless(work, path, may_be_the_recording=True)
    with work.journal.visiting(0):
        if arguments is None:
            with suppress(InspectorError):
                arguments = work.inputs().values
        rules = work.saved.rules if work.saved else {}
        recording = Recording(work.journal.with_samples(arguments), recipe_of(work), view.to_json(), rules=rules)
        recording.results = worth_keeping(results or {})
        write_recording(recording, path, relaying(report))


def require_harmless(work: Investigation, path: Path, may_be_the_recording: bool = False) -> None:
    """A slip of the hand must not put our output in the place of the user's model, inputs or plugin."""
    request = work.request
    files = () if may_be_the_recording and is_recording(work) else request.files
    for read in filter(None, (*files, request.inputs.path, *request.plugins)):
        with suppress(OSError):
            if path.samefile(read):
                raise InspectorError(f"{path} is being inspected, and would be lost; choose another name")


def is_recording(work: Investigation) -> bool:
    """Whether the open file is one that Save may write to. A log has saved steps too, and is not."""
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(work.path) as archive:
        return len(work.request.files) == 1 and MANIFEST in archive.namelist()
    return False
