"""Running a live graph on the sample inputs, as far as a node that cannot be read without data."""

from collections.abc import Collection, Sequence
from contextlib import ExitStack
from typing import Any

import torch
from torch import fx

from inspector.bridge.fx.calls.batching import functorch_name
from inspector.bridge.fx.calls.lowering import state_kept
from inspector.bridge.fx.examples import Autocast, autocasting
from inspector.bridge.fx.signature import Argument, Fixed, Form, Input, Weight
from inspector.bridge.fx.targets import autocast_after, is_skipped
from inspector.bridge.values import cloned
from inspector.errors import InspectorError


class SampleRun(ExitStack):
    """It only goes forward, and lets go of what no later node needs. On leaving it, the module is as it was."""

    def __init__(self, form: Form, inputs: Collection[Input], samples: Sequence[Any] | None) -> None:
        super().__init__()
        self._form, self._inputs, self._samples = form, inputs, samples
        self._runner: Any = None
        self._next: Any = None
        self._regions: Autocast = ()

    def arguments_of(self, node: Any) -> Any:
        """The real `args` and `kwargs` of a node; None without samples, or if the graph raises before it."""
        if self._samples is None or node.graph is not self._form.graph:
            return None
        try:
            if self._runner is None or node < self._next:
                self._start()
            with torch.inference_mode():
                while self._next is not node:
                    self._run(self._next)
                    self._next = self._next.next
            return self._runner.fetch_args_kwargs_from_env(node)
        except Exception:
            self._samples = None
            return None

    def _start(self) -> None:
        self.close()
        self.enter_context(state_kept(self._form.module, contents=True))
        self.enter_context(torch.random.fork_rng(devices=[]))
        self._runner = fx.Interpreter(self._form.module, graph=self._form.graph)
        samples = cloned(list(self._samples or ()))
        given = [_real(each, samples) for each in self._inputs]
        self._runner.env = dict(zip(self._form.placeholders, given, strict=True))
        self._next, self._regions = next(iter(self._form.graph.nodes)), ()

    def _run(self, node: Any) -> None:
        if functorch_name(node):
            raise InspectorError("a run cannot stop inside vmap")
        runner, self._regions = self._runner, autocast_after(node, self._regions)
        if node.op != "placeholder":
            with autocasting(self._regions):
                runner.env[node] = None if is_skipped(node) else runner.run_node(node)
        for used in runner.user_to_last_uses.get(node, ()):
            runner.env.pop(used, None)


def _real(given: Input, samples: Sequence[Any]) -> Any:
    if isinstance(given, Argument):
        return samples[given.index]
    if isinstance(given, Weight):
        return given.tensor if given.role == "parameter" else given.tensor.clone()
    return given.value if isinstance(given, Fixed) else samples[given.index].size(given.dimension)
