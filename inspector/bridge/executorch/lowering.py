"""Following a program through ExecuTorch: `to_edge`, its passes and the user's, partitioning, and `to_executorch`."""

import difflib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from torch import fx

from inspector.bridge.executorch import hooks
from inspector.bridge.executorch.delegates import is_delegate, lowered_module, read_delegate
from inspector.bridge.executorch.dialects import plain_graph
from inspector.bridge.executorch.memory_plan import plan_steps, planned_slots
from inspector.bridge.executorch.runtime import runtime_step
from inspector.bridge.fx.follower import Follower
from inspector.bridge.fx.signature import Argument, Form, Written, form_of
from inspector.bridge.fx.stepping.stepper import Stepper
from inspector.bridge.stages import source_of
from inspector.bridge.values import Exchange
from inspector.errors import counted
from inspector.ir.journal import Refusal, Step
from inspector.passes.driver import title_of


def method_among(methods: Collection[str]) -> str:
    """The one that is followed."""
    return "forward" if "forward" in methods else min(methods)


def program_of(model: Any) -> Any:
    """A manager's `ExportedProgram`; any other model as it is."""
    return model.exported_program(method_among(model.methods)) if hooks.is_manager(model) else model


def plain_form(form: Form) -> Form:
    graph = plain_graph(form.graph)
    return form if graph is form.graph else Form(form.module, form.signature, graph, form.exported)


def read_lowered(program: Any, samples: Sequence[Any] | None, exchange: Exchange) -> Follower:
    """An `ExportedProgram` at any stage of lowering, with its memory plan if it has one."""
    form = _finished_form(program)
    follower = Follower.read(plain_form(form), samples, exchange, {is_delegate: read_delegate})
    list(plan_steps(follower, planned_slots(follower, form.module), ""))
    return follower


def _finished_form(program: Any) -> Form:
    """A finished graph writes to its buffers itself, while its signature still lists them as outputs."""
    form = form_of(program)
    inputs, outputs = form.signature.inputs or (), form.signature.outputs or ()
    if len(outputs) > len(next(reversed(form.graph.nodes)).args[0]):
        kept = [
            role for role in outputs if not isinstance(role, Written) or isinstance(inputs[role.position], Argument)
        ]
        form.signature = replace(form.signature, outputs=kept)
    return form


@dataclass
class _Partition:
    """What a back end's own passes did to the nodes that it took."""

    names: list[str]
    steps: list[Step] = field(default_factory=list)


