"""A live model as a journal, captured in the first way that runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from inspector.bridge.arguments import Arguments
from inspector.bridge.capturing import Captured, captures, is_scripted
from inspector.bridge.eager import EagerStage, Finding, capture_failure
from inspector.bridge.executorch.lowering import program_of
from inspector.bridge.findings import AGREES_WITH_EAGER
from inspector.bridge.fx.stepping.passes import LiveGraph
from inspector.bridge.gradients.eager import difference_from_eager
from inspector.bridge.stages import Handover, set_handover
from inspector.debug.graph_diff.lineage import CAPTURE_RULE
from inspector.debug.hunting import edge_case_inputs
from inspector.formats.recording.construction import duplicate
from inspector.ir.journal import Journal, Step
from inspector.runtime.running import RunSettings


@dataclass(frozen=True)
class Hunted:
    """What holding the hunted inputs to eager PyTorch found."""

    left_out: dict[str, str]
    """The names of those that the model itself does not take, each with the reason."""
    failed: Journal | None = None
    """The program alone with the capture to blame, and those inputs as its samples."""


@dataclass(frozen=True)
class LiveModel:
    journal: Journal
    captured: Captured
    eager: EagerStage | None = None
    """None for a model that was given as scripted or exported, or without inputs."""
    finding: Finding | None = None
    """On the user's inputs."""
    frozen: frozenset[str] = frozenset()
    """The paths of the parameters that need no gradient."""

    def hunt(self, settings: RunSettings) -> Hunted:
        left_out: dict[str, str] = {}
        if self.eager is None or self.finding != Finding():
            return Hunted(left_out)
        with self.journal.visiting(0):
            program = self.journal.program
            for name, values in edge_case_inputs(program, program.samples or ()):
                finding = self.eager.compare(self.journal, settings, values)
                if finding.eager_raises or finding.raises:
                    left_out[name] = (
                        "on which the model raises" if finding.eager_raises else "which the capture does not take"
                    )
                elif failure := finding.failure:
                    return Hunted(
                        left_out, self._blaming(replace(failure, reason=f"on {name}, {failure.reason}"), values)
                    )
        return Hunted(left_out)

    def spoiled_gradients(self) -> Journal | None:
        """The program alone with the capture to blame, if that has changed a gradient."""
        if self.eager is None or self.captured.way is None or self.finding != Finding():
            return None
        with self.journal.visiting(0):
            program = self.journal.program
            if reason := difference_from_eager(self.eager, program, self.frozen):
                reason = f"capturing the model with {self.captured.way.title} changed its gradients: {reason}"
                return self._blaming(capture_failure(reason), program.samples or ())
        return None

    def _blaming(self, failure: Step, samples: Sequence[Any]) -> Journal:
        journal = Journal(duplicate(self.journal.program))
        journal.program.samples = list(samples)
        journal.begin_pass(CAPTURE_RULE)
        journal.record(failure)
        return journal


def open_model(model: Any, inputs: Any, ways: Sequence[str], entry: str | None, settings: RunSettings) -> LiveModel:
    """If every capture raises where eager does not, it is the first of them."""
    arguments, handover, failures = Arguments.of(inputs), Handover(), list[str]()
    has_eager = not is_scripted(model) and not isinstance(program_of(model), torch.export.ExportedProgram)
    first: tuple[LiveModel, int] | None = None
    for captured in captures(model, arguments, handover.exchange, ways, entry, failures):
        live = LiveModel(Journal(captured.program), captured, frozen=_frozen(model))
        if arguments and has_eager and entry in (None, "forward"):
            stage = EagerStage(model, captured, arguments)
            live = replace(live, eager=stage, finding=stage.compare(live.journal, settings))
        if not (live.finding and (live.finding.raises or live.finding.is_misread) and captured.way):
            return _opened(live, handover, failures)
        first = first or (live, len(failures))
        failure = live.finding.failure
        failures.append(f"{captured.way.title} did not serve: {failure.reason if failure else live.finding.doubt}.")
    assert first is not None
    return _opened(first[0], handover, [text for index, text in enumerate(failures) if index != first[1]])


def _frozen(model: Any) -> frozenset[str]:
    parameters = model.named_parameters() if hasattr(model, "named_parameters") else ()
    return frozenset(path for path, parameter in parameters if not parameter.requires_grad)


def _opened(live: LiveModel, handover: Handover, failures: Sequence[str]) -> LiveModel:
    journal, captured, finding = live.journal, live.captured, live.finding
    journal.program.notices += [*failures, f"Captured with {captured.way.title}."] if captured.way else []
    if finding:
        journal.begin_pass(CAPTURE_RULE)
        if finding.failure:
            journal.record(finding.failure)
        elif finding.doubt:
            journal.program.notices.append(f"It was not compared with eager PyTorch, as {finding.doubt}.")
        else:
            journal.program.notices.append(AGREES_WITH_EAGER)
    set_handover(journal, handover)
    if captured.follower:
        handover.leave(journal, LiveGraph(captured.follower, is_users=True))
    return live
