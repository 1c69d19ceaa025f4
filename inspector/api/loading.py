"""A file or a live model as a timeline."""

import shutil
import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from inspector.api.compiling import compiled_timeline
from inspector.api.guarding import only_our_errors
from inspector.api.timeline import Timeline
from inspector.api.values import ours
from inspector.bridge import require_torch
from inspector.bridge.inductor import is_compiled
from inspector.errors import InspectorError
from inspector.formats.input_files import Saved
from inspector.formats.inputs import fit_arguments
from inspector.runtime.running import RunSettings
from inspector.workspace.engine.examples import program_path
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.engine.request import NO_PASSES, Request
from inspector.workspace.engine.sources import LiveSource

Capture = Literal["script", "export", "trace", "fx"]
USUAL_WAYS: tuple[Capture, ...] = ("script", "export", "trace")


def load(
    model: object, inputs: object = None, *, entry: str | None = None, capture: Capture | None = None, calls: int = 1
) -> Timeline:
    """A timeline with no passes run.

    `model` is a path, a list of them as the stages of one program, a module or function, a scripted one, an FX
    `GraphModule` or an `ExportedProgram`.
    `inputs` is one tensor or array, a tuple of arguments, or a dict of them by name. A run makes `calls` calls.
    """
    return timeline_of(model, inputs, ways_of(capture), entry, calls)


def ways_of(capture: Capture | None, usual: Sequence[Capture] = USUAL_WAYS) -> Sequence[Capture]:
    if capture not in (None, "fx", *USUAL_WAYS):
        raise InspectorError(f"capture is script, export, trace or fx, and not {capture!r}")
    return [capture] if capture else usual


@only_our_errors
def timeline_of(
    model: Any,
    inputs: Any,
    ways: Sequence[Capture],
    entry: str | None,
    calls: int,
    with_saved_steps: bool = True,
    backward: bool = False,
) -> Timeline:
    """Without `with_saved_steps`, a recording or a log gives its program alone, for other passes to be run on.

    With `backward`, a model under `torch.compile` has its backward graphs compiled too.
    """
    if calls < 1:
        raise InspectorError(f"calls must be 1 or more, and not {calls}")
    files = model if isinstance(model, list | tuple) else [model]
    if files and all(isinstance(file, str | PathLike) for file in files):
        paths = tuple(program_path(file) if isinstance(file, str) else Path(file) for file in files)
        passes = () if with_saved_steps else NO_PASSES
        return _of_files(Request(paths, entry, passes=passes, settings=RunSettings(calls)), inputs)
    require_torch("reading a live model")
    if is_compiled(model):
        return compiled_timeline(model, inputs, calls, backward)
    return _of_live(model, inputs, ways, entry, RunSettings(calls))


def _of_files(request: Request, inputs: Any) -> Timeline:
    folder = tempfile.mkdtemp(prefix="pass-inspector-")
    try:
        work = Investigation.open(request, Path(folder))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    weakref.finalize(work, shutil.rmtree, folder, ignore_errors=True)
    program = work.program
    if inputs is not None:
        given = ours(inputs if isinstance(inputs, dict | list | tuple) else (inputs,))
        saved = Saved([], given) if isinstance(given, dict) else Saved(list(given), {})
        try:
            program.samples = fit_arguments(saved, program)
        except InspectorError as error:
            raise InspectorError(f"`inputs` does not fit: {error}") from None
    work.make_steps(by_default=False)
    return Timeline(work)


def _of_live(model: Any, inputs: Any, ways: Sequence[Capture], entry: str | None, settings: RunSettings) -> Timeline:
    from inspector.bridge.capturing import is_scripted
    from inspector.bridge.executor import TORCH
    from inspector.bridge.live import open_model

    settings = replace(settings, executor=settings.executor.with_fallback(TORCH))
    live = open_model(model, inputs, ways, entry, settings)
    source = LiveSource(live.journal)
    source.frozen = live.frozen
    return Timeline(Investigation(Request(settings=settings), source=source), is_scripted(model), live)
