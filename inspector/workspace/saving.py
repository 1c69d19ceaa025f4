"""An investigation as a recording."""

from inspector.formats.recording.file import Recipe
from inspector.workspace.investigation import Investigation


def recipe_of(work: Investigation, tolerance: float | None = None) -> Recipe:
    """What made the steps. No pipeline makes those that came from several files."""
    request, own = work.request, work.saved.recipe if work.saved else Recipe()
    pipeline = own.pipeline if request.shows_saved_steps else request.pipeline
    if len(request.files) > 1 or not work.journal.passes:
        pipeline = ()
    tolerance = own.tolerance if tolerance is None else tolerance
    return Recipe(pipeline, request.faults, request.skip, request.settings, tolerance)
