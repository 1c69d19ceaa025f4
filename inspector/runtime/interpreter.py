"""Running a program node by node."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any

import numpy as np

from inspector import limits
from inspector.errors import CannotRunError, RunError
from inspector.ir.dtypes import DType
from inspector.ir.graph import CALLS, REGIONS, Block, Graph, Node, Site, Value
from inspector.ir.program import Program
from inspector.ir.tensor import Tensor
from inspector.ir.values import Forker, Object
from inspector.runtime.autocast import autocast_arguments
from inspector.runtime.context import Context
from inspector.runtime.executor import NUMPY, Executor
from inspector.runtime.layouts import keep_freed_memory
from inspector.runtime.schedules import Frame, Schedules
from inspector.runtime.structure import Results

Hook = Callable[[Site, Node, Sequence[Any], Results], Results | None]
"""Called after each node with its site, arguments and results; it may return other results to go on with.

A block's parameter node counts too, with the parameters as its results.
"""
BeforeHook = Callable[[Site, Node, Sequence[Any]], None]
"""Called before each node, while its arguments are still as it gets them. A block's return node counts too."""


_CONTROL = frozenset({"prim::Constant", "prim::If", "prim::Loop", *CALLS, *REGIONS})


class Interpreter:
    """One instance of a program. Its module state starts as a copy of the program's and lasts between calls.

    A subclass sees every node in `_node`.
    """

    def __init__(
        self,
        program: Program,
        context: Context | None = None,
        hooks: Sequence[Hook] = (),
        before: BeforeHook | None = None,
        executor: Executor = NUMPY,
    ) -> None:
        self.executor = executor
        self.program, self.context, self.hooks, self.before = program, context or Context(), hooks, before
        # Constants pass through the same forker, so a write to one lasts for this instance, as it does in PyTorch.
        self._fork = Forker()
        self.state = self._fork(program.root)
        self._schedules = Schedules(is_watched=bool(hooks or before) or type(self) is not Interpreter)
        self._callees: dict[Node, Graph | None] = {}
        self._calls: Site = ()
        self._trips = 0
        keep_freed_memory()

    def call(self, arguments: Sequence[Any]) -> Results:
        """Run the entry on arguments that it may write to, and return the graph's results."""
        return self.call_graph(self.program.graph, arguments if self.state is None else [self.state, *arguments])

    def call_graph(self, graph: Graph, arguments: Sequence[Any]) -> Results:
        self._trips, self._calls, self.context.autocast = 0, (), {}
        with np.errstate(all="ignore"):
            return list(self._block(graph.block, arguments, self._schedules.frame(graph)))

    def _block(self, block: Block, arguments: Results, frame: Frame) -> Results:
        hooks, before = self.hooks, self.before
        parameters, steps, read_results = self._schedules[block]
        if hooks:
            arguments = self._hooked(block.head, (), arguments)
        if len(arguments) != parameters.stop - parameters.start:
            raise ValueError(f"{len(arguments)} arguments were given for {len(block.parameters)} parameters")
        frame[parameters] = arguments
        for node, read_inputs, outputs, last_used, attribute in steps:
            inputs = read_inputs(frame)
            if attribute and type(owner := inputs[0]) is Object and attribute in owner.slots:
                frame[outputs.start] = owner.slots[attribute]  # A third of a scripted model's nodes are these.
            else:
                if before:
                    before((*self._calls, node.id), node, inputs)
                try:
                    results = self._node(node, inputs, frame)
                    if hooks:
                        results = self._hooked(node, inputs, results)
                except RunError as error:
                    _locate(error, (*self._calls, node.id), node, inputs)
                    raise
                if len(results) != outputs.stop - outputs.start:
                    raise ValueError(f"{node.kind} gave {len(results)} results for {len(node.outputs)} outputs")
                frame[outputs] = results
            for slot in last_used:
                frame[slot] = None
        results = read_results(frame)
        if before:
            before((*self._calls, block.tail.id), block.tail, results)
        return results

    def _hooked(self, node: Node, inputs: Sequence[Any], results: Results) -> Results:
        site = (*self._calls, node.id)
        for hook in self.hooks:
            changed = hook(site, node, inputs, results)
            results = results if changed is None else changed
        return results

    def _node(self, node: Node, inputs: Sequence[Any], frame: Frame) -> Results:
        kind = node.kind
        if node.schema:
            if self.context.autocast:
                for device, dtype in self.context.autocast.items():
                    inputs = autocast_arguments(kind, inputs, device, dtype)
        elif kind not in _CONTROL:
            pass
        elif kind == "prim::Constant":
            return (self._fork(node.output.constant),)
        elif kind == "prim::If":
            return self._block(node.blocks[not inputs[0]], (), frame)
        elif kind == "prim::Loop":
            return self._loop(node, inputs, frame)
        elif kind in CALLS:
            return self._call(node, inputs)
        elif kind in REGIONS:
            return self._region(node, frame)
        return self.executor.evaluate(node, inputs, self.context)

    def _loop(self, loop: Node, inputs: Sequence[Any], frame: Frame) -> Results:
        def known(value: Value) -> Any:
            return frame[self._schedules.slots[value]] if value.node.dominates(loop) else value.constant

        most, going, *carried = inputs
        body, trip = loop.blocks[0], 0
        if self._trips + (sure := _sure_trips(body, most, going, known)) > limits.LOOP_TRIPS:
            raise CannotRunError(
                f"the loops would make {sure:,} trips, which is over the limit of {limits.LOOP_TRIPS:,}"
            )
        while going and trip < most:
            self._trips += 1
            if self._trips > limits.LOOP_TRIPS:
                raise CannotRunError(f"the loops made over {limits.LOOP_TRIPS:,} trips, which is the limit")
            going, *carried = self._block(body, [trip, *carried], frame)
            trip += 1
        return carried

    def _call(self, node: Node, inputs: Sequence[Any]) -> Results:
        callee = self._callees.get(node) or self._callees.setdefault(node, self.program.callee(node))
        if callee is None:
            raise CannotRunError("the code that it calls is not in the file")
        if len(outer := self._calls) >= limits.NESTING:
            raise CannotRunError(f"calls are nested more than {limits.NESTING} deep")
        self._calls = (*outer, node.id)
        results = self._block(callee.block, inputs[node.kind == "prim::CallFunction" :], self._schedules.frame(callee))
        self._calls = outer
        return results

    def _region(self, node: Node, frame: Frame) -> Results:
        outer = self.context.autocast
        if node.kind == "prim::Autocast":
            self.context.autocast = {
                device: dtype for device, dtype in outer.items() if device != node.attributes["device"]
            }
            if node.attributes["enabled"]:
                self.context.autocast[node.attributes["device"]] = DType.from_code(node.attributes["dtype"])
        results = self._block(node.blocks[0], (), frame)
        self.context.autocast = outer
        return results