class Lowering:
    """Listens to ExecuTorch during one pass of the journal, and tells the stepper."""

    def __init__(self, stepper: Stepper) -> None:
        self._stepper, self._follower = stepper, stepper.follower
        importer = self._follower.importer
        importer.readers = {**importer.readers, is_delegate: read_delegate}
        self._programs = [self._follower.form.exported] if self._follower.form.exported else []
        self._is_inside = self._has_several_methods = False
        self._partitions: list[_Partition] = []
        self._compiling: _Partition | None = None
        self._reasons: dict[str, str] = {}
        self._left: dict[str, tuple[str, str]] = {}

    @contextmanager
    def watching(self, model: Any) -> Iterator[None]:
        self._has_several_methods = hooks.is_manager(model) and len(model.methods) > 1
        with hooks.announcing(self):
            yield

    def finish(self, model: Any, given: Any) -> None:
        """Take in what the pass returned, with its memory plan and, if it is newly finished, its real results."""
        form = _finished_form(program_of(model))
        self._stepper.flush(plain_form(form))
        is_new = hooks.is_finished(model) and model is not given
        slots = planned_slots(self._follower, form.module)
        for step in plan_steps(self._follower, slots, "MemoryPlanningPass" if is_new else self._stepper.rule):
            self._stepper.add(step)
        if is_new:
            self._stepper.add(runtime_step(self._follower, model, method_among(model.methods)))

    def _reach(self, form: Form | None, rule: str = "", author: Any = None) -> None:
        if form is None:
            return
        stepper, usual = self._stepper, self._stepper.author
        stepper.author = author or usual
        with stepper.noting_failure():
            plain = plain_form(form)
            stepper.reach(plain, rule, has_notes=plain is form and form.graph is self._follower.form.graph)
        stepper.author = usual

    @contextmanager
    def _inside(self) -> Iterator[None]:
        was_inside, self._is_inside = self._is_inside, True
        try:
            yield
        finally:
            self._is_inside = was_inside

    def _form_of(self, module: Any) -> Form | None:
        """Passes get a bare graph module. Its signature is that of the latest program with the same two ends."""
        placeholders = [node for node in module.graph.nodes if node.op == "placeholder"]
        outputs = next(reversed(module.graph.nodes)).args[0]
        for program in reversed(self._programs):
            specs, results = program.graph_signature.input_specs, program.graph_signature.output_specs
            if len(specs) != len(placeholders) or not isinstance(outputs, list | tuple) or len(results) != len(outputs):
                continue
            if all(spec.arg.name in (node.name, node.target) for spec, node in zip(specs, placeholders, strict=True)):
                signature = form_of(program).signature
                arguments = sum(isinstance(each, Argument) for each in signature.inputs or ())
                return Form(module, signature) if arguments == len(self._follower.arguments) else None
        return None

    # What the hooks announce

    def exported(self, program: Any) -> None:
        if not self._is_inside:
            self._programs.append(program)

    def run_pass(self, pass_: Any, module: Any, run: Callable[[], Any]) -> Any:
        if self._compiling:
            return self._run_inner_pass(self._compiling, pass_, module, run)
        if self._is_inside or self._has_several_methods or not isinstance(module, fx.GraphModule):
            return run()
        self._reach(self._form_of(module))
        with self._inside():
            result = run()
        after = getattr(result, "graph_module", module)
        self._reach(self._form_of(after), type(pass_).__name__, _code_of(pass_))
        return result

    def _run_inner_pass(self, partition: _Partition, pass_: Any, module: Any, run: Callable[[], Any]) -> Any:
        before, self._compiling = _lines(module), None
        try:
            result = run()
        finally:
            self._compiling = partition
        after, name = _lines(getattr(result, "graph_module", module)), type(pass_).__name__
        if after != before:
            listing = "\n".join(list(difflib.unified_diff(before, after, n=len(before), lineterm=""))[3:])
            counts = [counted(len(set(a) - set(b)), "line") for a, b in ((after, before), (before, after))]
            reason = "The back end's own graph gains {} and loses {}. Only the runtime can run that.".format(*counts)
            source = source_of(_code_of(pass_))
            partition.steps.append(Step(name, name, reason, rule_source=source, opaque=True, listing=listing))
        return result

    def preprocess(self, program: Any, run: Callable[[], Any]) -> Any:
        self._compiling = _Partition(_names(program))
        self._partitions.append(self._compiling)
        try:
            return run()
        finally:
            self._compiling = None

    def declined(self, node: Any, reason: str) -> None:
        self._reasons[node.name] = str(reason).strip().rstrip(".")

    def partitioned(self, partitioner: Any, tagged: Any) -> None:
        name = type(partitioner).__name__
        for node in tagged.graph.nodes:
            if node.op == "call_function" and "delegation_tag" not in node.meta and not is_delegate(node):
                reason = self._reasons.get(node.name) or hooks.missing_rule(partitioner, node) or "it gives no reason"
                self._left[node.name] = name, f"{name} leaves it outside: {reason}."

    def to_backend(self, programs: Mapping[str, Any], run: Callable[[], Any]) -> Any:
        method = method_among(programs)
        self._reach(form_of(programs[method]))
        self._partitions, self._reasons, self._left = [], {}, {}
        with self._inside():
            result = run()
        with self._stepper.noting_failure():
            for live in self._follower.entries if len(programs) == 1 else ():
                for node in self._follower.nodes_of(live)[:1] if live.name in self._left else ():
                    rule, reason = self._left[live.name]
                    self._stepper.add(Refusal(rule, title_of(node), reason, node.id, 0))
            self._programs.append(program := result[method])
            self._reach(form_of(program), "to_backend")
            self._add_inner_passes(program.graph_module)
        return result

    def _add_inner_passes(self, module: Any) -> None:
        for live in filter(is_delegate, self._follower.entries):
            names = _names(lowered_module(module, live).original_module)
            if partition := next((each for each in self._partitions if each.names == names), None):
                self._partitions.remove(partition)
                for step in partition.steps:
                    step.subject = self._follower.nodes_of(live)[0].id
                    step.title += f" · {live.args[0].target}"
                    self._stepper.add(step)


def _code_of(pass_: Any) -> Any:
    """The method in which a pass does its work."""
    own = vars(type(pass_))
    return next((own[name] for name in ("call_operator", "call") if name in own), None)


def _names(program: Any) -> list[str]:
    return [node.name for node in program.graph.nodes if node.op == "call_function"]


def _lines(module: Any) -> list[str]:
    def line(node: Any) -> str:
        name = getattr(node.target, "__name__", node.target)
        given = [*map(str, node.args), *(f"{key}={each}" for key, each in node.kwargs.items())]
        marks = [key for key in node.meta if isinstance(key, str) and key.isupper()]
        return f"{node.name} = {name}({', '.join(given)})" + (f"  # {', '.join(marks)}" if marks else "")

    return [line(node) for node in module.graph.nodes if node.op.startswith("call")]
