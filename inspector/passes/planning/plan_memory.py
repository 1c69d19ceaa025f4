"""Choosing the managed tensors, and writing each one's place into its node."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from inspector.analysis.explanation import label
from inspector.analysis.lifetimes import Lifetimes
from inspector.analysis.shapes import Shapes
from inspector.errors import CannotRunError
from inspector.ir import types
from inspector.ir.device import CPU
from inspector.ir.graph import Node, Site, Value
from inspector.ir.tensor import Tensor
from inspector.passes.driver import Driver
from inspector.passes.planning import policies
from inspector.passes.planning.policies import Need, Place, Policy
from inspector.passes.rules import Applied, Declined, Outcome, Rewrite, rewrite
from inspector.passes.sampling import run_sample, sample_inputs
from inspector.runtime.planned import ALIGNMENT, Slot, attributes_with, plan_of, slots_of

_PURPOSE = "memory planning"


@rewrite()
def assign_storage(node: Node, edit: Rewrite, value: Value, need: Need, place: Place, lifetimes: Lifetimes) -> Outcome:
    """Two tensors may have the same bytes if one is dead before the other is made."""
    slot, (_, last, holder) = Slot(place.offset, need.size), need.lifetime
    edit.set_attributes(node, attributes_with(node, slots_of(node) | {value: slot}))
    end = lifetimes.nodes[last]
    until = "only while its node runs" if end is node else f"until {label(end)}{' ends' * bool(end.blocks)}"
    through = "" if holder is value else f", because {holder!r} may share or hold its memory"
    reason = f"{value!r} gets {slot} of the buffer. It is needed {until}{through}. {place.reason}"
    return Applied(reason, title=f"{label(node)} · {value!r}" if len(node.outputs) > 1 else "")


@rewrite()
def leave_unmanaged(node: Node, edit: Rewrite, reason: str) -> Outcome:
    return Declined(reason)


@rewrite()
def discard_plan(node: Node, edit: Rewrite) -> Outcome:
    for planned in dict.fromkeys(value.node for value in plan_of(edit.program)):
        edit.set_attributes(planned, attributes_with(planned, {}))
    reason = "A memory plan holds only for the graph that it was made for, so it goes before another pass runs."
    return Applied(reason, title="discard the memory plan") if edit.edits else None


def place_of(value: Value, places: Mapping[Value, Place]) -> Place:
    """Outputs of one node are live together, so each has a place of its own."""
    return places[value]


def _plan(driver: Driver, policy: Policy) -> None:
    lifetimes = Lifetimes(driver.aliases)
    results = [
        value
        for node in lifetimes.nodes
        if node.schema and not node.schema.is_mutable
        for value in node.outputs
        if isinstance(value.type, types.TensorType)
    ]
    obstacles = {value: lifetimes.why_unmanaged(value) for value in results}
    candidates = [value for value in results if not obstacles[value]]
    sizes = _sizes(driver, candidates) if candidates else {}
    needs = {
        value: Need(lifetimes.of(value), -(-size // ALIGNMENT) * ALIGNMENT)
        for value in candidates
        if (size := sizes.get(value))
    }
    places = dict(zip(needs, policy(list(needs.values())), strict=True))
    for value in results:
        if value in needs:
            place = driver.logic(place_of)(value, places)
            driver.attempt(assign_storage, value.node, value, needs[value], place, lifetimes)
        else:
            cause = "takes no memory on the CPU" if value in sizes else "is not computed, or has no known size"
            driver.attempt(leave_unmanaged, value.node, obstacles[value] or f"On these inputs {value!r} {cause}.")


def _sizes(driver: Driver, values: Sequence[Value]) -> dict[Value, int]:
    """The most bytes that each result takes on the CPU, on the user's inputs."""
    inputs, sizes = sample_inputs(driver, _PURPOSE), dict[Value, int]()

    def measure(site: Site, node: Node, arguments: Sequence[Any], results: Sequence[Any]) -> None:
        for value, result in zip(node.outputs, results, strict=True):
            if isinstance(result, Tensor):
                size = result.storage.data.size if result.device == CPU else 0
                sizes[value] = max(size, sizes.get(value, 0))

    try:
        run_sample(driver, _PURPOSE, inputs, measure)
    except CannotRunError:
        # A graph without its weights or kernels can still be planned, as far as shapes can be inferred.
        shapes = Shapes(driver.aliases, [types.type_of(given) for given in inputs])
        return {value: size for value in values if (size := _bytes(shapes.of(value))) is not None}
    return sizes


def _bytes(fact: Any) -> int | None:
    if not isinstance(fact, types.TensorType) or fact.dtype is None or fact.sizes is None or None in fact.sizes:
        return None
    return math.prod(size or 0 for size in fact.sizes) * fact.dtype.itemsize


def plan_memory(driver: Driver, *, policy: Literal["size", "pytorch"] = "size") -> None:
    _plan(driver, policies.by_size if policy == "size" else policies.most_recently_freed)
