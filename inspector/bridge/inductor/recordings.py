"""All that was compiled as a recording, with a timeline for each graph and for each backward graph."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from inspector.bridge.executor import EAGER, TORCH
from inspector.bridge.fx.follower import Follower
from inspector.bridge.fx.signature import Argument
from inspector.bridge.inductor.conventions import UnknownConvention, tangent_positions
from inspector.bridge.inductor.copies import is_plain
from inspector.bridge.inductor.log import Compilation, GraphCall
from inspector.bridge.inductor.naming import Names
from inspector.bridge.inductor.outcomes import Difference
from inspector.bridge.inductor.running import Recorded, tangents_for
from inspector.bridge.inductor.timeline import TimelineWriter, worst_call
from inspector.bridge.values import Exchange
from inspector.debug.graph_diff.lineage import CAPTURE_RULE
from inspector.errors import InspectorError, counted
from inspector.formats.recording.construction import duplicate
from inspector.formats.recording.file import Recipe, Recording
from inspector.ir.editor import Editor
from inspector.ir.journal import Journal, RealRun, Status, Step, TensorChange
from inspector.ir.program import Program
from inspector.passes.driver import Driver
from inspector.passes.inductor_settings import PASS_NAME, words_for
from inspector.passes.notation import PassCall
from inspector.passes.options import Options
from inspector.runtime.running import RunSettings

SETTINGS = RunSettings(executor=RunSettings().executor.with_fallback(TORCH))


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Steps are many small objects that all stay, and each collection would walk the whole of PyTorch's heap."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


@_without_collecting()
def recording_of(recorded: Recorded, earlier: Journal | None = None) -> Recording:
    """The first graph, from which the others can be had. `earlier` is what was done to the model before."""
    writer = _Writer(recorded)
    graphs = {name: (summary, recording) for name, summary, recording in writer.graphs()}
    if earlier:
        graphs = {"0": ("The model, with what was done to it before torch.compile", Recording(earlier))} | graphs
    summaries = {name: summary for name, (summary, _) in graphs.items()} if len(graphs) > 1 else {}

    def other(name: str) -> Recording:
        # Whoever opens it moves its program, so each gets their own.
        saved = graphs[name][1].journal
        journal = Journal(duplicate(saved.program))
        journal.steps, journal.passes = saved.steps, saved.passes
        return replace(
            graphs[name][1], journal=journal, graph=name if summaries else "", summaries=summaries, other=other
        )

    settings = RunSettings(executor=EAGER) if writer.needs_pytorchs_kernels else SETTINGS
    for _, recording in graphs.values():
        recording.journal.seek(0)
        recording.recipe = replace(recording.recipe, settings=settings)
        recording.program.notices += [*recorded.notices, *writer.notices]
    return other(next(iter(graphs)))


class _Writer:
    def __init__(self, recorded: Recorded) -> None:
        self._recorded, self._exchange = recorded, Exchange()
        self.notices: list[str] = []
        self._has_dynamo_step = self.needs_pytorchs_kernels = False
        self._is_whole = recorded.is_whole

    def graphs(self) -> Iterator[tuple[str, str, Recording]]:
        for compilation in self._recorded.compilations:
            name = str(compilation.number + 1)
            try:
                yield from self._timelines(compilation, name)
            except (InspectorError, UnknownConvention) as error:
                self.notices.append(f"Graph {name}, of {compilation.function}, cannot be shown or judged: {error}.")
                self._is_whole = False
        is_wrong_between = self._recorded.difference_between_graphs or self._recorded.error_between_graphs
        if not self._has_dynamo_step or not self._is_whole or is_wrong_between:
            yield "whole", "The model as a whole, for what no graph shows", self._whole()

    def _timelines(self, compilation: Compilation, name: str) -> Iterator[tuple[str, str, Recording]]:
        if not compilation.calls:
            raise InspectorError(next(iter(compilation.unseen), "it was never called"))
        call = worst_call(compilation)
        names, about = Names(compilation, call, self._recorded.paths), _about(compilation)
        yield (
            name,
            about[0] + "".join(f"; {each}" for each in about[1:]),
            self._timeline(compilation, call, names, about),
        )
        has_backward = any(stage.part == "backward" for stage in compilation.stages)
        if has_backward and self._recorded.has_gradients and call.results and tangent_positions(compilation):
            tangents = tangents_for([call.results[position] for position in tangent_positions(compilation)])
            backward = self._timeline(compilation, call, names, about, tangents)
            yield f"{name}-backward", f"{about[0]}: the joint, forward and backward graphs", backward
        elif self._recorded.has_gradients and self._recorded.is_compared and compilation.backend != "inductor":
            self._is_whole = False  # Only the whole model's gradients can show what this back end made of them.

    def _timeline(
        self,
        compilation: Compilation,
        call: GraphCall,
        names: Names,
        about: list[str],
        tangents: list[Any] | None = None,
    ) -> Recording:
        samples = [*(call.inputs[position] for position in names.arguments), *(tangents or ())]
        inputs = [*names.inputs, *map(Argument, range(len(names.arguments), len(samples)))]
        new_writer = partial(TimelineWriter, compilation, call, names.names, inputs, names.describe, tangents)
        try:
            follower = Follower.read((writer := new_writer()).form, samples, self._exchange)
        except InspectorError as error:
            if tangents is not None or compilation.convention is None:
                raise
            follower = Follower.read((writer := new_writer(starts_at_aot=True)).form, samples, self._exchange)
            about = [*about, f"it starts at AOT's graph, as Dynamo's cannot be read: {error}"]
        program = follower.program
        program.samples = self._exchange.ours(samples)
        program.notices += [f"{each[0].upper()}{each[1:]}." for each in about[1:]]
        driver = _driver(program)
        if tangents is None:
            self._add_dynamo(driver, compilation.code)
        writer.write(driver, follower, self._exchange)
        self.needs_pytorchs_kernels |= writer.needs_pytorchs_kernels
        call_ = PassCall(PASS_NAME, {"config": words} if (words := words_for(compilation.options)) else {})
        is_repeatable = compilation.backend == "inductor" and tangents is None
        return Recording(driver.journal, Recipe((str(call_),) if is_repeatable else ()))

    def _add_dynamo(self, driver: Driver, code: str = "") -> None:
        """Only the whole model can be held against eager, so the first graph takes the blame for Dynamo."""
        recorded, is_first, self._has_dynamo_step = self._recorded, not self._has_dynamo_step, True
        driver.phase = "dynamo"
        driver.begin_pass("dynamo")
        remedy = "torch.compiler.disable keeps the code in question in eager. No back end is at fault."
        if is_first and recorded.dynamo_error:
            reason = f"torch.compile raises where eager does not: {recorded.dynamo_error}"
            driver.record(Step("dynamo", "tracing", reason, status=Status.FAILED, remedy=remedy))
        elif is_first and recorded.dynamo_difference:
            cause = "Dynamo's trace changed what the model computes: with no back end at all"
            driver.record(replace(self._failure(recorded.dynamo_difference, cause), remedy=remedy, listing=code))

    def _failure(self, difference: Difference, cause: str) -> Step:
        sides = difference.expected, difference.actual
        tensors = (
            (TensorChange("eager and compiled", *self._exchange.ours(sides)),) if all(map(is_plain, sides)) else ()
        )
        reason = f"{cause}, {difference.text}"
        return Step(CAPTURE_RULE, "eager against compiled", reason, status=Status.FAILED, tensors=tensors)

    def _whole(self) -> Recording:
        """A program with no nodes, to carry what is known of graphs that could not be recorded."""
        recorded, program = self._recorded, Program(entry="forward", samples=[])
        Editor(program).new_function("forward")
        driver = _driver(program)
        self._add_dynamo(driver)
        driver.phase = None
        driver.begin_pass("torch.compile")
        if recorded.error_between_graphs:
            reason = f"the compiled model raises where eager does not: {recorded.error_between_graphs}"
            driver.record(Step("torch.compile", "eager against compiled", reason, status=Status.FAILED))
        elif self._is_whole and recorded.difference_between_graphs:
            cause = (
                "the code after a graph depends on the strides of its results, or on what they share memory with: even "
                "with eager's numbers in them"
            )
            driver.record(self._failure(recorded.difference_between_graphs, cause))
        elif recorded.end_difference and not recorded.dynamo_difference:
            cause = "torch.compile changed what the model computes, in a part that could not be recorded"
            driver.record(self._failure(recorded.end_difference, cause))
        elif (is_idle := recorded.is_whole and not recorded.compilations) or not recorded.is_compared:
            why_not = "a graph could not be recorded" if not is_idle else "torch.compile compiled nothing"
            real = RealRun((), (), (), why_not=why_not)
            driver.record(Step("torch.compile", "no graph", f"No generated code was judged, as {why_not}.", real=real))
        else:
            program.notices.append("The compiled model as a whole agrees with eager.")
        return Recording(driver.journal)


def _driver(program: Program) -> Driver:
    return Driver(Journal(program), Options(settings=SETTINGS), None, {})


def _about(compilation: Compilation) -> list[str]:
    place = compilation.location
    lines = [f"{compilation.function} at {place.file}:{place.line}, {counted(compilation.call_count, 'call')}"]
    if 0 < len(compilation.calls) < compilation.call_count:
        lines.append(f"only {len(compilation.calls):,} of its {compilation.call_count:,} calls can be judged")
    if compilation.recompiled:
        lines.append(f"it was compiled again because {compilation.recompiled}")
    if compilation.graph_break:
        lines.append(f"it ends at a graph break: {compilation.graph_break}")
    return lines
