"""A stage after each thing that the user does to a live model."""

from collections.abc import Callable
from typing import Any

from inspector.api.loading import Capture, timeline_of, ways_of
from inspector.api.passes import name_of
from inspector.api.timeline import Timeline
from inspector.bridge import require_torch
from inspector.errors import InspectorError
from inspector.passes.catalogue import Pass
from inspector.passes.driver import Driver


class Recorder:
    """Follows a live model, which is the caller's own and not a copy."""

    model: Any
    """The model as the last stage left it."""
    timeline: Timeline
    """The stages so far, to check, save or show."""

    def __init__(self, model: object, inputs: object = None, *, capture: Capture | None = None, calls: int = 1) -> None:
        require_torch("the recorder")
        from inspector.bridge import capturing, stages

        if not capturing.is_model(model):
            raise InspectorError(f"the recorder follows a live model, and not a {type(model).__name__}")
        self.model, self._ways = model, ways_of(capture)
        self.timeline = timeline_of(model, inputs, self._ways, None, calls)
        self._arguments = capturing.Arguments.of(inputs)
        self._last = len(self.timeline._journal.steps), stages.fingerprint(self.timeline._journal.program)

    def apply(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        """Call `function(model, ...)`, take a stage, and return the model: the function's result, if that is one.

        An FX `PassManager` gives a stage for each of its passes. One of `torch._C._jit_pass_*` gets what it takes.
        """
        from inspector.bridge import following

        if isinstance(getattr(function, "passes", None), list):
            manager = following.reporting(function, lambda model, each: self._take(model, name_of(each), each))
            self.model = following.applied(manager, self.model, *arguments, **keywords)
        else:
            self._take(following.applied(function, self.model, *arguments, **keywords), name_of(function), function)
        return self.model

    def record(self, model: object, name: str) -> None:
        """Take a stage of a model that was changed or made in some other way."""
        self._take(model, name)

    def _take(self, model: Any, name: str, function: Callable[..., Any] | None = None) -> None:
        from inspector.bridge import capturing, stages

        journal = self.timeline._journal
        stage = capturing.capture(model, self._arguments, stages.desk_of(journal).exchange, self._ways, None).program
        now = len(journal.steps), stages.fingerprint(stage)
        is_new = now != self._last

        def record(driver: Driver) -> None:
            if is_new:
                stages.record_stage(driver, stage, function)

        self.timeline._run(name, Pass(record, name))
        self.model, self._last = model, (len(journal.steps), now[1])