def running_node(frame: FrameType | None, program: Program) -> tuple[Site, Node] | None:
    """The innermost node of a program that the thread with this stack is computing, if there is one."""
    while frame and frame.f_code is not Interpreter._block.__code__:
        frame = frame.f_back
    variables = frame.f_locals if frame else {}
    interpreter, node = variables.get("self"), variables.get("node")
    return ((*interpreter._calls, node.id), node) if interpreter and node and interpreter.program is program else None


def _sure_trips(body: Block, most: Any, going: Any, known: Callable[[Value], Any]) -> int:
    """The trips that a loop without a `break` must make, with those of such loops directly inside it."""
    if type(most) is not int or going is not True or known(body.results[0]) is not True:
        return 0
    inner = (node for node in body.nodes if node.kind == "prim::Loop")
    each = sum(_sure_trips(node.blocks[0], known(node.inputs[0]), known(node.inputs[1]), known) for node in inner)
    return max(most, 0) * (1 + each)


def _locate(error: RunError, site: Site, node: Node, inputs: Sequence[Any]) -> None:
    """Say in the message which node raised, once: the innermost."""
    if error.site is None:
        error.site = site
        tensors = ", ".join(repr(value) for value in inputs if isinstance(value, Tensor))
        where = "".join(
            f" {word} {place}" for word, place in (("in", node.origin.scope), ("at", node.origin.source)) if place
        )
        error.args = (f"{node.kind}{f'({tensors})' if tensors else ''}{where}: {error}",)
