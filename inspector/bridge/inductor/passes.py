"""`torch:compile` as a pass on any program. That is a graph already, so Inductor gets it as it would from Dynamo."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch.utils import _pytree as pytree

from inspector.bridge.fx.exporter import follower_of, graph_module_of
from inspector.bridge.fx.signature import Argument, Fixed, Input, Weight
from inspector.bridge.inductor import hooks
from inspector.bridge.inductor.copies import writable
from inspector.bridge.inductor.hooks import Frontend
from inspector.bridge.inductor.log import Change, Compilation, Kind, Switch
from inspector.bridge.inductor.real_runs import real_run
from inspector.bridge.inductor.session import Session
from inspector.bridge.inductor.shadow import module_of
from inspector.bridge.inductor.snapshots import OUTPUT, Camera, Snapshot, alias, placeholders_of
from inspector.bridge.inductor.timeline import TimelineWriter
from inspector.bridge.stages import handover_of, inline_and_freeze
from inspector.bridge.values import Exchange
from inspector.errors import InspectorError, first_line
from inspector.formats.recording.construction import duplicate
from inspector.ir.graph import SourceLocation
from inspector.ir.journal import Journal, RealRun, Status
from inspector.ir.program import Program
from inspector.ir.values import walk
from inspector.passes.driver import Driver
from inspector.passes.inductor_settings import PASS_NAME


def run_compile(driver: Driver, options: Mapping[str, Any], generates_code: bool, narrows: bool) -> None:
    inline_and_freeze(driver)
    if driver.options.inputs is None:
        raise InspectorError(f"{PASS_NAME} needs inputs")
    job = _Job(list(driver.options.inputs()), options, generates_code)
    left_out, first = set[Switch](), driver.journal.position + 1
    # Only a compilation tells what a step's number stands for, so each step that is left out takes one more.
    for number in sorted(number for number in driver.options.skip if number >= first):
        trial = Driver(Journal(duplicate(driver.program)), replace(driver.options, stop=None), None, {})
        job.add_steps(trial, Exchange(), left_out, narrows=False)
        for step in trial.journal.steps[number - first :][:1]:
            if not (switch := Switch.parse(step.switch)):
                raise InspectorError(f"step {number}, {step.rule}, is not something that torch.compile can leave out")
            left_out |= {switch} if step.status is not Status.SKIPPED else set()
    try:
        job.add_steps(driver, handover_of(driver.journal).exchange, left_out, narrows)
    finally:
        driver.phase = None
    driver.refresh()


def compiled_without(program: Program, options: Mapping[str, Any], switches: Collection[str]) -> RealRun:
    """What the generated code gives on the program's samples when these rewrites are left out."""
    exchange, left_out = Exchange(), {switch for text in switches if (switch := Switch.parse(text))}
    job = _Job(list(program.samples or ()), options, True)
    compilation, inputs, _ = job.compile(program, graph_module_of(program, exchange), exchange, left_out)
    changes = (event for stage in compilation.stages for event in stage.events if isinstance(event, Change))
    met = {change.switch for change in changes if change.kind is Kind.LEFT_OUT}
    if len(left_out) < len(switches) or any(each.kind != "function" and each not in met for each in left_out):
        raise InspectorError("torch.compile did not make the rewrite again, and so could not leave it out")
    if compilation.not_run or compilation.calls[0].results is None:
        raise InspectorError(compilation.not_run or "torch.compile fails without the rewrite")
    return real_run(compilation.calls[0], inputs, program, exchange)


