"""Running a program node by node."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from inspector import limits
from inspector.errors import CannotRunError, RunError
from inspector.ir.dtypes import DType
from inspector.ir.graph import CALLS, REGIONS, Block, Graph, Node, Site, Value
from inspector.ir.program import Program
from inspector.ir.tensor import Tensor
from inspector.ir.values import Forker
from inspector.runtime.autocast import autocast_arguments
from inspector.runtime.context import Context
from inspector.runtime.executor import NUMPY, Executor
from inspector.runtime.layouts import keep_freed_memory
from inspector.runtime.structure import Results

Hook = Callable[[Site, Node, Sequence[Any], Results], Results | None]
"""Called after each node with its site, arguments and results; it may return other results to go on with.

A block's parameter node counts too, with the parameters as its results.
"""
BeforeHook = Callable[[Site, Node, Sequence[Any]], None]
"""Called before each node, while its arguments are still as it gets them. A block's return node counts too."""


_CONTROL = frozenset({"prim::Constant", "prim::If", "prim::Loop", *CALLS, *REGIONS})
_IMMUTABLE = (bool, int, float, str, type(None))


class _Schedule(NamedTuple):
    """How a block is run."""

    constants: dict[Value, Any]
    """The numbers and strings whose nodes need not run, as no hook would see them."""
    steps: list[tuple[Node, list[Value]]]
    """Each other node, with the block's own values that nothing after it needs, so that their memory can go."""


class Interpreter:
    """One instance of a program. Its module state starts as a copy of the program's and lasts between calls."""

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
        self._schedules: dict[Block, _Schedule] = {}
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
            return self._block(graph.block, arguments, {})

    def _block(self, block: Block, arguments: Results, frame: dict[Value, Any]) -> Results:
        schedule = self._schedules.get(block)
        if schedule is None:
            schedule = self._schedules[block] = _schedule(block, is_watched=bool(self.hooks or self.before))
        if self.hooks:
            arguments = self._hooked(block.head, (), arguments)
        frame.update(schedule.constants)
        if arguments or block.head.outputs:
            frame.update(zip(block.head.outputs, arguments, strict=True))
        read = frame.__getitem__
        for node, last_used in schedule.steps:
            inputs = [*map(read, node.inputs)]
            if self.before:
                self.before((*self._calls, node.id), node, inputs)
            try:
                results = self._node(node, inputs, frame)
                if self.hooks:
                    results = self._hooked(node, inputs, results)
            except RunError as error:
                _locate(error, (*self._calls, node.id), node, inputs)
                raise
            if len(results) == 1 == len(node.outputs):  # Nearly always, and several times as quick.
                frame[node.outputs[0]] = results[0]
            elif results or node.outputs:
                frame.update(zip(node.outputs, results, strict=True))
            for value in last_used:
                del frame[value]
        results = [*map(read, block.tail.inputs)]
        if self.before:
            self.before((*self._calls, block.tail.id), block.tail, results)
        return results

    def _hooked(self, node: Node, inputs: Sequence[Any], results: Results) -> Results:
        site = (*self._calls, node.id)
        for hook in self.hooks:
            changed = hook(site, node, inputs, results)
            results = results if changed is None else changed
        return results

    def _node(self, node: Node, inputs: Sequence[Any], frame: dict[Value, Any]) -> Results:
        kind = node.kind
        if node.schema:
            for device, dtype in self.context.autocast.items():
                inputs = autocast_arguments(kind, inputs, device, dtype)
        elif kind not in _CONTROL:
            pass
        elif kind == "prim::Constant":
            return (self._fork(node.output.constant),)
        elif kind == "prim::If":
            return self._block(node.blocks[not inputs[0]], (), frame)
        elif kind == "prim::Loop":
            return self._loop(node.blocks[0], inputs, frame)
        elif kind in CALLS:
            return self._call(node, inputs)
        elif kind in REGIONS:
            return self._region(node, frame)
        return self.executor.evaluate(node, inputs, self.context)

    def _loop(self, body: Block, inputs: Sequence[Any], frame: dict[Value, Any]) -> Results:
        most, going, *carried = inputs
        trip = 0
        if self._trips + (sure := _sure_trips(body, most, going, frame)) > limits.LOOP_TRIPS:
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
        if len(self._calls) >= limits.NESTING:
            raise CannotRunError(f"calls are nested more than {limits.NESTING} deep")
        self._calls += (node.id,)
        results = self._block(callee.block, inputs[node.kind == "prim::CallFunction" :], {})
        self._calls = self._calls[:-1]
        return results

    def _region(self, node: Node, frame: dict[Value, Any]) -> Results:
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


def _sure_trips(body: Block, most: Any, going: Any, frame: dict[Value, Any]) -> int:
    """The trips that a loop without a `break` must make, with those of such loops directly inside it."""

    def known(value: Value) -> Any:
        return frame.get(value, value.constant)

    if type(most) is not int or going is not True or known(body.results[0]) is not True:
        return 0
    inner = (node for node in body.nodes if node.kind == "prim::Loop")
    each = sum(_sure_trips(node.blocks[0], known(node.inputs[0]), known(node.inputs[1]), frame) for node in inner)
    return max(most, 0) * (1 + each)


def _schedule(block: Block, is_watched: bool) -> _Schedule:
    constants = {
        node.output: node.output.constant
        for node in (() if is_watched else block.nodes)
        if node.kind == "prim::Constant" and type(node.output.constant) in _IMMUTABLE
    }
    needed, steps = {*block.results, *constants}, []
    for node in reversed(block.nodes):
        if node.outputs and node.outputs[0] in constants:
            continue
        used = [value for inner in node.walk() for value in inner.inputs if value.node.block is block]
        last_used = [value for value in dict.fromkeys((*node.outputs, *used)) if value not in needed]
        needed.update(used)
        steps.append((node, last_used))
    return _Schedule(constants, steps[::-1])


def _locate(error: RunError, site: Site, node: Node, inputs: Sequence[Any]) -> None:
    """Say in the message which node raised, once: the innermost."""
    if error.site is None:
        error.site = site
        tensors = ", ".join(repr(value) for value in inputs if isinstance(value, Tensor))
        where = "".join(
            f" {word} {place}" for word, place in (("in", node.origin.scope), ("at", node.origin.source)) if place
        )
        error.args = (f"{node.kind}{f'({tensors})' if tensors else ''}{where}: {error}",)
