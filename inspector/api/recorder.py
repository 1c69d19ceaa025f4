"""A stage after each thing that the user does to a live model."""

from collections.abc import Callable
from typing import Any

from inspector.api.compiling import compiled_timeline
from inspector.api.loading import Capture, timeline_of, ways_of
from inspector.api.timeline import Timeline
from inspector.bridge import require_torch
from inspector.bridge.inductor import is_compiled
from inspector.bridge.user_passes import name_of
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
        from inspector.bridge import capturing, following, stages
        from inspector.bridge.arguments import Arguments

        if not capturing.is_model(model):
            raise InspectorError(f"the recorder follows a live model, and not a {type(model).__name__}")
        self.model, self._ways = model, following.usual_ways(ways_of(capture))
        self.timeline = timeline_of(model, inputs, self._ways, None, calls)
        self._inputs, self._calls = inputs, calls
        self._arguments = Arguments.of(inputs)
        self._last = len(self.timeline._journal.steps), stages.fingerprint(self.timeline._journal.program)

    def apply(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        """Call `function(model, ...)`, take a stage, and return the model: the function's result, if that is one.

        An FX `PassManager` gives a stage for each of its passes. One of `torch._C._jit_pass_*` gets what it takes.
        """
        from inspector.bridge import following
        from inspector.bridge.fx.stepping.managers import is_manager, through

        def run_pass(each: Callable[..., Any], model: Any) -> Any:
            def change(_: Any) -> Any:
                results.append(each(model))
                return following.model_in(results[0], model)

            results: list[Any] = []
            self._take(change, name_of(each), each)
            return results[0]

        if is_manager(function):
            self.model = following.applied(through(function, run_pass), self.model, *arguments, **keywords)
        else:
            self._take(
                lambda model: following.applied(function, model, *arguments, **keywords), name_of(function), function
            )
        return self.model

    def record(self, model: object, name: str) -> None:
        """Take a stage of a model that was changed or made in some other way."""
        self._take(lambda _: model, name)

    def _take(self, change: Callable[[Any], Any], name: str, function: Callable[..., Any] | None = None) -> None:
        from inspector.bridge import capturing, following, stages

        journal = self.timeline._journal

        def record(driver: Driver) -> None:
            self.model, is_recorded = following.follow(driver, self.model, change, function)
            if is_recorded or is_compiled(self.model):
                return
            exchange = stages.handover_of(journal).exchange
            stage = capturing.capture(self.model, self._arguments, exchange, self._ways, None).program
            fingerprint = stages.fingerprint(stage)
            if (len(journal.steps), fingerprint) != self._last:
                stages.record_stage(driver, stage, function, following.has_subclass_weights(self.model))
            self._last = len(journal.steps), fingerprint

        if is_compiled(self.model):
            raise InspectorError("the model is under torch.compile, which leaves no graph for a later stage to change")
        self.timeline._run(name, Pass(record, name, keeps_plan=True))
        if is_compiled(self.model):
            earlier = journal if journal.steps else None
            self.timeline = compiled_timeline(self.model, self._inputs, self._calls, earlier=earlier)
