"""One compilation as a timeline: from Dynamo's graph, through each pass, to what the generated code computed."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

from inspector.bridge.fx.follower import Follower
from inspector.bridge.fx.signature import Form, Input, Signature
from inspector.bridge.inductor.conventions import Binder, UnknownConvention, taking_all_inputs
from inspector.bridge.inductor.diagnosis import Diagnosis, diagnose
from inspector.bridge.inductor.examining import Examiner
from inspector.bridge.inductor.halves import differ_only_by_ties
from inspector.bridge.inductor.log import Change, Compilation, GraphCall, Stage
from inspector.bridge.inductor.outcomes import gap, rerun
from inspector.bridge.inductor.real_runs import with_gradients
from inspector.bridge.inductor.remedies import remedy_for
from inspector.bridge.inductor.shadow import Cycle, Describe, Shadow, module_of
from inspector.bridge.inductor.snapshots import Snapshot
from inspector.bridge.inductor.stepping import Stepper
from inspector.bridge.values import Exchange
from inspector.errors import InspectorError, first_line
from inspector.ir.journal import RealRun, Status, Step
from inspector.ir.program import Program
from inspector.passes.driver import Driver

Bind = Callable[[Snapshot], Snapshot]
CODE_RULE = "code generation"


def bound_stages(compilation: Compilation, binder: Binder, with_backward: bool) -> Iterator[tuple[Stage, Bind]]:
    """The passes of one timeline, each with what brings its graphs into the timeline's calling convention."""
    halves: dict[str, Snapshot] = {}
    for stage in reversed(compilation.stages):
        first = next((event for event in stage.events if isinstance(event, Change)), None)
        if first and stage.part in ("forward", "backward") and (with_backward or stage.part == "forward"):
            halves[stage.part] = first.snapshot

    def half(part: str) -> Bind:
        def bind(snapshot: Snapshot) -> Snapshot:
            halves[part] = snapshot
            return binder.partitioned(halves["forward"], halves.get("backward"))

        return bind

    # When the backward graph is compiled at once, it may be so before the forward one.
    for stage in sorted(compilation.stages, key=lambda stage: stage.part == "backward"):
        if stage.part == "dynamo":
            yield stage, binder.dynamo
        elif stage.part == "aot":
            yield stage, binder.traced
        elif stage.part in halves:
            yield stage, half(stage.part)


def last_graph(compilation: Compilation, call: GraphCall) -> Callable[..., Any] | None:
    """What the last pass left, to be run on ATen with the inputs of a call; None if it cannot be."""
    binder = Binder(compilation, call, list(map(str, range(len(call.inputs)))))
    last = binder.dynamo(compilation.graph)
    try:
        for stage, bind in bound_stages(compilation, binder, False):
            changes = [event for event in stage.events if isinstance(event, Change)]
            last = [bind(change.snapshot) for change in changes[:1] + changes[-1:]][-1] if changes else last
        return cast(Callable[..., Any], module_of(last))
    except (Cycle, UnknownConvention):
        return None


def worst_call(compilation: Compilation) -> GraphCall:
    """A timeline has one set of inputs, so it gets those on which the compiled graph is furthest from eager."""
    calls = compilation.calls
    if len(calls) == 1:
        return calls[0]
    reference = module_of(taking_all_inputs(compilation, calls[0]))
    # Where no code was run, the recorded results are eager's own.
    last = last_graph(compilation, calls[0]) if compilation.not_run else None

    def error(call: GraphCall) -> float:
        if call.results is None:
            return math.inf if call.error else -1.0
        on_aten, compiled = rerun(reference, call), rerun(last, call) if last else call
        return gap(on_aten, compiled) if on_aten and compiled else -1.0

    return max(calls, key=error)


