"""A model under `torch.compile` as a timeline."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from inspector.api.guarding import only_our_errors
from inspector.api.passes import Passes, listed
from inspector.api.report import Report
from inspector.api.timeline import Timeline
from inspector.bridge import require_torch
from inspector.bridge.inductor import is_compiled
from inspector.errors import InspectorError
from inspector.ir.journal import Journal
from inspector.passes.inductor_settings import PASS_NAME
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.engine.request import Request
from inspector.workspace.engine.sources import RecordingSource

if TYPE_CHECKING:
    from inspector.bridge.inductor.log import Switch
    from inspector.bridge.inductor.running import Call


def with_defaults(model: Any, passes: Passes | None) -> tuple[Any, Passes | None]:
    """Python code with `torch:compile` for its only pass is that code under `torch.compile`, Dynamo and all."""
    if list(listed(passes or ())) != [PASS_NAME] or not callable(model):
        return model, passes
    require_torch(PASS_NAME)
    from inspector.bridge.inductor.running import compiled_by_default

    compiled = model if is_compiled(model) else compiled_by_default(model)
    return (model, passes) if compiled is None else (compiled, None)


def compiled_timeline(
    model: Any, inputs: Any, calls: int = 1, backward: bool = False, earlier: Journal | None = None
) -> CompiledTimeline:
    """`earlier` has what was done to the model before it was compiled."""
    from inspector.bridge.arguments import Arguments
    from inspector.bridge.inductor.running import Call

    if (arguments := Arguments.of(inputs)) is None:
        raise InspectorError("torch.compile compiles only when it is called, so it needs inputs")
    return CompiledTimeline(Call(model, arguments.positional, arguments.named, calls, backward), earlier)


class CompiledTimeline(Timeline):
    """One recorded compilation of a live model, which can be compiled again."""

    def __init__(self, call: Call, earlier: Journal | None = None, left_out: Collection[Switch] = ()) -> None:
        from inspector.bridge.inductor.recordings import recording_of
        from inspector.bridge.inductor.running import record

        recorded = record(call, left_out=left_out)
        recording = recording_of(recorded, earlier)
        work = Investigation(Request(settings=recording.recipe.settings), source=RecordingSource(recording, None))
        work.make_steps(by_default=False)
        super().__init__(work)
        self._call, self._earlier, self._left_out, self._conditions = call, earlier, left_out, recorded.conditions

    @only_our_errors
    def check(self, *, backward: bool = False, **options: Any) -> Report:
        """A backward graph is compiled only when it is needed, so asking for gradients may compile again."""
        if backward and not self._call.backward:
            with self._conditions.restored():
                vars(self).update(vars(type(self)(replace(self._call, backward=True), self._earlier, self._left_out)))
        return super().check(**options)

    @only_our_errors
    def without(self, step: int) -> CompiledTimeline:
        """Compile again with one step left out: a step of the graph that was last blamed, or else of the first."""
        from inspector.bridge.inductor.log import Switch

        work = self._checked[0] if self._checked else self._work
        graph = int(work.source.graph.partition("-")[0].replace("whole", "0") or 1) - 1
        text = work.journal.step(step).switch if 1 <= step <= len(work.journal.steps) else ""
        if (switch := Switch.parse(text, graph)) is None:
            raise InspectorError(f"step {step} is not one that torch.compile can leave out")
        with self._conditions.restored():
            return CompiledTimeline(self._call, self._earlier, {*self._left_out, switch})
