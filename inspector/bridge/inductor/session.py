"""A span of time in which whatever `torch.compile` compiles is recorded, with a few calls of each graph."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from inspector.bridge.inductor import hooks
from inspector.bridge.inductor.authors import Authors
from inspector.bridge.inductor.conventions import taking_all_inputs
from inspector.bridge.inductor.copies import Vault, current_modes, is_plain, unobserved, writable
from inspector.bridge.inductor.hooks import Frontend, Proceed
from inspector.bridge.inductor.log import Compilation, GraphCall, Modes, Part, Switch
from inspector.bridge.inductor.lowerings import LoweringCamera
from inspector.bridge.inductor.outcomes import rerun
from inspector.bridge.inductor.scribe import EnoughSeen, Scribe
from inspector.bridge.inductor.shadow import module_of
from inspector.errors import InspectorError


class Session:
    """Used in a `with`. `calls` bounds the calls of each graph that are kept, and `graphs` the graphs."""

    def __init__(
        self,
        calls: int,
        graphs: int,
        generates_code: bool = True,
        left_out: Collection[Switch] = frozenset(),
        resets: bool = True,
    ) -> None:
        self.compilations: list[Compilation] = []
        self.notices: list[str] = []
        self.vault = Vault()
        self.on_aten = False
        """While this is set, a compiled graph's call runs Dynamo's graph in eager PyTorch, and is not recorded."""
        self.corrects = False
        """While this is set, a call is not recorded, and eager's numbers are written into whatever it leaves."""
        self.before_call: Callable[[list[Any]], None] = lambda inputs: None
        self.unrecorded_graphs = 0
        self.sees_graphs = True
        self._calls, self._graphs, self._generates_code, self._left_out = calls, graphs, generates_code, left_out
        self._undo, self._resets = ExitStack(), resets
        self._authors: Authors | None = None
        self._scribe: Scribe | None = None
        self._scribes: dict[Any, Scribe] = {}
        self._is_inside = False
        self._recompiled = ""

    def __enter__(self) -> Session:
        unseen = hooks.install(hooks.DYNAMO_HOOKS, lambda: self, self._undo)
        self.sees_graphs = hooks.DYNAMO_HOOKS[0].shows not in unseen
        self._note_unseen(unseen)
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()
        # Dynamo would go on calling our wrappers, and code from which a rewrite was left out.
        if self._resets:
            hooks.forget_compiled_code()

    def _hook_the_rest(self) -> Authors:
        """Inductor reads its settings when it is imported, which is therefore left until something is compiled."""
        if self._authors is None:
            self._authors = Authors()
            unseen = hooks.install(hooks.INNER_HOOKS, lambda: self, self._undo)
            self._note_unseen(unseen + hooks.install(hooks.PASS_HOOKS, lambda: self._scribe, self._undo))
        return self._authors

    def _note_unseen(self, unseen: list[str]) -> None:
        if unseen:
            self.notices.append(f"In PyTorch {torch.__version__} these cannot be seen: {'; '.join(unseen)}.")

    def recompiling(self, reasons: list[str]) -> None:
        self._recompiled = reasons[0].strip().partition("\n")[0].partition("  #")[0].strip() if reasons else ""

    def backend(self, proceed: Proceed, frontend: Frontend, is_direct: bool = False) -> Any:
        """`is_direct` says that no Dynamo is there to tell a failure from a request to start again."""
        recompiled, self._recompiled = self._recompiled, ""
        if self.on_aten:
            return frontend.module.forward
        if self._scribe:
            return proceed()
        if len(self.compilations) >= self._graphs:
            self.unrecorded_graphs += 1
            return proceed()
        camera = LoweringCamera()
        compilation = self._begin(frontend, camera)
        compilation.recompiled = recompiled
        scribe = Scribe(compilation, frontend.module, camera, self._hook_the_rest(), self._left_out)
        scribe.stops_before_code = not self._generates_code
        try:
            with self._writing(scribe), hooks.without_caches(), ExitStack() as stack:
                # Without code to run, nothing would ever ask for the backward graph.
                if not self._generates_code or not hooks.has_compiler():
                    stack.enter_context(hooks.with_backward_at_once())
                compilation.compiled = proceed()
                scribe.flush()
        except Exception as error:
            if is_direct or hooks.is_failure(error):
                scribe.fail(error)
                self._keep_call(compilation, [*frontend.examples, *compilation.held.values()])
                self.compilations.append(compilation)
            raise
        compilation.has_failed = False
        self.compilations.append(compilation)
        return self._watched(compilation, compilation.compiled)

    def _begin(self, frontend: Frontend, camera: LoweringCamera) -> Compilation:
        module, graph = frontend.module, camera.take(frontend.module)
        held = {key: each.held for key, each in graph.items() if isinstance(each.held, torch.Tensor)}
        held = {key: tensor for key, tensor in held.items() if key in frontend.sources}
        about = frontend.function, frontend.location, frontend.backend, graph, held, frontend.sources
        code = module.graph.python_code("self").src
        return Compilation(len(self.compilations), *about, code, graph_break=frontend.graph_break)

    def _writing(self, scribe: Scribe) -> ExitStack:
        assert self._authors
        stack = ExitStack()
        stack.callback(setattr, self, "_scribe", self._scribe)
        self._scribe = scribe
        self._authors.resume()
        stack.callback(self._authors.pause)
        for switch in self._left_out:
            if switch.kind == "function" and switch.graph == scribe.compilation.number:
                hooks.disable_function(switch.name, stack)
        return stack

    def inner(self, proceed: Proceed, module: Any, graph_id: Any, is_backward: bool) -> Any:
        # The backward graph is compiled when it is first needed, long after the forward one.
        scribe = self._scribes.get(graph_id) if is_backward else self._scribe
        if scribe is None or self._is_inside:
            return proceed()
        self._scribes[graph_id], compilation = scribe, scribe.compilation
        with ExitStack() as stack:
            if scribe is not self._scribe:
                stack.enter_context(self._writing(scribe))
            stack.callback(setattr, self, "_is_inside", False)
            self._is_inside = True
            compilation.options = compilation.options or hooks.changed_options()
            part = scribe.enter_inner(module, is_backward)
            try:
                compiled = proceed()
            except EnoughSeen:
                compilation.not_run = "no code was generated"
            except Exception as error:
                if not hooks.lacks_compiler(error):
                    scribe.fail(error)
                    raise
                compilation.not_run, scribe.stops_before_code = "there is no C++ compiler", True
            else:
                compilation.generated[part] = hooks.generated_code(compiled)
                if part in ("forward", "backward"):
                    hooks.watch_calls(compiled, partial(_call_of_code, compilation, part))
                return compiled
        return hooks.code_that_is_never_called()

    def _watched(self, compilation: Compilation, compiled: Any) -> Callable[..., Any]:
        on_aten = module_of(compilation.graph)

        def call(*arguments: Any) -> Any:
            inputs = [*arguments, *compilation.held.values()]
            self.before_call(inputs)
            if self.on_aten:
                return on_aten(*arguments)
            if self.corrects and not compilation.not_run:
                return _corrected(compilation, lambda: compiled(*arguments), inputs)
            kept = None if self.corrects else self._keep_call(compilation, inputs)
            try:
                results = (on_aten if compilation.not_run else compiled)(*arguments)
            except Exception as error:
                if kept:
                    kept.error = f"{type(error).__name__}: {str(error).strip()[:600]}"
                raise
            if kept:
                self._keep_results(compilation, kept, results, inputs)
            return results

        return call

    def _keep_call(self, compilation: Compilation, inputs: list[Any]) -> GraphCall | None:
        compilation.call_count += 1
        if compilation.call_count > self._calls:
            return None
        try:
            compilation.calls.append(GraphCall(self.vault.copy(inputs), current_modes(), list(map(id, inputs))))
        except InspectorError as error:
            compilation.unseen.append(str(error))
            return None
        return compilation.calls[-1]

    def _keep_results(self, compilation: Compilation, call: GraphCall, results: Any, inputs: list[Any]) -> None:
        results = list(results) if isinstance(results, list | tuple) else [results]
        try:
            copies = self.vault.copy([*results, *inputs])
        except InspectorError as error:
            compilation.unseen.append(str(error))
            compilation.calls.pop()
        else:
            call.results, call.inputs_after = copies[: len(results)], copies[len(results) :]


def _call_of_code(compilation: Compilation, part: Part, code: Callable[[list[Any]], Any], arguments: list[Any]) -> Any:
    if compilation.watched_calls is None:
        return code(arguments)
    call = GraphCall(writable(arguments, requires_grad=False), Modes(False, False, ()), [])
    results = code(arguments)
    compilation.watched_calls[part] = replace(call, results=writable(results, requires_grad=False))
    return results


def _corrected(compilation: Compilation, proceed: Proceed, inputs: list[Any]) -> Any:
    call = GraphCall(inputs, current_modes(), [])
    eager = rerun(module_of(taking_all_inputs(compilation, call)), call)
    results = proceed()
    if eager is None:
        raise InspectorError("the graph cannot be run alone")
    with unobserved():
        for own, right in zip([*inputs, *results], [*(eager.inputs_after or ()), *(eager.results or ())], strict=True):
            if is_plain(own) and not torch.equal(own, right):
                # An expanded tensor can be written only where each element is held.
                once = tuple(slice(None) if stride else slice(1) for stride in own.stride())
                own.data[once] = right[once]
    return results