class TimelineWriter:
    """One timeline of a compilation, on the inputs of `call`. `inputs` says what each of those is in the program.

    With `tangents` it is the backward one, which returns the gradients too. That starts at AOT's graph, as does any
    other with `starts_at_aot`.
    """

    def __init__(
        self,
        compilation: Compilation,
        call: GraphCall,
        names: Sequence[str],
        inputs: Sequence[Input],
        describe: Describe | None = None,
        tangents: Sequence[Any] | None = None,
        starts_at_aot: bool = False,
    ) -> None:
        self._compilation, self._call, self._describe, self._tangents = compilation, call, describe, tangents
        self._new_binder = partial(Binder, compilation, call, names, tangents)
        self._stages = list(bound_stages(compilation, self._new_binder(), tangents is not None))
        self._first = self._new_binder().dynamo(compilation.graph)
        self._starts_at_aot = starts_at_aot or tangents is not None
        if self._starts_at_aot:
            (stage, bind), *self._stages = [each for each in self._stages if each[0].part != "dynamo"]
            self._first = bind(cast(Change, stage.events[0]).snapshot)
        self._inputs, self._shadow = inputs, Shadow(describe)
        self._shadow.update(self._first)
        self.form = Form(self._shadow.module, Signature(inputs))
        """The graph that the timeline starts at."""
        self.needs_pytorchs_kernels = False
        """Whether ours compute something else than PyTorch's, in a graph whose compiled result is in doubt."""

    def write(self, driver: Driver, follower: Follower, exchange: Exchange, narrows: bool = True) -> None:
        """The driver's program is `form`, which `follower` follows."""
        stepper = Stepper(driver, follower, self._shadow, self.form.signature, self._describe)
        examiner = Examiner(driver, exchange, self._inputs, module_of(self._first))
        compilation, real, diagnosis = self._compilation, None, Diagnosis()
        if self._starts_at_aot:
            self._add_eager(stepper, driver, examiner)
        call = self._compiled_call()
        if call.results is not None and not compilation.not_run:
            is_tied = partial(differ_only_by_ties, compilation, call_again=self._compiled_call)
            real, on_aten = examiner.examine(call, is_tied if self._tangents else None)
            if on_aten and self._tangents is None and self._is_last_graph_right(on_aten):
                diagnosis = diagnosis if examiner.is_only_rounding(real) else diagnose(compilation, call, narrows)
        self.needs_pytorchs_kernels = examiner.needs_pytorchs_kernels
        origins = [stepper.origin_of(key) for key in diagnosis.narrowed.keys] if diagnosis.narrowed else []
        stepper.culprit = (diagnosis.lowering, real) if diagnosis.lowering and real else None
        is_whole = self._add_passes(stepper, driver.program)
        if not compilation.has_failed:
            is_inductor = is_whole and compilation.backend == "inductor" and compilation.convention is not None
            stepper.begin(*(("codegen", "codegen") if is_inductor else (compilation.backend, None)))
            step = self._result(call, real, is_inductor)
            if narrowed := diagnosis.narrowed:
                step.reason = f"{step.reason} {narrowed.reason}"
                step.listing = f"{narrowed.listing}\n{step.listing}".strip()
                step.subject = next(filter(None, map(stepper.node_at, reversed(origins))), None)
            driver.record(step)

    def _eager(self, graph: Snapshot) -> GraphCall | None:
        """A call of Dynamo's graph, or of what a pre-grad pass made of it, in eager PyTorch."""
        module = module_of(self._new_binder().dynamo(graph))
        if self._tangents is None:
            return rerun(module, self._call)
        return with_gradients(module, self._compilation, self._call, self._tangents, takes_all=True)

    def _add_eager(self, stepper: Stepper, driver: Driver, examiner: Examiner) -> None:
        """Hold the first graph against eager. If they differ, the step is named after what first made them."""
        if (eager := self._eager(self._compilation.graph)) is None:
            return
        real, in_doubt = examiner.examine(eager)
        what = "results" if self._tangents is None else "gradients"
        reason = "This is what eager PyTorch gives for Dynamo's graph, to hold the graph that AOT traced against."
        step, name, phase = Step("aot_autograd", f"eager {what}", reason, remedy=remedy_for("aot")), "eager", "aot"
        earlier = (stage for stage in self._compilation.stages if stage.part == "dynamo" and in_doubt)
        changes = ((each, event) for each in earlier for event in each.events if isinstance(event, Change))
        for stage, change in changes:
            if (after := self._eager(change.snapshot)) is None or gap(eager, after) > 1:
                reason += f" The {what} first change with {change.rule}, before AOT."
                step = Step(change.rule, step.title, reason, rule_source=change.source, remedy=stage.remedy)
                name, phase = stage.name, stage.phase or phase
                break
        stepper.begin(name, phase)
        driver.record(replace(step, provisional=True, real=real))

    def _compiled_call(self) -> GraphCall:
        compilation, call = self._compilation, self._call
        if self._tangents is None:
            return call
        if compilation.not_run or compilation.has_failed or compilation.compiled is None:
            return replace(call, results=None)
        try:
            return with_gradients(compilation.compiled, compilation, call, self._tangents)
        except Exception as error:
            return replace(call, results=None, error=f"{type(error).__name__}: {first_line(error)}")

    def _is_last_graph_right(self, on_aten: GraphCall) -> bool:
        if self._compilation.backend != "inductor" or self._compilation.convention is None:
            return False
        last = last_graph(self._compilation, self._call)
        ran = rerun(last, on_aten) if last else None
        return ran is not None and gap(on_aten, ran) <= 1

    def _add_passes(self, stepper: Stepper, program: Program) -> bool:
        """Say whether all of them could be shown."""
        for stage, bind in self._stages:
            try:
                stepper.add_stage(stage, bind)
            except Cycle:
                return False
            except (UnknownConvention, InspectorError) as error:
                program.notices.append(f"From {stage.name} on, the graphs cannot be shown: {error}.")
                return False
        return True

    def _result(self, call: GraphCall, real: RealRun | None, is_inductor: bool) -> Step:
        """The last stage has no graph of its own, but what the back end's code really computed."""
        compilation = self._compilation
        step = Step(compilation.backend, "the compiled result", "", provisional=True, real=real)
        step.listing = "\n\n".join(
            code for part, code in compilation.generated.items() if self._tangents or part != "backward"
        )
        if call.error:
            step.status, step.reason = Status.FAILED, f"The compiled code raises {call.error}"
        elif real is None:
            why_not = compilation.not_run or "its call did not finish"
            step.real, step.reason = (
                RealRun((), (), (), why_not=why_not),
                f"The generated code was not run, as {why_not}.",
            )
        elif is_inductor:
            step.reason = "The code that Inductor generated from the last graph was run."
        else:
            step.reason = f"This is what {compilation.backend} made of the last graph that could be seen."
        if is_inductor:
            step.rule = CODE_RULE
            step.remedy = (
                f"Every graph is right, so the code generator is at fault and no pass is. {remedy_for('codegen')}"
            )
        return step
