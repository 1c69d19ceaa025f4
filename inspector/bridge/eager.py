"""Eager PyTorch as the stage before the captured program, since capture itself can change a result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from inspector.bridge.arguments import Arguments
from inspector.bridge.capturing import Captured, is_scripted
from inspector.bridge.copying import faithful_copy, reloaded
from inspector.bridge.executor import EAGER
from inspector.bridge.structures import plain
from inspector.bridge.values import Exchange
from inspector.debug.compare import Judge
from inspector.debug.graph_diff.lineage import CAPTURE_RULE
from inspector.debug.observing import Observation, observe
from inspector.debug.verdicts import Comparison
from inspector.errors import CannotRunError, InspectorError, first_line
from inspector.ir.journal import Journal, Status, Step, TensorChange
from inspector.ir.tensor import Tensor
from inspector.runtime.running import Call, Run, RunSettings


@dataclass(frozen=True)
class Finding:
    """How a captured program stands to eager PyTorch on one set of inputs. With no text, they agree."""

    doubt: str = ""
    """Why they could not be compared, or how they differ through no fault of the capture."""
    failure: Step | None = None
    """The step to blame, if the capture is at fault."""
    raises: bool = False
    """Whether the captured program raises or cannot be run, where eager runs."""
    eager_raises: bool = False
    is_misread: bool = False
    """Whether our run is like neither eager's nor that of the captured form in PyTorch."""


class _Raised(InspectorError):
    """PyTorch raised."""


class EagerStage:
    """A live model beside the program that was captured from it."""

    def __init__(self, model: Any, captured: Captured, arguments: Arguments) -> None:
        self.model, self.captured, self.arguments = model, captured, arguments
        self._runnable_form: Any = None

    def compare(self, journal: Journal, settings: RunSettings, values: Sequence[Any] | None = None) -> Finding:
        """On the user's inputs, or on other `values` for the program's arguments."""
        finding = self._compared(journal, settings, values)
        if finding.is_misread and values is None:
            # With PyTorch's own kernels, only the capture or our reading of it can be the cause.
            again = self._compared(journal, replace(settings, executor=EAGER), values)
            if not again.doubt and not again.failure:
                return Finding(f"our kernels do not compute what it does: {finding.doubt}")
            return again if again.failure else replace(finding, doubt=f"we misread the capture: {finding.doubt}")
        return finding

    def _compared(self, journal: Journal, settings: RunSettings, values: Sequence[Any] | None) -> Finding:
        way = self.captured.way
        with Judge(journal, journal.program.samples or () if values is None else values, settings) as judge:
            journal.seek(0)
            try:
                eager = self._observed(self.model, judge, values)
            except _Raised as error:
                return Finding(f"eager PyTorch raises {error}", eager_raises=True)
            try:
                theirs = self._observed(self.form, judge, values, is_form=True) if way else eager
            except _Raised as error:
                reason = f"the model as {way and way.title} captured it raises {error}, and eager PyTorch does not"
                return Finding(failure=capture_failure(reason), raises=True)
            try:
                judge.reference  # noqa: B018 (it runs the program)
            except InspectorError as error:
                is_lacking = isinstance(error, CannotRunError)
                return Finding(f"it cannot be run: {error}" if is_lacking else str(error), raises=True)
            if isinstance(eager, str) or isinstance(theirs, str):
                return Finding(eager if isinstance(eager, str) else str(theirs))
            return self._weighed(judge.against_reference(eager), judge.against_reference(theirs))

    def _weighed(self, eager: Comparison, form: Comparison) -> Finding:
        """Each is a run in PyTorch beside ours. The capture is at fault if just one of them is like ours."""
        if eager.verdict.is_bad == form.verdict.is_bad or self.captured.way is None:
            return Finding(f"in PyTorch, {eager.reason}", is_misread=True) if eager.verdict.is_bad else Finding()
        changed = f"capturing the model with {self.captured.way.title} changed what it computes"
        if form.verdict.is_bad:
            return Finding(failure=capture_failure(f"{changed}: when PyTorch runs the capture, {form.reason}"))
        # The captured program is the reference of the comparison, so eager's values are its second side.
        pairs = [(pair.name, pair.optimized, pair.eager) for pair in eager.pairs if pair.verdict.is_bad]
        tensors = [TensorChange(*pair) for pair in pairs if all(isinstance(side, Tensor) for side in pair[1:])]
        return Finding(failure=capture_failure(f"{changed}: in eager PyTorch, {eager.reason}", tensors))

    @property
    def form(self) -> Any:
        """The captured form, as something to call."""
        if self._runnable_form is None:
            form = self.captured.form
            self._runnable_form = form.module() if isinstance(form, torch.export.ExportedProgram) else form
        return self._runnable_form

    def arguments_for(self, values: Sequence[Any] | None) -> Arguments:
        """Fresh ones, for a call to write to."""
        if values is None:
            return self.arguments.copied()
        return self.captured.convention.with_values(self.arguments, Exchange().theirs(list(values)))

    def _observed(
        self, model: Any, judge: Judge, values: Sequence[Any] | None, is_form: bool = False
    ) -> Observation | str:
        """What calling a copy in PyTorch shows, in the terms of our own runs; or else why that cannot be compared."""
        way, convention = self.captured.way, self.captured.convention

        def run(_: Any, __: Any, settings: RunSettings, ___: Any, after_call: Callable[[Call, None], None]) -> Run:
            random_state = torch.get_rng_state()
            for _ in range(settings.calls):
                given, exchange = self.arguments_for(values), Exchange()
                given = Arguments(*given.plain()) if is_form and way and way.is_plain else given
                try:
                    results = instance(*given.positional, **given.named)
                except Exception as error:
                    raise _Raised(f"{type(error).__name__}: {_last_line(error)}") from error
                results = results if is_scripted(self.captured.form) and not (way and way.is_plain) else plain(results)
                after_call(Call([exchange.ours(results)], exchange.ours(convention.line_up(given))), None)
            if not torch.equal(random_state, torch.get_rng_state()):
                raise InspectorError("it draws random numbers")
            return Run([], None, [])

        # PyTorch keeps a function as it was first run, so the optimizer is off only for code that the user has not got.
        private = reloaded(model) if isinstance(model, torch.jit.ScriptModule | torch.jit.ScriptFunction) else None
        try:
            instance = faithful_copy(model) if private is None else private
        except Exception as error:
            return f"the model cannot be copied: {first_line(error)}"
        try:
            with torch.random.fork_rng(devices=[]), torch.no_grad(), torch.jit.optimized_execution(private is None):
                return observe(judge.journal.program, judge.arguments, judge.settings, attributes=(), runner=run)
        except _Raised:
            raise
        except InspectorError as error:
            return str(error)


def capture_failure(reason: str, tensors: Sequence[TensorChange] = ()) -> Step:
    return Step(CAPTURE_RULE, "eager against captured", reason, status=Status.FAILED, tensors=tuple(tensors))


def _last_line(error: Exception) -> str:
    """TorchScript puts the cause after its own traceback."""
    lines = str(error).strip().splitlines()
    return lines[-1][:200].removeprefix("RuntimeError: ") if "TorchScript" in first_line(error) else first_line(error)
