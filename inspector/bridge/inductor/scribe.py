"""Writes down what the passes do to one graph. The graph is looked at in every hook, so no change is lost."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import fx

from inspector.bridge.inductor import hooks
from inspector.bridge.inductor.authors import Authors, is_pytorchs, outermost_function
from inspector.bridge.inductor.decompositions import undone
from inspector.bridge.inductor.hooks import Pattern, Proceed, Tracing
from inspector.bridge.inductor.log import (
    Change,
    Compilation,
    Convention,
    Declined,
    Decomposition,
    Kind,
    Part,
    Stage,
    Switch,
)
from inspector.bridge.inductor.lowerings import LoweringCamera
from inspector.bridge.inductor.remedies import remedy_for
from inspector.bridge.inductor.snapshots import Camera, Ref, Snapshot, is_same
from inspector.ir.graph import SourceLocation


class EnoughSeen(BaseException):
    """Ends a compilation after its last pass. It is no `Exception`, as Inductor would report that as a failure."""


class Scribe:
    def __init__(
        self, compilation: Compilation, module: Any, camera: Camera, authors: Authors, left_out: Collection[Switch]
    ) -> None:
        self.compilation, self._authors, self._left_out = compilation, authors, left_out
        self.stops_before_code = False
        self._module, self._camera = module, camera
        self._shown: Snapshot = camera.last
        self._part: Part = "dynamo"
        self._phase: str | None = None
        self._open_phases: list[str] = []
        self._stage: Stage | None = None
        self._pass_depth = 0
        self._counts: Counter[tuple[str, str]] = Counter()
        self._decompositions: dict[Any, list[Decomposition]] | None = None
        self._decomposing: Any = None
        self._traces: dict[Any, tuple[Camera, Snapshot]] = {}

    # Phases

    def phase(self, proceed: Proceed, name: str, module: Any) -> Any:
        if name in self._open_phases or not self._is_ours(module) or self._pass_depth:
            return proceed()
        # What a phase's own function does before it calls its passes, such as changing layouts, is part of it.
        self._phase = self._phase if name in ("pre_grad", "joint_graph") else name
        self.flush()
        self._phase = name
        self._open_phases.append(name)
        try:
            result = proceed()
        finally:
            self._open_phases.pop()
        if module is self._module and isinstance(result, fx.GraphModule):
            self._module = result
        self.flush()
        if name == "post_grad":
            self._phase = "codegen"
            self._authors.pause()
            if self.stops_before_code:
                raise EnoughSeen
        return result

    def aot(self, proceed: Proceed, read: Callable[[Any], tuple[Any, Convention]]) -> Any:
        if self._part != "dynamo" or self._decompositions is not None or self._open_phases:
            return proceed()
        self.flush()
        held = (
            *self._module.named_parameters(remove_duplicate=False),
            *self._module.named_buffers(remove_duplicate=False),
        )
        self.compilation.pre_grad_held = dict(held)
        self._phase, self._decompositions = "aot", defaultdict(list)
        self._authors.pause()
        try:
            capture = proceed()
        finally:
            decompositions, self._decompositions = self._decompositions, None
        self._module, self.compilation.convention = read(capture)
        self._camera, traced = self._traces.get(self._module.graph) or (LoweringCamera(), None)
        self._traces.clear()
        self._part, final = "aot", self._camera.take(self._module)
        self._add_trace(traced or final, final, decompositions[self._module.graph] if traced else [])
        self._authors.resume()
        return capture

    def _add_trace(self, traced: Snapshot, final: Snapshot, decompositions: list[Decomposition]) -> None:
        tracing = Stage("aot_autograd", "aot", "aot", remedy_for("aot"))
        decomposing = Stage("decompositions", "decomposition", "aot")
        self.compilation.stages += [tracing, decomposing]
        for made, key, self._shown in undone(traced, final, decompositions):
            if made is None:
                tracing.events.append(Change(Kind.CONVERSION, self._shown, "aot_autograd"))
            else:
                kind = Kind.LEFT_OUT if made.is_left_out else Kind.DECOMPOSITION
                rule = f"decompose {made.operator}" + (f" within {made.outermost}" if made.outermost else "")
                decomposing.events.append(Change(kind, self._shown, rule, made.source, key, made.switch))

    def traced(self, module: Any) -> None:
        if self._decompositions is not None:
            camera = LoweringCamera()
            self._traces[module.graph] = camera, camera.take(module)

    def decomposition(self, proceed: Proceed, operator: Any, args: Any, kwargs: Any, tracing: Tracing) -> Any:
        if self._decompositions is None or operator._schema.is_mutable:
            return proceed()

        def operand(leaf: Any) -> Any:
            node = tracing.node_of(leaf) if isinstance(leaf, torch.Tensor) else None
            return leaf if node is None else Ref(node.name)

        last, switch = tracing.graph._root.prev, self._switch("decomposition", str(operator))
        args, kwargs = fx.node.map_aggregate((args, kwargs), operand)
        made = Decomposition(operator, args, kwargs, hooks.source_of(tracing.function), switch, last.name)
        self._decompositions[tracing.graph].append(made)
        if switch in self._left_out:
            made.is_left_out = True
            return NotImplemented
        made.outermost, self._decomposing = self._decomposing, self._decomposing or operator
        try:
            result = proceed()
        finally:
            self._decomposing = made.outermost
        values = result if isinstance(result, list | tuple) else [result]
        if all(isinstance(value, torch.Tensor | None) for value in values):
            new, nodes = (
                set(_nodes_after(last)),
                [tracing.node_of(value) for value in values],
            )
            made.results, made.values = [node.name if node in new else None for node in nodes], result
            is_view = any(each.alias_info for each in operator._schema.returns)
            if isinstance(result, torch.Tensor) and nodes[0] not in (None, *new) and not is_view:
                made.returned = nodes[0].name
        return result

    def enter_inner(self, module: Any, is_backward: bool) -> Part:
        """Inductor gets one of the graphs that it is to generate code for."""
        self._authors.resume()
        convention = self.compilation.convention
        if convention and convention.is_joint:
            self._part, self._camera = "backward" if is_backward else "forward", LoweringCamera()
            self._shown = self._camera.take(module)
            self._authors.take(self._camera)
            change = Change(Kind.CONVERSION, self._shown, "partition")
            self.compilation.stages.append(Stage("partition", "joint_graph", self._part, events=[change]))
        if convention:
            self._module = module
            self.flush()
        self._phase = "post_grad"
        return self._part

    # Passes

    def run_pass(self, proceed: Proceed, module: Any, label: str, function: Any, is_switchable: bool) -> Any:
        if self._pass_depth or not self._is_ours(module):
            return proceed()
        self.flush()
        name, source = function and hooks.name_of(function), function and hooks.source_of(function)
        is_users = source is not None and not is_pytorchs(source.file)
        name = name if name and name not in ("apply", "<lambda>") else label
        remedy = remedy_for(self._phase, label if is_switchable else None, name if is_users else None, function is None)
        switch = self._switch("pass", name)
        with self._in_stage(Stage(name, self._phase, self._part, remedy, is_users, switch)) as stage:
            if switch in self._left_out:
                stage.events.append(Change(Kind.LEFT_OUT, self._shown, name, source, switch=switch))
                return 0
            self._pass_depth += 1
            try:
                result = proceed()
            except Exception as error:
                self.fail(error, name, source)
                raise
            finally:
                self._pass_depth -= 1
            self.flush()
            return result

    @contextmanager
    def _in_stage(self, stage: Stage) -> Iterator[Stage]:
        self._stage = stage
        self.compilation.stages.append(stage)
        try:
            yield stage
        finally:
            self._stage = None

    def boundary(self, module: Any) -> None:
        if self._is_ours(module) and self._authors.has_notes:
            self.flush()

    def pattern(self, proceed: Proceed, pattern: Pattern, graph: Any, node: Any) -> None:
        if self._stage is None or not self._camera.shows(graph):
            proceed()
            return
        if self._authors.has_notes:
            self.flush()
        subject = self._camera.key(node) if graph is self._module.graph else None
        switch, before = self._switch("pattern", pattern.name), self._shown
        if switch in self._left_out:
            self._stage.events.append(Change(Kind.LEFT_OUT, before, pattern.name, pattern.source, subject, switch))
            return
        try:
            proceed()
        except Exception as error:
            self.fail(error, pattern.name, pattern.source, subject)
            raise
        self._shown = self._camera.take(self._module)
        self._authors.take(self._camera)
        if self._shown is before:
            self._stage.events += [Declined(pattern.name, subject, pattern.source)] if subject else []
        else:
            kind = Kind.LOWERING if pattern.is_lowering else Kind.PATTERN
            self._stage.events.append(Change(kind, self._shown, pattern.name, pattern.source, subject, switch))

    def declined(self, pattern: Pattern, node: Any, check: SourceLocation | None) -> None:
        if self._stage and node.graph is self._module.graph:
            self._stage.events.append(Declined(pattern.name, self._camera.key(node), check))

    def flush(self) -> None:
        """Write down whatever has changed since the graph was last looked at."""
        before, self._shown = self._shown, self._camera.take(self._module)
        authors = self._authors.take(self._camera)
        if before is self._shown or is_same(before, self._shown):
            return
        stage = self._stage
        if stage is None:
            name, function = outermost_function(authors.values()) or (self._phase or self.compilation.backend, None)
            switch = Switch(self.compilation.number, "function", function) if function else None
            stage = Stage(name, self._phase, self._part, remedy_for(self._phase), switch=switch)
            self.compilation.stages.append(stage)
        stage.events.append(Change(Kind.UNANNOUNCED, self._shown, stage.name, switch=stage.switch, authors=authors))

    def fail(
        self, error: BaseException, rule: str = "", source: SourceLocation | None = None, subject: str | None = None
    ) -> None:
        """Only the first call counts, since an error passes through each hook on its way out."""
        if self.compilation.has_failed:
            return
        self.compilation.has_failed, cause = True, hooks.cause_of(error)
        stage = self._stage or Stage(self._phase or self.compilation.backend, self._phase, self._part)
        self.compilation.stages += [] if self._stage else [stage]
        detail = f"{type(cause).__name__}: {str(cause).strip()[:600]}"
        stage.events.append(Change(Kind.FAILURE, self._shown, rule or stage.name, source, subject, detail=detail))

    def _is_ours(self, module: Any) -> bool:
        """Patterns are themselves made by tracing small graphs and running passes on them."""
        return module is self._module or self._camera.shows(getattr(module, "graph", None))

    def _switch(self, kind: Any, name: str) -> Switch:
        self._counts[kind, name] += 1
        return Switch(self.compilation.number, kind, name, self._counts[kind, name])


def _nodes_after(node: Any) -> Iterator[Any]:
    while (node := node.next).op != "root":
        yield node
