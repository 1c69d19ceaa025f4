"""Device propagation one node at a time: the walk that the pass records, and what it knows after some of its steps."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from inspector.analysis.aliases import Aliases
from inspector.analysis.dataflow import Facts
from inspector.analysis.device_facts import Whereabouts
from inspector.analysis.devices import Devices
from inspector.analysis.explanation import Explanation
from inspector.analysis.shapes import Shapes
from inspector.ir.graph import Node, Value
from inspector.ir.journal import Status, Step
from inspector.ir.types import TensorType, Type


def tensors_of(node: Node) -> list[Value]:
    return [value for value in node.outputs if isinstance(value.type, TensorType)]


class DeviceWalk(Devices):
    """Once the analysis knows what the containers hold, `start` walks the graph again, and calls `visit` on the way."""

    def __init__(self, aliases: Aliases, given: Sequence[Type]) -> None:
        self.sweeps: dict[Node, int] = {}
        """For each loop around the node at work, from the outside in, the sweep that it is on."""
        self.widened: dict[Value, Whereabouts] = {}
        """The carried values that forced the sweeps under way, and what their back edges brought."""
        self.has_started = False
        super().__init__(Shapes(aliases, given), given)

    def start(self) -> None:
        self.has_started = True
        self.walk_graph()

    def visit(self, node: Node) -> None:
        """The devices of a node's tensors, or of a loop's carried ones, have just been worked out."""

    def define(self, node: Node, facts: Facts) -> None:
        is_merge = node.kind == "prim::Param" and node.parent in self.sweeps
        before = {value: self.of(value) for value in tensors_of(node)} if is_merge and self._is_sweeping_again else {}
        super().define(node, facts)
        for value in node.outputs if is_merge else ():
            self.widened.pop(value, None)
            if value in before and before[value] != self.of(value):
                self.widened[value] = self.of(node.block.results[value.position])
        is_given = node.kind == "prim::Constant" or node is self.program.graph.block.head
        if self.has_started and tensors_of(node) and not is_given:
            self.visit(node)

    @property
    def _is_sweeping_again(self) -> bool:
        return next(reversed(self.sweeps.values())) > 1

    def loop(self, node: Node) -> Facts:
        self.sweeps[node] = 0
        facts = super().loop(node)
        del self.sweeps[node]
        return facts

    def sweep(self, loop: Node, parameters: Facts) -> Facts | None:
        self.sweeps[loop] += 1
        return super().sweep(loop, parameters)

    def deciding(self, value: Value) -> Sequence[Value]:
        """The operands that decide a value now. On a loop's first sweep nothing has come back yet."""
        sources, node = self.cause(value).values, value.node
        return (
            sources[:1] if node.kind == "prim::Param" and node.parent and self.sweeps.get(node.parent) == 1 else sources
        )


class _Reached(Exception):
    """The walk has made as many visits as were asked for."""


class DevicesSoFar(DeviceWalk):
    """The walk as it stood after the first `made` of the steps that it recorded.

    The steps say how often each loop was swept, so this shows what the pass did, even if that was wrong.
    """

    def __init__(self, aliases: Aliases, given: Sequence[Type], steps: Sequence[Step], made: int) -> None:
        self.known: dict[Value, None] = {}
        self.provisional: set[Value] = set()
        """Those of the known values that another sweep may change."""
        self.at_work: Node | None = None
        self._steps, self._wanted = steps, made
        self._made = int(bool(steps) and steps[0].subject == aliases.program.graph.block.head.id)
        super().__init__(aliases, given)
        if made == self._made == 1:
            self.at_work = self.program.graph.block.head
            self.known = dict.fromkeys(self.at_work.outputs)
        elif made:
            with suppress(_Reached):
                self.start()

    def define(self, node: Node, facts: Facts) -> None:
        if self.has_started:
            self.known.update(dict.fromkeys(node.outputs))
            self.provisional.update(node.outputs if self.sweeps and node.kind != "prim::Constant" else ())
        super().define(node, facts)

    def visit(self, node: Node) -> None:
        step = self._steps[self._made] if self._made < len(self._steps) else None
        is_recorded = step is not None and step.subject == node.id
        if step is None or not is_recorded or step.status is not Status.APPLIED:
            for value in node.outputs:
                del self.known[value]
        if is_recorded:
            self._made, self.at_work = self._made + 1, node
            if self._made == self._wanted < len(self._steps):
                raise _Reached

    def is_settled(self, before: Facts, after: Facts) -> bool:
        if not self.has_started or before == after:
            return before == after
        loop, upcoming = next(reversed(self.sweeps)), self._steps[self._made : self._made + 1]
        return not any(loop in list(self.program.nodes[step.subject or 0].ancestors())[1:] for step in upcoming)

    def loop(self, node: Node) -> Facts:
        facts = super().loop(node)
        if not self.sweeps:
            self.provisional.clear()
            self.widened.clear()
        return facts

    def why(self, value: Value) -> Explanation:
        """Before the end, only the last link of the chain: an earlier one may rest on a sweep that is still to come."""
        if self._wanted == len(self._steps) and value in self.known:
            return super().why(value)
        if value not in self.known:
            return Explanation([f"The walk has not reached {value!r} yet."], [value])
        lines = [self.sentence(value), *["Another sweep of the loop may change that."] * (value in self.provisional)]
        return Explanation(lines, [value, *self.deciding(value)])
