"""What opening a recording adds to a request. Of the passes that a file names, only our own are ever run."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from inspector.errors import InspectorError
from inspector.formats.inputs import InputSpec
from inspector.passes.table import BUILT_IN, FAULTS
from inspector.runtime.running import RunSettings
from inspector.workspace.engine.request import Request

if TYPE_CHECKING:
    from inspector.formats.recording.file import Recording


def resumed(request: Request, saved: Recording) -> Request:
    """The recording's settings, and its passes or steps, wherever the request does not name others."""
    recipe, usual, has_steps = saved.recipe, RunSettings(), bool(saved.journal.passes)
    given = {name: value for name, value in vars(request.settings).items() if value != getattr(usual, name)}
    request = replace(request, settings=replace(recipe.settings, **given), has_saved_steps=has_steps)
    if request.tolerance is None:
        request = replace(request, tolerance=recipe.tolerance)
    if request.passes or not (has_steps or recipe.pipeline):
        return request
    request = replace(request, **{name: own | getattr(request, name) for name, own in as_saved(saved).items()})
    if has_steps and not saved.is_reproducer:
        return request
    if _can_run(saved):
        return replace(request, passes=recipe.pipeline)
    shown = "its saved steps stand in" if has_steps else "no pass has run"
    if (notice := f"{_why_not(saved)}, so {shown}.") not in saved.journal.program.notices:
        saved.journal.program.notices.append(notice)
    return replace(request, has_saved_steps=True)


def as_saved(saved: Recording) -> dict[str, Any]:
    """The fields of the request under which the saved steps were made."""
    return {"faults": saved.recipe.faults.intersection(FAULTS), "skip": saved.recipe.skip}


def is_as_saved(request: Request, saved: Recording) -> bool:
    return request.shows_saved_steps and request == replace(request, **as_saved(saved))


def runs_as_saved(request: Request, saved: Recording) -> bool:
    """Whether the saved results still hold."""
    recipe = saved.recipe
    return (request.inputs, request.settings, request.tolerance) == (InputSpec(), recipe.settings, recipe.tolerance)


def passes_again(request: Request, saved: Recording) -> tuple[str, ...]:
    """The passes to run in place of the saved steps, which hold only for the faults and skips that made them."""
    if is_as_saved(request, saved):
        return ()
    if not _can_run(saved):
        raise InspectorError(f"saved steps cannot be left out or given other faults. {_why_not(saved)}")
    return saved.recipe.pipeline


def _can_run(saved: Recording) -> bool:
    return bool(saved.recipe.pipeline) and all(name in BUILT_IN for name in saved.recipe.pipeline)


def _why_not(saved: Recording) -> str:
    if others := [name for name in saved.recipe.pipeline if name not in BUILT_IN]:
        return f"This recording was made by {', '.join(others)}, which runs only if you name it with -p"
    return "This recording does not name the passes that made it"