class _Job:
    def __init__(self, samples: Sequence[Any], options: Mapping[str, Any], generates_code: bool) -> None:
        self._samples, self._options, self._generates_code = samples, dict(options), generates_code

    @hooks.without_tracebacks()
    def add_steps(self, driver: Driver, exchange: Exchange, left_out: Collection[Switch], narrows: bool) -> None:
        program = driver.program
        follower = follower_of(program, exchange, list(exchange.theirs(list(self._samples))))
        compilation, inputs, out_spec = self.compile(program, follower.form.module, exchange, left_out)
        names = [*placeholders_of(compilation.graph), *compilation.held]
        writer = TimelineWriter(compilation, compilation.calls[0], names, inputs)
        writer.form.signature = replace(writer.form.signature, out_spec=out_spec)
        if step := follower.sync(writer.form):
            driver.record(replace(step, rule=PASS_NAME, title="as FX", reason="The program is written as an FX graph."))
        saved, program.samples = program.samples, list(self._samples)
        try:
            writer.write(driver, follower, exchange, narrows)
        finally:
            program.samples = saved

    def compile(
        self, program: Program, exported: Any, exchange: Exchange, left_out: Collection[Switch]
    ) -> tuple[Compilation, list[Input], Any]:
        """The compilation with one call, what each of its inputs is in the program, and how its results are packed."""
        samples = exchange.theirs(list(self._samples))
        if any(isinstance(sample, list | tuple | dict) for sample in samples):
            raise InspectorError(
                f"{PASS_NAME} takes tensors and numbers; give a live model to check one that takes more"
            )
        graph, out_spec = _flat(Camera().take(exported), samples)
        module, paths = module_of(graph), {path for path, _ in walk(program.root)}
        weights: dict[str, Input] = {}
        for node, statement in zip(module.graph.nodes, (s for s in graph.values() if s.op != "alias"), strict=True):
            if isinstance(statement.held, torch.Tensor):
                delattr(module, node.target)
                module.register_buffer(node.target, *writable([statement.held.detach()]))
                is_weight = statement.target in paths
                weights[node.name] = Weight(statement.target, statement.held) if is_weight else Fixed(statement.held)
        positions = [at for at, sample in enumerate(samples) if isinstance(sample, torch.Tensor)]
        compilation = self._record(module, writable([samples[at] for at in positions]), weights, left_out)
        if compilation.has_failed and (foreign := next(filter(_is_foreign, exported.graph.nodes), None)):
            raise InspectorError(
                f"{PASS_NAME} takes straight-line code, and this program has {foreign.target.__name__}; "
                "give a live model, whose branches, loops and lists Dynamo resolves"
            )
        return compilation, [*map(Argument, positions), *(weights[key] for key in compilation.held)], out_spec

    def _record(
        self, module: Any, arguments: list[Any], held: Collection[str], left_out: Collection[Switch]
    ) -> Compilation:
        sources = {key: key for key in held}
        frontend = Frontend(module, arguments, "forward", SourceLocation("", 0), "inductor", sources, "")
        unknown = [name for name in self._options if not hooks.has_option(name)]
        if unknown:
            raise InspectorError(f"Inductor has no setting called {unknown[0]}")
        with Session(1, 1, self._generates_code, left_out, resets=False) as session, torch.no_grad():
            try:
                with hooks.with_options(self._options), torch.random.fork_rng(devices=[]):
                    session.backend(lambda: hooks.compile_graph(module, arguments), frontend, True)(*arguments)
            except Exception as error:
                if not session.compilations:
                    raise InspectorError(f"{PASS_NAME} cannot take this program: {first_line(error)}") from error
        (compilation,) = session.compilations
        if not compilation.calls:
            raise InspectorError(f"{PASS_NAME} cannot take this program: {compilation.unseen[0]}")
        return compilation


def _is_foreign(node: Any) -> bool:
    """Whether it is a call that Dynamo would never hand over, so that failing on it is no fault of Inductor's."""
    if hasattr(node.target, "body"):
        return True
    schema = getattr(node.target, "_schema", None)
    return schema is not None and any(str(argument.type) == "List[t]" for argument in schema.arguments)


def _flat(graph: Snapshot, samples: Sequence[Any]) -> tuple[Snapshot, Any]:
    """As Dynamo would make it: numbers are built in, and the results are one flat tuple."""
    numbers = zip(placeholders_of(graph), samples, strict=True)
    graph = graph | {key: alias(sample) for key, sample in numbers if not isinstance(sample, torch.Tensor)}
    results, out_spec = pytree.tree_flatten(graph[OUTPUT].args[0])
    return graph | {OUTPUT: replace(graph[OUTPUT], args=(tuple(results),))}, out_spec
